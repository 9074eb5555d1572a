package state

import (
	"reflect"
	"slices"
)

// A parent that is told of one cluster looks at that one alone, so that a cluster costs as much in a large
// fleet as in a small one. Each call for a run adds to its focus: a cluster, or everything.
const (
	everything = ""
	mostFocus  = 50
)

// Focus names the clusters that the run under way is about, and is nil if it is about all.
func (r *Record) Focus() []string {
	if r.Lease == nil || slices.Contains(r.Lease.Focus, everything) {
		return nil
	}
	return r.Lease.Focus
}

func widen(focus []string, more ...string) []string {
	if focus = slices.Concat(focus, more); len(focus) > mostFocus {
		focus = append([]string{everything}, focus[len(focus)-mostFocus+1:]...)
	}
	return focus
}

// takeCalls takes in the calls that came during the last round. What a step has dealt with is dropped.
func (t *transition) takeCalls() {
	calls := t.Queued
	if t.Queued = nil; calls == nil || len(calls.Focus) == 0 {
		return
	}
	if t.Attempt != nil && t.Attempt.State == attemptWorked {
		t.Lease.Focus, t.Attempt, t.Steps = nil, nil, 0
	}
	if t.Lease.Focus = widen(t.Lease.Focus, calls.Focus...); calls.Flooded {
		t.enqueue(Cause{Reason: Rechecking})
	}
}

// NudgedMeanwhile keeps a round's work when nothing but calls for another look came during it. A parent
// would otherwise get nowhere while its clusters arrive.
type NudgedMeanwhile struct{ Read, Newest *Record }

// Holds reports whether nothing else has been written.
func (e NudgedMeanwhile) Holds() bool {
	if !e.Read.Address().IsParent() || e.Newest == nil || e.Newest.Queued == nil || e.count() <= 0 {
		return false
	}
	unnudged := *e.Newest
	unnudged.Queued, unnudged.Stored = e.Read.Queued, e.Read.Stored
	return reflect.DeepEqual(&unnudged, e.Read)
}

func (e NudgedMeanwhile) count() int {
	if e.Read.Queued == nil {
		return e.Newest.Queued.Nudges
	}
	return e.Newest.Queued.Nudges - e.Read.Queued.Nudges
}

func (e NudgedMeanwhile) apply(t *transition) error {
	focus := e.Newest.Queued.Focus
	if focus = focus[max(len(focus)-e.count(), 0):]; e.Newest.Queued.Flooded || e.count() >= mostFocus {
		focus = []string{everything}
	}
	for _, cluster := range focus {
		if t.Live() {
			t.enqueueFor(Cause{Reason: Rechecking}, cluster)
		}
	}
	return nil
}
