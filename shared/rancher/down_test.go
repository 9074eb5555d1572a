package rancher

import (
	"slices"
	"testing"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

func TestAWaitSaysWhetherItIsForAClusterThatIsDown(t *testing.T) {
	all := rows()
	e := engine{row: all[slices.IndexFunc(all, func(r *row) bool { return r.name == "Project" })]}
	const project = "name: a, clusterId: c"
	for cluster, want := range map[string]string{
		"id: c, conditions: [{type: Ready, status: 'False'}]": provider.ClusterDown,
		"id: c, conditions: [{type: Ready, status: 'True'}]":  "",
	} {
		s, seen := arrange(t, e, project, project+", state: removing", given(hadOne, deleting))
		v := newView(nil, false)
		_, _ = v.objects.of(managementPlace("cluster", "c").path(), func() (api.Object, error) { return parse(cluster), nil })
		seen.clusterDown = awaitsDownCluster(t.Context(), v, seen)
		if d := e.next(s, seen); d.Action != provider.ActionWait || d.Reason != want {
			t.Errorf("with the cluster {%s}: %s for the reason %q, want a wait for %q", cluster, d.Action, d.Reason, want)
		}
	}
}
