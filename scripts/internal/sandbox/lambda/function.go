// Package lambda runs functions, in this process or in processes of their own.
package lambda

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sandbox/faults"
)

// Error is a function's failure, as Lambda reports it.
type Error struct {
	Type    string `json:"errorType"`
	Message string `json:"errorMessage"`
}

func (e *Error) Error() string { return e.Type + ": " + e.Message }

// Invocation is one call of a function.
type Invocation struct {
	ID, FunctionARN, Trace string
	Payload                []byte
}

// Instance serves one invocation at a time. An error that is not an *Error
// means that the instance is lost.
type Instance interface {
	Invoke(context.Context, Invocation) ([]byte, error)
	Stop()
}

// Function is a pool of instances, started on demand.
type Function struct {
	ARN     string
	Timeout time.Duration
	Start   func() (Instance, error)
	// Most bounds the instances. Further invocations wait for one.
	Most int
	// Patience is how long an invocation waits for a busy instance before it starts another.
	Patience time.Duration

	mu      sync.Mutex
	idle    []idleInstance
	waiting []chan Instance
	live    int
	// code counts updates.
	code int
	// growing is when an instance was last started.
	growing time.Time
	running map[string]context.CancelCauseFunc
}

type idleInstance struct {
	Instance
	since time.Time
}

// codedInstance remembers which update it was started after.
type codedInstance struct {
	Instance
	code int
}

// Update replaces Start. As on AWS, invocations under way end on the code that they began with.
func (f *Function) Update(start func() (Instance, error)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Start, f.code = start, f.code+1
}

// Invoke runs the function. Its failure, crash or timeout is an *Error.
func (f *Function) Invoke(ctx context.Context, payload []byte, trace string) ([]byte, error) {
	instance, err := f.take(ctx)
	if err != nil {
		return nil, &Error{"Runtime.InitError", err.Error()}
	}
	in := Invocation{ID: uuid.NewString(), FunctionARN: f.ARN, Trace: trace, Payload: payload}
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	ctx, kill := faults.Mortal(ctx)
	defer f.track(in.ID, kill)()

	out, err := instance.Invoke(ctx, in)
	if _, failed := errors.AsType[*Error](err); (err == nil || failed) && ctx.Err() == nil {
		f.give(instance)
		return out, err
	}
	kill(faults.ErrCrashed)
	instance.Stop()
	f.give(nil)
	if errors.Is(err, errOutOfMemory) {
		return nil, &Error{"Runtime.OutOfMemory", fmt.Sprintf("RequestId: %s Error: Runtime exited with error: signal: killed (%v)", in.ID, err)}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, &Error{"Sandbox.Timedout", fmt.Sprintf("RequestId: %s Error: Task timed out after %.2f seconds", in.ID, f.Timeout.Seconds())}
	}
	return nil, &Error{"Runtime.ExitError", fmt.Sprintf("RequestId: %s Error: Runtime exited with error: signal: killed", in.ID)}
}

func (f *Function) track(id string, kill context.CancelCauseFunc) (done func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.running == nil {
		f.running = map[string]context.CancelCauseFunc{}
	}
	f.running[id] = kill
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.running, id)
	}
}

func (f *Function) take(ctx context.Context) (Instance, error) {
	f.mu.Lock()
	if last := len(f.idle) - 1; last >= 0 {
		instance := f.idle[last].Instance
		f.idle = f.idle[:last]
		f.mu.Unlock()
		return f.started(ctx, instance)
	}
	turn := make(chan Instance, 1)
	f.waiting = append(f.waiting, turn)
	if f.live == 0 || f.Patience == 0 {
		f.grow()
	}
	f.mu.Unlock()

	for impatient := time.Tick(f.Patience); ; {
		select {
		case instance := <-turn:
			return f.started(ctx, instance)
		case <-impatient:
			f.mu.Lock()
			f.grow()
			f.mu.Unlock()
		}
	}
}

// grow lets the first in line start an instance, but no more often than Patience allows.
func (f *Function) grow() {
	if f.live < f.Most && len(f.waiting) > 0 && (f.live == 0 || time.Since(f.growing) >= f.Patience) {
		f.live, f.growing = f.live+1, time.Now()
		f.waiting[0] <- nil
		f.waiting = f.waiting[1:]
	}
}

// started fills a place in the pool that came without an instance, or with one of replaced code.
func (f *Function) started(ctx context.Context, instance Instance) (Instance, error) {
	f.mu.Lock()
	start, code := f.Start, f.code
	f.mu.Unlock()
	if warm, ok := instance.(codedInstance); ok {
		if warm.code == code {
			return warm, nil
		}
		warm.Stop()
	}
	err := ctx.Err()
	if err == nil {
		instance, err = start()
	}
	if err != nil {
		f.give(nil)
		return nil, err
	}
	return codedInstance{instance, code}, nil
}

// give hands back a place in the pool, with its instance unless that was lost.
func (f *Function) give(instance Instance) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case len(f.waiting) > 0:
		f.waiting[0] <- instance
		f.waiting = f.waiting[1:]
	case instance == nil:
		f.live--
	default:
		f.idle = append(f.idle, idleInstance{instance, time.Now()})
	}
}

// Reap stops the instances that have been idle for at least d.
func (f *Function) Reap(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.idle = slices.DeleteFunc(f.idle, func(i idleInstance) bool {
		stale := time.Since(i.since) >= d
		if stale {
			i.Stop()
			f.live--
		}
		return stale
	})
}

// Restart kills every instance, with whatever it is doing.
func (f *Function) Restart() {
	f.Reap(0)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, kill := range f.running {
		kill(faults.ErrCrashed)
	}
}
