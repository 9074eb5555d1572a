package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var replicateSecrets = functions.Step{
	Name:        cloudhsm.StepReplicateSecrets,
	Description: "Replicates a cluster's anchor and passwords to the regions that have its backups.",
	Grants: []functions.Grant{{
		Actions:   []string{"secretsmanager:ReplicateSecretToRegions"},
		Resources: []string{"arn:${Partition}:secretsmanager:*:${Account}:secret:${Prefix}/outputs/cloudhsm/*"},
		Wide:      "Secrets are made at run time, and a replica's ARN has its own region.",
	}},
}

var copyBackup = functions.Step{
	Name:        cloudhsm.StepCopyBackup,
	Description: "Copies a backup to another region.",
	Grants: []functions.Grant{
		functions.AssumeRoles(), onBackups("cloudhsm:CopyBackupToRegion"),
		{Actions: []string{"cloudhsm:TagResource"}, Resources: []string{"*"}, Wide: "AWS demands it for the tags of a copy that has no ARN yet."},
		unexercised("AWS's authorization reference lists it for a copy.", onBackups("cloudhsm:UntagResource")),
	},
}

var expireCopies = functions.Step{
	Name:        cloudhsm.StepExpireCopies,
	Description: "Deletes Muster's own copies of backups once they are past their retention.",
	Grants:      []functions.Grant{functions.AssumeRoles(), describeBackups, listBackupTags, deleteOwnCopies()},
}

func deleteOwnCopies() functions.Grant {
	grant := onBackups("cloudhsm:DeleteBackup")
	grant.Conditions = map[string]map[string][]string{"Null": {"aws:ResourceTag/" + cloudhsm.CopyTag: {"false"}}}
	return grant
}
