package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var lockPassword = functions.Step{
	Name:        cloudhsm.StepLockPassword,
	Description: "Ends an activation instance's right to the passwords that it was lent.",
	Grants:      []functions.Grant{functions.AssumeRoles(), unscoped("ssm:ListCommands"), passwords("UntagResource")},
}
