package argocd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/resource"
)

const defaultNamespace = "argocd"

// PlaceOf says which Argo CD a connection leads to. Only a hub that is not in EKS
// needs the kubeconfig. One in EKS is known by name, so that it can be rebuilt.
func PlaceOf(c connection.Connection, kubeconfig string) (connection.Place, error) {
	if c.Hub == nil {
		return connection.ServerPlace(c.URL), nil
	}
	cluster := connection.Place("EKS cluster " + c.Hub.EKSCluster + " of aws/" + cmp.Or(c.Hub.EKSConnection, resource.DefaultConnection))
	if c.Hub.EKSCluster == "" {
		server, err := kube.ServerOf(kubeconfig)
		if err != nil {
			return "", fmt.Errorf("reach the hub of connection %s: %w", c.Key(), err)
		}
		cluster = connection.ServerPlace(server)
	}
	return connection.Place("namespace "+cmp.Or(c.Hub.Namespace, defaultNamespace)+" of ") + cluster, nil
}

func (k cluster) place(ctx context.Context, c connection.Connection) (connection.Place, error) {
	if c.Hub == nil || c.Hub.EKSCluster != "" {
		return PlaceOf(c, "")
	}
	kubeconfig, err := k.hubKubeconfig(ctx, c)
	if err != nil {
		return "", fmt.Errorf("reach the hub of connection %s: %w", c.Key(), err)
	}
	return PlaceOf(c, kubeconfig)
}
