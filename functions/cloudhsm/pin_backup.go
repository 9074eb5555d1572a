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
		{
			Actions:   []string{"cloudhsm:ModifyBackupAttributes"},
			Resources: []string{"arn:${Partition}:cloudhsm:*:${Account}:backup/*"},
			Wide:      "AWS takes backups at run time in any region, and may not tag them.",
		},
	},
}
