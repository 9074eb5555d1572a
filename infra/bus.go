package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/muster/muster/events"
	"github.com/muster/muster/functions"
)

const eventBridge = "events.amazonaws.com"

// sendRequests withholds Muster's own source, which consumers take to mean that
// an outcome is real.
func sendRequests() functions.Grant {
	return functions.Grant{
		Actions: []string{"events:PutEvents"}, Resources: []string{functions.BusARN},
		Conditions: map[string]map[string][]string{"ForAllValues:StringNotEquals": {"events:source": {events.Source}}},
	}
}

// forwardEKSEvents cannot apply a document: no one but AWS can send from that source.
func forwardEKSEvents(key string, values ...string) functions.Grant {
	return functions.Grant{
		Actions: []string{"events:PutEvents"}, Resources: []string{functions.BusARN},
		Conditions: map[string]map[string][]string{
			"StringEquals":              {key: values},
			"ForAllValues:StringEquals": {"events:source": {"aws.eks"}},
			// ForAllValues also passes a request that has no source.
			"Null": {"events:source": {"false"}},
		},
	}
}

func (p *ControlPlane) addBus() {
	props := &awsevents.EventBusProps{EventBusName: &p.props.Prefix, KmsKey: p.props.EncryptionKey}
	if props.KmsKey != nil {
		p.deadEvents = p.newDeadEventsQueue()
		props.DeadLetterQueue = p.deadEvents
	}
	p.Bus = awsevents.NewEventBus(p.Construct, new("Bus"), props)
	if key := p.props.EncryptionKey; key != nil {
		// The CDK's own statement demands an encryption context, which DescribeKey never has.
		key.AddToResourcePolicy(allowService(eventBridge, new("*"), nil, "kms:DescribeKey"), nil)
	}
	var senders []string
	for _, account := range p.props.SenderAccounts {
		senders = append(senders, "arn:${Partition}:iam::"+account+":root")
	}
	if len(senders) > 0 {
		p.admit("senders", map[string][]string{"AWS": p.expand(senders)}, sendRequests())
	}
	if accounts := p.props.MemberAccounts; len(accounts) > 0 {
		p.admit("member-accounts", "*", forwardEKSEvents("aws:PrincipalAccount", accounts...))
	}
	if organization := p.props.MemberOrganization; organization != "" {
		p.admit("member-organization", "*", forwardEKSEvents("aws:PrincipalOrgID", organization))
	}
}

// newDeadEventsQueue keeps the events that the bus cannot encrypt or decrypt. It has SQS's
// own key, as it is needed just when the deployment's does not work.
func (p *ControlPlane) newDeadEventsQueue() awssqs.IQueue {
	queue := awssqs.NewQueue(p.Construct, new("DeadEvents"), &awssqs.QueueProps{
		QueueName: p.name(functions.DeadEventsQueue), RetentionPeriod: seconds(longestRetention), EnforceSSL: new(true),
		Encryption: awssqs.QueueEncryption_SQS_MANAGED, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	fromBus := map[string]any{"ArnEquals": map[string]string{"aws:SourceArn": p.placeholders.Replace(functions.BusARN)}}
	queue.AddToResourcePolicy(allowService(eventBridge, queue.QueueArn(), fromBus, "sqs:SendMessage"))
	explain(cfnOf(queue), "AwsSolutions-SQS3", "It is the bus's dead-letter queue.")
	return queue
}

func (p *ControlPlane) admit(name string, principal any, grant functions.Grant) {
	allow := p.statement("Allow", grant)
	allow["Principal"] = principal
	awsevents.NewCfnEventBusPolicy(p.Construct, new(name+"-bus-policy"), &awsevents.CfnEventBusPolicyProps{
		EventBusName: p.Bus.EventBusName(),
		// CloudFormation lets only one stack in a region use an id, whatever the bus.
		StatementId: p.name(name),
		Statement:   allow,
	})
}

// addRequestRule does without the CDK's SqsQueue target, which opens an
// encrypted queue to the rules of every account.
func (p *ControlPlane) addRequestRule() {
	rule := awsevents.NewCfnRule(p.Construct, new("RequestRule"), &awsevents.CfnRuleProps{
		Name:         p.name("requests"),
		EventBusName: p.Bus.EventBusName(),
		EventPattern: map[string][]string{"detail-type": events.Requests()},
		Targets: []any{&awsevents.CfnRule_TargetProperty{
			Id: new("Queue"), Arn: p.Requests.QueueArn(),
			DeadLetterConfig: &awsevents.CfnRule_DeadLetterConfigProperty{Arn: p.deadRequests.QueueArn()},
		}},
	})
	fromRule := map[string]any{"ArnEquals": map[string]string{
		"aws:SourceArn": p.placeholders.Replace("arn:${Partition}:events:${Region}:${Account}:rule/${Prefix}/") + *rule.Name(),
	}}
	for _, queue := range []awssqs.IQueue{p.Requests, p.deadRequests} {
		// A delivery that is denied is not tried again, so the policy comes first.
		rule.Node().AddDependency(queue.AddToResourcePolicy(allowService(eventBridge, queue.QueueArn(), fromRule, "sqs:SendMessage")).PolicyDependable)
	}
	if key := p.props.EncryptionKey; key != nil {
		key.AddToResourcePolicy(allowService(eventBridge, new("*"), fromThisAccount(), "kms:Decrypt", "kms:GenerateDataKey"), nil)
	}
}
