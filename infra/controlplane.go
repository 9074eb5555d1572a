// Package infra holds Muster's CDK constructs: the control plane, and the
// custom resources that declare documents in a stack.
package infra

import (
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/all"
)

// ControlPlane is one deployment of Muster.
type ControlPlane struct {
	// Construct is the parent of all its resources.
	Construct  constructs.Construct
	Bus        awsevents.IEventBus
	Requests   awssqs.IQueue
	Table      awsdynamodb.ITable
	SigningKey awskms.IKey
	// Alarms is the topic that every alarm notifies.
	Alarms awssns.ITopic
	// Notices is the topic of readable messages, for chat.
	Notices awssns.ITopic
	// Functions holds each function by its name without the prefix.
	Functions map[string]awslambda.Function
	// SecurityGroups are those of the functions in a VPC.
	SecurityGroups []awsec2.ISecurityGroup
	// Administrator, Applier, Reader and Team are policies to attach to people's roles.
	Administrator, Applier, Reader, Team awsiam.IManagedPolicy

	props        ControlPlaneProps
	placeholders *strings.Replacer
	deadRequests awssqs.IQueue
	deadlines    awssqs.IQueue
	// deadEvents is nil unless the bus is encrypted.
	deadEvents awssqs.IQueue
}

// NewControlPlane declares a deployment. Like any construct, it panics on
// settings that cannot work.
func NewControlPlane(scope constructs.Construct, id string, props ControlPlaneProps) *ControlPlane {
	if err := props.Validate(); err != nil {
		panic(err)
	}
	p := &ControlPlane{
		Construct: constructs.NewConstruct(scope, &id),
		Functions: map[string]awslambda.Function{},
		props:     props.withDefaults(),
	}
	p.addStorage()
	p.placeholders = placeholders(p.props.Prefix, *p.SigningKey.KeyArn())
	p.addBus()
	p.addQueues()
	p.addFunctions()
	for _, system := range all.Systems() {
		p.addWorkflow(system)
	}
	p.addTriggers()
	p.addMonitoring()
	p.Notices = p.newTopic("Notices", functions.NoticeTopic)
	p.addAccessPolicies()
	p.openDoorLast()
	for key, value := range p.props.DefaultTags {
		// In some regions, CloudFormation refuses a dashboard that has tags.
		awscdk.Tags_Of(p.Construct).Add(&key, &value, &awscdk.TagProps{ExcludeResourceTypes: &[]*string{new("AWS::CloudWatch::Dashboard")}})
	}
	return p
}

// openDoorLast has CloudFormation's door made after all else and removed before
// it. A resource then waits for the door alone: listing some 200 dependencies
// for each would soon pass a template's limit of 1 MB.
func (p *ControlPlane) openDoorLast() {
	for _, part := range *p.Construct.Node().Children() {
		if *part.Node().Id() != functions.CustomResource {
			p.door().Node().AddDependency(part)
		}
	}
}

func (p *ControlPlane) door() awscdk.CfnResource { return cfnOf(p.Functions[functions.CustomResource]) }

// name is the AWS name of a part of the deployment.
func (p *ControlPlane) name(part string) *string { return new(p.props.Prefix + "-" + part) }

// globalName is for IAM and dashboards, whose names span every region.
func (p *ControlPlane) globalName(part string) *string {
	return p.name(part + "-" + *awscdk.Aws_REGION())
}

func seconds(d time.Duration) awscdk.Duration { return awscdk.Duration_Seconds(new(d.Seconds())) }
