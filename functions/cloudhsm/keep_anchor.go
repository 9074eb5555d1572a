package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var keepAnchor = functions.Step{
	Name:        cloudhsm.StepKeepAnchor,
	Description: "Stores a cluster's trust anchor, finding it first for an import or a restore.",
	Grants: []functions.Grant{
		functions.AssumeRoles(),
		describeClusters, describeBackups,
		clusterSecrets(cloudhsm.AnchorSecret, "GetSecretValue", "DescribeSecret", "CreateSecret", "RestoreSecret", "TagResource"),
		clusterSecrets(cloudhsm.PasswordSecret, "DescribeSecret"),
		rootSecret("GetSecretValue"),
	},
}
