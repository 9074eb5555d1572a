// Package argocd keeps clusters, projects, repositories, Applications and
// ApplicationSets in Argo CD, through its API or as objects in its hub cluster.
package argocd

import (
	"context"
	"strings"
	"sync"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// Kinds describes the system's kinds.
func Kinds() []resource.Kind {
	kinds := []resource.Kind{cluster{}.Describe()}
	for _, r := range objectRows() {
		kinds = append(kinds, r.Describe())
	}
	return kinds
}

var clusterKind = sync.OnceValue(func() resource.Kind { return cluster{}.Describe() })

// Kind describes one kind, whatever the case of its name, and pays for no other.
func Kind(name string) (resource.Kind, bool) {
	if strings.EqualFold(name, "argocd.Cluster") {
		return clusterKind(), true
	}
	for _, r := range objectRows() {
		if strings.EqualFold(name, r.Name()) {
			return r.Describe(), true
		}
	}
	return resource.Kind{}, false
}

// System is the kinds, ready to run.
func System(services provider.Services) provider.System {
	k := cluster{services, kube.NewReach(services)}
	kinds := append([]provider.Driver{provider.Bind[Spec, memory, grantObservation](withGrant{k})}, objectDrivers(k)...)
	return provider.System{ConnectionSystem: connection.ArgoCD, Kinds: kinds, Check: k.checkConnection, Place: k.place, CheckForTeam: checkForTeam}
}

// cluster is the kind argocd.Cluster.
type cluster struct {
	services provider.Services
	reach    kube.Reach
}

// Clusters lists the clusters that a connection's Argo CD has, but for its built-in one.
func Clusters(ctx context.Context, services provider.Services, c connection.Connection) ([]provider.External, error) {
	return cluster{services, kube.NewReach(services)}.Find(ctx, c, provider.Query{})
}

func (k cluster) checkConnection(ctx context.Context, c connection.Connection) []provider.Check {
	r, err := k.objectStore(ctx, c)
	if err != nil {
		return []provider.Check{{Message: err.Error()}}
	}
	checks := r.check(ctx)
	if c.Admin && checks[0].OK {
		checks = append(checks, r.checkAdmin(ctx)...)
	}
	return checks
}
