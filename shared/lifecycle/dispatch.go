package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
)

const (
	// StepTimeout bounds every step and every poll-state.
	StepTimeout = 2 * time.Minute
	// leaseLife outlasts a step and the workflow's own retries of poll-state.
	leaseLife = 15 * time.Minute
)

// Dispatch starts queued runs until the connection's slots are full. Whoever
// queues a record or frees a slot calls it after that write, so no wake-up is
// missed.
func (d *Desk) Dispatch(ctx context.Context, via connection.Key) error {
	const page = 20
	for last := []resource.Address(nil); ; {
		queue, err := d.Store.Queue(ctx, via, page)
		if err != nil || len(queue) == 0 {
			return err
		}
		free, err := d.freeSlots(ctx, via)
		if err != nil {
			return err
		}
		had := len(free)
		for _, address := range queue {
			if free, err = d.start(ctx, address, via, free); err != nil || len(free) == 0 {
				return err
			}
		}
		if len(queue) < page || len(free) == had && slices.Equal(queue, last) {
			return nil
		}
		last = queue
	}
}

func (d *Desk) freeSlots(ctx context.Context, via connection.Key) ([]int, error) {
	// An unknown connection has the default limit; its runs say what is wrong.
	c, _, err := d.Store.Connection(ctx, via)
	if err != nil {
		return nil, err
	}
	held, err := d.Store.Slots(ctx, via)
	if err != nil || len(held) >= c.RunLimit() {
		return nil, err
	}
	if paused, err := d.Store.Paused(ctx); err != nil || paused {
		return nil, err
	}
	var free []int
	// Shuffled, so that two dispatchers seldom reach for one slot.
	for _, slot := range rand.Perm(c.RunLimit()) {
		if held[slot] == "" {
			free = append(free, slot)
		}
	}
	return free, nil
}

// start leases an address into one of the free slots, and gives those left.
func (d *Desk) start(ctx context.Context, address resource.Address, via connection.Key, free []int) ([]int, error) {
	for ; len(free) > 0; free = free[1:] {
		run := randomID()
		r, err := d.update(ctx, address, nil, func(r *Record) error {
			if r.Queued != nil && r.Lease == nil && !r.Paused && r.Via == via {
				d.lease(r, run, free[0])
			}
			return nil
		})
		switch {
		case errors.Is(err, ErrTaken):
			continue
		case errors.Is(err, ErrUnreadable):
			return free, nil
		case err != nil:
			return nil, fmt.Errorf("lease %s: %w", address, err)
		case !r.heldBy(run):
			return free, nil
		}
		return free[1:], d.Workflows.Start(ctx, r.firstPayload())
	}
	return nil, nil
}

func (d *Desk) lease(r *Record, run string, slot int) {
	now := d.Now()
	r.Lease = &Lease{
		Run: run, Via: r.Via, Slot: slot, StartedAt: now, ExpiresAt: now.Add(leaseLife),
		Progress: *cmp.Or(r.Queued.Progress, &Progress{Generation: r.Generation}), Restarts: r.Queued.Restarts, HoldSeconds: r.Queued.HoldSeconds,
	}
	r.Queued = nil
	r.working("looking")
}

func (r *Record) working(message string) {
	r.Status, r.Message, r.WaitingOn = Working, message, nil
	if r.Deleting {
		r.Status = Deleting
	}
}

func (r *Record) heldBy(run string) bool { return r != nil && r.Lease != nil && r.Lease.Run == run }

func (r *Record) firstPayload() Payload {
	return Payload{Address: r.Address(), Run: r.Lease.Run, Generation: r.Lease.Generation}
}
