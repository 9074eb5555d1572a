package eks_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func TestANewClusterJoinsBothFollowsItsTagsAndLeavesByEventsAlone(t *testing.T) {
	w := newWorld(t)
	api, name := w.EKSIn(sandbox.Account, sandbox.Region), own("shop")
	w.enroll(state.Ready, "argocd: {project: platform}, rancher: {}")

	arn := w.CreateCluster(sandbox.Account, sandbox.Region, "shop", map[string]string{"env": "prod", "team": "web", "other": "x"})
	w.CreateCluster(sandbox.Account, sandbox.Region, "toy", map[string]string{"env": "dev"})
	w.Settle()

	for _, kind := range []string{"argocd.Cluster", "rancher.Cluster"} {
		w.wantStatus(resource.AddressOf(kind, name), state.Ready)
		if owner := w.Record(resource.AddressOf(kind, name)).Owner; owner != state.ParentOwner(fleet) {
			t.Errorf("%s belongs to %s", kind, owner)
		}
	}
	w.wantInArgoCD(name)
	w.wantInRancher(name)
	cluster, _ := w.EKS.Cluster(arn)
	entry, _ := w.ArgoCD.Cluster(cluster.Endpoint)
	if entry.Project != "platform" || fmt.Sprint(entry.Labels) != "map[env:prod team:web]" {
		t.Errorf("project = %s, labels = %v", entry.Project, entry.Labels)
	}
	if code := w.listSecrets(cluster.Endpoint, entry.Config.BearerToken); code != http.StatusOK {
		t.Errorf("Argo CD's token gets %d from the cluster", code)
	}

	w.check(api.TagResource(t.Context(), &eks.TagResourceInput{ResourceArn: &arn, Tags: map[string]string{"team": "Data Platform"}}))
	w.Settle()
	entry, _ = w.ArgoCD.Cluster(cluster.Endpoint)
	inRancher := fmt.Sprint(w.Rancher.Object("cluster", w.Output(resource.AddressOf("rancher.Cluster", name), "id"))["labels"])
	if entry.Labels["team"] != "Data-Platform" || !strings.Contains(inRancher, "team:Data-Platform") {
		t.Errorf("after tagging, labels = %v and %s", entry.Labels, inRancher)
	}
	w.check(api.UntagResource(t.Context(), &eks.UntagResourceInput{ResourceArn: &arn, TagKeys: []string{"team"}}))
	w.Settle()
	if entry, _ = w.ArgoCD.Cluster(cluster.Endpoint); fmt.Sprint(entry.Labels) != "map[env:prod]" {
		t.Errorf("after untagging, labels = %v", entry.Labels)
	}
	w.wantQuietSweep()

	w.ArgoCD.AddApplication("from-a-set", argocd.Destination{Server: cluster.Endpoint})
	w.check(api.DeleteCluster(t.Context(), &eks.DeleteClusterInput{Name: new("shop")}))
	w.Settle()
	w.wantInArgoCD()
	w.wantInRancher()
	w.wantStatus(fleet, state.Ready, "0 clusters")
	if rejected := w.Outcomes("", events.RequestRejected); len(rejected) > 0 {
		t.Errorf("rejected: %v", rejected)
	}
}

func (w world) listSecrets(server, token string) int {
	request, _ := http.NewRequestWithContext(w.t.Context(), http.MethodGet, server+"/api/v1/secrets", nil)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := sandbox.Client().Do(request)
	w.check(response, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestWithARoleArgoCDUsesIAMAndOneNameServesManyPlaces(t *testing.T) {
	w := newWorld(t)
	w.AddMember("eu", member, "eu-west-1")
	w.AddMember("us", member, "us-west-2")
	w.AddMember("us-again", member, "us-west-2")
	w.add("shop")
	w.EKS.Add(member, "us-west-2", "shop", prod)
	cluster := w.EKS.Add(member, "eu-west-1", "shop", prod)

	w.enroll(state.Ready, "connections: [default, eu, us, us-again], "+byRole)

	w.wantInArgoCD(own("shop"), "shop-222222222222-eu-west-1", "shop-222222222222-us-west-2")
	w.wantInRancher()
	const role = "arn:aws:iam::" + member + ":role/argocd"
	entry, _ := w.ArgoCD.Cluster(cluster.Endpoint)
	if auth := entry.Config.AWSAuth; entry.Config.BearerToken != "" || auth == nil || auth.RoleARN != role || auth.ClusterName != "shop" {
		t.Errorf("config = %+v", entry.Config)
	}
	if cluster, _ = w.EKS.Cluster(cluster.ARN); !slices.Equal(cluster.Entries, []string{role}) {
		t.Errorf("access entries = %v", cluster.Entries)
	}
}

func TestASweepMakesUpForLostEventsAndEnrollsARebuiltClusterAgain(t *testing.T) {
	w := newWorld(t)
	w.enroll(state.Ready, both)
	old := w.add("shop")

	if report := w.sweep(); len(report.Drifted) > 0 {
		t.Errorf("joining counts as drift: %v", report.Drifted)
	}
	child := resource.AddressOf("rancher.Cluster", own("shop"))
	oldID := w.Output(child, "id")

	w.EKS.Remove(old.ARN)
	rebuilt := w.add("shop")
	w.sweep()

	w.wantInArgoCD(own("shop"))
	w.wantInRancher(own("shop"))
	w.wantStatus(child, state.Ready)
	_, registered := w.ArgoCD.Cluster(rebuilt.Endpoint)
	_, hasAgent := rebuilt.API.Get("Deployment", "cattle-system", "cattle-cluster-agent")
	if !registered || !hasAgent || w.Output(child, "id") == oldID {
		t.Errorf("the new build: in Argo CD = %v, has the agent = %v, Rancher id = %s (was %s)", registered, hasAgent, w.Output(child, "id"), oldID)
	}
}

func TestARegistrationMadeByHandIsReportedAndAdoptedOnlyWhenAsked(t *testing.T) {
	w := newWorld(t)
	cluster := w.add("shop")
	w.ArgoCD.Put(argocd.Cluster{Server: cluster.Endpoint, Name: "by-hand", Labels: map[string]string{"theirs": "1"}, Config: argocd.Config{BearerToken: "their-token"}})
	rancherID := w.Rancher.AddCluster("shop")
	w.Rancher.ConnectAgent(rancherID)

	w.enroll(state.Waiting, both)

	w.wantStatus(fleet, state.Waiting, `argocd/default as "by-hand"`, `rancher/default as "shop"`, "adoptExisting")
	if entry, _ := w.ArgoCD.Cluster(cluster.Endpoint); entry.Config.BearerToken != "their-token" || len(w.Outcomes(fleet, events.ActionNeeded)) != 1 {
		t.Errorf("entry = %+v, outcomes = %v", entry, w.Outcomes(fleet, ""))
	}
	w.wantQuietSweep()

	w.enroll(state.Ready, both+", adoptExisting: true")

	w.wantInArgoCD("by-hand")
	w.wantInRancher("shop")
	entry, _ := w.ArgoCD.Cluster(cluster.Endpoint)
	if id := w.Output(resource.AddressOf("rancher.Cluster", own("shop")), "id"); id != rancherID || fmt.Sprint(entry.Labels) != "map[env:prod theirs:1]" {
		t.Errorf("Rancher id = %s, want %s; labels = %v", id, rancherID, entry.Labels)
	}
	w.wantQuietSweep()
}

func TestALargeRancherIsSearchedForARegistrationInOnePage(t *testing.T) {
	w := newWorld(t)
	w.add("shop")
	for i := range 1000 {
		w.Rancher.AddCluster(fmt.Sprint("other", i))
	}
	w.Rancher.AddCluster("shop")

	w.enroll(state.Waiting, both)

	w.wantStatus(fleet, state.Waiting, `rancher/default as "shop"`)
	lists := w.Faults.On("rancher", "GET /v3/clusters").Calls()
	if len(lists) == 0 || slices.ContainsFunc(lists, func(c faults.Call) bool { return strings.Contains(c.URL, "marker=") }) {
		t.Errorf("%d lists; want some, and none for a second page", len(lists))
	}
}

func TestANameThatTwoClustersShareIsNeverEnoughToAdopt(t *testing.T) {
	w := newWorld(t)
	w.AddMember("eu", member, "eu-west-1")
	w.add("shop")
	w.EKS.Add(member, "eu-west-1", "shop", nil)
	w.Rancher.AddCluster("shop")

	w.enroll(state.Waiting, "connections: [default, eu], rancher: {}, adoptExisting: true")

	w.wantStatus(fleet, state.Waiting, "0 clusters", "another cluster of the same name", "muster.dev/eks-cluster")
}

func TestAClusterThatAnotherAddressHoldsIsReportedAndNotTaken(t *testing.T) {
	w := newWorld(t)
	w.add("shop")
	w.Apply("{kind: argocd.Cluster, name: mine, spec: {access: {eks: {clusterName: shop}}}}")
	w.Await("argocd.Cluster/mine", state.Ready)

	w.enroll(state.Waiting, byRole+", adoptExisting: true")

	w.wantStatus(fleet, state.Waiting, "by argocd.Cluster/mine")
	w.wantInArgoCD("mine")
}

func TestAChildThatFailsIsReportedAndOnlyItsEnrollmentMayChangeIt(t *testing.T) {
	w := newWorld(t)
	child := resource.AddressOf("argocd.Cluster", own("shop"))
	arn := w.CreateCluster(sandbox.Account, sandbox.Region, "shop", prod)
	w.Settle()

	w.enroll(state.Waiting, "argocd: {}, enableAccessEntries: false")

	w.wantStatus(fleet, state.Waiting, string(child), "CONFIG_MAP mode")
	if cluster, _ := w.EKS.Cluster(arn); cluster.AuthenticationMode != "CONFIG_MAP" {
		t.Errorf("mode = %s", cluster.AuthenticationMode)
	}
	w.Delete(child)
	if rejection := w.AwaitOutcome(child, events.RequestRejected); !strings.Contains(rejection.Message, "belongs to enrollment") {
		t.Errorf("rejection = %s", rejection.Message)
	}
}

func TestARetryOfAnEnrollmentReachesEachFailedChildOnce(t *testing.T) {
	w := newWorld(t)
	w.add("a")
	w.add("b")
	w.ArgoCD.SetProbe(func(argocd.Cluster) error { return argocd.ErrSTSRefuses })
	retry := func() {
		w.Request(events.RetryRequested, fleet, events.Tracking{})
		w.Settle()
	}
	w.enroll(state.Waiting, byRole)
	w.wantStatus(fleet, state.Waiting, "STS refusing", "muster retry "+string(fleet))
	w.wantQuietSweep()

	retry()

	if tries := w.Faults.On("argocd", "CreateCluster").Count(); tries != 2 {
		t.Errorf("%d tries, want one for each cluster", tries)
	}

	w.ArgoCD.SetProbe(nil)
	retry()

	w.wantStatus(fleet, state.Ready, "2 clusters")
	w.wantInArgoCD(own("a"), own("b"))
}

func TestAPlanListsWhoWouldJoinChangeAndLeaveAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	gone, retagged := w.add("gone"), w.add("retagged")
	w.enroll(state.Ready, byRole)
	plan := func() apiv1.Planned {
		return w.Inspect("fleet", apiv1.Inspection{Plan: &apiv1.PlanRequest{Documents: w.Documents(enrollment(byRole))}}).Plan[0]
	}
	if unchanged := plan(); unchanged.Change != provider.NoChange {
		t.Errorf("with nothing new: %+v", unchanged)
	}
	w.EKS.Remove(gone.ARN)
	w.EKS.SetTags(retagged.ARN, map[string]string{"env": "prod", "team": "web"})
	w.add("new")
	w.Settle()
	w.Faults.Forget()

	planned := plan()

	text := string(encode.JSON(planned.Diff))
	for _, want := range []string{"new (account", "joins", "gone (account", "leaves, as it is gone", own("retagged") + `.spec.metadata.labels.team","desired":"web"`} {
		if !strings.Contains(text, want) {
			t.Errorf("the plan lacks %q: %s", want, text)
		}
	}
	if planned.Change != provider.Update || len(planned.Diff) != 3 || len(w.Writes()) > 0 {
		t.Errorf("change = %s with %d differences; writes = %v", planned.Change, len(planned.Diff), w.Writes())
	}
}

func TestATargetThatIsDownHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.add("shop")
	down := w.Faults.On("argocd", "*").Always().Refuse()

	w.enroll(state.Waiting, both)

	w.wantStatus(fleet, state.Waiting, "no cluster can join argocd/default")
	w.wantInRancher(own("shop"))
	w.wantQuietSweep()

	down.Release()
	w.sweep()

	w.wantInArgoCD(own("shop"))
	w.wantStatus(fleet, state.Ready)
}

func TestTwoEnrollmentsNeverShareARegistration(t *testing.T) {
	w := newWorld(t)
	w.add("shop")
	w.enroll(state.Ready, byRole)

	w.Apply("{kind: eks.Enrollment, name: second, onDelete: destroy, spec: {argocd: {}, adoptExisting: true}}")
	w.Await("eks.Enrollment/second", state.Waiting)

	w.wantStatus("eks.Enrollment/second", state.Waiting, "belongs to enrollment eks.Enrollment/fleet")

	w.Delete("eks.Enrollment/second")
	w.Await("eks.Enrollment/second", state.Deleted)

	w.wantInArgoCD(own("shop"))
}

func TestRancherAloneTurnsOnAccessEntriesToInstallItsAgent(t *testing.T) {
	w := newWorld(t)
	arn := w.CreateCluster(sandbox.Account, sandbox.Region, "shop", prod)
	w.Settle()

	w.enroll(state.Ready, "rancher: {}")

	w.wantInRancher(own("shop"))
	if cluster, _ := w.EKS.Cluster(arn); cluster.AuthenticationMode != "API_AND_CONFIG_MAP" {
		t.Errorf("mode = %s", cluster.AuthenticationMode)
	}
}

func TestEnrollmentsThatShareOneSlotRunInTurn(t *testing.T) {
	w := newWorld(t)
	w.EditConnection("aws/default", func(s *connection.Settings) { s.MaxRuns = 1 })
	list := w.Faults.On("eks", "ListClusters").Hold()
	w.Apply(enrollment(byRole))
	w.Reach(list)
	w.Apply(strings.NewReplacer("fleet", "other", "prod", "dev").Replace(enrollment(byRole)))
	w.Await("eks.Enrollment/other", state.Pending)
	list.Release()
	w.Await("eks.Enrollment/other", state.Ready)
}
