package stepfunctions

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	statesRuntime   = "States.Runtime"
	statesTimeout   = "States.Timeout"
	statesDataLimit = "States.DataLimitExceeded"

	maxPayloadBytes  = 256 << 10
	maxHistoryEvents = 25000
)

// Failure is an error by the name that Retry and Catch match.
type Failure struct{ Name, Cause string }

func (f *Failure) Error() string { return f.Name + ": " + f.Cause }

func (f *Failure) matches(names []string) bool {
	if f.Name == statesRuntime {
		return false
	}
	return slices.Contains(names, f.Name) ||
		slices.Contains(names, "States.ALL") && f.Name != statesDataLimit ||
		slices.Contains(names, "States.TaskFailed") && f.Name != statesTimeout && f.Name != statesDataLimit
}

// run is an execution in progress.
type run struct {
	service   *Service
	execution *Execution
	machine   *machine
	events    int
	// waited stands in for the execution's age, as Waits may be sped up.
	waited time.Duration
}

func (r *run) run(ctx context.Context) ([]byte, error) {
	data := []byte(r.execution.Input)
	for name := r.machine.parsed.StartAt; name != ""; {
		state := r.machine.parsed.States[name]
		if r.events += 2; r.events > maxHistoryEvents {
			return nil, &Failure{statesRuntime, "The execution reached the maximum number of history events (25000)."}
		}
		r.service.update(r.execution, func(e *Execution) {
			e.Steps = append(e.Steps, Step{State: name, Type: state.Type, Input: string(data), Entered: time.Now()})
		})
		var err error
		if data, name, err = r.step(ctx, state, data); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return data, nil
}

func (r *run) step(ctx context.Context, state *State, input []byte) (output []byte, next string, err error) {
	switch state.Type {
	case "Task":
		return r.task(ctx, state, input)
	case "Choice":
		next, err = choose(state, input)
		return input, next, err
	case "Wait":
		return input, state.Next, r.wait(ctx, state, input)
	case "Pass":
		result := []byte(state.Result)
		if result == nil {
			result = input
		}
		output, err = state.ResultPath.place(input, result)
		return output, state.Next, err
	case "Fail":
		return nil, "", &Failure{state.Error, state.Cause}
	default:
		return input, "", nil
	}
}

func decode(data []byte) (value any) {
	_ = json.Unmarshal(data, &value)
	return value
}

func choose(state *State, input []byte) (string, error) {
	data := decode(input)
	for _, c := range state.Choices {
		if holds, err := c.holds(data); holds || err != nil {
			return c.Next, err
		}
	}
	if state.Default == "" {
		return "", &Failure{"States.NoChoiceMatched", "no choice matched, and there is no default"}
	}
	return state.Default, nil
}

func (r *run) wait(ctx context.Context, state *State, input []byte) error {
	seconds := float64(state.Seconds)
	if state.SecondsPath != nil {
		value, _ := state.SecondsPath.find(decode(input))
		var ok bool
		if seconds, ok = value.(float64); !ok || seconds < 0 || seconds != math.Trunc(seconds) {
			return &Failure{statesRuntime, "SecondsPath does not give a whole number of seconds"}
		}
	}
	d := time.Duration(seconds) * time.Second
	r.service.update(r.execution, func(e *Execution) { e.Steps[len(e.Steps)-1].Wait = d })
	return r.sleep(ctx, d)
}

var errTimedOut = &Failure{statesTimeout, "the execution passed its TimeoutSeconds"}

func (r *run) sleep(ctx context.Context, d time.Duration) error {
	r.waited += d
	if limit := r.machine.parsed.TimeoutSeconds; limit > 0 && r.waited.Seconds() > float64(limit) {
		return errTimedOut
	}
	return r.service.options.Sleep(ctx, d)
}

func (r *run) task(ctx context.Context, state *State, input []byte) ([]byte, string, error) {
	result, err := r.attempts(ctx, state, input)
	if err == nil {
		output, err := state.ResultPath.place(input, result)
		return output, state.Next, err
	}
	if failure, ok := errors.AsType[*Failure](err); ok && failure != errTimedOut {
		for _, c := range state.Catch {
			if failure.matches(c.ErrorEquals) {
				report, _ := json.Marshal(map[string]string{"Error": failure.Name, "Cause": failure.Cause})
				output, err := c.ResultPath.place(input, report)
				return output, c.Next, err
			}
		}
	}
	return nil, "", err
}

func (r *run) attempts(ctx context.Context, state *State, input []byte) ([]byte, error) {
	retries := make([]int, len(state.Retry))
	for {
		result, err := r.invoke(ctx, state, input)
		failure, ok := errors.AsType[*Failure](err)
		if !ok {
			return result, err
		}
		r.service.update(r.execution, func(e *Execution) {
			last := &e.Steps[len(e.Steps)-1]
			last.Failures = append(slices.Clip(last.Failures), *failure)
		})
		i := slices.IndexFunc(state.Retry, func(rule retrier) bool { return failure.matches(rule.ErrorEquals) })
		if i < 0 || retries[i] >= valueOr(state.Retry[i].MaxAttempts, 3) {
			return nil, err
		}
		if err := r.sleep(ctx, state.Retry[i].delay(retries[i])); err != nil {
			return nil, err
		}
		retries[i]++
	}
}

// invoke gives up on a function that is stopped or late, but as on AWS the function runs on.
func (r *run) invoke(ctx context.Context, state *State, input []byte) ([]byte, error) {
	r.events += 3
	var result []byte
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = r.service.options.Invoke(Task{state.Resource, r.machine.roleARN, r.execution.TraceHeader, input})
		done <- err
	}()
	var late <-chan time.Time
	if state.TimeoutSeconds > 0 {
		late = time.After(time.Duration(state.TimeoutSeconds) * time.Second)
	}
	select {
	case err := <-done:
		if len(result) > maxPayloadBytes {
			return nil, &Failure{statesDataLimit, "the result is larger than 256 KiB"}
		}
		return result, err
	case <-late:
		return nil, &Failure{statesTimeout, "the task passed its TimeoutSeconds"}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r retrier) delay(retries int) time.Duration {
	seconds := float64(valueOr(r.IntervalSeconds, 1)) * math.Pow(valueOr(r.BackoffRate, 2), float64(retries))
	if r.MaxDelaySeconds > 0 {
		seconds = min(seconds, float64(r.MaxDelaySeconds))
	}
	if r.JitterStrategy == "FULL" {
		seconds *= rand.Float64()
	}
	return time.Duration(seconds * float64(time.Second))
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}
