package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var deleteCluster = functions.Step{
	Name:        cloudhsm.StepDelete,
	Description: "Deletes an empty cluster, after the same checks.",
	Grants: []functions.Grant{
		functions.AssumeRoles(),
		describeClusters, listTags, describeBackups, describeKeyStores,
		onClusters("cloudhsm:DeleteCluster"),
		network("DeleteNetworkInterface", "DeleteSecurityGroup"),
	},
}
