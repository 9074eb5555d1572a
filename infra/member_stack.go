package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

// newPlainStack has no assets and needs no CDK bootstrap, so its template can go in a StackSet.
func newPlainStack(scope constructs.Construct, id, description string) awscdk.Stack {
	return awscdk.NewStack(scope, &id, &awscdk.StackProps{
		Description: &description,
		Synthesizer: awscdk.NewDefaultStackSynthesizer(&awscdk.DefaultStackSynthesizerProps{GenerateBootstrapVersionRule: new(false)}),
	})
}

// newParameterStack is a plain stack whose parameters say where the control plane is.
func newParameterStack(scope constructs.Construct, id, description string) (awscdk.Stack, MemberAccountProps) {
	stack := newPlainStack(scope, id, description)
	return stack, MemberAccountProps{
		MusterAccount: parameter(stack, "MusterAccount", "The account that Muster is deployed in.", validAccount.String(), nil),
		MusterRegion:  parameter(stack, "MusterRegion", "The region that Muster is deployed in.", `^[a-z0-9-]+$`, nil),
		Prefix:        parameter(stack, "Prefix", "The prefix of Muster's deployment.", validPrefix.String(), DefaultPrefix),
	}
}

func parameter(stack awscdk.Stack, name, description, pattern string, otherwise any) string {
	return *awscdk.NewCfnParameter(stack, &name, &awscdk.CfnParameterProps{Description: &description, AllowedPattern: &pattern, Default: otherwise}).ValueAsString()
}

// NewMemberEventsStack forwards EKS's events. It is apart from the role, which must not roll back if the bus refuses its rules.
func NewMemberEventsStack(scope constructs.Construct, id string) awscdk.Stack {
	stack, props := newParameterStack(scope, id, "Forwards EKS's events from this account and region to Muster")
	NewMemberEvents(stack, "Default", props)
	return stack
}

// NewMemberStack is a MemberAccount, without events, whose settings are parameters.
func NewMemberStack(scope constructs.Construct, id string) awscdk.Stack {
	stack, props := newParameterStack(scope, id, "Lets Muster into this account and region")
	props.ExternalID = parameter(stack, "ExternalId", "The external id of the connections.", `^[\w+=,.@:/-]{2,1224}$`, nil)
	props.EKS, props.CloudHSM, props.NoEvents = true, true, true
	member := NewMemberAccount(stack, "Default", props)
	onlyIf(stack, member.eks, "EKS", "Let Muster list EKS clusters and make itself their administrator.", "true")
	onlyIf(stack, member.cloudHSM, "CloudHSM", "Let Muster manage CloudHSM clusters.", "false")
	awscdk.NewCfnOutput(stack, new("RoleArn"), &awscdk.CfnOutputProps{Description: new("The connection's roleArn."), Value: member.Role.RoleArn()})
	return stack
}

// onlyIf puts a part's resources behind the parameter AllowNAME.
func onlyIf(stack awscdk.Stack, part constructs.Construct, name, description, otherwise string) {
	allowed := awscdk.NewCfnParameter(stack, new("Allow"+name), &awscdk.CfnParameterProps{
		Description: &description, AllowedValues: jsii.Strings("true", "false"), Default: otherwise,
	})
	condition := awscdk.NewCfnCondition(stack, new(name+"Allowed"), &awscdk.CfnConditionProps{Expression: awscdk.Fn_ConditionEquals(allowed.ValueAsString(), "true")})
	for _, child := range *part.Node().FindAll(constructs.ConstructOrder_PREORDER) {
		if resource, ok := child.(awscdk.CfnResource); ok {
			resource.CfnOptions().SetCondition(condition)
		}
	}
}
