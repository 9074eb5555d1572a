package argocd

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/argocd"
)

var deleteObject = functions.Step{
	Name:        argocd.StepDeleteObject,
	Description: "Deletes a project, a repository, credentials, an Application or an ApplicationSet.",
	Grants:      reachArgoCD(),
}
