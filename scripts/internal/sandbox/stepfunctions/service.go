package stepfunctions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

// Options ties the service to the rest of the sandbox.
type Options struct {
	// Invoke calls a function. Its error is a *Failure if the function failed.
	Invoke func(Task) ([]byte, error)
	Sleep  func(context.Context, time.Duration) error
	// Go runs an execution in the background, until its context ends.
	Go func(func(context.Context))
}

// Task is one call of a function by a state machine.
type Task struct {
	FunctionARN, RoleARN, TraceHeader string
	Input                             []byte
}

// Execution is one run of a state machine.
type Execution struct {
	ARN, Name, MachineARN string
	// Status is RUNNING, SUCCEEDED, FAILED, TIMED_OUT or ABORTED.
	Status           string
	Input, Output    string
	Failure          Failure
	TraceHeader      string
	Started, Stopped time.Time
	Steps            []Step

	// stopped ends as the status leaves Running, so that no state starts after a stop.
	stopped context.Context
	stop    context.CancelFunc
}

// Running is the status of an execution that has not ended.
const Running = "RUNNING"

// Step is one state that an execution entered.
type Step struct {
	State, Type, Input string
	Entered            time.Time
	// Wait is what a Wait state asked for, before scaling.
	Wait time.Duration
	// Failures are a Task's failed attempts.
	Failures []Failure
}

type machine struct {
	name, arn, roleARN, definition string
	parsed                         *Definition
	created                        time.Time
}

// Service holds one deployment's state machines.
type Service struct {
	awsapi.Operations
	options Options

	mu         sync.Mutex
	machines   []*machine
	executions []*Execution
	byARN      map[string]*Execution
}

// New returns a service with no machines.
func New(options Options) *Service {
	s := &Service{options: options, byARN: map[string]*Execution{}}
	s.Operations = awsapi.Operations{
		"StartExecution":       awsapi.Typed(s.start),
		"StopExecution":        s.onExecution(stopExecution),
		"DescribeExecution":    s.onExecution(describeExecution),
		"GetExecutionHistory":  s.onExecution(history),
		"ListExecutions":       awsapi.Typed(s.listExecutions),
		"ListStateMachines":    awsapi.Typed(s.listMachines),
		"DescribeStateMachine": awsapi.Typed(s.describeMachine),
	}
	return s
}

// Create adds a state machine.
func (s *Service) Create(name, definition, roleARN string) error {
	parsed, err := Parse(definition)
	if err != nil {
		return fmt.Errorf("state machine %s: %w", name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machines = append(s.machines, &machine{name, awsapi.ARN("states", "stateMachine:"+name), roleARN, definition, parsed, time.Now()})
	return nil
}

// Clear aborts every execution, and forgets it and the machines.
func (s *Service) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.executions {
		e.end("ABORTED", Failure{})
	}
	s.machines, s.executions, s.byARN = nil, nil, map[string]*Execution{}
}

// Executions lists every execution, oldest first.
func (s *Service) Executions() []Execution {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]Execution, len(s.executions))
	for i, e := range s.executions {
		all[i] = *e
		all[i].Steps = slices.Clone(e.Steps)
	}
	return all
}

// Stop aborts an execution, and tells whether it was running.
func (s *Service) Stop(arn string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byARN[arn] != nil && s.byARN[arn].end("ABORTED", Failure{})
}

func (e *Execution) end(status string, failure Failure) bool {
	if e.Status != Running {
		return false
	}
	e.Status, e.Failure, e.Stopped = status, failure, time.Now()
	e.stop()
	return true
}

func (s *Service) update(e *Execution, change func(*Execution)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(e)
}

func (s *Service) machine(arn string) (*machine, error) {
	i := slices.IndexFunc(s.machines, func(m *machine) bool { return m.arn == arn })
	if i < 0 {
		return nil, awsapi.Refuse("StateMachineDoesNotExist", "State Machine Does Not Exist: '%s'", arn)
	}
	return s.machines[i], nil
}

var validName = regexp.MustCompile("^[^\\s<>{}\\[\\]?*\"#%\\\\^|~`$&,;:/\\x00-\\x1f\\x7f-\\x9f]+$")

func (s *Service) start(ctx context.Context, in request) (any, error) {
	in.Name, in.Input = cmp.Or(in.Name, uuid.NewString()), cmp.Or(in.Input, "{}")
	switch {
	case !validName.MatchString(in.Name) || len(in.Name) > 80:
		return nil, awsapi.Refuse("InvalidName", "Invalid Name: '%s'", in.Name)
	case len(in.Input) > maxPayloadBytes || !json.Valid([]byte(in.Input)):
		return nil, awsapi.Refuse("InvalidExecutionInput", "The input must be JSON of at most 256 KiB.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m, err := s.machine(in.StateMachineArn)
	if err != nil {
		return nil, err
	}
	arn := strings.Replace(m.arn, ":stateMachine:", ":execution:", 1) + ":" + in.Name
	e := s.byARN[arn]
	if e == nil {
		e = &Execution{
			ARN: arn, Name: in.Name, MachineARN: m.arn, Status: Running, Input: in.Input,
			TraceHeader: cmp.Or(awsapi.TraceOf(ctx), in.TraceHeader), Started: time.Now(),
		}
		e.stopped, e.stop = context.WithCancel(context.Background())
		s.executions, s.byARN[arn] = append(s.executions, e), e
		s.options.Go(func(ctx context.Context) { s.execute(ctx, m, e) })
	} else if e.Status != Running || e.Input != in.Input {
		return nil, awsapi.Refuse("ExecutionAlreadyExists", "Execution Already Exists: '%s'", arn)
	}
	return awsapi.Object{"executionArn": arn, "startDate": awsapi.Epoch(e.Started)}, nil
}

func (s *Service) execute(ctx context.Context, m *machine, e *Execution) {
	defer context.AfterFunc(ctx, e.stop)()
	output, err := (&run{service: s, execution: e, machine: m}).run(e.stopped)
	s.update(e, func(e *Execution) {
		switch failure, failed := errors.AsType[*Failure](err); {
		case err == nil && e.end("SUCCEEDED", Failure{}):
			e.Output = string(output)
		case failure == errTimedOut:
			e.end("TIMED_OUT", *failure)
		case failed:
			e.end("FAILED", *failure)
		default:
			e.end("ABORTED", Failure{})
		}
	})
}
