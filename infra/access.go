package infra

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/functions"
)

// addAccessPolicies offers the rights of the CLI's users. A team has only its own function,
// and each of the other three holds the rights of the one before.
func (p *ControlPlane) addAccessPolicies() {
	grant := func(resource string, actions ...string) functions.Grant {
		return functions.Grant{Actions: actions, Resources: []string{resource}}
	}
	reader := callAPI(apiv1.Reader)
	applier := slices.Concat(reader, callAPI(apiv1.Applier), p.useEncryptionKey(), []functions.Grant{
		sendRequests(),
		grant(*p.Requests.QueueArn(), "sqs:GetQueueUrl", "sqs:SendMessage"),
		functions.Invoke(functions.DriftSweep),
		functions.Secrets("inputs/", "GetSecretValue"),
	})
	administrator := slices.Concat(applier, callAPI(apiv1.Administrator), []functions.Grant{
		grant(*p.Requests.QueueArn(), "sqs:GetQueueAttributes"),
		grant(*p.deadRequests.QueueArn(), "sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility"),
		grant("arn:${Partition}:sqs:${Region}:${Account}:${Prefix}-"+functions.DeadEventsQueue, "sqs:GetQueueUrl", "sqs:GetQueueAttributes"),
		grant(*p.Alarms.TopicArn(), "sns:ListSubscriptionsByTopic"),
		grant(*p.SigningKey.KeyArn(), "kms:DescribeKey"),
		{
			Actions:   []string{"lambda:GetFunction", "states:DescribeStateMachine", "scheduler:GetSchedule"},
			Resources: []string{functions.FunctionARN("*"), "arn:${Partition}:states:${Region}:${Account}:stateMachine:${Prefix}-*", "arn:${Partition}:scheduler:${Region}:${Account}:schedule/default/${Prefix}-*"},
			Wide:      "They are too many to list in one policy, and their configuration holds no secret.",
		},
		{Actions: []string{"events:ListRules", "lambda:GetAccountSettings", "lambda:ListEventSourceMappings"}, Resources: []string{"*"}, Wide: "These take no resource."},
	})
	p.Team = p.newAccessPolicy("team", "Uses Muster within the rules of a team.", callAPI(apiv1.Team))
	p.Reader = p.newAccessPolicy("reader", "Reads Muster's resources, and plans.", reader)
	p.Applier = p.newAccessPolicy("applier", "Applies and deletes Muster's documents.", applier)
	p.Administrator = p.newAccessPolicy("administrator", "Sets Muster's connections, and operates it.", administrator)
}

func callAPI(level apiv1.Level) []functions.Grant {
	return []functions.Grant{functions.Invoke(level.Function())}
}

func (p *ControlPlane) newAccessPolicy(name, description string, grants []functions.Grant) awsiam.IManagedPolicy {
	policy := awsiam.NewCfnManagedPolicy(p.Construct, new(name+"-policy"), &awsiam.CfnManagedPolicyProps{
		ManagedPolicyName: p.globalName(name),
		// Never reword it: that replaces the policy, which its fixed name makes fail.
		Description:    &description,
		PolicyDocument: p.policy(grants),
	})
	p.explainWildcards(policy, grants)
	return awsiam.ManagedPolicy_FromManagedPolicyArn(p.Construct, &name, policy.Ref())
}
