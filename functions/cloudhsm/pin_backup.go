package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var pinBackup = functions.Step{
	Name:        cloudhsm.StepPinBackup,
	Description: "Keeps the last backup of a cluster with no HSM from expiring.",
	Grants: []functions.Grant{
		functions.AssumeRoles(),
		onBackups("cloudhsm:ModifyBackupAttributes"),
	},
}
