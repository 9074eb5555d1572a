// Package engine drives the state machine: it loads a record, applies an event, writes
// the result and carries out the commands. It knows no system: kinds and the store are handed in.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const (
	// AtOnce bounds the calls that one function has in flight.
	AtOnce = 8
	// InHand is how many records of the largest size a function has room for.
	InHand = 200
)

// Engine takes requests, starts runs and sends outcomes.
type Engine struct {
	provider.Services
	Store     Store
	Workflows Workflows
	Publisher Publisher
	// Replier may be nil, which leaves replies to a function that has one.
	Replier Replier
	// Confined, if set, names the systems whose records this function's role may write.
	Confined []string
}

func (e *Engine) mayWrite(address resource.Address) bool {
	return e.Confined == nil || slices.Contains(e.Confined, address.System())
}

// Handle applies an event to an address and carries out the commands. Known, if not
// nil, saves the first read. What fails after the write is left to the janitor.
func (e *Engine) Handle(ctx context.Context, address resource.Address, known *state.Record, event state.Event) (*state.Record, error) {
	r, commands, err := e.update(ctx, address, known, event)
	if err != nil {
		return nil, err
	}
	r, err = e.carryOut(ctx, r, commands)
	e.leaveToJanitor(err)
	return r, nil
}

// HandleIf is Handle for an event that holds only for a record that fresh accepts. It leaves
// Dispatch to the caller, who has many.
func (e *Engine) HandleIf(ctx context.Context, address resource.Address, event state.Event, fresh func(*state.Record) bool) (r *state.Record, err error) {
	var commands []state.Command
	err = e.withNewest(ctx, address, nil, func(before *state.Record) (err error) {
		if r, commands = before, nil; fresh(before) {
			r, commands, err = e.write(ctx, before, event)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r, err = e.carryOut(ctx, r, slices.DeleteFunc(commands, isDispatch))
	e.leaveToJanitor(err)
	return r, nil
}

// update stores what an event makes of the newest record, if that differs.
func (e *Engine) update(ctx context.Context, address resource.Address, known *state.Record, event state.Event) (after *state.Record, commands []state.Command, err error) {
	err = e.withNewest(ctx, address, known, func(before *state.Record) (err error) {
		after, commands, err = e.write(ctx, before, event)
		return err
	})
	return after, commands, err
}

func (e *Engine) write(ctx context.Context, before *state.Record, event state.Event) (*state.Record, []state.Command, error) {
	after, commands, err := e.apply(before, event)
	if err == nil && !after.Same(before) {
		err = e.Store.WriteAll(ctx, Rewrite{Before: before, After: after})
	}
	return after, commands, err
}

func (e *Engine) apply(r *state.Record, event state.Event) (*state.Record, []state.Command, error) {
	after, commands, err := state.Apply(*r, event, e.Now())
	return &after, commands, err
}

// withNewest calls try again, with the record read anew, after each conflict.
func (e *Engine) withNewest(ctx context.Context, address resource.Address, known *state.Record, try func(*state.Record) error) error {
	wait := &backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, RandomizationFactor: 1, Multiplier: 2, MaxInterval: 250 * time.Millisecond}
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		r := known
		if known = nil; r == nil {
			r, err = e.Store.Record(ctx, address)
		}
		if err == nil {
			err = try(orUnused(r, address))
		}
		if err != nil && !errors.Is(err, ErrConflict) {
			return none, backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(wait), backoff.WithMaxTries(40))
	return err
}

func orUnused(r *state.Record, address resource.Address) *state.Record {
	if r == nil {
		return new(state.Unused(address))
	}
	return r
}

// carryOut does what a written record calls for, and gives the record as that leaves it.
func (e *Engine) carryOut(ctx context.Context, r *state.Record, commands []state.Command) (*state.Record, error) {
	var errs []error
	for _, command := range commands {
		var err error
		switch command := command.(type) {
		case state.Deliver:
			r, err = e.deliver(ctx, r, r.Outbox)
		case state.StartRun:
			err = e.startRun(ctx, r)
		case state.PassSlot:
			err = e.dispatch(ctx, command.Via, []int{command.Slot}, 1)
		case state.Dispatch:
			err = e.Dispatch(ctx, command.Via)
		}
		errs = append(errs, err)
	}
	return r, errors.Join(errs...)
}

// leaveToJanitor is for work that a stored record already calls for.
func (e *Engine) leaveToJanitor(err error) {
	if err != nil && !errors.Is(err, errConfined) {
		e.Log.Warn("left to the janitor", "error", err)
	}
}

// errConfined means that work was left for a function that may write any system's records.
var errConfined = errors.New("the record is another system's")

// NewMark makes the mark for an address's next object.
func (e *Engine) NewMark(address resource.Address) provider.Mark {
	return provider.Mark{Deployment: e.Deployment.Prefix, Address: address, Nonce: randomID()}
}

// Printable makes text from a remote system fit to store and show.
func (e *Engine) Printable(text string) string { return state.Printable(e.Secrets.Scrub(text)) }

func randomID() string { return strings.ToLower(rand.Text()[:20]) }

// InParallel calls do for each item, a few at a time, and joins the errors. A panic
// goes on in the caller, who may have an answer to give before the function ends.
func InParallel[T any](items []T, do func(i int, item T) error) error {
	if len(items) == 1 {
		return do(0, items[0])
	}
	errs := make([]error, len(items))
	var panicked atomic.Pointer[string]
	var group errgroup.Group
	group.SetLimit(AtOnce)
	for i, item := range items {
		group.Go(func() error {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.Store(new(fmt.Sprint(cause)))
				}
			}()
			errs[i] = do(i, item)
			return nil
		})
	}
	_ = group.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(*cause)
	}
	return errors.Join(errs...)
}
