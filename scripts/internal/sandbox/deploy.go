package sandbox

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sandbox/lambda"
	"github.com/muster/muster/scripts/internal/sandbox/template"
)

// snapshot is what the CDK app synthesises.
//
//go:embed template.json
var snapshot []byte

// Template parses the snapshot.
var Template = sync.OnceValues(func() (*template.Template, error) { return template.Parse(snapshot) })

var anyStack = sync.OnceValues(func() (*template.Stack, error) {
	parsed, err := Template()
	if err != nil {
		return nil, err
	}
	return parsed.Resolve(template.Any)
})

// deployment is what a stack's deletion takes with it.
type deployment struct {
	stack     *template.Stack
	roles     map[string]bool
	functions map[string]*lambda.Function
	mappings  []*mapping
	stop      context.CancelFunc
}

// Stack is the template as it was resolved for this deployment.
func (s *Sandbox) Stack() *template.Stack { return s.deployment.Load().stack }

// Redeploy deletes the stack, runs and queued messages included, and creates it
// again. The table, the key, the secrets and the remote systems stay.
func (s *Sandbox) Redeploy(ctx context.Context) error {
	// A sandbox with half a stack is not idle.
	if end, open := s.work.begin(); open {
		defer end()
	}
	if err := s.undeploy(ctx); err != nil {
		return err
	}
	return s.deploy(ctx)
}

func (s *Sandbox) deploy(ctx context.Context) error {
	parsed, err := anyStack()
	if err != nil {
		return err
	}
	stack := parsed.For(s.Prefix, s.URL)
	life, stop := context.WithCancel(s.work.ctx)
	d := &deployment{stack: stack, roles: map[string]bool{}, functions: map[string]*lambda.Function{}, stop: stop}
	for _, f := range stack.Functions {
		d.functions[f.FunctionName] = s.newFunction(f)
	}
	for _, m := range stack.Mappings {
		d.mappings = append(d.mappings, s.newMapping(life, stack, m))
	}
	err = each(stack.Roles, func(r template.Role) error { return s.createRole(d, r) })
	for _, p := range stack.Policies {
		s.IAM.Offer(strings.TrimSuffix(strings.TrimPrefix(p.ManagedPolicyName, s.Prefix), "-"+Region), p.PolicyDocument.Statement)
	}
	s.deployment.Store(d)
	s.work.every(life, time.Second, func(context.Context) { d.tick() })
	if !s.options.NoSchedules {
		s.work.every(life, time.Second, func(ctx context.Context) { s.Alarms(ctx) })
	}
	return errors.Join(err,
		each(stack.Tables, func(t template.Table) error { return s.Table.Create(ctx, t) }),
		each(stack.Queues, func(q template.Queue) error { return createQueue(ctx, q) }),
		each(stack.Buses, func(b template.Bus) error { return s.callBus(ctx, "CreateEventBus", b) }),
		each(stack.Rules, func(r template.Rule) error { return s.createRule(ctx, r) }),
		each(stack.Machines, func(m template.Machine) error {
			return s.Workflows.Create(m.StateMachineName, m.DefinitionString, m.RoleArn)
		}),
		each(stack.Schedules, func(schedule template.Schedule) error { return s.startSchedule(life, schedule) }),
	)
}

func (s *Sandbox) undeploy(ctx context.Context) error {
	d := s.deployment.Load()
	if d == nil {
		return nil
	}
	d.stop()
	s.Workflows.Clear()
	s.RestartFunctions()
	return errors.Join(
		each(d.stack.Rules, func(r template.Rule) error {
			return s.callBus(ctx, "DeleteRule", awsapi.Object{"Name": r.Name, "EventBusName": cmp.Or(r.EventBusName, "default")})
		}),
		each(d.stack.Buses, func(b template.Bus) error { return s.callBus(ctx, "DeleteEventBus", b) }),
		each(d.stack.Queues, func(q template.Queue) error {
			return awsapi.SQS.Call(ctx, "DeleteQueue", awsapi.Object{"QueueUrl": kumoQueueURL(q.QueueName)}, nil)
		}),
	)
}

func each[T any](list []T, do func(T) error) error {
	for _, item := range list {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

// tick notices delayed messages, and stops processes that nobody needs.
func (d *deployment) tick() {
	for _, m := range d.mappings {
		m.catchUp()
	}
	for _, f := range d.functions {
		f.Reap(time.Minute)
	}
}

func (s *Sandbox) createRole(d *deployment, r template.Role) error {
	role := iam.Role{ARN: r.ARN(), Policy: r.Statements()}
	if len(r.ManagedPolicyArns) > 0 {
		return fmt.Errorf("role %s: the sandbox cannot read managed policies", r.RoleName)
	}
	d.roles[role.ARN] = true
	s.IAM.AddRole(role)
	return each(role.Policy, iam.Statement.Check)
}

func (s *Sandbox) callBus(ctx context.Context, operation string, in any) error {
	if _, err := s.bus.Call(ctx, operation, must(json.Marshal(in))); err != nil {
		return fmt.Errorf("%s: %w", operation, err)
	}
	return nil
}

func (s *Sandbox) createRule(ctx context.Context, r template.Rule) error {
	in := awsapi.Object{
		"Name": r.Name, "Rule": r.Name, "EventBusName": cmp.Or(r.EventBusName, "default"),
		"State": r.State, "EventPattern": string(r.EventPattern), "Targets": r.Targets,
	}
	return errors.Join(s.callBus(ctx, "PutRule", in), s.callBus(ctx, "PutTargets", in))
}

// startSchedule speeds up only what runs every minute: a sweep keeps its real interval.
func (s *Sandbox) startSchedule(ctx context.Context, schedule template.Schedule) error {
	count, unit, _ := strings.Cut(strings.TrimPrefix(schedule.ScheduleExpression, "rate("), " ")
	n, _ := strconv.Atoi(count)
	interval := time.Duration(n) * map[string]time.Duration{"minute": time.Minute, "hour": time.Hour}[strings.TrimRight(unit, "s)")]
	switch {
	case interval <= 0:
		return fmt.Errorf("the sandbox cannot run the schedule %s", schedule.ScheduleExpression)
	case s.options.NoSchedules || schedule.State == "DISABLED":
		return nil
	case interval == time.Minute && !s.options.RealTime:
		interval = time.Second
	}
	s.work.every(ctx, interval, func(context.Context) { _ = s.Fire(schedule) })
	return nil
}

// Fire does what a schedule does when it is due, and waits for its function.
func (s *Sandbox) Fire(schedule template.Schedule) error {
	target := schedule.Target
	if refusal := s.authorize(target.RoleArn, invoking(target.Arn)); refusal != nil {
		return refusal
	}
	_, err := s.invoke(nameIn(target.Arn), []byte(cmp.Or(target.Input, "{}")), "")
	return err
}

func isFunction(arn string) bool { return strings.HasPrefix(arn, "arn:aws:lambda:") }

// nameIn takes a queue's or a function's ARN, or its bare name.
func nameIn(arn string) string { return arn[strings.LastIndexByte(arn, ':')+1:] }

// deliver hands an event to a rule's target.
func (s *Sandbox) deliver(ctx context.Context, targetARN string, payload []byte, trace string) {
	if isFunction(targetARN) {
		s.invokeLater(nameIn(targetARN), payload, trace)
	} else if err := s.enqueue(ctx, nameIn(targetARN), payload, trace); err != nil {
		_, _ = fmt.Fprintf(s.options.Log, "sandbox: deliver an event to %s: %v\n", targetARN, err)
	}
}
