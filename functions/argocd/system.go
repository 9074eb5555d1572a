// Package argocd is the table of the steps that write to Argo CD.
package argocd

import (
	"slices"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
)

// System lists the steps and what each may do.
var System = functions.System{
	Name:         "argocd",
	Build:        func(rt *functions.Runtime) provider.System { return argocd.System(rt.Services) },
	SecretFields: true,
	Read:         reachArgoCD(),
	// The server and its CA can come from a kubeconfig.
	Poll: []functions.Grant{functions.ReadInputs(), functions.ReadAccessEntries()},
	// A sweep asks the cluster, or Rancher, whether a token has been revoked.
	Sweep:   []functions.Grant{functions.ReadAccessEntries(), functions.ReadInputs(), functions.ReadCredentials(connection.Rancher)},
	Inspect: []functions.Grant{functions.ReadAccessEntries()},
	Steps:   []functions.Step{register, update, addCluster, deregister, revokeAccess, writeObject, deleteObject},
}

// reachArgoCD allows opening a connection, whose hub may be an EKS cluster.
func reachArgoCD(more ...functions.Grant) []functions.Grant {
	return slices.Concat([]functions.Grant{functions.ReadCredentials(connection.ArgoCD)}, functions.LocateCluster(), more)
}
