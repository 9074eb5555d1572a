package stepfunctions

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

type request struct {
	StateMachineArn, ExecutionArn string
	Name, Input, TraceHeader      string
	Error, Cause                  string
	StatusFilter, NextToken       string
	MaxResults                    int
	ReverseOrder                  bool
}

func (in request) page(field string, items []awsapi.Object) awsapi.Object {
	page, next := awsapi.Page(append([]awsapi.Object{}, items...), in.NextToken, cmp.Or(max(in.MaxResults, 0), 100))
	return awsapi.Object{field: page, "nextToken": next}
}

func (s *Service) onExecution(do func(*Execution, request) awsapi.Object) awsapi.Operation {
	return awsapi.Typed(func(_ context.Context, in request) (any, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		e := s.byARN[in.ExecutionArn]
		if e == nil {
			return nil, awsapi.Refuse("ExecutionDoesNotExist", "Execution Does Not Exist: '%s'", in.ExecutionArn)
		}
		return do(e, in), nil
	})
}

func stopExecution(e *Execution, in request) awsapi.Object {
	e.end("ABORTED", Failure{in.Error, in.Cause})
	return awsapi.Object{"stopDate": awsapi.Epoch(e.Stopped)}
}

func (e *Execution) summary() awsapi.Object {
	out := awsapi.Object{
		"executionArn": e.ARN, "stateMachineArn": e.MachineARN, "name": e.Name, "status": e.Status, "startDate": awsapi.Epoch(e.Started),
	}
	if e.Status != Running {
		out["stopDate"] = awsapi.Epoch(e.Stopped)
	}
	return out
}

func describeExecution(e *Execution, _ request) awsapi.Object {
	out := e.summary()
	for field, text := range map[string]string{
		"input": e.Input, "output": e.Output, "error": e.Failure.Name, "cause": e.Failure.Cause, "traceHeader": e.TraceHeader,
	} {
		if text != "" {
			out[field] = text
		}
	}
	return out
}

// history tells the start, each state entered, each failed attempt and the end.
func history(e *Execution, in request) awsapi.Object {
	var events []awsapi.Object
	add := func(at time.Time, kind, detailsField string, details awsapi.Object) {
		events = append(events, awsapi.Object{
			"id": len(events) + 1, "previousEventId": len(events), "timestamp": awsapi.Epoch(at), "type": kind, detailsField + "EventDetails": details,
		})
	}
	add(e.Started, "ExecutionStarted", "executionStarted", awsapi.Object{"input": e.Input})
	for _, step := range e.Steps {
		add(step.Entered, step.Type+"StateEntered", "stateEntered", awsapi.Object{"name": step.State, "input": step.Input})
		for _, f := range step.Failures {
			add(step.Entered, "LambdaFunctionFailed", "lambdaFunctionFailed", awsapi.Object{"error": f.Name, "cause": f.Cause})
		}
	}
	if ending, failed := map[string]string{"FAILED": "Failed", "TIMED_OUT": "TimedOut", "ABORTED": "Aborted"}[e.Status]; failed {
		add(e.Stopped, "Execution"+ending, "execution"+ending, awsapi.Object{"error": e.Failure.Name, "cause": e.Failure.Cause})
	} else if e.Status != Running {
		add(e.Stopped, "ExecutionSucceeded", "executionSucceeded", awsapi.Object{"output": e.Output})
	}
	if in.ReverseOrder {
		slices.Reverse(events)
	}
	return in.page("events", events)
}

func (s *Service) listExecutions(_ context.Context, in request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.machine(in.StateMachineArn); err != nil {
		return nil, err
	}
	var found []awsapi.Object
	for _, e := range slices.Backward(s.executions) {
		if e.MachineARN == in.StateMachineArn && e.Status == cmp.Or(in.StatusFilter, e.Status) {
			found = append(found, e.summary())
		}
	}
	return in.page("executions", found), nil
}

func (m *machine) summary() awsapi.Object {
	return awsapi.Object{"stateMachineArn": m.arn, "name": m.name, "type": "STANDARD", "creationDate": awsapi.Epoch(m.created)}
}

func (s *Service) listMachines(_ context.Context, in request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []awsapi.Object
	for _, m := range s.machines {
		found = append(found, m.summary())
	}
	return in.page("stateMachines", found), nil
}

func (s *Service) describeMachine(_ context.Context, in request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, err := s.machine(in.StateMachineArn)
	if err != nil {
		return nil, err
	}
	out := m.summary()
	out["definition"], out["roleArn"], out["status"] = m.definition, m.roleARN, "ACTIVE"
	return out, nil
}
