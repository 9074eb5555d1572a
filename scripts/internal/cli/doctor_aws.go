package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	ruletypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"
	schedulertypes "github.com/aws/aws-sdk-go-v2/service/scheduler/types"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"golang.org/x/time/rate"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/failure"
)

// CloudFormation does not notice what was changed by hand, so deploying the same template mends nothing.
const restore = "find what was changed by hand with: aws cloudformation detect-stack-drift, and undo it"

// checked gives a failure its remedy.
func checked(subject, good string, err error, remedy string) apiv1.Check {
	if strings.Contains(failure.AWSCode(err), "AccessDenied") || failure.AWSCode(err) == "AuthorizationError" {
		remedy = "give your role this release's administrator policy"
	}
	if err != nil {
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	return apiv1.Checked(subject, good, err)
}

// summed gives the checks that need reading, or else one line for all.
func summed(subject, good string, checks []apiv1.Check) []apiv1.Check {
	if checks = slices.DeleteFunc(checks, func(c apiv1.Check) bool { return c.OK && !c.Warning }); len(checks) > 0 {
		return checks
	}
	return []apiv1.Check{apiv1.Checked(subject, good, nil)}
}

func (d *deployment) arnOf(ctx context.Context, service, resource string) (*string, error) {
	me, err := sts.NewFromConfig(d.aws).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, err
	}
	caller, err := arn.Parse(aws.ToString(me.Arn))
	return new(arn.ARN{Partition: caller.Partition, Service: service, Region: d.aws.Region, AccountID: caller.AccountID, Resource: resource}.String()), err
}

func (d *deployment) checkBus(ctx context.Context) []apiv1.Check {
	takesRequests := func(rule ruletypes.Rule) bool {
		return rule.State != ruletypes.RuleStateDisabled && strings.Contains(aws.ToString(rule.EventPattern), events.ApplyRequested)
	}
	for api, in := eventbridge.NewFromConfig(d.aws), (&eventbridge.ListRulesInput{EventBusName: &d.prefix}); ; {
		out, err := api.ListRules(ctx, in)
		if err == nil && !slices.ContainsFunc(out.Rules, takesRequests) {
			if in.NextToken = out.NextToken; aws.ToString(in.NextToken) != "" {
				continue
			}
			err = errors.New("no enabled rule takes requests")
		}
		return []apiv1.Check{checked("bus "+d.prefix, "an enabled rule takes requests", err, fmt.Sprintf("enable it with: aws events enable-rule --event-bus-name %s --name %[1]s-requests", d.prefix))}
	}
}

func (d *deployment) checkQueues(ctx context.Context) (checks []apiv1.Check) {
	for _, name := range []string{requestQueue, deadQueue, functions.DeadEventsQueue} {
		depth, remedy := 0, restore
		q, err := d.queue(ctx, name)
		if failure.AWSCode(err) == "AWS.SimpleQueueService.NonExistentQueue" && name == functions.DeadEventsQueue {
			continue // only an encrypted bus has it
		}
		if err == nil {
			depth, err = q.depth(ctx)
		}
		if name != requestQueue && depth > 0 {
			err, remedy = fmt.Errorf("holds %s", count(depth, "message")), "see muster dead-letters"
			if name == functions.DeadEventsQueue {
				remedy = "the bus could not use the encryption key: mend the key or its policy, apply what was sent meanwhile again, and purge this queue"
			}
		}
		checks = append(checks, checked("queue "+d.prefix+"-"+name, count(depth, "message")+" waiting", err, remedy))
	}
	return checks
}

func (d *deployment) checkIntake(ctx context.Context) []apiv1.Check {
	name, remedy := d.prefix+"-"+functions.Intake, restore
	out, err := d.lambda.ListEventSourceMappings(ctx, &lambda.ListEventSourceMappingsInput{FunctionName: &name})
	switch {
	case err != nil:
	case len(out.EventSourceMappings) == 0:
		err = errors.New("nothing feeds it the queue of requests")
	case aws.ToString(out.EventSourceMappings[0].State) == "Disabled":
		err, remedy = errors.New("its queue is switched off"), "run: aws lambda update-event-source-mapping --enabled --uuid "+aws.ToString(out.EventSourceMappings[0].UUID)
	}
	return []apiv1.Check{checked("function "+name, "reads the queue of requests", err, remedy)}
}

// checkFunctions uses GetFunction, which has 100 calls a second of its own. Most of Lambda's other calls share 15.
func (d *deployment) checkFunctions(ctx context.Context) []apiv1.Check {
	var names []string
	for _, p := range all.Packages() {
		for _, function := range p.Functions {
			names = append(names, d.prefix+"-"+function.Name)
		}
	}
	pace := rate.NewLimiter(80, atOnce)
	checks, _ := inParallel(ctx, names, func(ctx context.Context, name string) (apiv1.Check, error) {
		_ = pace.Wait(ctx) // the call fails too
		out, err := d.lambda.GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: &name})
		remedy := "deploy this release again, or " + restore
		switch {
		case err != nil:
		case out.Configuration.State == lambdatypes.StateFailed || out.Configuration.LastUpdateStatus == lambdatypes.LastUpdateStatusFailed:
			err, remedy = errors.New(aws.ToString(out.Configuration.StateReason)+aws.ToString(out.Configuration.LastUpdateStatusReason)), "put that right, and deploy again"
		case out.Concurrency != nil && out.Concurrency.ReservedConcurrentExecutions != nil && *out.Concurrency.ReservedConcurrentExecutions == 0:
			err, remedy = errors.New("it is throttled to nothing"), "run: aws lambda delete-function-concurrency --function-name "+name
		}
		return checked("function "+name, "", err, remedy), nil
	})
	return summed("functions", fmt.Sprintf("all %d are deployed", len(names)), checks)
}

func (d *deployment) checkConcurrency(ctx context.Context) []apiv1.Check {
	const subject, enough = "Lambda's concurrency", 100
	out, err := d.lambda.GetAccountSettings(ctx, nil)
	if err != nil {
		return []apiv1.Check{checked(subject, "", err, "try again")}
	}
	if free := aws.ToInt32(out.AccountLimit.UnreservedConcurrentExecutions); free < enough {
		return []apiv1.Check{apiv1.Warned(subject, "only %d functions can run at once, so large applies will be throttled; ask for %d or more with: "+
			"aws service-quotas request-service-quota-increase --service-code lambda --quota-code L-B99A9384 --desired-value 1000", free, enough)}
	}
	return []apiv1.Check{apiv1.Checked(subject, fmt.Sprintf("%d functions can run at once", *out.AccountLimit.UnreservedConcurrentExecutions), nil)}
}

func (d *deployment) checkWorkflows(ctx context.Context) (checks []apiv1.Check) {
	machines, unknown := d.arnOf(ctx, "states", "stateMachine:"+d.prefix+"-")
	for _, workflow := range catalog.Workflows() {
		err := unknown
		if err == nil {
			_, err = sfn.NewFromConfig(d.aws).DescribeStateMachine(ctx, &sfn.DescribeStateMachineInput{StateMachineArn: new(*machines + workflow.Name)})
		}
		checks = append(checks, checked("workflow "+d.prefix+"-"+workflow.Name, "", err, "deploy this release again, or "+restore))
	}
	return summed("workflows", fmt.Sprintf("all %d are deployed", len(checks)), checks)
}

func (d *deployment) checkSchedules(ctx context.Context) (checks []apiv1.Check) {
	for _, name := range []string{d.prefix + "-sweep", d.prefix + "-janitor"} {
		out, err := scheduler.NewFromConfig(d.aws).GetSchedule(ctx, &scheduler.GetScheduleInput{Name: &name})
		remedy := restore
		if err == nil && out.State != schedulertypes.ScheduleStateEnabled {
			err, remedy = errors.New("it is disabled"), "enable it in EventBridge Scheduler; to stop Muster's writes, use muster pause"
		}
		checks = append(checks, checked("schedule "+name, "", err, remedy))
	}
	return summed("schedules", "the sweep and the janitor are enabled", checks)
}

func (d *deployment) checkSigningKey(ctx context.Context) []apiv1.Check {
	alias, remedy := "alias/"+d.prefix+"-signing", restore
	out, err := kms.NewFromConfig(d.aws).DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &alias})
	if err == nil && out.KeyMetadata.KeyState != kmstypes.KeyStateEnabled {
		err, remedy = fmt.Errorf("it is %s, so no HSM cluster can be signed", out.KeyMetadata.KeyState), "run: aws kms enable-key --key-id "+aws.ToString(out.KeyMetadata.KeyId)
		if out.KeyMetadata.KeyState == kmstypes.KeyStatePendingDeletion {
			remedy = "first run aws kms cancel-key-deletion, then " + remedy
		}
	}
	return []apiv1.Check{checked("key "+alias, "enabled", err, remedy)}
}

func (d *deployment) checkAlarmTopic(ctx context.Context) []apiv1.Check {
	subject := "topic " + d.prefix + "-alarms"
	topic, err := d.arnOf(ctx, "sns", d.prefix+"-alarms")
	var out *sns.ListSubscriptionsByTopicOutput
	if err == nil {
		out, err = sns.NewFromConfig(d.aws).ListSubscriptionsByTopic(ctx, &sns.ListSubscriptionsByTopicInput{TopicArn: topic})
	}
	// One that has not been confirmed has a word in place of its ARN.
	if err == nil && !slices.ContainsFunc(out.Subscriptions, func(s snstypes.Subscription) bool { return arn.IsARN(aws.ToString(s.SubscriptionArn)) }) {
		return []apiv1.Check{apiv1.Warned(subject, "the alarm topic has no subscribers; subscribe, and confirm it: aws sns subscribe --topic-arn %s --protocol email --notification-endpoint ADDRESS", *topic)}
	}
	return []apiv1.Check{checked(subject, "someone is subscribed", err, restore)}
}
