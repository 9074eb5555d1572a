package cli_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const (
	checkout resource.Address = "fleet.Template/checkout"

	checkoutsProject   = `{kind: rancher.Project, name: checkout, spec: {clusterId: {fromCluster: "{rancherId}"}}}`
	checkoutsNamespace = `{kind: rancher.Namespace, name: checkout-web, onDelete: destroy, spec: {projectId: {fromResource: rancher.Project/checkout, output: id}}}`
	checkoutsBinding   = `{kind: rancher.ProjectRoleTemplateBinding, name: developers,
      spec: {projectId: {fromResource: rancher.Project/checkout, output: id}, roleTemplateId: project-member, groupPrincipalId: "okta_group://checkout"}}`
)

// templateOf takes the rest of a spec, as lines of YAML, and the resources.
func templateOf(spec string, resources ...string) string {
	return fmt.Sprintf("---\nkind: fleet.Template\nname: checkout\nspec:\n  %s\n  resources:\n    - %s\n", strings.ReplaceAll(spec, "\n", "\n  "), strings.Join(resources, "\n    - "))
}

// described is the project with a description, which may be a pattern.
func described(pattern string) string {
	return strings.Replace(checkoutsProject, "spec: {", fmt.Sprintf("spec: {description: {fromCluster: %q}, ", pattern), 1)
}

// deletesInRancher lists the types of the objects that were deleted, in order.
func (sh shell) deletesInRancher() (types []string) {
	for _, w := range sh.Rancher.Writes() {
		if parts := strings.Split(strings.ToLower(w.Path), "/"); w.Method == http.MethodDelete {
			types = append(types, parts[len(parts)-2])
		}
	}
	return slices.Compact(types)
}

func TestATaggedClusterArrivesWithItsMembersAndLeavesWithThemInReverse(t *testing.T) {
	sh := newShell(t)
	sh.with(enrollmentOf("fleet", `matchTags: {muster: "yes"}, labelsFromTags: [env], argocd: {}, rancher: {}`, "onDelete: destroy")+
		templateOf("matchLabels: {env: [prod, stage]}", checkoutsBinding, described("{name} in {region}, {server}"), checkoutsNamespace), 0, "apply")
	sh.createCluster("toy", "muster", "yes", "env", "dev")
	arn := sh.createCluster("shop", "env", "prod")
	sh.equal("before the tag", sh.live("rancher.Project/"))

	sh.tagCluster(arn, "muster", "yes")
	name := enrolled("shop")
	sh.equal("projects", sh.inRancher("project", "checkout", "description"), name+"=shop in "+sandbox.Region+", "+sh.inArgoCD(arn).Server)
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""), name)
	sh.wantState(resource.Address("rancher.ProjectRoleTemplateBinding/developers."+name), state.Ready)
	sh.wantState(checkout, state.Ready, "3 resources in 1 cluster")
	sh.run(1, "delete", "rancher.Project/checkout."+name).says(string(checkout))
	sh.wantQuietSweep()

	sh.tagCluster(arn, "muster", "no")
	sh.equal("deletes", sh.deletesInRancher(), "namespaces", "projectroletemplatebindings", "projects", "clusters")
	sh.equal("what is left", sh.live("rancher."), "rancher.Cluster/"+enrolled("toy"))
	sh.wantState(checkout, state.Ready, "in 0 clusters")
}

func TestTheMembersOfADeadClusterAreForgottenWithoutWaiting(t *testing.T) {
	sh := newShell(t)
	sh.createCluster("shop")
	sh.with(enrollmentOf("fleet", "argocd: {}, rancher: {}"), 0, "apply")
	sh.with(templateOf("", checkoutsProject, checkoutsNamespace), 0, "apply")
	sh.Rancher.DisconnectAgent(sh.Output(resource.AddressOf("rancher.Cluster", enrolled("shop")), "id"))
	sh.deleteCluster("shop")
	sh.equal("what is left", sh.live(""), "eks.Enrollment/fleet", string(checkout))
	sh.equal("deletes", sh.deletesInRancher(), "clusters")
	if waits := sh.Waits(resource.Address("rancher.Namespace/checkout-web." + enrolled("shop"))); slices.ContainsFunc(waits, func(d time.Duration) bool { return d > time.Minute }) {
		t.Errorf("the namespace waited: %v", waits)
	}
	sh.wantQuietSweep()
}

func TestDeletingAClusterByHandTakesItsMembersFirstOrForgetsThemIfItIsDown(t *testing.T) {
	sh := newShell(t)
	ids := sh.rancherClusters("prod-up", "prod-down")
	sh.with(templateOf("", checkoutsProject, checkoutsNamespace), 0, "apply")
	sh.run(0, "delete", "rancher.Cluster/prod-up", "--set", "platform")
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""), "prod-down")

	sh.Rancher.DisconnectAgent(ids["prod-down"])
	sh.run(0, "delete", "rancher.Cluster/prod-down", "--set", "platform", "--no-wait")
	sh.AwaitRecord("rancher.Namespace/checkout-web.prod-down", func(r *state.Record) bool { return r.ClusterDown || !r.Live() })
	sh.ShiftClock(time.Minute)
	sh.Janitor()
	sh.equal("what is left", sh.live(""), string(checkout))
}

func TestAClusterThatStopsMatchingLosesItsMembersAndGetsARetainedNamespaceBack(t *testing.T) {
	sh := newShell(t)
	ids := sh.rancherClusters("prod-a", "prod-b")
	sh.with(templateOf("matchLabels: {env: prod}", checkoutsProject, strings.Replace(checkoutsNamespace, "onDelete: destroy, ", "", 1)), 0, "apply")
	label := func(env string) {
		sh.with(doc("Cluster/prod-a", "labels: {env: "+env+"}", "import: "+ids["prod-a"]), 0, "apply", "--set", "platform")
	}
	label("lab")
	sh.equal("members", sh.live("rancher.Namespace/"), "rancher.Namespace/checkout-web.prod-b")
	if sh.Rancher.Object("namespace", ids["prod-a"]+"/checkout-web") == nil {
		t.Fatal("a namespace was destroyed by default")
	}
	label("prod")
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""), "prod-a", "prod-b")
	sh.wantState("rancher.Namespace/checkout-web.prod-a", state.Ready)
}

func TestAClusterThatLacksAValueIsPassedOverWhole(t *testing.T) {
	sh := newShell(t)
	sh.rancherClusters("prod-a")
	sh.with(cluster("only-in-argo"), 0, "apply")
	sh.with(templateOf("", checkoutsProject, checkoutsNamespace), 0, "apply").says("only-in-argo is passed over", "{rancherId} has no value")
	sh.equal("members", sh.live("rancher.Namespace/"), "rancher.Namespace/checkout-web.prod-a")
	sh.wantQuietSweep()
	sh.with(templateOf("", described("{labels.nowhere}"), checkoutsNamespace), 3, "apply").says("{labels.nowhere} has no value")
	sh.equal("projects", sh.inRancher("project", "checkout", ""), "prod-a")
}

func TestATemplatesPlanShowsAChangeOnceWithTheClustersThatItReaches(t *testing.T) {
	sh := newShell(t)
	var names []string
	for i := range 12 {
		names = append(names, fmt.Sprintf("%s-%02d", []string{"stage", "prod", "prod"}[i%3], i))
	}
	sh.rancherClusters(names...)
	with := func(description string, more ...string) string {
		return templateOf("rollout: {byLabel: env, order: [stage, prod]}", append(more, described(description))...)
	}
	sh.with(with("one", checkoutsNamespace), 2, "plan").says("rancher.Project/checkout", "joins 12 clusters: prod-01")
	sh.equal("after a plan", sh.live("rancher.Project/"))
	sh.with(with("one", checkoutsNamespace), 0, "apply")
	sh.with(with("one", checkoutsNamespace), 0, "plan")

	plan := sh.with(with("two", checkoutsNamespace), 2, "plan").says("description", "changes in 12 clusters", "wave 1 (env=stage) reaches 4 clusters", "wave 2 (env=prod) reaches 8")
	if lines := strings.Count(plan.stdout, "\n"); lines > 10 || strings.Count(plan.stdout, "two") != 1 {
		t.Errorf("the plan is:\n%s", plan.stdout)
	}

	sh.with(with("one"), 2, "plan").says(events.MassDelete, "12 of the template's 24 members")
	sh.with(with("one"), 3, "apply").says(events.MassDelete)
	if got := sh.inRancher("namespace", "checkout-web", ""); len(got) != 12 {
		t.Fatalf("a held edit left namespaces in %v", got)
	}
	sh.run(0, "approve", string(checkout))
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""))
}

func TestDeletingATemplateDeletesItsMembersUnlessItIsRetained(t *testing.T) {
	sh := newShell(t)
	sh.rancherClusters("prod-a", "prod-b")
	sh.with(templateOf("", checkoutsProject, checkoutsNamespace), 0, "apply")
	sh.run(0, "delete", string(checkout))
	sh.equal("projects", sh.inRancher("project", "checkout", ""))

	sh.with(templateOf("", checkoutsProject)+"onDelete: retain\n", 0, "apply")
	sh.run(0, "delete", string(checkout))
	sh.equal("projects", sh.inRancher("project", "checkout", ""), "prod-a", "prod-b")
	sh.equal("members", sh.live("rancher.Project/"))
}

func TestATemplateAndItsResourcesCanBeRenamed(t *testing.T) {
	sh := newShell(t)
	sh.rancherClusters("prod-a")
	sh.with(templateOf("", checkoutsProject), 0, "apply", "--set", "s")
	id := sh.Output("rancher.Project/checkout.prod-a", "id")
	renamed := strings.Replace(templateOf("", checkoutsProject), "name: checkout\n", "name: shop\n", 1)
	sh.with(renamed, 2, "plan", "--set", "s", "--prune").says("movedFrom: fleet.Template/checkout")
	sh.with(renamed+"movedFrom: fleet.Template/checkout\n", 0, "apply", "--set", "s", "--prune")
	sh.with(strings.Replace(renamed, "name: checkout,", "name: main, movedFrom: rancher.Project/checkout,", 1), 0, "apply", "--set", "s", "--prune")
	sh.equal("resources", sh.live("rancher.Project/"), "rancher.Project/main.prod-a")
	sh.equal("projects", sh.inRancher("project", "checkout", "id"), "prod-a="+id)
	sh.wantQuietSweep()
}

func TestATemplateTakesNoAddressThatIsAnothers(t *testing.T) {
	sh := newShell(t)
	ids := sh.rancherClusters("prod-a", "prod-b")
	sh.with(doc("Project/checkout.prod-a", "name: mine, clusterId: "+ids["prod-a"]), 0, "apply", "--set", "other")
	sh.with(templateOf("", checkoutsProject), 3, "apply").says("rancher.Project/checkout.prod-a belongs to set other")
	sh.equal("projects", sh.inRancher("project", "checkout", ""), "prod-b")
}

func TestATemplatesSecretsReachItsMembersAndNoOutput(t *testing.T) {
	sh := newShell(t)
	sh.rancherClusters("prod-a")
	sh.PutSecret("muster/inputs/db", "first-"+private)
	secret := `{kind: rancher.Secret, name: db, spec: {projectId: {fromResource: rancher.Project/checkout, output: id}, data: {url: %s}}}`
	sh.with(templateOf("", checkoutsProject, fmt.Sprintf(secret, private)), 1, "validate").says("fromSecret").omits(private)
	sh.with(templateOf("", checkoutsProject), 0, "apply")
	sh.with(templateOf("", checkoutsProject, fmt.Sprintf(secret, "{fromSecret: muster/inputs/typo}")), 2, "plan").says("inputs/typo")
	sh.with(templateOf("", checkoutsProject, fmt.Sprintf(secret, "{fromSecret: muster/inputs/db}")), 0, "apply").omits(private)
	sh.pipe("second", 0, "secret", "set", "db", "--replace")
	sh.sweep()
	sh.equal("secrets", sh.inRancher("secret", "db", "data"), "prod-a=map[url:c2Vjb25k]")

	exported := sh.run(0, "export", "fleet.Template").omits("db.prod-a").stdout
	sh.with(exported, 0, "plan")
}

func TestATeamsTemplateStaysWithinItsRules(t *testing.T) {
	sh := newShell(t)
	ids := sh.rancherClusters("prod-a", "lab-b")
	sh.with(strings.Replace(rules("checkout"), "kinds: [", "kinds: [fleet.Template, ", 1), 0, "team", "set", "checkout")
	sh.with(rules("search"), 0, "team", "set", "search")
	team, other := sh.as("checkout-ci-team"), sh.as("search-ci-team")
	ours := templateOf("", checkoutsProject, checkoutsNamespace, checkoutsBinding)

	other.with(ours, 1, "apply").says("fleet.Template")
	team.with(ours, 2, "plan").omits("lab-b")
	team.with(ours, 0, "apply").omits("lab-b")
	sh.equal("projects", sh.inRancher("project", "checkout", ""), "prod-a")
	team.run(0, "list").says("rancher.Namespace/checkout-web.prod-a")
	other.run(0, "list").omits("checkout")

	for cause, resource := range pairs(
		"rancher.GlobalRoleBinding", "{kind: rancher.GlobalRoleBinding, name: root, spec: {globalRoleId: admin, userId: u-x}}",
		"project-owner", strings.NewReplacer("project-member", "project-owner", "developers", "owners").Replace(checkoutsBinding),
		"cluster", "{kind: rancher.Project, name: stray, spec: {clusterId: "+ids["lab-b"]+"}}",
		"/inputs/checkout/", `{kind: rancher.Secret, name: s, spec: {projectId: {fromResource: rancher.Project/checkout, output: id}, data: {a: {fromSecret: muster/inputs/token}}}}`,
	) {
		writes := len(sh.Rancher.Writes())
		if out, code := team.try(templateOf("", checkoutsProject, checkoutsNamespace, checkoutsBinding, resource), "apply", "-f", "-"); code == 0 || len(sh.Rancher.Writes()) > writes {
			t.Errorf("%s: exit %d, and the writes %v", resource, code, sh.Rancher.Writes()[writes:])
		} else {
			out.says(cause)
		}
		team.with(ours, 0, "apply")
	}

	// A cluster that is closed to the team loses its members, and one that opens gains them.
	sh.with(doc("Cluster/prod-a", "labels: {env: lab}", "import: "+ids["prod-a"])+doc("Cluster/lab-b", "labels: {env: dev}", "import: "+ids["lab-b"]), 0, "apply", "--set", "platform")
	sh.equal("projects", sh.inRancher("project", "checkout", ""), "lab-b")

	sh.run(0, "team", "remove", "checkout")
	sh.run(0, "transfer", string(checkout), "--set", "platform")
	sh.equal("projects", sh.inRancher("project", "checkout", ""), "lab-b", "prod-a")
	sh.wantState(checkout, state.Ready)
	sh.wantQuietSweep()
}

func TestATemplateThatCouldNotWorkIsRefusedOffline(t *testing.T) {
	sh := shell{t: t}
	for document, cause := range pairs(
		templateOf("", described("{title}")), "unknown placeholder {title}",
		templateOf("", described("${name}")), "ambiguous",
		templateOf("", `{kind: rancher.Project, name: p, spec: {clusterId: {fromCluster: {rancherId}}}}`), "in quotes",
		templateOf("", `{kind: rancher.Project, name: p, spec: {clusterID: x, colour: red}}`), "spec.resources[0].spec.colour",
		templateOf("", `{kind: rancher.Project, name: p, spec: {clusterId: "{rancherId}"}}`), `write {fromCluster: "{rancherId}"}`,
		templateOf("", checkoutsProject, checkoutsProject), "already declared",
		templateOf("", `{kind: rancher.Cluster, name: c, spec: {}}`), "no cluster or enrollment",
		templateOf("", `{kind: fleet.Template, name: c, spec: {resources: [{kind: rancher.Project}]}}`), "cannot hold another",
		templateOf("matchLabels: {env: []}", checkoutsProject), "no cluster could match",
		templateOf("matchLabels: {env: [stage, prod]}\nrollout: {byLabel: env, order: [staging, prod]}", checkoutsProject), "no cluster could be in this wave",
		doc("Project/p", `clusterId: {fromCluster: "{rancherId}"}`), "fleet.Template",
		enrollmentOf("e", `argocd: {labels: {a: "{tag.env}"}}`), "unknown placeholder {tag.env}",
		enrollmentOf("e", `argocd: {name: prod}`), "the same for every cluster",
		enrollmentOf("e", `argocd: {labels: {a: "{rancherId}"}}`), "unknown placeholder {rancherId}",
		enrollmentOf("e", `argocd: {labels: {a: {name}}}`), "quotes",
		"{kind: rancher.Enrollment, name: e, spec: {argocd: {labels: {a: '{tags.env}'}}}}", "unknown placeholder {tags.env}",
	) {
		sh.with(document, 1, "validate").says(cause)
	}
}

const checkoutsApplication = `{kind: argocd.Application, name: checkout, spec: {name: {fromCluster: "checkout-{name}"}, project: default,
      source: {repoURL: "https://git.example.com/checkout.git", path: web}, destination: {server: {fromCluster: "{server}"}, namespace: web}}}`

func TestATemplatesApplicationsGoBeforeTheirClusterWhetherItIsAliveOrDead(t *testing.T) {
	sh := newShell(t)
	alive := sh.createCluster("alive", "muster", "yes")
	sh.createCluster("dead", "muster", "yes")
	sh.with(enrollmentOf("fleet", `matchTags: {muster: "yes"}, argocd: {}, rancher: {}`, "onDelete: destroy"), 0, "apply")
	sh.with(templateOf("", checkoutsProject, strings.Replace(checkoutsApplication, `name: {fromCluster: "checkout-{name}"}, `, "", 1)), 3, "apply").says("Nothing changes", "would have the name in Argo CD")
	sh.equal("Applications", sh.ArgoCD.Applications())
	sh.with(templateOf("", checkoutsProject, checkoutsApplication), 0, "apply")
	sh.equal("Applications", sh.ArgoCD.Applications(), "checkout-alive", "checkout-dead")
	sh.wantQuietSweep()

	sh.tagCluster(alive, "muster", "no")
	sh.deleteCluster("dead")
	sh.equal("Applications", sh.ArgoCD.Applications())
	sh.equal("what is left", sh.live(""), "eks.Enrollment/fleet", string(checkout))
}

func TestDeletingAnEnrollmentNamesAMemberThatIsHeld(t *testing.T) {
	sh := newShell(t)
	sh.createCluster("shop")
	sh.with(enrollmentOf("fleet", "argocd: {}, rancher: {}", "onDelete: destroy"), 0, "apply")
	guarded := strings.Replace(checkoutsApplication, "project: default,", "project: default, metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]},", 1)
	sh.with(templateOf("", checkoutsProject, guarded), 0, "apply")
	member := "argocd.Application/checkout." + enrolled("shop")
	sh.run(3, "delete", "eks.Enrollment/fleet").says(member + ": held for " + events.DeleteWorkloads)
	sh.run(0, "approve", member)
	sh.Settle()
	sh.sweep()
	sh.equal("what is left", sh.live(""), string(checkout))
}

func TestATemplateTakesOverWhatWasImportedAtItsMembersAddress(t *testing.T) {
	sh := newShell(t)
	ids := sh.rancherClusters("prod-a", "prod-b")
	id := sh.byHand(http.MethodPost, "/v3/projects", map[string]any{"name": "checkout", "clusterId": ids["prod-a"]})
	sh.with(doc("Project/checkout.prod-a", "name: checkout, clusterId: "+ids["prod-a"], "import: "+id), 0, "apply")
	sh.with(templateOf("", described("ours")), 2, "plan")
	sh.with(templateOf("", described("ours")), 0, "apply")
	sh.equal("projects", sh.inRancher("project", "checkout", "description"), "prod-a=ours", "prod-b=ours")
	sh.run(0, "get", "rancher.Project/checkout.prod-a").says(id, string(checkout))
	sh.wantQuietSweep()
}

func TestThePlanOfATemplateKnowsThatItTakesUpWhatItRetained(t *testing.T) {
	sh := newShell(t)
	sh.rancherClusters("prod-a")
	retained := templateOf("", strings.Replace(checkoutsProject, "name: checkout,", "name: checkout, onDelete: retain,", 1), strings.Replace(checkoutsNamespace, "destroy", "retain", 1))
	sh.with(retained, 0, "apply")
	sh.run(0, "delete", string(checkout))
	sh.with(retained, 2, "plan").omits("import")
	sh.with(retained, 0, "apply")
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""), "prod-a")
}
