package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var lockPassword = functions.Step{
	Name:        cloudhsm.StepLockPassword,
	Description: "Ends an activation instance's right to a cluster's admin password.",
	Grants:      []functions.Grant{clusterSecrets(cloudhsm.PasswordSecret, "UntagResource")},
}
