package rancher

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/rancher"
)

var issueToken = functions.Step{
	Name:        rancher.StepIssueToken,
	Description: "Mints a token or a kubeconfig, or reads an OIDC client's secret, and stores it as a secret output.",
	Grants:      calling(functions.ReadInputs(), storeOutputs()),
}
