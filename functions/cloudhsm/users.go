package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var checkUser = functions.Step{
	Name:        cloudhsm.StepCheckUser,
	Description: "Has an instance list a user, with no login.",
	Grants:      append([]functions.Grant{functions.AssumeRoles(), describeInstances, clusterSecrets(cloudhsm.AnchorSecret, "GetSecretValue")}, sendScripts...),
}

var runAsAdmin = functions.Step{
	Name:        cloudhsm.StepRunAsAdmin,
	Description: "Stores a new password, and has an instance make, change or delete a user.",
	Grants: append([]functions.Grant{
		functions.AssumeRoles(), describeInstances, describeBackups,
		clusterSecrets(cloudhsm.AnchorSecret, "GetSecretValue"),
		passwords("GetSecretValue", "CreateSecret", "PutSecretValue", "TagResource"),
		histories("GetSecretValue", "CreateSecret", "PutSecretValue"),
	}, sendScripts...),
}

var commitPassword = functions.Step{
	Name:        cloudhsm.StepCommitPassword,
	Description: "Makes the password that the HSMs have taken the current one.",
	Grants:      []functions.Grant{passwords("DescribeSecret", "UpdateSecretVersionStage"), histories("GetSecretValue", "PutSecretValue")},
}

var sharePassword = functions.Step{
	Name:        cloudhsm.StepSharePassword,
	Description: "Sets which roles may read a crypto user's password.",
	Grants: []functions.Grant{
		clusterSecrets(cloudhsm.UserPasswordSecret, "PutResourcePolicy", "DeleteResourcePolicy"),
		unexercised("AWS may demand it in order to block a public policy.", clusterSecrets(cloudhsm.UserPasswordSecret, "ValidateResourcePolicy")),
	},
}

var inheritPasswords = functions.Step{
	Name:        cloudhsm.StepInheritPasswords,
	Description: "Stores, for a restored cluster, the passwords of its backup's day.",
	Grants: []functions.Grant{
		functions.AssumeRoles(), describeClusters, describeBackups, listBackupTags, functions.ListSecrets(),
		passwords("GetSecretValue", "CreateSecret", "PutSecretValue", "TagResource"), histories("GetSecretValue"),
	},
}
