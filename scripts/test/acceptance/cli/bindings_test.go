package cli_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/provider"
)

func (sh shell) bind(in, id, role, name string) string {
	sh.t.Helper()
	return sh.byHand(http.MethodPost, "/v3/"+in+"roletemplatebindings", sim.Object{in + "Id": id, "roleTemplateId": role, "name": name, "groupPrincipalId": "okta_group://" + name})
}

func (sh shell) wantBindings(in string, want ...string) {
	sh.t.Helper()
	sh.Settle()
	var got []string
	for _, binding := range sh.Rancher.Objects(in + "RoleTemplateBinding") {
		got = append(got, fmt.Sprint(binding["name"]))
	}
	slices.Sort(want)
	if got = slices.Compact(slices.Sorted(slices.Values(got))); !slices.Equal(got, want) {
		sh.t.Errorf("the bindings are %q, want %q", got, want)
	}
}

func TestABindingAddedByHandIsDriftThatARepairRevokes(t *testing.T) {
	sh := newShell(t)
	cluster := sh.Rancher.AddCluster("prod")
	project := func(spec string, more ...string) string {
		return doc("Project/web", "clusterId: "+cluster+spec, more...)
	}
	declared := doc("ProjectRoleTemplateBinding/declared", "projectId: "+idOf("Project/web")+", roleTemplateId: project-member, groupPrincipalId: g")
	sh.with(project("")+declared, 0, "apply")
	id := sh.Output("rancher.Project/web", "id")
	kept, owner := sh.bind("project", id, "read-only", "kept"), sh.bind("project", id, "project-owner", "creator-lookalike")
	const exclusive, creator = ", exclusiveBindings: true", "creator-project-owner"

	sh.run(0, "drift", "--unmanaged").says(kept, owner, cluster, "(project-owner for okta_group://creator-lookalike)").omits(creator, ":declared", "rancher.Project ")
	sh.with(project(exclusive), 2, "plan").says("will be drift", "project-owner for okta_group://creator-lookalike")
	sh.with(project(exclusive), 0, "apply")
	sh.run(2, "drift").says("- (binding " + owner + ")")
	sh.wantBindings("project", creator, "declared", "kept", "creator-lookalike")

	// The project's repair comes first, and must spare what the same apply imports.
	files := project(exclusive) + declared + doc("ProjectRoleTemplateBinding/kept", "projectId: "+idOf("Project/web"), "import: '"+kept+"'")
	sh.with(files, 2, "plan").says("(binding " + owner).omits("(binding " + kept)
	sh.with(files, 0, "apply")
	sh.wantBindings("project", creator, "declared", "kept")

	sh.with(project(exclusive, "onDrift: repair"), 0, "apply")
	sh.bind("project", id, "project-owner", "again")
	sh.bind("project", id, "project-member", "and-again")
	sh.run(0, "drift").says("1 repaired")
	sh.wantBindings("project", creator, "declared", "kept")
	sh.with(project("", "onDrift: repair"), 2, "plan").says("- exclusiveBindings: true")
	sh.run(0, "audit", "rancher.Project/web").says("revoking the undeclared binding", "project-owner for okta_group://again")
}

func TestAClustersExclusiveBindingsSpareItsAgentAndMustersOwnUser(t *testing.T) {
	sh := newShell(t)
	sh.with(doc("Cluster/prod", "exclusiveBindings: true, access: {kubeconfig: {fromSecret: muster/inputs/sandbox, key: kubeconfig}}", "onDrift: repair"), 0, "apply")
	id := sh.Output("rancher.Cluster/prod", "id")
	agent := sh.byHand(http.MethodPost, "/v3/users", sim.Object{"username": "agent", "password": "twelve-letters"})
	sh.Rancher.Edit("user", agent, func(user sim.Object) { user["principalIds"] = []any{"system://" + id, "local://" + agent} })
	for name, user := range map[string]string{"agent": agent, "muster": decoded[provider.External](sh.run(0, "lookup", "rancher.User", "username=admin", "-o", "json")).ID} {
		sh.byHand(http.MethodPost, "/v3/clusterroletemplatebindings", sim.Object{"clusterId": id, "roleTemplateId": "cluster-member", "name": name, "userId": user})
	}
	sh.bind("cluster", id, "cluster-owner", "intruder")

	sh.run(0, "drift").says("1 repaired")

	sh.wantBindings("cluster", "agent", "creator-cluster-owner", "muster")
}
