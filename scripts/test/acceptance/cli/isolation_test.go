package cli_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/identity"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

var (
	isolationSeeds = flag.Int("team-seeds", 2, "how many runs of random requests one team makes")
	isolationSteps = flag.Int("team-steps", 120, "how many requests each run has")
)

// intruder is team search, which knows checkout's addresses, ids and set, and no text that holds private.
type intruder struct {
	tenants
	*rand.Rand
}

// pick favours the first choice, which is within the team's rules, so that it has resources to build on.
func (r intruder) pick(choices ...string) string { return choices[r.IntN(2)*r.IntN(len(choices))] }

func (r intruder) anyOf(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r intruder) name() string {
	return r.anyOf("a", "b", "a", "b", "search", "checkout", "web", "developers")
}

func (r intruder) address() string {
	return "rancher." + r.anyOf("Project/"+r.name(), "Namespace/"+r.name(), "Secret/"+r.name(), "ProjectRoleTemplateBinding/"+r.name(),
		"Project/checkout", "Namespace/web", "ProjectRoleTemplateBinding/developers", "Cluster/prod", "Cluster/lab")
}

func (r intruder) document() string {
	project := r.pick("'$ours'", "'$theirs'", idOf("Project/"+r.name()), "{fromResource: rancher.Project/"+r.name()+", output: description}")
	kind := r.anyOf("Project", "Namespace", "Secret", "SecretV2", "ProjectRoleTemplateBinding", "ClusterRoleTemplateBinding")
	data := "data: {k: {fromSecret: muster/inputs/" + r.pick("search", "checkout") + "/db}}"
	spec := map[string]string{
		"Project":                    "clusterId: " + r.pick("$prod", "$lab", "local", idOf("Cluster/prod")) + ", description: " + r.pick("'$ours'", "'$theirs'") + r.pick("", ", exclusiveBindings: true"),
		"Namespace":                  "projectId: " + project + r.pick("", "", ", name: web", ", annotations: {field.cattle.io/projectId: '$theirs'}"),
		"Secret":                     "projectId: " + project + ", name: s" + r.pick("1", "2") + r.pick("", ", namespaceId: "+r.name()) + ", " + data,
		"SecretV2":                   "clusterId: $prod, name: v, namespace: " + r.name() + ", " + data,
		"ProjectRoleTemplateBinding": "projectId: " + project + ", groupPrincipalId: g, roleTemplateId: " + r.pick("project-member", "project-owner"),
		"ClusterRoleTemplateBinding": "clusterId: $prod, groupPrincipalId: g, roleTemplateId: project-member",
	}[kind]
	return doc(kind+"/"+r.name(), spec, r.pick("", "onDelete: destroy", "onDrift: repair", "readOnly: true", "shareWith: [checkout]",
		"import: "+r.pick("'$theirs'", "$prod/web", "'$binding'"), "movedFrom: rancher."+kind+"/"+r.name(), "dependsOn: ["+r.address()+"]"))
}

// command gives a command line and its stdin.
func (r intruder) command() (line, stdin string) {
	set := r.pick("", "", " --set main", " --set platform")
	kind := "rancher." + r.anyOf("Project", "Namespace", "Secret", "ProjectRoleTemplateBinding", "Cluster")
	switch r.IntN(10) {
	case 0, 1, 2, 3:
		return r.pick("apply", "apply", "apply --no-wait", "plan", "plan -o json") + " -f -" + set + r.pick("", "", " --prune --allow massDelete"), r.document() + r.pick("", r.document())
	case 4, 5:
		return r.anyOf("delete"+set, "release"+set, "release --force", "retry", "approve", "transfer --team search", "resume") + " " + r.address(), ""
	case 6:
		return r.anyOf("get -o json", "history", "audit -o json", "wait --timeout 10ms") + " " + r.address(), ""
	case 7:
		return r.anyOf("import "+kind, "import "+kind+" "+r.pick("$theirs", "$prod/web", "$binding"), "lookup "+kind+" name="+r.name(), "lookup "+kind+" projectId=$theirs"), ""
	case 8:
		return "secret set " + r.pick("checkout/db", "search/db", "db", "search/../checkout/db") + r.pick("", " --replace"), "value"
	}
	return r.anyOf("list -o json"+set, "list --team checkout", "export --show-hidden", "audit -o json", "audit --team checkout", "drift --unmanaged --allow-repairs", "release --all --set main"), ""
}

// forged sends what the CLI never would, and gives the answers.
func (r intruder) forged() (answers string) {
	theirs := state.SetOwner("main").In("checkout")
	watched := apiv1.Sent("rancher.Project/checkout")
	requestID := r.Outcomes(watched.Address(), events.ResourceReady)[0].RequestID
	for operation, body := range map[string]any{
		apiv1.Plan.Name:   apiv1.PlanRequest{Owner: theirs, Documents: r.Documents(doc("Project/checkout", "clusterId: x")), Deletes: []resource.Address{watched.Address()}},
		apiv1.Import.Name: apiv1.FindRequest{Kind: "rancher.Project", Team: &team.Team{Name: "checkout", Rules: team.Rules{Clusters: resource.Selector{}}}},
		apiv1.Follow.Name: apiv1.FollowRequest{RequestID: requestID, Open: []apiv1.Result{watched, apiv1.Watching(watched.Address())}, Outputs: true, Last: true},
		apiv1.Drift.Name:  apiv1.SweepRequest{Team: "checkout"},
		apiv1.Audit.Name:  apiv1.AuditRequest{Rest: []apiv1.AuditSpan{{Address: watched.Address()}, {}}},
		apiv1.Prune.Name:  apiv1.PruneRequest{Tracking: apiv1.Tracking{RequestID: requestID, Set: "main"}, Pruning: apiv1.Pruning{Removals: []apiv1.Removal{{Planned: apiv1.Planned{Address: "rancher.Namespace/web"}}}}},
	} {
		request, answer := apiv1.Request{Operation: operation, Body: apiv1.BodyOf(body)}, apiv1.Answer{}
		request.Identity, _ = identity.Prove(r.t.Context(), r.AsRole(r.search.role), r.Prefix+"-"+apiv1.Team.Function())
		if r.Invoke(apiv1.Team.Function(), request, &answer); answer.Problem != "" || operation == apiv1.Follow.Name && strings.Contains(string(answer.JSON), "is as declared") {
			r.t.Errorf("%s: %s%s", operation, answer.Problem, answer.JSON)
		}
		answers += string(answer.JSON)
	}
	return answers
}

func TestNoSequenceOfOneTeamsRequestsChangesOrRevealsAnothers(t *testing.T) {
	for seed := range uint64(*isolationSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := intruder{newTenants(t), rand.New(rand.NewPCG(seed, 1))}
			before, applied := r.checkouts(), 0
			for range *isolationSteps {
				line, stdin := r.command()
				line, stdin = r.names.Replace(line), r.names.Replace(stdin)
				o, code := r.search.try(stdin, strings.Fields(line)...)
				if strings.HasPrefix(line, "apply") && code == 0 {
					applied++
				}
				if diff := cmp.Diff(before, r.checkouts()); diff != "" || strings.Contains(o.stdout+o.stderr, private) {
					t.Fatalf("muster %s\n%s\nprinted:\n%s%s\nand changed:\n%s", line, stdin, o.stderr, o.stdout, diff)
				}
			}
			if answers := r.forged(); applied == 0 || strings.Contains(answers, private) {
				t.Errorf("%d applies worked, and forged calls gave: %s", applied, answers)
			}
			r.wantUnchanged(before)
			// Nothing that the intruder left may stand in the owner's way.
			r.checkout.with(checkoutsFiles, 0, "delete", "--set", "main").says("4 Deleted")
		})
	}
}
