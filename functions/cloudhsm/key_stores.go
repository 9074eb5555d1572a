package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var configureKeyStore = functions.Step{
	Name:        cloudhsm.StepConfigureKeyStore,
	Description: "Creates a KMS key store, or tells one of its cluster and of kmsuser's password.",
	Grants: []functions.Grant{
		functions.AssumeRoles(), unscoped("kms:CreateCustomKeyStore", "kms:UpdateCustomKeyStore"), describeClusters,
		clusterSecrets(cloudhsm.AnchorSecret, "GetSecretValue"), clusterSecrets(cloudhsm.KMSPasswordSecret, "GetSecretValue"),
		unexercised("AWS makes the role with an account's first key store.", functions.Grant{
			Actions:   []string{"iam:CreateServiceLinkedRole"},
			Resources: []string{"arn:${Partition}:iam::${Account}:role/aws-service-role/cks.kms.amazonaws.com/AWSServiceRoleForKeyManagementServiceCustomKeyStores"},
		}),
	},
}

var connectKeyStore = functions.Step{
	Name:        cloudhsm.StepConnectKeyStore,
	Description: "Connects a KMS key store to its cluster.",
	Grants:      []functions.Grant{functions.AssumeRoles(), unscoped("kms:ConnectCustomKeyStore"), describeClusters},
}

var disconnectKeyStore = functions.Step{
	Name:        cloudhsm.StepDisconnectKeyStore,
	Description: "Disconnects a KMS key store that has failed to connect, or is to move.",
	Grants:      []functions.Grant{functions.AssumeRoles(), unscoped("kms:DisconnectCustomKeyStore")},
}

var deleteKeyStore = functions.Step{
	Name:        cloudhsm.StepDeleteKeyStore,
	Description: "Disconnects and deletes a KMS key store, if it holds no key.",
	Grants: []functions.Grant{
		functions.AssumeRoles(), unscoped("kms:ListKeys", "kms:DisconnectCustomKeyStore", "kms:DeleteCustomKeyStore"),
		{Actions: []string{"kms:DescribeKey"}, Resources: []string{"arn:${Partition}:kms:*:${Account}:key/*"}, Wide: "Only a key itself tells which key store it is in."},
	},
}
