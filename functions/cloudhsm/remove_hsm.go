package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var removeHsm = functions.Step{
	Name:        cloudhsm.StepRemoveHsm,
	Description: "Removes HSMs, after checking whose cluster it is and that it has a backup.",
	Grants: []functions.Grant{
		functions.AssumeRoles(),
		describeClusters, listTags, describeBackups, describeKeyStores,
		unscoped("cloudhsm:DeleteHsm"),
		network("DeleteNetworkInterface", "DetachNetworkInterface", "DescribeNetworkInterfaces", "DescribeNetworkInterfaceAttribute",
			"DescribeSecurityGroups", "RevokeSecurityGroupEgress"),
	},
}
