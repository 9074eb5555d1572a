package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Whoever queues a record or frees a slot looks at the other side after that write,
// so no wake-up is missed.

const (
	queuePage = 48
	// mostFutileRounds ends a dispatch that keeps losing to others, who are doing its work.
	mostFutileRounds = 3
)

// Dispatch starts queued runs until the connection's slots are full.
func (e *Engine) Dispatch(ctx context.Context, via connection.Key) error {
	return e.dispatch(ctx, via, nil, math.MaxInt)
}

// DispatchOrLeave is Dispatch for a caller whose own work is done whatever comes of it.
func (e *Engine) DispatchOrLeave(ctx context.Context, via connection.Key) {
	e.leaveToJanitor(e.Dispatch(ctx, via))
}

// dispatch starts up to most runs, in the slots that are known to be free or, given none, in those that it finds.
func (e *Engine) dispatch(ctx context.Context, via connection.Key, free []int, most int) error {
	for futile := 0; futile < mostFutileRounds; {
		queue, err := e.Store.Queue(ctx, via, queuePage)
		if err == nil && len(queue) > 0 && free == nil {
			free, err = e.freeSlots(ctx, via, nil)
		}
		if err != nil || len(queue) == 0 || len(free) == 0 {
			return err
		}
		had, raced := len(free), false
		var skipped error
		for len(queue) > 0 && len(free) > 0 {
			// Runs that end together would all reach for the head, and then all for the next.
			next := 0
			if raced {
				next = rand.IntN(len(queue))
			}
			free, err = e.lease(ctx, queue[next], via, free)
			queue = slices.Delete(queue, next, next+1)
			switch {
			case err == nil:
				if most--; most == 0 {
					return nil
				}
			case errors.Is(err, ErrConflict):
				raced = true
			case errors.Is(err, errConfined):
				skipped = err
			case errors.Is(err, state.ErrUnreadable):
				// It fails only its own address.
			default:
				return err
			}
		}
		if len(free) == 0 {
			return nil
		}
		if skipped != nil {
			return skipped
		}
		if len(free) == had {
			futile++
		}
	}
	return nil
}

// freeSlots reads the connection and the pause switch too, unless settings has them.
func (e *Engine) freeSlots(ctx context.Context, via connection.Key, settings *Snapshot) ([]int, error) {
	if settings == nil {
		read, err := e.Store.Read(ctx, Want{Connections: []connection.Key{via}, Paused: true})
		if err != nil {
			return nil, err
		}
		settings = &read
	}
	if settings.Paused {
		return nil, nil
	}
	// An unknown connection has the default limit; its runs say what is wrong.
	limit := settings.Connections[via].RunLimit()
	held, err := e.Store.Slots(ctx, via)
	if err != nil || len(held) >= limit {
		return nil, err
	}
	// Shuffled, so that two dispatchers seldom reach for one slot.
	free := slices.DeleteFunc(rand.Perm(limit), func(slot int) bool { return held[slot] != "" })
	return free[:limit-len(held)], nil
}

// lease starts an address's run in one of the free slots, and gives those left. ErrConflict
// means that the address has left the queue, most likely for another's slot.
func (e *Engine) lease(ctx context.Context, address resource.Address, via connection.Key, free []int) ([]int, error) {
	if !e.mayWrite(address) {
		return free, errConfined
	}
	now, err := e.Store.Read(ctx, Want{Addresses: []resource.Address{address}, Connections: []connection.Key{via}, Paused: true})
	if err != nil || now.Paused {
		return nil, err
	}
	if free[0] >= now.Connections[via].RunLimit() {
		// The limit has been lowered since the slot was taken.
		if free, err = e.freeSlots(ctx, via, &now); err != nil {
			return nil, err
		}
	}
	before := orUnused(now.Records[address], address)
	for ; len(free) > 0; free = free[1:] {
		after, commands, err := e.write(ctx, before, state.Leased{Run: randomID(), Via: via, Slot: free[0]})
		switch {
		case errors.Is(err, ErrTaken):
			continue
		case err != nil:
			return free, fmt.Errorf("lease %s: %w", address, err)
		case len(commands) == 0:
			return free, ErrConflict
		}
		return free[1:], e.startRun(ctx, after)
	}
	return nil, nil
}

func (e *Engine) startRun(ctx context.Context, r *state.Record) error {
	if r.Lease == nil {
		return nil
	}
	return e.Workflows.Start(ctx, Payload{Address: r.Address(), Via: r.Lease.Via, Run: r.Lease.Run})
}
