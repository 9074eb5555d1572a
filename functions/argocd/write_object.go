package argocd

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/argocd"
)

var writeObject = functions.Step{
	Name:        argocd.StepWriteObject,
	Description: "Creates or updates a project, a repository, credentials, an Application or an ApplicationSet.",
	Grants:      reachArgoCD(functions.ReadInputs()),
}
