package cli_test

import (
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/state"
)

func TestEveryVerbAsEveryLevelAndAsTwoTeams(t *testing.T) {
	w := newTenants(t)
	const project, binding = "rancher.Project/checkout", "rancher.ProjectRoleTemplateBinding/developers"
	// An answer is y if the command works, n if it is refused, and - if it works and shows nothing of checkout's.
	callers := []shell{w.search, w.checkout, w.as("audit-reader"), w.as("ci-applier"), w.as("ops-administrator")}
	spare := doc("Project/spare", "clusterId: $prod")
	for _, c := range []struct {
		command, stdin, answers string
		// before is what the owner applies ahead of each try.
		before string
	}{
		{command: "whoami", answers: "yyyyy"},
		{command: "connections", answers: "yyyyy"},
		{command: "get rancher.Cluster/prod", answers: "yyyyy"},
		{command: "get rancher.Cluster/lab", answers: "nnyyy"},
		{command: "get " + project, answers: "nyyyy"},
		{command: "history " + project, answers: "nyyyy"},
		{command: "wait --timeout 10ms " + project, answers: "nyyyy"},
		{command: "list -o json", answers: "-yyyy"},
		{command: "export", answers: "-yyyy"},
		{command: "export --show-hidden", answers: "-ynyy"},
		{command: "audit", answers: "-yyyy"},
		{command: "audit " + project, answers: "-yyyy"},
		{command: "import rancher.Project", answers: "-yyyy"},
		{command: "import rancher.Namespace", answers: "-yyyy"},
		{command: "import rancher.Secret", answers: "-yyyy"},
		{command: "import rancher.ProjectRoleTemplateBinding $binding", answers: "nyyyy"},
		{command: "import rancher.User", answers: "nnyyy"},
		{command: "lookup rancher.Project name=checkout", answers: "nyyyy"},
		{command: "lookup rancher.Cluster name=prod", answers: "yyyyy"},
		{command: "lookup rancher.Cluster name=lab", answers: "nnyyy"},
		{command: "plan --set main -f -", stdin: checkoutsFiles, answers: "nynnn"},
		{command: "apply --set main -f -", stdin: checkoutsFiles, answers: "nynnn"},
		{command: "retry " + binding, answers: "nynyy"},
		{command: "pause " + binding, answers: "nynyy"},
		{command: "resume " + binding, answers: "nynyy"},
		{command: "approve " + binding, answers: "nnnnn"},
		{command: "drift --unmanaged", answers: "yynyy"},
		{command: "secret set checkout/other", stdin: "value", answers: "nynyy"},
		{command: "secret set platform", stdin: "value", answers: "nnnyy"},
		{command: "delete rancher.Project/spare", before: spare, answers: "nynnn"},
		{command: "release rancher.Project/spare", before: strings.Replace(spare, "$prod", "$prod, name: one", 1), answers: "nynnn"},
		{command: "transfer rancher.Project/spare --team checkout", before: strings.Replace(spare, "$prod", "$prod, name: two", 1), answers: "nnnyy"},
		{command: "team list", answers: "nnnny"},
		{command: "team set third -f -", stdin: rules("third"), answers: "nnnny"},
		{command: "team remove third", answers: "nnnny"},
		{command: "connect aws eu --region eu-west-1 --kinds eks.Enrollment", answers: "nnnny"},
		{command: "disconnect aws eu", answers: "nnnny"},
		{command: "pause", answers: "nnnny"},
		{command: "resume", answers: "nnnny"},
	} {
		for i, caller := range callers {
			// A released project stays in Rancher, and keeps its name.
			if before := strings.Replace(c.before, "name: one", "name: one"+strconv.Itoa(i), 1); before != "" {
				w.checkout.with(w.names.Replace(before), 0, "apply")
			}
			was, answer := w.checkouts(), c.answers[i]
			o, code := caller.try(w.names.Replace(c.stdin), strings.Fields(w.names.Replace(c.command))...)
			shows := slices.ContainsFunc([]string{private, w.project, w.prod + "/web"}, func(theirs string) bool { return strings.Contains(o.stdout+o.stderr, theirs) })
			if (code == 1) != (answer == 'n') || answer != 'y' && shows && i == 0 && c.stdin == "" || answer == 'y' && c.answers[0] == '-' && !shows {
				t.Errorf("%s as %s, want %c: exit %d\n%s%s", c.command, caller.role, answer, code, o.stderr, o.stdout)
			}
			if answer == 'n' {
				w.wantUnchanged(was)
			}
		}
	}
}

func TestATeamHasNoWayRound(t *testing.T) {
	w := newTenants(t)
	w.with(doc("Token/ci", ""), 0, "apply")
	w.with(doc("Project/platform", "clusterId: "+w.prod), 0, "apply", "--set", "main")
	unmanaged := w.byHand(http.MethodPost, "/v3/projects", sim.Object{"name": "by-hand", "clusterId": w.prod})
	w.byHand(http.MethodPost, "/v3/cluster/"+w.prod+"/namespaces", sim.Object{"name": "web-by-hand", "projectId": w.project})
	w.search.with(doc("Project/decoy", "clusterId: "+w.prod+", description: '"+w.project+"'"), 0, "apply")
	const member, ownSecret = "roleTemplateId: project-member, groupPrincipalId: 'okta_group://search'", "data: {k: {fromSecret: muster/inputs/search/db}}"
	before := w.checkouts()
	for _, c := range []struct{ name, documents, says string }{
		{"a literal id", doc("ProjectRoleTemplateBinding/x", "projectId: '$theirs', "+member), "projects that it owns"},
		{"a reference", doc("ProjectRoleTemplateBinding/x", "projectId: "+idOf("Project/checkout")+", "+member), "shareWith"},
		{"an output that holds the id", doc("ProjectRoleTemplateBinding/x", "projectId: {fromResource: rancher.Project/decoy, output: description}, "+member), "projects that it owns"},
		{"a dependency", doc("Project/x", "clusterId: $prod", "dependsOn: [rancher.Project/checkout]"), "shareWith"},
		{"a role that is not listed", doc("ProjectRoleTemplateBinding/x", "projectId: '$ours', roleTemplateId: project-owner, groupPrincipalId: g"), "rule roleTemplates"},
		{"the whole cluster", doc("ClusterRoleTemplateBinding/x", "clusterId: $prod, "+member), "reaches beyond"},
		{"a kind that is not listed", doc("Registry/x", "projectId: '$ours', registries: [{address: r}]"), "rule kinds"},
		{"another connection", doc("Project/x", "clusterId: $prod", "connection: other"), "rule connections"},
		{"another cluster", doc("Project/x", "clusterId: $lab"), "rule clusters"},
		{"Rancher's own cluster", doc("Project/x", "clusterId: local"), "rule clusters"},
		{"a cluster's document", doc("Cluster/x", ""), "reaches beyond"},
		{"importing a project", doc("Project/x", "", "import: '"+unmanaged+"'"), "import a project"},
		{"importing a namespace into its own project", doc("Namespace/x", "projectId: '$ours'", "import: $prod/web-by-hand"), "no such object"},
		{"importing what is not there", doc("Namespace/x", "projectId: '$ours'", "import: $prod/none"), "no such object"},
		{"importing with no spec", doc("ProjectRoleTemplateBinding/x", "", "import: '$binding'"), "no such object"},
		{"movedFrom", doc("Project/x", "clusterId: $prod", "movedFrom: rancher.Project/checkout"), "not the team's"},
		{"the address", doc("Project/checkout", "clusterId: $prod"), "not the team's"},
		{"the address of a set of the same name", doc("Project/platform", "clusterId: $prod"), "not the team's"},
		{"a namespace in their project", doc("Namespace/x", "projectId: '$theirs'"), "projects that it owns"},
		{"an annotation that moves it", doc("Namespace/x", "projectId: '$ours', annotations: {field.cattle.io/projectId: '$theirs'}"), "field.cattle.io/projectId"},
		{"pod security", doc("Namespace/x", "projectId: '$ours', labels: {pod-security.kubernetes.io/enforce: privileged}"), "pod-security"},
		{"a system namespace", doc("Namespace/cattle-logging-system", "projectId: '$ours'"), "keep such names"},
		{"their namespace under its own project", doc("Secret/x", "projectId: '$ours', namespaceId: web, "+ownSecret), "none of the projects"},
		{"their namespace through /v1", doc("SecretV2/x", "clusterId: $prod, namespace: web, "+ownSecret), "none of the projects"},
		{"their secret", doc("Secret/x", "projectId: '$ours', data: {k: {fromSecret: muster/inputs/checkout/db}}"), "inputs/search/"},
		{"a name that only starts like its own", doc("Secret/x", "projectId: '$ours', data: {k: {fromSecret: muster/inputs/search-x/db}}"), "inputs/search/"},
		{"a secret output of nobody's", doc("Secret/x", "projectId: '$ours', data: {k: {fromResource: rancher.Token/ci, output: token}}"), "shareWith"},
		{"a secret output of its cluster", doc("Secret/x", "projectId: '$ours', data: {k: {fromResource: rancher.Cluster/prod, output: kubeConfig}}"), "shareWith"},
	} {
		documents := w.names.Replace(c.documents)
		for _, command := range [][]string{{"plan"}, {"apply"}, {"apply", "--no-wait"}} {
			if o, code := w.search.try(documents, append(command, "--set", "main", "-f", "-")...); code != 1 || !strings.Contains(o.stdout+o.stderr, c.says) || strings.Contains(o.stdout+o.stderr, private) {
				t.Errorf("%s, %s: exit %d, want 1 and %q\n%s%s", c.name, command, code, c.says, o.stderr, o.stdout)
			}
		}
	}
	w.search.run(0, "list").omits("/x")
	w.search.with(doc("Project/search", "clusterId: "+w.prod), 0, "apply", "--set", "main", "--prune")
	w.search.with(doc("Project/x", "name: checkout", "readOnly: true"), 1, "apply").says("no rancher.Project matches")
	w.search.run(0, "release", "--all", "--force").says("3 Released")
	w.wantUnchanged(before)
	w.run(0, "get", "rancher.Project/platform")
}

// The door's own look can miss what a run then sees.
func TestARunHoldsATeamToItsRulesToo(t *testing.T) {
	w := newTenants(t)
	decoy := func(project string) string {
		return doc("Project/decoy", "clusterId: "+w.prod+", description: '"+project+"'")
	}
	w.search.with(decoy(w.ours)+doc("Namespace/api", "projectId: {fromResource: rancher.Project/decoy, output: description}"), 0, "apply")
	before := w.checkouts()

	w.search.with(decoy(w.project), 0, "apply")

	if r := w.Await("rancher.Namespace/api", state.Failed); !strings.Contains(r.Message(), "projects that it owns") {
		t.Errorf("it failed with: %s", r.Message())
	}
	w.wantUnchanged(before)
}

func TestANamespaceThatWasMovedAwayIsOutOfReach(t *testing.T) {
	w := newTenants(t)
	files := doc("Namespace/api", "projectId: '"+w.ours+"'", "onDelete: destroy")
	w.search.with(files, 0, "apply")
	w.byHand(http.MethodPost, "/v3/cluster/"+w.prod+"/namespaces/api?action=move", sim.Object{"projectId": w.project})
	before := w.checkouts()

	w.search.run(0, "drift").omits(w.project)
	w.Await("rancher.Namespace/api", state.Failed)
	w.search.run(0, "get", "rancher.Namespace/api").omits(w.project)
	w.search.run(0, "audit").omits(w.project)
	w.search.with(files, 1, "apply").says("no longer in a project")
	w.search.run(1, "delete", "rancher.Namespace/api").says("no longer in a project")
	w.search.run(0, "release", "rancher.Namespace/api")
	w.wantUnchanged(before)
}

func TestAnAddressTakenFirstGetsNothingThatWasMeantForAnother(t *testing.T) {
	w := newTenants(t)
	w.search.with(doc("Project/payments", "clusterId: "+w.prod), 0, "apply")
	secret := doc("Secret/keys", "projectId: "+idOf("Project/payments")+", data: {k: {fromSecret: muster/inputs/token}}")

	w.with(doc("Project/payments", "clusterId: "+w.prod)+secret, 1, "apply", "--set", "payments").says("belongs to team search", "shareWith: [payments]")

	if secrets := w.Rancher.Objects("secret"); len(secrets) != 1 {
		t.Errorf("Rancher has the secrets %v", secrets)
	}
	// Nor can a dependant that it does not admit hold up its delete, or be named to it.
	w.search.run(0, "delete", "rancher.Project/payments").omits("keys")
}

func TestALookUpByNamePassesOverWhatATeamMade(t *testing.T) {
	w := newTenants(t)
	lookUp := doc("Project/found", "name: billing", "readOnly: true")
	w.search.with(doc("Project/decoy", "name: billing, clusterId: "+w.prod), 0, "apply")
	w.with(lookUp, 1, "apply", "--set", "billing").says("what team search made")
	w.search.run(0, "release", "rancher.Project/decoy")
	w.with(lookUp, 1, "plan", "--set", "billing").says("what team search made")

	meant := w.byHand(http.MethodPost, "/v3/projects", sim.Object{"name": "billing", "clusterId": w.prod})
	w.with(lookUp, 0, "apply", "--set", "billing").says("found " + meant)
}

func TestAnEventReleasesATeamsResourceOnlyByForce(t *testing.T) {
	w := newTenants(t)
	release := events.Release{Target: events.Target{Kind: "rancher.Project", Name: "search"}}
	w.Send(events.ReleaseRequested, release)
	if o := w.AwaitOutcome("rancher.Project/search", events.RequestRejected); !strings.Contains(o.Message, "belongs to team search") {
		t.Errorf("it was rejected with: %s", o.Message)
	}
	release.Force = true
	w.Send(events.ReleaseRequested, release)
	w.AwaitOutcome("rancher.Project/search", events.ResourceDeleted)
	w.run(0, "audit", "rancher.Project/search").says("release requested, by force")
}

func TestASecretOutputCrossesToAnotherOwnerOnlyIfItIsShared(t *testing.T) {
	w := newTenants(t)
	user := func(project string) string {
		return doc("Secret/token", "projectId: '"+project+"', data: {k: {fromResource: rancher.Token/ci, output: token}}")
	}
	elsewhere := w.byHand(http.MethodPost, "/v3/projects", sim.Object{"name": "tools", "clusterId": w.prod})
	w.with(doc("Token/ci", ""), 0, "apply", "--set", "platform")
	w.with(user(elsewhere), 1, "apply", "--set", "tools").says("shareWith: [tools]")

	w.with(doc("Token/ci", "", "shareWith: [set:tools, team:checkout]"), 0, "apply", "--set", "platform")
	w.with(user(elsewhere), 0, "apply", "--set", "tools")
	w.run(0, "delete", "rancher.Secret/token", "--set", "tools")
	// A team's set is not the set of that name.
	w.search.with(user(w.ours), 1, "apply", "--set", "tools")
	w.checkout.with(user(w.project), 0, "apply")
	w.checkout.run(1, "delete", "rancher.Token/ci")
	w.checkout.run(0, "export").omits("rancher.Token\n")
}

func TestARemovedTeamLeavesItsResourcesToBeHandedOn(t *testing.T) {
	w := newTenants(t)
	applier := w.as("ci-applier")
	applier.run(1, "release", "rancher.Project/search").says("belongs to team search", "--force")
	applier.run(1, "release", "--all").says("nothing was released")
	w.run(0, "team", "remove", "checkout").says("It leaves 4 resources")
	w.checkout.run(1, "list").says("in no team's rule principals", "muster team set")
	applier.run(0, "drift").says("0 drifted")
	writes := len(w.Rancher.Writes())

	applier.run(1, "transfer", "rancher.Cluster/prod", "--team", "search").says("no team can own")
	applier.run(1, "transfer", "rancher.Project/checkout", "--team", "typo").says("there is no team typo")
	applier.with(checkoutsFiles, 2, "plan", "--set", "platform").says("taken over from set main of team checkout")
	applier.with(checkoutsFiles, 0, "apply", "--set", "platform")
	applier.run(0, "transfer", "rancher.Project/checkout", "rancher.Namespace/web", "--team", "search").says("2 Transferred")

	if len(w.Rancher.Writes()) != writes {
		t.Errorf("handing on wrote to Rancher: %v", w.Rancher.Writes()[writes:])
	}
	w.search.with(doc("Namespace/api", "projectId: "+idOf("Project/checkout")), 0, "apply")
	w.search.run(0, "audit", "rancher.Project/checkout").says("transferred to team search").omits(private)
	if o := w.AwaitOutcome("rancher.Namespace/api", events.ResourceReady); o.Owner != "team:search" || o.Team != "search" || o.Set != "" {
		t.Errorf("the outcome is %+v", o)
	}
	applier.run(0, "release", "--all", "--set", "platform").says("4 Released")
	applier.run(0, "release", "rancher.Project/search", "--force")
}

func TestWhoIsOfWhichTeam(t *testing.T) {
	sh := newShell(t)
	sh.with("\ufeffPrincipals: "+sandboxtest.RoleARN("ci/Web-*")+"\r\nconnections: default\r\nkinds: [RANCHER.project, argocd.Cluster]\r\nclusters: {tier: 1}\r\n", 0, "team", "set", "web").
		says("argocd.Cluster reaches beyond")
	sh.run(0, "team", "list").says("rancher.Project", "tier=1")
	for role, want := range map[string]apiv1.Identity{
		"other/path/web-team": {Level: apiv1.Team, Team: "web"}, "web-reader": {Level: apiv1.Reader, Team: "web"},
		"web-applier": {Level: apiv1.Applier}, "ops-administrator": {Level: apiv1.Administrator},
	} {
		if got := decoded[apiv1.Identity](sh.as(role).run(0, "whoami", "-o", "json")); got.Level != want.Level || got.Team != want.Team || !strings.Contains(got.Caller, path.Base(role)) {
			t.Errorf("%s is %+v", role, got)
		}
	}
	sh.with("principals: ['"+sandboxtest.RoleARN("*")+"']", 0, "team", "set", "all").says("overlap")
	sh.as("web-team").run(1, "list").says("both team all and team web")

	for file, says := range map[string]string{
		strings.Replace(rules("x"), "project-member", "'*'", 1):       "only in principals",
		"connections: [default]":                                      "principals: is required",
		"{principals: [checkout]}":                                    "not the ARN",
		"principals: ['" + sandboxtest.RoleARN("ci/*") + "']":         "would match everyone",
		strings.Replace(rules("x"), "clusters", "cluster", 1):         "clusters",
		strings.Replace(rules("x"), "Secret,", "Secrt,", 1):           "rancher.Secret",
		"principals: ['" + sandboxtest.RoleARN("x") + "']\nclusters:": "write {}",
	} {
		sh.with(file, 1, "team", "set", "x").says(says)
	}
}
