package cloudformation_test

import (
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
)

func TestARenamedRancherClusterTakesItsAccessEntryWithIt(t *testing.T) {
	t.Parallel()
	cluster := func(name, more string) string {
		return "kind: rancher.Cluster\nname: " + name + "\nonDelete: destroy\nspec: {access: {eks: {clusterName: shop}}" + more + "}\n"
	}
	for how, properties := range map[string][2]string{
		"by spec.name": {cluster("old", ", name: shop"), cluster("new", ", name: shop")},
		"by movedFrom": {cluster("old", ""), cluster("new", "") + "movedFrom: rancher.Cluster/old\n"},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			r := newWorld(t).inStack("app")
			arn := r.EKS.Add(sandbox.Account, sandbox.Region, "shop", nil).ARN
			wantEntries := func(want int) {
				t.Helper()
				r.Settle()
				if shop, _ := r.EKS.Cluster(arn); len(shop.Entries) != want {
					t.Fatalf("the access entries are %v, want %d", shop.Entries, want)
				}
			}
			r.succeeds(r.create(properties[0]))
			former := new(*r)
			r.succeeds(r.update(properties[1]))
			former.succeeds(former.delete())
			wantEntries(1)
			r.succeeds(r.delete())
			wantEntries(0)
		})
	}
}
