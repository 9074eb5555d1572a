package argocd

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/connection"
)

var revokeAccess = functions.Step{
	Name:        argocd.StepRevokeAccess,
	Description: "Removes what was made for Argo CD inside a cluster or in Rancher.",
	Grants:      append(functions.LeaveCluster(), functions.ReadCredentials(connection.Rancher)),
}
