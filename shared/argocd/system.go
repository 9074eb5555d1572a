// Package argocd keeps clusters registered in Argo CD, through its API or as
// Secrets in its hub cluster.
package argocd

import (
	"context"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/lifecycle"
	"github.com/muster/muster/shared/resource"
)

// System is argocd.Cluster, ready to run.
func System(services lifecycle.Services) lifecycle.System {
	k := cluster{services, kube.NewReach(services)}
	return lifecycle.System{Kinds: []lifecycle.Driver{lifecycle.Bind[Spec, memory, prospect](granting{k})}, Check: k.checkConnection, Place: k.place}
}

// cluster is the kind argocd.Cluster.
type cluster struct {
	services lifecycle.Services
	reach    kube.Reach
}

func (cluster) Describe() resource.Kind { return Kinds()[0] }

func (k cluster) checkConnection(ctx context.Context, c connection.Connection) []lifecycle.Finding {
	r, err := k.registry(ctx, c)
	if err != nil {
		return []lifecycle.Finding{{Message: err.Error()}}
	}
	return r.check(ctx)
}
