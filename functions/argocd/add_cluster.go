package argocd

import (
	"slices"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/connection"
)

var addCluster = functions.Step{
	Name:        argocd.StepAddCluster,
	Description: "Makes Argo CD's token or access entry for a cluster, registers the cluster with it, and replaces the token.",
	Grants: slices.Concat(functions.ReachCluster(), functions.RemoveAccessEntries(),
		[]functions.Grant{functions.ReadCredentials(connection.ArgoCD), functions.ReadCredentials(connection.Rancher)}),
}
