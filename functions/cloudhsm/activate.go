package cloudhsm

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
)

var activate = functions.Step{
	Name:        cloudhsm.StepActivate,
	Description: "Stores an admin password, and has an instance activate the cluster with it.",
	Grants: append([]functions.Grant{
		functions.AssumeRoles(),
		clusterSecrets(cloudhsm.PasswordSecret, "GetSecretValue", "CreateSecret", "TagResource"),
		describeInstances,
	}, sendScripts...),
}

var sendScripts = []functions.Grant{
	{
		Actions: []string{"ssm:SendCommand"}, Resources: []string{"arn:${Partition}:ssm:*::document/AWS-RunShellScript"},
		Wide: "A connection may name any region.",
	},
	{
		Actions:    []string{"ssm:SendCommand"},
		Resources:  []string{"arn:${Partition}:ec2:*:${Account}:instance/*", "arn:${Partition}:ssm:*:${Account}:managed-instance/*"},
		Conditions: map[string]map[string][]string{"StringEquals": {"ssm:resourceTag/" + cloudhsm.ActivationTag: {"${Prefix}"}}},
		Wide:       "Any instance that an administrator has tagged for this deployment.",
	},
}
