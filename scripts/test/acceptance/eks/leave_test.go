package eks_test

import (
	"net/http"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func TestByDefaultALiveClusterKeepsItsRegistrations(t *testing.T) {
	w := newWorld(t)
	cluster := w.add("shop")
	w.enroll(state.Ready, both)

	w.EKS.SetTags(cluster.ARN, map[string]string{"env": "staging"})
	w.sweep()

	w.wantStatus(fleet, state.Ready, "1 kept")
	if entry, _ := w.ArgoCD.Cluster(cluster.Endpoint); entry.Labels["env"] != "staging" {
		t.Errorf("labels = %v", entry.Labels)
	}

	w.Delete(fleet)
	w.Await(fleet, state.Deleted)

	w.wantInArgoCD(own("shop"))
	w.wantInRancher(own("shop"))
	w.wantStatus(resource.AddressOf("argocd.Cluster", own("shop")), state.Deleted, "released")

	w.EKS.SetTags(cluster.ARN, prod)
	w.enroll(state.Ready, both+", adoptExisting: true")

	w.wantStatus(fleet, state.Ready, "1 cluster enrolled")
	w.wantInArgoCD(own("shop"))
	w.wantInRancher(own("shop"))
}

func TestWithDestroyALiveClusterLosesItsRegistrationsAndMustersAccess(t *testing.T) {
	w := newWorld(t)
	untagged, last := w.add("untagged"), w.add("last")
	w.enroll(state.Ready, both, "onDelete: destroy")

	w.EKS.SetTags(untagged.ARN, nil)
	w.sweep()

	w.wantInArgoCD(own("last"))
	w.wantInRancher(own("last"))

	w.Delete(fleet)
	w.Await(fleet, state.Deleted)

	w.wantInArgoCD()
	w.wantInRancher()
	for _, arn := range []string{untagged.ARN, last.ARN} {
		if cluster, _ := w.EKS.Cluster(arn); len(cluster.Entries) > 0 || len(cluster.API.List("ServiceAccount", "kube-system")) > 0 {
			t.Errorf("%s still has the access entries %v, or Argo CD's service account", arn, cluster.Entries)
		}
	}
}

func TestAListingInDoubtRemovesNothing(t *testing.T) {
	w := newWorld(t)
	gone := w.add("a")
	w.add("b")
	w.add("c")
	w.add("d")
	w.enroll(state.Ready, byRole, "onDelete: destroy")
	w.EKS.Remove(gone.ARN)

	for name, fault := range map[string]faults.Selection{
		"the listing":     w.Faults.On("eks", "ListClusters"),
		"its second page": w.Faults.On("eks", "ListClusters").Containing("nextToken"),
		"one description": w.Faults.On("eks", "DescribeCluster").Containing("/clusters/d"),
	} {
		rule := fault.Always().Fail(http.StatusForbidden, "AccessDeniedException")
		report := w.sweep()
		rule.Release()

		if len(rule.Hits()) == 0 || len(report.Unknown) != 1 || len(w.ArgoCD.Clusters()) != 4 {
			t.Errorf("with %s denied: report = %+v, %d clusters registered", name, report, len(w.ArgoCD.Clusters()))
		}
		w.wantStatus(fleet, state.Unknown, "connection default", "denies access")
	}

	w.Faults.On("eks", "ListClusters").Always().Serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"clusters":[]}`)) })
	w.sweep()

	w.wantInArgoCD(own("b"), own("c"), own("d"))
}

func TestOneSweepsRemovalsAreCapped(t *testing.T) {
	w := newWorld(t)
	arns := []string{w.add("a").ARN, w.add("b").ARN, w.add("c").ARN}
	w.enroll(state.Ready, byRole+", maxRemovals: 2")
	for _, arn := range arns {
		w.EKS.Remove(arn)
	}
	// The cap must hold even if the step dies before it can store what it did.
	w.Faults.On("states", "StartExecution").From("fleet-submit").CrashAfter()

	w.sweep()

	w.wantInArgoCD(own("c"))
	w.wantStatus(fleet, state.Waiting, "1 cluster must wait to leave", "maxRemovals")

	w.sweep()

	w.wantInArgoCD()
	w.wantStatus(fleet, state.Ready)
}

func TestAConnectionThatIsUnknownRemovesNothingAndOneThatIsDroppedReleases(t *testing.T) {
	w := newWorld(t)
	w.AddMember("eu", member, "eu-west-1")
	w.EKS.Add(member, "eu-west-1", "shop", prod)
	const name = "shop-222222222222-eu-west-1"
	w.enroll(state.Ready, "connections: [eu], "+byRole)

	w.enroll(state.Waiting, "connections: [typo], "+byRole, "onDelete: destroy")

	w.wantStatus(fleet, state.Waiting, `no aws connection named "typo"`)
	w.wantStatus("argocd.Cluster/"+name, state.Ready)

	w.enroll(state.Ready, byRole)

	w.wantStatus("argocd.Cluster/"+name, state.Deleted, "released")
	w.wantInArgoCD(name)
}

func TestAClusterThatApplicationsHoldComesBackOrLeavesOnceItIsGone(t *testing.T) {
	w := newWorld(t)
	cluster, child := w.add("shop"), resource.AddressOf("argocd.Cluster", own("shop"))
	w.enroll(state.Ready, byRole, "onDelete: destroy")
	w.ArgoCD.AddApplication("web", argocd.Destination{Server: cluster.Endpoint})
	untag := func() {
		w.EKS.SetTags(cluster.ARN, nil)
		w.sweep()
		w.wantStatus(child, state.Waiting, "held for orphanApplications")
	}

	untag()
	w.sweep()
	w.wantQuietSweep()
	w.EKS.SetTags(cluster.ARN, prod)
	w.sweep()

	w.wantStatus(child, state.Ready)
	w.wantStatus(fleet, state.Ready, "1 cluster enrolled")

	untag()
	w.EKS.Remove(cluster.ARN)
	w.sweep()

	w.wantInArgoCD()
	w.wantStatus(fleet, state.Ready, "0 clusters")
}

func TestAClusterThatApplicationsHeldLeavesOnceTheyAreGone(t *testing.T) {
	w := newWorld(t)
	cluster := w.add("shop")
	w.enroll(state.Ready, byRole, "onDelete: destroy")
	w.ArgoCD.AddApplication("web", argocd.Destination{Server: cluster.Endpoint})
	w.Delete(fleet)
	w.Settle()
	w.wantStatus(fleet, state.Waiting, "would run on unmanaged: web")

	w.ArgoCD.RemoveApplication("web")
	w.sweep()
	w.sweep()

	w.wantInArgoCD()
	w.wantStatus(fleet, state.Deleted)
}
