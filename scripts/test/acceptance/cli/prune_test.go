package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
)

func (sh shell) testdata(name string) string {
	sh.t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		sh.t.Fatal(err)
	}
	return string(text)
}

func clusters(n int, more ...string) (documents string) {
	for i := range n {
		documents += cluster(fmt.Sprint("c", i), more...)
	}
	return documents
}

func TestAPruneFromATruncatedFileIsHeld(t *testing.T) {
	sh := newShell(t)
	prune := []string{"--set", "s", "--prune"}
	plan, apply := append([]string{"plan"}, prune...), append([]string{"apply"}, prune...)
	sh.with(clusters(8), 0, apply...)
	sh.with(clusters(3), 2, plan...).says("5 delete").omits("massDelete")
	sh.with(clusters(2), 2, plan...).says("massDelete (held): the prune destroys 6 of the 8 members", "1 consequence, 1 held")

	sh.with(clusters(2, "onDrift: repair"), 3, apply...).says("--allow massDelete", "2 Ready, 6 Waiting")
	if left := len(sh.ArgoCD.Clusters()); left != 8 || sh.Record("argocd.Cluster/c7").Deleting {
		t.Fatalf("%d of 8 clusters are left", left)
	}
	sh.with(clusters(2), 2, append(plan, "--allow", "massDelete")...).says("1 consequence, 0 held")
	sh.with(clusters(2), 0, append(apply, "--allow", "massDelete")...).says("6 Deleted")
}

func TestMembersThatAreRetainedOrAllowItDoNotHoldAPrune(t *testing.T) {
	for field, left := range map[string]int{"onDelete: retain": 8, "allow: [massDelete]": 1} {
		t.Run(field, func(t *testing.T) {
			sh := newShell(t)
			sh.with(clusters(8, field), 0, "apply", "--set", "s")
			sh.with(clusters(1), 0, "apply", "--set", "s", "--prune").says("7 Deleted")
			if got := len(sh.ArgoCD.Clusters()); got != left {
				t.Errorf("%d clusters are left, want %d", got, left)
			}
		})
	}
}

func TestAnOlderPruneSparesAMemberThatANewerApplyPutBack(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("kept"), 0, "apply", "--set", "s")
	held := sh.Faults.On("argocd", "CreateCluster").HoldReply()
	var older sync.WaitGroup
	older.Go(func() {
		sh.with(cluster("slow"), 1, "apply", "--set", "s", "--prune").says("superseded by a newer request for argocd.Cluster/kept")
	})
	sh.Reach(held)
	sh.with(cluster("kept"), 0, "apply", "--set", "s")
	held.Release()
	older.Wait()
	sh.wantRegistered("kept", true)
}

func TestApplyNeverDestroysWhatItsPlanRetained(t *testing.T) {
	sh := newShell(t)
	sh.with(sh.testdata("prune-retained/before.yaml"), 0, "apply", "--set", "s", "--prune")
	project, after := sh.Output("rancher.Project/bill", "id"), sh.testdata("prune-retained/after.yaml")
	sh.with(after, 2, "plan", "--set", "s", "--prune").says("the remote object is retained")
	sh.with(after, 0, "apply", "--set", "s", "--prune").says("retained, not destroyed: rancher.Project/bill")
	if sh.Rancher.Object("project", project) == nil {
		t.Errorf("project %s was destroyed", project)
	}
}

func TestNothingIsPrunedThatCouldNotBePlanned(t *testing.T) {
	sh := newShell(t)
	sh.with(clusters(2), 0, "apply", "--set", "s")
	sh.Faults.On("argocd", "ListClusters").From("argocd-inspect").Always().Fail(http.StatusBadGateway, "")
	sh.with(clusters(1), 1, "apply", "--set", "s", "--prune").says("not pruned")
	sh.wantRegistered("c1", true)
}

func TestAPruneCountsTheRegistrationsThatGoWithAnEnrollment(t *testing.T) {
	sh := newShell(t)
	for i := range 6 {
		sh.EKS.Add(sandbox.Account, sandbox.Region, fmt.Sprint("eks", i), nil)
	}
	sh.with(cluster("kept")+"---\n{kind: eks.Enrollment, name: all, onDelete: destroy, spec: {argocd: {}}}", 0, "apply", "--set", "s")
	sh.with(cluster("kept"), 3, "apply", "--set", "s", "--prune").says("destroys 7 of the 8 members")
}
