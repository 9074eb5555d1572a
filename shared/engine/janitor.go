package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// headStart keeps the janitor from repeating what a function is about to do.
const headStart = 5 * time.Second

// Finish ends a run whose last poll left something undone: it sends what the run
// stored, and gives its slot to the next in the queue.
func (e *Engine) Finish(ctx context.Context, p Payload) error {
	// A run that still holds its lease got here because its polls kept failing.
	r, _, err := e.update(ctx, p.Address, nil, state.RunDied{Run: p.Run})
	if errors.Is(err, state.ErrUnreadable) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = e.deliver(ctx, r, r.Outbox)
	if p.Via != "" && p.Via != r.Via {
		err = errors.Join(err, e.Dispatch(ctx, p.Via))
	}
	// One slot is this run's to fill. Runs that end together would otherwise all fight for all of theirs.
	return errors.Join(err, e.dispatch(ctx, r.Via, nil, 1))
}

// AwaitFunction says why a run waits for a function that Lambda is waking, and has the workflow call that again.
func (e *Engine) AwaitFunction(ctx context.Context, p Payload) (Payload, error) {
	if p.PollWaking != nil {
		p.Next = NextPoll
	}
	p.PollWaking, p.StepWaking, p.WaitSeconds = nil, nil, state.NapSeconds
	r, _, err := e.update(ctx, p.Address, nil, state.FunctionWaking{Run: p.Run, Function: p.Next})
	if err == nil && !r.HeldBy(p.Run) {
		p.Next = NextFinish
	}
	return p, err
}

// Recover is the janitor's round: it sends what was not sent, restarts dead runs,
// and starts queued ones.
func (e *Engine) Recover(ctx context.Context) error {
	addresses, queues, err := e.Store.Unfinished(ctx)
	if err != nil {
		return err
	}
	errs := []error{InParallel(addresses, func(_ int, address resource.Address) error {
		r, err := e.Store.Record(ctx, address)
		if err != nil || r == nil {
			return err
		}
		overdue := slices.DeleteFunc(slices.Clone(r.Outbox), func(m state.Message) bool { return e.Now().Sub(m.At) < headStart })
		_, err = e.deliver(ctx, r, overdue)
		return errors.Join(err, e.revive(ctx, r))
	})}
	for _, via := range queues {
		errs = append(errs, e.Dispatch(ctx, via))
	}
	return errors.Join(errs...)
}

func (e *Engine) revive(ctx context.Context, r *state.Record) error {
	if r.Lease == nil {
		return nil
	}
	if e.Now().Before(r.Lease.ExpiresAt) {
		workflow, err := e.Workflows.State(ctx, r.Address(), r.Lease.Run)
		switch {
		case err != nil || workflow == RunAlive:
			return err
		case workflow == RunMissing:
			return e.startRun(ctx, r)
		}
	}
	return e.Finish(ctx, Payload{Address: r.Address(), Via: r.Lease.Via, Run: r.Lease.Run})
}
