package rancher_test

import (
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
)

func TestAMovedClusterTakesItsAccessEntryWithIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const spec, destroy = "access: {eks: {clusterName: shop}}", "onDelete: destroy"
	arn := s.EKS.Add(sandbox.Account, sandbox.Region, "shop", nil).ARN
	wantEntries := func(want int) {
		t.Helper()
		if shop, _ := s.EKS.Cluster(arn); len(shop.Entries) != want {
			t.Fatalf("the access entries are %v, want %d", shop.Entries, want)
		}
	}
	s.ready("Cluster/old", spec, destroy)
	s.ready("Cluster/new", spec, destroy, "movedFrom: rancher.Cluster/old")
	wantEntries(1)
	s.remove("Cluster/new")
	wantEntries(0)
}
