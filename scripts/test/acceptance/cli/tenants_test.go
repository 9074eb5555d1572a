package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/encode"
)

// private is in every text that only team checkout and the platform may see.
const private = "c4n4ry"

// tenants is a deployment with two teams, of which checkout has a project with something of each kind.
type tenants struct {
	shell
	checkout, search shell
	// names are replaced in every document.
	names                    *strings.Replacer
	prod, lab, project, ours string
}

const teamKinds = "rancher.Project, rancher.Namespace, rancher.ProjectRoleTemplateBinding, rancher.Secret, rancher.SecretV2, rancher.Cluster, rancher.ClusterRoleTemplateBinding"

func rules(name string) string {
	return fmt.Sprintf("{principals: ['%s'], connections: [default], kinds: [%s], clusters: {env: [dev, prod]}, roleTemplates: [project-member]}", sandboxtest.RoleARN(name+"-*"), teamKinds)
}

// doc takes an address without "rancher.", a spec without its braces, and more lines.
func doc(address, spec string, more ...string) string {
	kind, name, _ := strings.Cut(address, "/")
	return fmt.Sprintf("---\nkind: rancher.%s\nname: %s\nspec: {%s}\n%s\n", kind, name, spec, strings.Join(more, "\n"))
}

func idOf(address string) string { return "{fromResource: rancher." + address + ", output: id}" }

var checkoutsFiles = doc("Project/checkout", "clusterId: "+idOf("Cluster/prod")+", description: "+private) +
	doc("Namespace/web", "projectId: "+idOf("Project/checkout")+", description: "+private, "onDelete: destroy") +
	doc("ProjectRoleTemplateBinding/developers", "projectId: "+idOf("Project/checkout")+", roleTemplateId: project-member, groupPrincipalId: 'okta_group://"+private+"'") +
	doc("Secret/"+private, "projectId: "+idOf("Project/checkout")+", data: {url: {fromSecret: muster/inputs/checkout/db}}")

func newTenants(t *testing.T) tenants {
	t.Helper()
	sh := newShell(t)
	w := tenants{shell: sh, checkout: sh.as("checkout-" + private + "-team"), search: sh.as("search-team")}
	for _, cluster := range []struct {
		id  *string
		env string
	}{{&w.prod, "prod"}, {&w.lab, "lab"}} {
		*cluster.id = sh.Rancher.AddCluster(cluster.env)
		sh.with(doc("Cluster/"+cluster.env, "labels: {env: "+cluster.env+"}", "import: "+*cluster.id), 0, "apply", "--set", "platform")
	}
	for _, name := range []string{"checkout", "search"} {
		sh.with(rules(name), 0, "team", "set", name)
	}
	w.checkout.pipe("password-"+private, 0, "secret", "set", "checkout/db")
	w.search.pipe("its-own", 0, "secret", "set", "search/db")
	w.checkout.with(checkoutsFiles, 0, "apply", "--set", "main", "--note", private)
	w.search.with(doc("Project/search", "clusterId: "+w.prod), 0, "apply")
	sh.Settle()
	w.project, w.ours = sh.Output("rancher.Project/checkout", "id"), sh.Output("rancher.Project/search", "id")
	w.names = strings.NewReplacer("$prod", w.prod, "$lab", w.lab, "$theirs", w.project, "$ours", w.ours, "$binding", sh.Output("rancher.ProjectRoleTemplateBinding/developers", "id"))
	return w
}

// checkouts lists all that is the team's or in its project: in the table, in Rancher and in Secrets Manager.
func (w tenants) checkouts() (all []string) {
	w.Settle()
	for r, err := range w.Store.Records(w.t.Context(), "") {
		if err != nil {
			w.t.Fatal(err)
		}
		if r.Owner.Team() == "checkout" || r.Owner.Set() == "platform" && r.Owner.Team() == "" {
			all = append(all, string(encode.JSON(r)))
		}
	}
	_, short, _ := strings.Cut(w.project, ":")
	for _, apiType := range []string{"project", "namespace", "projectRoleTemplateBinding", "clusterRoleTemplateBinding", "secret", "namespacedSecret"} {
		for _, object := range w.Rancher.Objects(apiType) {
			place := fmt.Sprint(object["id"], object["projectId"], object["namespaceId"], object["metadata"])
			if strings.Contains(place, short) || apiType != "projectRoleTemplateBinding" && strings.Contains(place, "web") || apiType == "clusterRoleTemplateBinding" {
				all = append(all, string(encode.JSON(object)))
			}
		}
	}
	return append(all, w.Secret("muster/inputs/checkout/db"))
}

func (w tenants) wantUnchanged(before []string) {
	w.t.Helper()
	if diff := cmp.Diff(before, w.checkouts()); diff != "" {
		w.t.Fatalf("what is checkout's has changed:\n%s", diff)
	}
}

func (sh shell) byHand(method, path string, body sim.Object) string {
	sh.t.Helper()
	status, answer := sh.Rancher.Call(method, path, body)
	if status >= http.StatusMultipleChoices {
		sh.t.Fatalf("%s %s: %d %v", method, path, status, answer)
	}
	return fmt.Sprint(answer["id"])
}
