package infra

import (
	"slices"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/store"
)

var (
	sendTraces = functions.Grant{
		Actions:   []string{"xray:PutTraceSegments", "xray:PutTelemetryRecords"},
		Resources: []string{"*"},
		Wide:      "X-Ray's actions take no resource.",
	}
	joinNetwork = functions.Grant{
		Actions: []string{
			"ec2:CreateNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets", "ec2:DeleteNetworkInterface",
			"ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses",
		},
		Resources: []string{"*"},
		Wide:      "Lambda makes network interfaces with the role; the function's own code gains nothing by it.",
	}
)

func rows() []functions.Function {
	var rows []functions.Function
	for _, pkg := range all.Packages() {
		rows = append(rows, pkg.Functions...)
	}
	return rows
}

func rowOf(name string) functions.Function {
	rows := rows()
	return rows[slices.IndexFunc(rows, func(row functions.Function) bool { return row.Name == name })]
}

func (p *ControlPlane) addFunctions() {
	if network := p.props.Network; network != nil {
		p.SecurityGroups = network.SecurityGroups
		if len(p.SecurityGroups) == 0 {
			p.SecurityGroups = []awsec2.ISecurityGroup{awsec2.NewSecurityGroup(p.Construct, new("SecurityGroup"), &awsec2.SecurityGroupProps{Vpc: network.Vpc})}
		}
	}
	if key := p.props.EncryptionKey; key != nil {
		key.AddToResourcePolicy(p.allowLogs(), nil)
	}
	for _, pkg := range all.Packages() {
		// The doors stay outside the VPC, so that a fault in it cannot stop an answer.
		var network *Network
		if slices.ContainsFunc(all.Systems(), func(system functions.System) bool { return system.Package().Main == pkg.Main }) {
			network = p.props.Network
		}
		code := p.props.Code(p.Construct, pkg.Main)
		for _, row := range pkg.Functions {
			p.Functions[row.Name] = p.newFunction(row, code, network)
		}
	}
}

func (p *ControlPlane) newFunction(row functions.Function, code awslambda.Code, network *Network) awslambda.Function {
	scope := constructs.NewConstruct(p.Construct, &row.Name)
	logs := awslogs.NewLogGroup(scope, new("Logs"), &awslogs.LogGroupProps{
		LogGroupName:  new("/aws/lambda/" + *p.name(row.Name)),
		EncryptionKey: p.props.EncryptionKey,
		// Kept, its name would stop the next deployment.
		RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	group, _ := logs.Node().DefaultChild().(awslogs.CfnLogGroup)
	group.SetRetentionInDays(new(float64(p.props.LogRetentionDays)))
	writeLogs := functions.Grant{Actions: []string{"logs:CreateLogStream", "logs:PutLogEvents"}, Resources: []string{*logs.LogGroupArn()}}
	grants := slices.Concat(row.Grants, p.consumeGrants(row.Name), p.useEncryptionKey(), []functions.Grant{writeLogs, sendTraces})
	props := &awslambda.FunctionProps{
		FunctionName: p.name(row.Name),
		Description:  &row.Description,
		Code:         code,
		Handler:      new("bootstrap"),
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		MemorySize:   new(float64(row.Memory())),
		Timeout:      seconds(row.Timeout),
		Tracing:      awslambda.Tracing_ACTIVE,
		LogGroup:     logs,
		Environment:  p.environment(row),
	}
	var denials []statement
	if network != nil {
		props.Vpc, props.VpcSubnets, props.SecurityGroups = network.Vpc, network.Subnets, &p.SecurityGroups
		grants = append(grants, joinNetwork)
		denials = append(denials, p.statement("Deny", lambdasAlone(row)))
	}
	props.Role = p.newRole(scope, row.Name, awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil), grants, denials...)
	return awslambda.NewFunction(scope, new("Default"), props)
}

// lambdasAlone is the part of joinNetwork that a function's own code must not use.
// It spares the row's grants: CloudHSM makes network interfaces as its caller.
func lambdasAlone(row functions.Function) functions.Grant {
	fromCode := joinNetwork
	fromCode.Actions = slices.DeleteFunc(slices.Clone(joinNetwork.Actions), func(action string) bool {
		return slices.ContainsFunc(row.Grants, func(grant functions.Grant) bool { return slices.Contains(grant.Actions, action) })
	})
	fromCode.Conditions = map[string]map[string][]string{"ArnEquals": {"lambda:SourceFunctionArn": {functions.FunctionARN(row.Name)}}}
	return fromCode
}

func (p *ControlPlane) environment(row functions.Function) *map[string]*string {
	env := map[string]*string{
		functions.EnvFunction:   &row.Name,
		functions.EnvPrefix:     &p.props.Prefix,
		functions.EnvPartition:  awscdk.Aws_PARTITION(),
		functions.EnvAccount:    awscdk.Aws_ACCOUNT_ID(),
		functions.EnvSigningKey: p.SigningKey.KeyArn(),
	}
	for name, value := range row.Tuning() {
		env[name] = &value
	}
	if key := p.props.EncryptionKey; key != nil {
		env[functions.EnvEncryptionKey] = key.KeyArn()
	}
	if days := p.props.AuditRetentionDays; days != store.DefaultAuditDays {
		env[functions.EnvAuditDays] = new(strconv.Itoa(days))
	}
	if len(p.props.DefaultTags) > 0 {
		env[functions.EnvDefaultTags] = new(string(encode.JSON(p.props.DefaultTags)))
	}
	return &env
}

func (p *ControlPlane) allowLogs() awsiam.PolicyStatement {
	return awsiam.PolicyStatement_FromJson(statement{
		"Effect":    "Allow",
		"Principal": map[string]string{"Service": p.placeholders.Replace("logs.${Region}.amazonaws.com")},
		"Action":    []string{"kms:Encrypt", "kms:Decrypt", "kms:ReEncrypt*", "kms:GenerateDataKey*", "kms:DescribeKey"},
		"Resource":  "*",
		"Condition": map[string]any{"ArnLike": map[string]string{
			"kms:EncryptionContext:aws:logs:arn": p.placeholders.Replace("arn:${Partition}:logs:${Region}:${Account}:log-group:/aws/lambda/${Prefix}-*"),
		}},
	})
}
