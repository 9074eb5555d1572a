package state

import (
	"slices"
	"time"

	"github.com/muster/muster/shared/connection"
)

const (
	// StepTimeout bounds every step and every poll.
	StepTimeout = 2 * time.Minute
	// leaseLife outlasts a step and the workflow's own retries of a poll.
	leaseLife    = 15 * time.Minute
	mostRestarts = 5
	// mostRounds keeps a run well inside Step Functions' 25,000 history events.
	mostRounds = 1500
	// briefWait is the longest that a run keeps its slot while it waits for a write to show.
	briefWait = 4
)

// Run is the work on a resource: idle, queued, active or sleeping.
type Run struct {
	// Queued asks for a run. During one, it makes that run look again.
	Queued *Queued `json:"queued,omitempty"`
	Lease  *Lease  `json:"lease,omitempty"`
	// Activity is what the run is doing, or why it is queued.
	Activity Cause `json:"activity,omitzero"`
	Budget   `json:"budget,omitzero"`
	// Repairs holds the times of recent repairs, to notice a fight with another tool.
	Repairs []time.Time `json:"repairs,omitempty"`
}

// Queued is a place in a connection's queue.
type Queued struct {
	At time.Time `json:"at"`
	// Nudges makes each further call for a run a write, which a poll under way then conflicts with.
	Nudges int `json:"nudges,omitempty"`
	// Focus has an entry for each call, if the record is a parent's.
	Focus []string `json:"focus,omitempty"`
	// Flooded spares further calls the write, or a fleet that arrives at once would fight over its parent's record.
	// The round that takes it in asks for one more, which sees whatever they were about.
	Flooded bool `json:"flooded,omitempty"`
}

// Lease is one workflow's hold on an address.
type Lease struct {
	Run       string         `json:"run"`
	Via       connection.Key `json:"via"`
	Slot      int            `json:"slot"`
	StartedAt time.Time      `json:"startedAt"`
	ExpiresAt time.Time      `json:"expiresAt"`
	Rounds    int            `json:"rounds,omitempty"`
	// Naps counts the waits for a function to wake, since the last round.
	Naps int `json:"naps,omitempty"`
	// Sleeping says that the run has given its slot up while it waits. Otherwise a few
	// resources in a cluster that is down would keep every other waiting for hours.
	Sleeping bool     `json:"sleeping,omitempty"`
	Focus    []string `json:"focus,omitempty"`
}

// Budget is what bounds the work on one generation, however many workflows it takes.
type Budget struct {
	// SpentOn is the generation that the counts and the attempt belong to.
	SpentOn     int64    `json:"spentOn,omitempty"`
	Attempt     *Attempt `json:"attempt,omitempty"`
	Steps       int      `json:"steps,omitempty"`
	Failures    int      `json:"failures,omitempty"`
	FailedLooks int      `json:"failedLooks,omitempty"`
	Repeats     int      `json:"repeats,omitempty"`
	// Waited is the seconds spent in waits since the last step that worked.
	Waited int `json:"waited,omitempty"`
	// Restarts counts the workflows that died, and HoldSeconds lets the last one's step end.
	Restarts    int `json:"restarts,omitempty"`
	HoldSeconds int `json:"holdSeconds,omitempty"`
}

// Busy reports whether a run is under way or asked for.
func (r *Record) Busy() bool { return r.Queued != nil || r.Lease != nil }

// HoldsSlot reports whether the record uses one of its connection's slots.
func (r *Record) HoldsSlot() bool { return r.Lease != nil && !r.Lease.Sleeping }

// AwaitsSlot reports whether the record stands in its connection's queue.
func (r *Record) AwaitsSlot() bool { return r.Queued != nil && r.Lease == nil && !r.Paused }

// HeldBy reports whether a run has the lease. The record may be nil.
func (r *Record) HeldBy(run string) bool { return r != nil && r.Lease != nil && r.Lease.Run == run }

// enqueue asks for a run, or has the one under way look again before it ends.
func (t *transition) enqueue(why Cause) { t.enqueueFor(why, everything) }

func (t *transition) enqueueFor(why Cause, cluster string) {
	if t.Queued == nil {
		t.Queued = &Queued{At: t.now}
	}
	if t.Lease != nil && t.Queued.Flooded {
		return
	}
	if known := t.Queued.Focus; t.Address().IsParent() && (t.Lease != nil || !slices.Contains(known, cluster) && !slices.Contains(known, everything)) {
		t.Queued.Focus, t.Queued.Flooded = widen(known, cluster), slices.Contains(known, everything)
	}
	if t.Lease != nil {
		t.Queued.Nudges++
		return
	}
	t.Activity = why
}

// endRun gives the lease up, with all that was counted under it.
func (t *transition) endRun() { t.Run = Run{Queued: t.Queued, Repairs: t.Repairs} }

// Nudged has a resource looked at again. Nudges coalesce.
type Nudged struct {
	Why Cause
	// Cluster, if set, is all that a parent need look at.
	Cluster string
}

func (e Nudged) apply(t *transition) error {
	if t.Live() && t.Successor == "" {
		t.enqueueFor(e.Why, e.Cluster)
	}
	return nil
}

// Leased offers a slot to a queued record. One that no longer awaits it stays as it is.
type Leased struct {
	Run  string
	Via  connection.Key
	Slot int
}

func (e Leased) apply(t *transition) error {
	if t.AwaitsSlot() && t.Via == e.Via {
		t.Lease = &Lease{Run: e.Run, Via: e.Via, Slot: e.Slot, StartedAt: t.now, ExpiresAt: t.now.Add(leaseLife), Focus: t.Queued.Focus}
		t.Queued, t.Activity = nil, Cause{Reason: Looking}
		t.renewBudget()
	}
	return nil
}

// renewBudget starts the counts afresh for a new generation.
func (t *transition) renewBudget() {
	if t.SpentOn != t.Generation {
		t.Budget = Budget{SpentOn: t.Generation, Restarts: t.Restarts, HoldSeconds: t.HoldSeconds}
	}
}

// Polled begins a round of a run. The round goes on to the next event for as long as the
// record keeps its lease and no Sleep or RunStep is commanded.
type Polled struct {
	Run       string
	AllPaused bool
	// FreeSlots is for a run that sleeps.
	FreeSlots []int
}

func (e Polled) apply(t *transition) error {
	if !t.HeldBy(e.Run) {
		return ErrStale
	}
	lease := t.Lease
	t.takeCalls()
	lease.Rounds, lease.Naps, lease.ExpiresAt = lease.Rounds+1, 0, t.now.Add(leaseLife)
	t.renewBudget()
	switch hold := t.HoldSeconds; {
	case hold > 0:
		t.HoldSeconds = 0
		t.sleep(hold, Cause{Reason: AwaitingOldStep})
	case t.Releasing:
		// A release writes nothing to the remote, so no pause stops it.
	case e.AllPaused || t.Paused || lease.Via != t.Via:
		t.endRun()
		t.enqueue(Cause{Reason: Requested})
	case lease.Sleeping && len(e.FreeSlots) == 0, lease.Rounds > mostRounds:
		// Another workflow goes on with the same budget.
		t.Lease = nil
		t.enqueue(t.Activity)
	case lease.Sleeping:
		lease.Sleeping, lease.Slot = false, e.FreeSlots[0]
	}
	return nil
}

// sleep ends a round. The slot is given up for a wait that is long, or that follows a failure.
func (t *transition) sleep(wait int, why Cause) {
	wait = max(wait, 1)
	t.next, t.Activity, t.Waited = Sleep{wait}, why, t.Waited+wait
	t.Lease.Sleeping = t.Lease.Sleeping || t.Waited > briefWait || t.Failures+t.FailedLooks > 0
	t.Lease.ExpiresAt = t.now.Add(leaseLife + time.Duration(wait)*time.Second)
	if intent := t.Remote.Intent; intent != nil {
		intent.Seconds -= wait
	}
}

// RunDied takes the lease from a dead workflow, which fences its writes, and queues another.
type RunDied struct{ Run string }

func (e RunDied) apply(t *transition) error {
	if !t.HeldBy(e.Run) {
		return nil
	}
	if t.Restarts >= mostRestarts && t.Queued == nil {
		t.fail(Cause{Reason: RunKeptDying, Count: int64(t.Restarts) + 1}, RetryWithBackoff)
		return nil
	}
	next := Budget{Restarts: t.Restarts + 1, HoldSeconds: t.HoldSeconds}
	if a := t.Attempt; a != nil && (a.State == attemptNamed || a.State == attemptStarted) {
		next.HoldSeconds = seconds(StepTimeout)
	}
	t.endRun()
	t.log(Entry{What: WhatStep, Origin: Muster, Message: "the run died and is started again"})
	t.enqueue(Cause{Reason: Restarted})
	t.Budget = next
	return nil
}
