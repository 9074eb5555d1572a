package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
)

// NewActivationStack is an ActivationInstance whose settings are parameters.
func NewActivationStack(scope constructs.Construct, id string) awscdk.Stack {
	stack := newPlainStack(scope, id, "An instance on which Muster runs cloudhsm-cli")
	network := func(name, sort, description string) *string {
		return awscdk.NewCfnParameter(stack, &name, &awscdk.CfnParameterProps{Type: &sort, Description: &description}).ValueAsString()
	}
	vpc := awsec2.Vpc_FromVpcAttributes(stack, new("Vpc"), &awsec2.VpcAttributes{
		VpcId:             network("VpcId", "AWS::EC2::VPC::Id", "The clusters' VPC."),
		PrivateSubnetIds:  &[]*string{network("SubnetId", "AWS::EC2::Subnet::Id", "A private subnet with a NAT gateway. VPC endpoints alone do not reach the download of cloudhsm-cli in us-east-1.")},
		AvailabilityZones: &[]*string{new("unknown")},
	})
	prefix := parameter(stack, "Prefix", "The prefix of Muster's deployment.", validPrefix.String(), DefaultPrefix)
	home := parameter(stack, "MusterAccount", "The account that Muster is deployed in, if it is not this one.", `^(\d{12})?$`, "")
	made := NewActivationInstance(stack, "Default", ActivationInstanceProps{Vpc: vpc, Prefix: prefix})
	// The subnet decides the zone.
	made.Instance.Instance().AddPropertyDeletionOverride(new("AvailabilityZone"))

	allowIfGiven(stack, made.Role, "MusterAccount", home, assumeReader(prefix, home))
	allowEncryptionKey(stack, made.Role)
	awscdk.NewCfnOutput(stack, new("InstanceId"), &awscdk.CfnOutputProps{Description: new("A cluster's activation.instanceId."), Value: &made.InstanceID})
	awscdk.NewCfnOutput(stack, new("RoleArn"), &awscdk.CfnOutputProps{Description: new("In a member account, the InstanceRoleArns of the reader's stack."), Value: made.Role.RoleArn()})
	return stack
}

// NewActivationReaderStack is an ActivationReader whose settings are parameters.
func NewActivationReaderStack(scope constructs.Construct, id string) awscdk.Stack {
	stack := newPlainStack(scope, id, "Lets a member account's activation instances read the passwords that Muster lends them")
	roles := awscdk.NewCfnParameter(stack, new("InstanceRoleArns"), &awscdk.CfnParameterProps{Type: new("CommaDelimitedList"), Description: new("The roles of that account's activation instances.")})
	allowEncryptionKey(stack, NewActivationReader(stack, "Default", ActivationReaderProps{
		Prefix:           parameter(stack, "Prefix", "The prefix of Muster's deployment.", validPrefix.String(), DefaultPrefix),
		MemberAccount:    parameter(stack, "MemberAccount", "The account that holds the clusters and the instances.", validAccount.String(), nil),
		InstanceRoleARNs: Strings(roles.ValueAsList()),
	}))
	return stack
}

func allowEncryptionKey(stack awscdk.Stack, role awsiam.IRole) {
	key := parameter(stack, "EncryptionKeyArn", "The deployment's encryption key, if it has one and is in this account.", `^(arn:[a-z-]+:kms:[\w:/-]+)?$`, "")
	allowIfGiven(stack, role, "EncryptionKeyArn", key, decryptSecrets(key))
}

// allowIfGiven adds a policy that exists only while a parameter is not empty.
func allowIfGiven(stack awscdk.Stack, role awsiam.IRole, name, value string, allowed statement) {
	given := awscdk.NewCfnCondition(stack, new(name+"Given"), &awscdk.CfnConditionProps{Expression: awscdk.Fn_ConditionNot(awscdk.Fn_ConditionEquals(&value, ""))})
	awsiam.NewCfnRolePolicy(stack, new(name+"Policy"), &awsiam.CfnRolePolicyProps{
		RoleName: role.RoleName(), PolicyName: &name, PolicyDocument: map[string]any{"Version": "2012-10-17", "Statement": []statement{allowed}},
	}).CfnOptions().SetCondition(given)
}
