package rancher

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/shared/rancher/api"
)

func namespaces() behaviour {
	return behaviour{
		check: checkLabelName, guard: guardMove,
		actions: []action{{[]string{"projectId"}, func(ctx context.Context, e *edit) error {
			return e.client.Act(ctx, e.at.path(), "move", api.Object{"projectId": e.want.Text("projectId")})
		}}},
		isSystem: func(namespace api.Object) bool {
			return isSystemNamespace(namespace.ID()) || namespace.ID() == "default"
		},
	}
}

// guardMove stops a move that Rancher would answer with 500 for ever.
func guardMove(ctx context.Context, v *view, _ *subject, seen observation) (string, error) {
	if !seen.differs("projectId") || seen.want.Text("projectId") == "" {
		return "", nil
	}
	project, err := v.get(ctx, managementPlace("project", seen.want.Text("projectId")))
	if len(project.Object("resourceQuota", "limit")) == 0 {
		return "", err
	}
	return fmt.Sprintf("Rancher moves no namespace into a project that has a quota, as %s has; apply the project without its resourceQuota, "+
		"move the namespace, and then put the quota back", project.Text("name")), nil
}

// In its own cluster Rancher keeps a namespace for each cluster, project and user.
var generatedNamespace = regexp.MustCompile(`^((c|p|u|user)-[a-z0-9]{5}|c-m-[a-z0-9]{8}|local)(-p-[a-z0-9]{5})?$`)

func isSystemNamespace(name string) bool {
	return generatedNamespace.MatchString(name) || slices.ContainsFunc([]string{"kube-", "cattle-", "fleet-", "cluster-fleet-"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}
