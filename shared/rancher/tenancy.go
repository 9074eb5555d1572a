package rancher

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/team"
)

// The connection's user may do far more than a team, and Rancher checks only that user.
// So Muster itself keeps a team to the projects that it owns, in the clusters that it may use.

// reservedDomains are those whose labels and annotations move objects between projects, grant
// roles, lift pod security or pass for Muster's mark.
var reservedDomains = []string{"cattle.io", "pod-security.kubernetes.io", "muster.dev"}

// reservedProperties loosen or install something for the whole cluster.
var reservedProperties = []string{"podSecurityPolicyTemplateId", "enableProjectMonitoring", "projectMonitoringInput"}

// checkForTeam applies the rules that need no call.
func checkForTeam(t *team.Team, kind string, s *provider.RawSubject) error {
	var spec api.Object
	if err := json.Unmarshal(s.Spec, &spec); err != nil {
		return err
	}
	for _, field := range []string{"labels", "annotations"} {
		for _, key := range slices.Sorted(maps.Keys(spec.Object(field))) {
			domain, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(key)), "/")
			if slices.ContainsFunc(reservedDomains, func(reserved string) bool { return strings.HasSuffix("."+domain, "."+reserved) }) {
				return t.Never(fmt.Sprintf("set the key %q in spec.%s", key, field), "such keys lead out of its own projects")
			}
		}
	}
	for _, name := range reservedProperties {
		if spec[name] != nil && spec[name] != false && spec[name] != "" {
			return t.Never("set spec."+name, "it reaches beyond the team's own projects")
		}
	}
	switch role, isNew := spec.Text("roleTemplateId"), s.ID == ""; {
	case role != "" && !slices.Contains(t.RoleTemplates, role):
		return t.NotListed("roleTemplates", fmt.Sprintf("the role %q", role), t.RoleTemplates)
	case kind == "rancher.Project" && s.Import != "" && isNew:
		return t.Never("import a project", "an applier imports it, and hands it over with muster transfer")
	}
	return nil
}

// confineSpec refuses a spec that would write outside the team's projects.
func (e engine) confineSpec(ctx context.Context, v *view, s *subject, want api.Object) error {
	if s.Tenant == nil || s.Deleting {
		return nil
	}
	if name := want.Text("name"); e.apiType == "namespace" && s.ID == "" && (isSystemNamespace(name) || name == "default") {
		return s.Tenant.Never(fmt.Sprintf("have the namespace %q", name), "Kubernetes and Rancher keep such names for themselves")
	}
	if s.Imported && want.Text("projectId")+want.Text("clusterId") == "" {
		// An import's spec need not say where its object is. The object itself is checked.
		return nil
	}
	return e.confine(ctx, v, s.Tenant, e.home(want), want, false)
}

// confineObject refuses an object that is not in one of the team's projects now, whoever made it.
func (e engine) confineObject(ctx context.Context, v *view, s *subject, seen *observation) error {
	if s.Tenant == nil {
		return nil
	}
	var err error
	tenant := s.Tenant
	if s.Deleting {
		// A team may take its own things out of a cluster that it may no longer use.
		anywhere := *tenant.Team
		anywhere.Clusters = resource.Selector{}
		tenant = &provider.Tenant{Team: &anywhere, Owns: tenant.Owns}
	}
	if seen.object != nil {
		err = e.confine(ctx, v, tenant, seen.at, seen.object, true)
	}
	switch {
	case s.Import != "" && s.ID == "" && (seen.object == nil || team.IsDenial(err)):
		return s.Tenant.Never(fmt.Sprintf("import %q", s.Import), "there is no such object in the projects that it owns")
	case team.IsDenial(err):
		return team.Denyf("%s is no longer in a project and a cluster that team %s may use, so it is neither read nor changed; muster release forgets it", s.ID, s.Tenant.Name)
	}
	return err
}

// visible reports whether a team may be shown an object.
func (e engine) visible(ctx context.Context, v *view, t *provider.Tenant, c located) (bool, error) {
	if t == nil {
		return true, nil
	}
	err := e.confine(ctx, v, t, c.at, c.object, true)
	if err == nil && e.apiType == "project" {
		return t.Owns(ctx, e.kind(), c.at.ID)
	}
	if team.IsDenial(err) {
		return false, nil
	}
	return err == nil, err
}

// confine checks each place that an object, or a spec, names.
func (e engine) confine(ctx context.Context, v *view, t *provider.Tenant, at place, object api.Object, exists bool) error {
	switch {
	case e.apiType == "cluster":
		return confineCluster(ctx, v, t, at.ID)
	case e.apiType == "project":
		return confineCluster(ctx, v, t, object.Text("clusterId"))
	case at.V1:
		return confineNamespace(ctx, v, t, at.Scope, at.Namespace, exists)
	}
	project := object.Text("projectId")
	if e.scope == inProject {
		project = at.Scope
	}
	if at.Scope != "" && clusterOf(at.Scope) != clusterOf(project) {
		// A namespace's own annotation says which project it is in, and could name any.
		project = ""
	}
	if err := confineProject(ctx, v, t, project); err != nil || object.Text("namespaceId") == "" {
		return err
	}
	return confineNamespace(ctx, v, t, clusterOf(project), object.Text("namespaceId"), exists)
}

func confineCluster(ctx context.Context, v *view, t *provider.Tenant, id string) error {
	if id == "" || id == localCluster {
		return t.RefuseCluster(id)
	}
	cluster, err := v.get(ctx, managementPlace("cluster", id))
	if err != nil {
		return err
	}
	labels := map[string]string{}
	for key := range cluster.Object("labels") {
		labels[key] = cluster.Text("labels", key)
	}
	if cluster.ID() != id || cluster.Is("internal") || !t.UsesCluster(labels) {
		return t.RefuseCluster(id)
	}
	return nil
}

func confineProject(ctx context.Context, v *view, t *provider.Tenant, id string) error {
	owns, err := t.Owns(ctx, "rancher.Project", id)
	if err != nil {
		return err
	}
	if !owns {
		return t.Never(fmt.Sprintf("write in the project %q", id), "a team writes only in the projects that it owns, and muster transfer changes the owner")
	}
	return confineCluster(ctx, v, t, clusterOf(id))
}

// confineNamespace is needed even beside a project of the team's, as Rancher does not check that the two agree.
func confineNamespace(ctx context.Context, v *view, t *provider.Tenant, cluster, name string, exists bool) error {
	if err := confineCluster(ctx, v, t, cluster); err != nil {
		return err
	}
	namespace, err := v.get(ctx, place{Scope: cluster, Type: "namespace", ID: name})
	if err != nil || namespace == nil && v.bulk && !exists {
		// The same apply may be about to make it, and its run looks again.
		return err
	}
	owns := false
	if project := namespace.Text("projectId"); clusterOf(project) == cluster {
		owns, err = t.Owns(ctx, "rancher.Project", project)
	}
	if err == nil && !owns {
		err = t.Never(fmt.Sprintf("write in the namespace %q", name), "it is in none of the projects that the team owns")
	}
	return err
}

// clusterLabels reads the outputs of a Cluster or a ClusterV2.
func clusterLabels(outputs json.RawMessage) (labels map[string]string, offered bool) {
	var cluster struct {
		ID, ClusterV1ID string
		Labels          map[string]string
	}
	err := json.Unmarshal(outputs, &cluster)
	return cluster.Labels, err == nil && cluster.ID != "" && cluster.ID != localCluster && cluster.ClusterV1ID != localCluster
}
