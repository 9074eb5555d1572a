package cli_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const onPremises resource.Address = "rancher.Enrollment/on-premises"

func rancherEnrollment(spec string, more ...string) string {
	return fmt.Sprintf("---\nkind: rancher.Enrollment\nname: on-premises\nspec: {%s}\n%s\n", spec, strings.Join(more, "\n"))
}

// atSite makes a cluster in Rancher that no document declares.
func (sh shell) atSite(name, site string) (id string) {
	id = sh.Rancher.AddCluster(name)
	sh.moveTo(id, site)
	return id
}

func (sh shell) moveTo(id, site string) {
	sh.Rancher.Edit("cluster", id, func(o sim.Object) { o["labels"] = sim.Object{"site": site} })
}

func (sh shell) registered() (names []string) {
	sh.Settle()
	for _, c := range sh.ArgoCD.Clusters() {
		names = append(names, c.Name)
	}
	return slices.Sorted(slices.Values(names))
}

func TestRanchersClustersJoinArgoCDEachWithATokenOfItsOwn(t *testing.T) {
	sh := newShell(t)
	ams, fra, lab := sh.atSite("edge-ams", "ams"), sh.atSite("edge-fra", "fra"), sh.atSite("lab", "home")
	document := rancherEnrollment(`matchLabels: {site: [ams, fra]}, argocd: {labels: {site: "{labels.site}"}, annotations: {id: "{rancherId}"}}`, "onDelete: destroy")
	sh.with(document, 2, "plan").says("edge-ams joins", events.GrantAdmin).omits("lab")
	sh.with(document, 0, "apply").says("2 clusters enrolled")
	sh.with(templateOf("matchLabels: {site: ams}", checkoutsProject, checkoutsNamespace), 0, "apply")
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""), "edge-ams")

	entry, _ := sh.ArgoCD.Cluster(sh.Rancher.URL + "/k8s/clusters/" + ams)
	name, _, _ := strings.Cut(entry.Config.BearerToken, ":")
	if token := sh.Rancher.Object("token", name); token["clusterId"] != ams || entry.Labels["site"] != "ams" || entry.Annotations["id"] != ams {
		t.Errorf("Argo CD has %+v, with the token %v", entry, token)
	}
	sh.wantQuietSweep()

	// A cluster that is down stays, one that is removed goes, and so does one that stops matching.
	sh.Rancher.DisconnectAgent(fra)
	sh.moveTo(lab, "fra")
	sh.moveTo(ams, "home")
	sh.sweep()
	sh.equal("Argo CD", sh.registered(), "edge-fra", "lab")
	sh.equal("namespaces", sh.inRancher("namespace", "checkout-web", ""))
	if sh.Rancher.Object("token", name) != nil {
		t.Error("the token of a cluster that left still works")
	}
	sh.Rancher.Remove("cluster", fra)
	sh.sweep()
	sh.equal("Argo CD", sh.registered(), "lab")

	// Nothing leaves on a list that failed.
	sh.Faults.On("rancher", "GET /v3/clusters*").Always().Fail(http.StatusServiceUnavailable, "down")
	sh.run(1, "drift").says(string(onPremises))
	sh.equal("Argo CD", sh.registered(), "lab")
}

func TestAClusterThatAnEKSEnrollmentHasRegisteredIsNotRegisteredTwice(t *testing.T) {
	for name, documents := range map[string][]string{
		"with EKS first":           {enrollmentOf("fleet", "argocd: {}, rancher: {}"), rancherEnrollment("")},
		"both at once":             {enrollmentOf("fleet", "argocd: {}, rancher: {}") + rancherEnrollment("")},
		"by two EKS enrollments":   {enrollmentOf("a", "argocd: {}") + enrollmentOf("b", "rancher: {}"), rancherEnrollment("")},
		"with Rancher's id needed": {rancherEnrollment(""), enrollmentOf("fleet", `argocd: {labels: {id: "{rancherId}"}}, rancher: {}`)},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			sh.createCluster("shop")
			for _, document := range documents {
				sh.with(document, 0, "apply")
			}
			sh.with(templateOf("", checkoutsProject), 0, "apply").says("in 1 cluster")
			sh.sweep()
			sh.equal("Argo CD", sh.registered(), enrolled("shop"))
			sh.wantState(onPremises, state.Ready, "0 clusters enrolled, and 1 registered by others")
			sh.wantQuietSweep()
		})
	}
}

func TestAClusterThatIsRebuiltInRancherJoinsAgain(t *testing.T) {
	sh := newShell(t)
	id := sh.atSite("edge", "ams")
	sh.with(rancherEnrollment("")+templateOf("", checkoutsProject), 0, "apply")
	sh.Settle()
	sh.Rancher.Remove("cluster", id)
	id = sh.atSite("edge", "ams")
	sh.sweep()
	sh.equal("Argo CD", sh.registered(), "edge")
	sh.equal("projects", sh.inRancher("project", "checkout", "clusterId"), "edge="+id)
	sh.wantQuietSweep()
}

func TestASweepReplacesATokenThatWasRevokedBeforeArgoCDUsedIt(t *testing.T) {
	sh := newShell(t)
	id := sh.atSite("edge", "ams")
	sh.with(rancherEnrollment("")+"---\n{kind: argocd.Cluster, name: gke, spec: {access: {kubeconfig: {fromSecret: muster/inputs/sandbox, key: kubeconfig}}}}", 0, "apply")
	token := func() string {
		entry, _ := sh.ArgoCD.Cluster(sh.Rancher.URL + "/k8s/clusters/" + id)
		name, _, _ := strings.Cut(entry.Config.BearerToken, ":")
		return name
	}
	sh.Rancher.Remove("token", token())
	revoked := sh.Kube.List("Secret", "kube-system")[0].GetName()
	sh.Kube.Remove("Secret", "kube-system", revoked)
	sh.run(0, "drift")
	sh.Settle()
	if secrets := sh.Kube.List("Secret", "kube-system"); sh.Rancher.Object("token", token()) == nil || len(secrets) != 1 || secrets[0].GetName() == revoked {
		t.Errorf("Argo CD has the Rancher token %s, and the cluster %d Secrets", token(), len(secrets))
	}
	sh.wantQuietSweep()
}

func TestAKubeconfigThatMusterGeneratedRegistersThroughRanchersProxy(t *testing.T) {
	sh := newShell(t)
	sh.with(doc("ClusterSync/up", "clusterId: local, generateKubeconfig: true")+
		"---\n{kind: argocd.Cluster, name: via-rancher, spec: {access: {kubeconfig: {fromResource: rancher.ClusterSync/up, output: kubeConfig}}}}", 0, "apply")
	entry, _ := sh.ArgoCD.Cluster(sh.Rancher.URL + "/k8s/clusters/local")
	name, _, _ := strings.Cut(entry.Config.BearerToken, ":")
	if token := sh.Rancher.Object("token", name); token["clusterId"] != "local" || strings.Contains(sh.Secret(sh.Output("rancher.ClusterSync/up", "kubeConfig")), name) {
		t.Fatalf("Argo CD has the token %v", token)
	}
	sh.wantQuietSweep()
	sh.run(0, "rotate", "argocd.Cluster/via-rancher")
	sh.run(0, "delete", "argocd.Cluster/via-rancher")
	if left := fmt.Sprint(sh.Rancher.Objects("token")); strings.Contains(left, "Argo CD") {
		t.Errorf("tokens = %s", left)
	}
}
