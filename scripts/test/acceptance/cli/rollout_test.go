package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const inWaves = "rollout: {byLabel: env, order: [stage, prod]}"

// refuseIn has Rancher refuse each write to a project of one cluster.
func (sh shell) refuseIn(clusterID string) *faults.Rule {
	return sh.Faults.On("rancher", "*").Containing(clusterID).Where(func(c faults.Call) bool { return !strings.HasPrefix(c.Operation, "GET") }).
		Always().Fail(http.StatusUnprocessableEntity, "the webhook says no")
}

func TestAChangeGoesOutInWavesAndStopsAtTheFirstWithAFailure(t *testing.T) {
	sh := newShell(t)
	ids := sh.rancherClusters("stage-a", "stage-b", "prod-a", "lab-a")
	sh.with(templateOf(inWaves, described("1")), 0, "apply")
	var order []string
	for _, w := range sh.Rancher.Writes() {
		if w.Method == http.MethodPost && strings.HasSuffix(w.Path, "/projects") {
			env, _, _ := strings.Cut(fmt.Sprint(sh.Rancher.Object("cluster", fmt.Sprint(w.Body["clusterId"]))["name"]), "-")
			order = append(order, env)
		}
	}
	sh.equal("waves", order, "stage", "stage", "prod", "lab")

	refusal := sh.refuseIn(ids["stage-a"])
	sh.with(templateOf(inWaves, described("2")), 3, "apply").says("stopped at wave 1 (env=stage)", "stage-a", "the webhook says no", "has not reached 2 later clusters")
	sh.sweep()
	sh.equal("projects", sh.inRancher("project", "checkout", "description"), "lab-a=1", "prod-a=1", "stage-a=1", "stage-b=2")

	// A further edit does not get past the cluster that the last one broke.
	sh.with(templateOf(inWaves, described("3")), 3, "apply")
	sh.equal("projects", sh.inRancher("project", "checkout", "description"), "lab-a=1", "prod-a=1", "stage-a=1", "stage-b=3")

	refusal.Release()
	sh.run(0, "retry", string(checkout))
	sh.equal("projects", sh.inRancher("project", "checkout", "description"), "lab-a=3", "prod-a=3", "stage-a=3", "stage-b=3")
	sh.wantQuietSweep()
}

func TestAClusterThatIsDownHoldsUpNoOtherAndNoPipelineAndCatchesUp(t *testing.T) {
	sh := newShell(t)
	ids := sh.rancherClusters("stage-down", "stage-up", "prod-a")
	sh.with(templateOf(inWaves, checkoutsProject), 0, "apply")
	sh.Rancher.DisconnectAgent(ids["stage-down"])
	sh.with(templateOf(inWaves, checkoutsProject, checkoutsNamespace), 0, "apply").says("stage-down is passed over")
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""), "prod-a", "stage-up")
	sh.with(templateOf(inWaves, checkoutsProject, checkoutsNamespace), 0, "apply")

	sh.Rancher.ConnectAgent(ids["stage-down"])
	sh.sweep()
	sh.sweep()
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""), "prod-a", "stage-down", "stage-up")
	sh.run(0, "get", string(checkout)).omits("passed over")
}

func TestAChangeThatNoClusterOfAWaveCouldTryGoesNoFurther(t *testing.T) {
	sh := newShell(t)
	ids := sh.rancherClusters("stage-down", "prod-a")
	sh.with(templateOf(inWaves, checkoutsProject), 0, "apply")
	sh.Rancher.DisconnectAgent(ids["stage-down"])
	sh.with(templateOf(inWaves, checkoutsProject, checkoutsNamespace), 3, "apply").says("no cluster could try it")
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""))
}

func TestANewcomerThatFailsIsAWarningAndStopsNoLaterChange(t *testing.T) {
	sh := newShell(t)
	sh.rancherClusters("stage-a", "prod-a")
	sh.with(templateOf(inWaves, described("1")), 0, "apply")
	id := sh.Rancher.AddCluster("stage-new")
	sh.Faults.On("rancher", "POST /v3/projects").Containing(id).Always().Fail(http.StatusUnprocessableEntity, "the webhook says no")
	sh.with(doc("Cluster/stage-new", "labels: {env: stage}", "import: "+id), 0, "apply")
	sh.wantState(checkout, state.Ready, "the webhook says no")
	sh.with(templateOf(inWaves, described("2")), 0, "apply").says("checkout.stage-new")
	sh.equal("projects", sh.inRancher("project", "checkout", "description"), "prod-a=2", "stage-a=2")
}

func TestANewClusterLeadsToNoCallAboutTheOthers(t *testing.T) {
	sh := newShell(t)
	for _, name := range []string{"old", "older"} {
		sh.EKS.Add(sandbox.Account, sandbox.Region, name, nil)
	}
	sh.with(enrollmentOf("fleet", "rancher: {}"), 0, "apply")
	sh.with(templateOf("", checkoutsProject), 0, "apply")
	sh.Settle()
	sh.Faults.Forget()
	sh.createCluster("late")
	sh.wantState(resource.Address("rancher.Project/checkout."+enrolled("late")), state.Ready)
	sh.wantState(checkout, state.Ready, "in 3 clusters")
	for what, calls := range map[string]faults.Selection{
		"of EKS":              sh.Faults.On("eks", "*").Where(func(c faults.Call) bool { return !strings.Contains(c.URL+c.Body, "late") }),
		"for another cluster": sh.Faults.On("dynamodb", "*").Containing(enrolled("old")),
		"for a list":          sh.Faults.On("dynamodb", "Query").From("fleet-*").Containing("rancher."),
	} {
		if n := calls.Count(); n > 0 {
			t.Errorf("%d calls %s", n, what)
		}
	}
}

func TestAClusterThatArgoCDRefusesStillGetsItsMembersInRancher(t *testing.T) {
	sh := newShell(t)
	sh.Faults.On("argocd", "CreateCluster").Always().Fail(http.StatusBadRequest, "no")
	sh.with(enrollmentOf("fleet", "rancher: {}, argocd: {"+byRole+"}")+templateOf("", checkoutsProject), 0, "apply")
	sh.createCluster("shop")
	sh.wantState("eks.Enrollment/fleet", state.Waiting, "argocd.Cluster/"+enrolled("shop"))
	sh.equal("projects", sh.inRancher("project", "checkout", ""), enrolled("shop"))
}

func TestAChangeThatFixesFailingMembersGoesThroughEveryWave(t *testing.T) {
	sh := newShell(t)
	sh.Faults.On("rancher", "POST /v3/projects").Containing("wrong").Always().Fail(http.StatusUnprocessableEntity, "no")
	sh.with(templateOf(inWaves, described("wrong")), 0, "apply")
	sh.rancherClusters("stage-a", "prod-a")
	sh.with(templateOf(inWaves, described("wrong too")), 3, "apply").says("did not go through in stage-a")
	sh.with(templateOf(inWaves, described("right")), 0, "apply")
	sh.equal("projects", sh.inRancher("project", "checkout", "description"), "prod-a=right", "stage-a=right")
}

func TestAMisspeltRolloutDoesNotReachEveryClusterAtOnce(t *testing.T) {
	sh := newShell(t)
	sh.rancherClusters("stage-a", "prod-a")
	sh.with(templateOf("rollout: {byLabel: Env, order: [stage]}", checkoutsProject), 3, "apply").says("no cluster has the label Env")
	sh.with(templateOf("rollout: {byLabel: env, order: [Stage]}", checkoutsProject), 3, "apply").says("another letter case")
	sh.equal("projects", sh.inRancher("project", "checkout", ""))
	sh.with(templateOf("rollout: {byLabel: env, order: [stage]}", checkoutsProject), 0, "apply")
	sh.equal("projects", sh.inRancher("project", "checkout", ""), "prod-a", "stage-a")
}
