package infra

import (
	"cmp"
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/muster/muster/shared/cloudhsm"
)

// The tool is given admin passwords, so it is one build, with the checksum that
// the CloudHSM User Guide lists for it.
const (
	cloudHSMCLIPackage = "https://s3.amazonaws.com/cloudhsmv2-software/CloudHsmClient/Amzn2023/cloudhsm-cli-5.18.1-1.amzn2023.x86_64.rpm"
	cloudHSMCLISHA256  = "a04d197e87dea998cee2523d01d21db1b5244abb23344ac24ce6b86758bce34a"

	installCloudHSMCLI = "rpm=/root/cloudhsm-cli.rpm; for attempt in $(seq 20); do curl -fsS -o $rpm " + cloudHSMCLIPackage +
		` && echo "` + cloudHSMCLISHA256 + `  $rpm" | sha256sum -c && dnf install -y $rpm && break; sleep 15; done`
)

// ActivationInstanceProps place an instance that activates HSM clusters.
type ActivationInstanceProps struct {
	// Vpc is the clusters' VPC.
	Vpc awsec2.IVpc
	// Subnets defaults to the VPC's private ones. They need a NAT gateway: the
	// instance installs cloudhsm-cli from S3 in us-east-1, and reads passwords in Muster's region.
	Subnets *awsec2.SubnetSelection
	// Prefix is that of the deployment that may use the instance.
	Prefix string
	// ControlPlaneAccount is the deployment's account, when that is not the
	// instance's. It needs an ActivationReader for the instance's Role.
	ControlPlaneAccount string
	// EncryptionKey is the deployment's, if it has one and shares the account.
	EncryptionKey awskms.IKey
}

// ActivationInstance is a host with cloudhsm-cli, tagged for one deployment. It
// can read a password only while it runs a script of Muster's that needs it.
type ActivationInstance struct {
	Instance awsec2.Instance
	// InstanceID is for a cluster's spec.activation.instanceId.
	InstanceID string
	Role       awsiam.IRole
}

// NewActivationInstance declares the instance. It panics on settings that cannot work.
func NewActivationInstance(scope constructs.Construct, id string, props ActivationInstanceProps) *ActivationInstance {
	prefix, home := cmp.Or(props.Prefix, DefaultPrefix), props.ControlPlaneAccount
	if props.Vpc == nil || !matches(validPrefix, prefix) || home != "" && !matches(validAccount, home) {
		panic(fmt.Errorf("activation instance %s: give the clusters' Vpc, a deployment's Prefix, and 12 digits or nothing as ControlPlaneAccount", id))
	}
	construct := constructs.NewConstruct(scope, &id)
	role := awsiam.NewRole(construct, new("Role"), &awsiam.RoleProps{
		AssumedBy:       awsiam.NewServicePrincipal(new("ec2.amazonaws.com"), nil),
		ManagedPolicies: &[]awsiam.IManagedPolicy{awsiam.ManagedPolicy_FromAwsManagedPolicyName(new("AmazonSSMManagedInstanceCore"))},
	})
	explain(cfnOf(role), "AwsSolutions-IAM4", "The SSM agent's needs change with its versions, and AWS keeps this policy in step.")

	instance := awsec2.NewInstance(construct, new("Instance"), &awsec2.InstanceProps{
		Vpc: props.Vpc, VpcSubnets: props.Subnets, Role: role,
		InstanceType: awsec2.NewInstanceType(new("t3.micro")),
		MachineImage: awsec2.MachineImage_LatestAmazonLinux2023(nil),
		HttpTokens:   awsec2.HttpTokens_REQUIRED,
		BlockDevices: &[]*awsec2.BlockDevice{{
			DeviceName: new("/dev/xvda"),
			Volume:     awsec2.BlockDeviceVolume_Ebs(new(8.0), &awsec2.EbsDeviceOptions{Encrypted: new(true), VolumeType: awsec2.EbsDeviceVolumeType_GP3}),
		}},
	})
	// At first boot the package lock can be held, and a new NAT gateway not yet routing.
	instance.AddUserData(new(installCloudHSMCLI))
	awscdk.Tags_Of(instance.Instance()).Add(new(cloudhsm.ActivationTag), &prefix, nil)
	const disposable = "The instance holds no data and serves no traffic; it only runs Muster's scripts."
	instance.Instance().AddMetadata(new("cdk_nag"), map[string]any{"rules_to_suppress": []map[string]string{
		{"id": "AwsSolutions-EC28", "reason": disposable}, {"id": "AwsSolutions-EC29", "reason": disposable},
	}})

	account := *awscdk.Aws_ACCOUNT_ID()
	statements := joinClusterGroups(*instance.InstanceId(), *props.Vpc.VpcArn())
	if home == "" {
		taggedForIt := map[string]any{"StringEquals": map[string]string{passwordReader: *instance.InstanceId()}}
		statements = append(statements, readPasswords(prefix, account, taggedForIt, props.EncryptionKey)...)
	} else {
		statements = append(statements, assumeReader(prefix, home))
	}
	// A policy of its own, as the instance waits for the role's default one and this names the instance.
	attachPolicy(construct, role, statements, "Clusters, their security groups and their secrets are made at run time; DescribeInstances takes no resource.")
	return &ActivationInstance{Instance: instance, InstanceID: *instance.InstanceId(), Role: role}
}

// ActivationReaderProps name the instances of one member account.
type ActivationReaderProps struct {
	Prefix string
	// MemberAccount holds the clusters and the instances.
	MemberAccount string
	// InstanceRoleARNs are the roles of its activation instances.
	InstanceRoleARNs []string
	// EncryptionKey is the deployment's, if it has one.
	EncryptionKey awskms.IKey
}

// NewActivationReader declares, in the deployment's own account, the role through
// which each of a member account's instances reads the passwords that
// Muster has tagged for it. It panics on settings that cannot work.
func NewActivationReader(scope constructs.Construct, id string, props ActivationReaderProps) awsiam.IRole {
	prefix := cmp.Or(props.Prefix, DefaultPrefix)
	if !matches(validPrefix, prefix) || !matches(validAccount, props.MemberAccount) || len(props.InstanceRoleARNs) == 0 {
		panic(fmt.Errorf("activation reader %s: give a deployment's Prefix, the MemberAccount's 12 digits and at least one of InstanceRoleARNs", id))
	}
	construct := constructs.NewConstruct(scope, &id)
	// Trusting the account under a condition survives a role that is made again.
	role := awsiam.NewRole(construct, new("Role"), &awsiam.RoleProps{
		RoleName: new(cloudhsm.ReaderRoleName(prefix, props.MemberAccount)),
		AssumedBy: awsiam.NewAccountPrincipal(props.MemberAccount).WithConditions(&map[string]any{
			"ArnEquals": map[string]any{"aws:PrincipalArn": props.InstanceRoleARNs},
			// An instance's user id ends in its instance id, so it cannot pass for another.
			"StringLike": map[string]string{"aws:userid": "*:${sts:RoleSessionName}"},
		}),
	})
	taggedForSession := map[string]any{"StringLike": map[string]string{"aws:userid": "*:${" + passwordReader + "}"}}
	attachPolicy(construct, role, readPasswords(prefix, props.MemberAccount, taggedForSession, props.EncryptionKey), "Each cluster's secret is made at run time, under its account's name.")
	return role
}

// joinClusterGroups lets the instance into a cluster's security group, which
// does not exist until the cluster does.
func joinClusterGroups(instanceID, vpcARN string) []statement {
	ec2 := "ec2:" + *awscdk.Aws_REGION() + ":" + *awscdk.Aws_ACCOUNT_ID()
	groups := allow("ec2:ModifyInstanceAttribute", arnOf(ec2+":security-group/*"))
	groups["Condition"] = map[string]any{"ArnEquals": map[string]string{"ec2:Vpc": vpcARN}}
	return []statement{allow("ec2:DescribeInstances", "*"), allow("ec2:ModifyInstanceAttribute", arnOf(ec2+":instance/"+instanceID)), groups}
}

// passwordReader is the condition key for the instance that may read a password.
const passwordReader = "aws:ResourceTag/" + cloudhsm.ReaderTag

func readPasswords(prefix, clustersAccount string, condition map[string]any, key awskms.IKey) []statement {
	var secrets []string
	for _, pattern := range cloudhsm.PasswordsOf(prefix, clustersAccount) {
		secrets = append(secrets, arnOf("secretsmanager:*:"+*awscdk.Aws_ACCOUNT_ID()+":secret:"+pattern))
	}
	statements := []statement{{"Effect": "Allow", "Action": "secretsmanager:GetSecretValue", "Resource": secrets, "Condition": condition}}
	if key != nil {
		statements = append(statements, decryptSecrets(*key.KeyArn()))
	}
	return statements
}

func decryptSecrets(keyARN string) statement {
	decrypt := allow("kms:Decrypt", keyARN)
	decrypt["Condition"] = map[string]any{"StringLike": map[string]string{"kms:ViaService": "secretsmanager.*.amazonaws.com"}}
	return decrypt
}

func assumeReader(prefix, controlPlaneAccount string) statement {
	return allow("sts:AssumeRole", arnOf("iam::"+controlPlaneAccount+":role/"+cloudhsm.ReaderRoleName(prefix, *awscdk.Aws_ACCOUNT_ID())))
}

func attachPolicy(scope constructs.Construct, role awsiam.IRole, statements []statement, whyWide string) {
	policy := awsiam.NewCfnPolicy(scope, new("Policy"), &awsiam.CfnPolicyProps{
		PolicyName: new("activation"), Roles: &[]*string{role.RoleName()},
		PolicyDocument: map[string]any{"Version": "2012-10-17", "Statement": statements},
	})
	explain(policy, "AwsSolutions-IAM5", whyWide)
}

func allow(action, resource string) statement {
	return statement{"Effect": "Allow", "Action": action, "Resource": resource}
}

func arnOf(afterPartition string) string {
	return "arn:" + *awscdk.Aws_PARTITION() + ":" + afterPartition
}
