package migrate

import (
	"strings"

	"github.com/muster/muster/shared/resource"
)

// linkedOutputs are those that other documents take, or that tell objects apart.
var linkedOutputs = []string{"id", "name", "kind", "projectId", "namespaceId", "clusterV1Id", "defaultProjectId", "systemProjectId", "repo", "server"}

// target is an output that a property may hold.
type target struct{ kind, output string }

var credential = []target{{"rancher.CloudCredential", "id"}}

// targets lists, by a property's name or by its block's and its own, what it may refer to. A Rancher
// property that is not here, such as userId, refers to the kind that it is named after.
var targets = map[string][]target{
	"clusterId":       {{"rancher.ClusterV2", "clusterV1Id"}, {"rancher.Cluster", "id"}},
	"projectId":       {{"rancher.Project", "id"}, {"rancher.Cluster", "defaultProjectId"}, {"rancher.Cluster", "systemProjectId"}},
	"namespace":       {{"rancher.Namespace", "name"}},
	"targetNamespace": {{"rancher.Namespace", "name"}},
	"repoName":        {{"rancher.CatalogV2", "name"}},

	"machineConfig.name":        {{"rancher.MachineConfigV2", "name"}},
	"inheritedClusterRoles":     {{"rancher.RoleTemplate", "id"}},
	"cloudCredentialSecretName": credential,
	"cloudCredentialName":       credential,
	"googleCredentialSecret":    credential,

	"defaultClusterRoleForProjectMembers":                  {{"rancher.RoleTemplate", "id"}},
	"defaultPodSecurityAdmissionConfigurationTemplateName": {{"rancher.PodSecurityAdmissionTemplate", "name"}},

	// A project's own patterns are not among these, as its clusters and repositories refer to it.
	"project":            {{"argocd.Project", "name"}},
	"repoURL":            {{"argocd.Repository", "repo"}},
	"destination.server": {{"argocd.Cluster", "server"}},
	"destination.name":   {{"argocd.Cluster", "name"}},
}

func targetsOf(parent, name string) []target {
	for _, key := range []string{parent + "." + name, name} {
		if listed := targets[key]; listed != nil {
			return listed
		}
	}
	if kind, isID := strings.CutSuffix(strings.TrimSuffix(name, "s"), "Id"); isID && kind != "" {
		return []target{{"rancher." + strings.ToUpper(kind[:1]) + kind[1:], "id"}}
	}
	return nil
}

// outputKey finds the resource that has a value.
type outputKey struct {
	target
	connection, scope, value string
}

// scopeOf is what a kind's names are unique in, as seen from a draft.
func scopeOf(kind string, d *draft) string {
	switch kind {
	case "rancher.Namespace", "rancher.CatalogV2":
		cluster, _, _ := strings.Cut(d.id, "/")
		return clusterOf(cluster)
	}
	return ""
}

// linker puts references in place of the ids and names that are other resources' outputs.
type linker map[outputKey][]*draft

func newLinker(drafts []*draft) linker {
	l := linker{}
	for _, d := range drafts {
		for output, value := range d.outputs {
			if value != "" {
				key := outputKey{target{d.kind.Name, output}, d.connection, scopeOf(d.kind.Name, d), value}
				l[key] = append(l[key], d)
			}
		}
	}
	return l
}

func (l linker) link(d *draft, spec tree) {
	used := map[*draft]bool{}
	refer := func(value string, targets []target) any {
		for _, to := range targets {
			// A value that two resources have, such as one repository's URL in two projects, stays as it is.
			found := l[outputKey{to, d.connection, scopeOf(to.kind, d), value}]
			if len(found) == 1 && found[0] != d && found[0].kind.ConnectionSystem == d.kind.ConnectionSystem && (used[found[0]] || len(used) < resource.MaxDependencies) {
				used[found[0]] = true
				return resource.Reference{FromResource: found[0].address(), Output: to.output}
			}
		}
		return value
	}
	var walk func(t *resource.Type, parent, name string, value any) any
	walk = func(t *resource.Type, parent, name string, value any) any {
		switch object, _ := value.(tree); t.Shape {
		case resource.String:
			return refer(textOf(value), targetsOf(parent, name))
		case resource.List:
			return mapChildren(value, func(_ string, item any) any { return walk(t.Elem, parent, name, item) })
		case resource.Object:
			for _, field := range t.Fields {
				if inner := object[field.Name]; inner != nil {
					object[field.Name] = walk(field.Type, name, field.Name, inner)
				}
			}
		}
		return value
	}
	walk(d.kind.Spec, "", "", spec)
}
