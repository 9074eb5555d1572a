package rancher

import (
	"cmp"
	"context"

	"github.com/muster/muster/shared/provider"
)

// whileDown marks a decision as a wait for a cluster that does not answer, if it is a wait.
func whileDown(down bool, d provider.Decision) provider.Decision {
	if down && d.Action == provider.ActionWait {
		d.Reason = provider.ClusterDown
	}
	return d
}

// awaitsDownCluster reports whether an object is held up by a cluster that has no agent.
// Nearly every new object is busy for a moment, so that alone is not worth a call.
func awaitsDownCluster(ctx context.Context, v *view, seen observation) bool {
	object := seen.object
	if seen.prerequisite != "" {
		object = seen.want
	} else if v.bulk || !object.Removing() && object.Text("transitioning") != "error" {
		return false
	}
	id := clusterOf(cmp.Or(object.Text("clusterId"), object.Text("projectId"), seen.at.Scope))
	if id == "" {
		return false
	}
	cluster, err := v.get(ctx, managementPlace("cluster", id))
	return err == nil && cluster != nil && !isConnected(cluster)
}
