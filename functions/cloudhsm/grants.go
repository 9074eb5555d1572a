package cloudhsm

import "github.com/muster/muster/functions"

var (
	describeClusters  = unscoped("cloudhsm:DescribeClusters")
	describeBackups   = unscoped("cloudhsm:DescribeBackups")
	describeInstances = unscoped("ssm:DescribeInstanceInformation")
	describeKeyStores = unscoped("kms:DescribeCustomKeyStores")
	listBackupTags    = unexercised("AWS may leave the tags out of DescribeBackups without it.", onBackups("cloudhsm:ListTags"))
	listTags          = unexercised("AWS may leave the tags out of DescribeClusters without it.", onClusters("cloudhsm:ListTags"))
)

func unscoped(actions ...string) functions.Grant {
	return functions.Grant{Actions: actions, Resources: []string{"*"}, Wide: "IAM cannot limit these actions to a resource."}
}

func onClusters(actions ...string) functions.Grant {
	return functions.Grant{
		Actions:   actions,
		Resources: []string{"arn:${Partition}:cloudhsm:*:${Account}:cluster/*"},
		Wide:      "Clusters are made at run time in any region, and an imported one carries no tag to go by.",
	}
}

func onBackups(actions ...string) functions.Grant {
	return functions.Grant{
		Actions:   actions,
		Resources: []string{"arn:${Partition}:cloudhsm:*:${Account}:backup/*"},
		Wide:      "AWS takes backups at run time in any region, and may not tag them.",
	}
}

func unexercised(why string, grant functions.Grant) functions.Grant {
	grant.Unexercised = why
	return grant
}

// network allows the EC2 calls that CloudHSM makes with its caller's rights.
func network(actions ...string) functions.Grant {
	grant := functions.Grant{
		Resources:   []string{"*"},
		Wide:        "CloudHSM names the security group and the network interfaces itself.",
		Unexercised: "The sandbox demands those that AWS lists for the call; the rest are from the User Guide's policy for administrators.",
	}
	for _, action := range actions {
		grant.Actions = append(grant.Actions, "ec2:"+action)
	}
	return grant
}

// AWS's own sample roles hold more than its authorization reference lists. Each
// step has what either gives for its call.
var (
	securityGroups = network("CreateSecurityGroup", "AuthorizeSecurityGroupIngress", "AuthorizeSecurityGroupEgress", "RevokeSecurityGroupEgress",
		"DescribeSecurityGroups", "DescribeSubnets", "DescribeVpcs", "CreateTags")
	interfaces = network("CreateNetworkInterface", "DeleteNetworkInterface", "DescribeNetworkInterfaces", "DescribeNetworkInterfaceAttribute")
)

// clusterSecrets covers one of the secrets that each cluster has.
func clusterSecrets(name string, actions ...string) functions.Grant {
	return functions.Secrets("outputs/cloudhsm/*/"+name+"-", actions...)
}

// passwords covers the current password of every user, and histories their earlier ones.
func passwords(actions ...string) functions.Grant { return clusterSecrets("*-password", actions...) }

func histories(actions ...string) functions.Grant { return clusterSecrets("*-history", actions...) }

func rootSecret(actions ...string) functions.Grant {
	return functions.Secrets("outputs/cloudhsm/roots/", actions...)
}
