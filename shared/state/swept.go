package state

import (
	"bytes"
	"slices"
	"time"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// After this many repairs in a day, each waits twice as long as the last.
const freeRepairs = 3

// Swept is a sweep's look at a resource that has no run.
type Swept struct {
	Look
	AllPaused bool
	// RepairsHeld says that so much of the connection has drifted that a person must agree.
	RepairsHeld bool
}

// WantsRepair reports whether a sweep's look finds drift that the document lets Muster repair.
func (r *Record) WantsRepair(look Look) bool {
	return look.Fault == nil && r.Document.OnDrift == resource.Repair && r.Settled() && !r.Paused &&
		look.Action == provider.ActionStep && len(driftIn(look.Decision)) > 0
}

func (e Swept) apply(t *transition) error {
	if !t.Live() || t.Busy() {
		return nil
	}
	mayRun, held := !e.AllPaused && !t.Paused, e.RepairsHeld && t.WantsRepair(e.Look)
	switch phase := t.Result.Phase; {
	case phase == Failed || phase == Waiting:
		if e.Fault != nil || !mayRun || held {
			break
		}
		if phase == Failed {
			t.retryIfDue(e.Look)
		} else {
			t.recheckWait(e.Look)
		}
	case e.Fault != nil && e.Fault.Denied:
		t.fail(because(Denied, e.Fault.Text), RetryOnceLifted)
	case e.Fault != nil:
		// The first cause stands, as the text of errors varies from sweep to sweep.
		if phase != Unknown {
			t.Result = Result{Phase: Unknown, Cause: because(CheckFailed, e.Fault.Text)}
			t.log(Entry{What: WhatDrift, Origin: Muster, Message: t.Message(), Notice: Unreachable})
		}
	case !t.Settled() || t.Remote.Place != "" && t.Remote.Place != e.Place && t.HoldsObject():
		// The connection leads to the object again, or its server has a new address.
		if mayRun {
			t.enqueue(Cause{Reason: Rechecking})
		}
	default:
		t.compare(e.Look, held, mayRun)
	}
	return nil
}

// recheckWait gives a run to a resource that waits for a person, once the reason has
// changed. Under the same reason, only the wording is brought up to date.
func (t *transition) recheckWait(look Look) {
	current := Result{Phase: Waiting, Cause: WaitFor(look.Decision)}
	if held := t.Holds(look); len(held) > 0 {
		current = HeldFor(held)
	} else if look.Action != provider.ActionPark || !bytes.Equal(t.OutputsAfter(look), t.Outputs) {
		t.enqueue(Cause{Reason: Rechecking})
		return
	}
	if !t.WaitsFor(current.Cause) {
		t.enqueue(Cause{Reason: Rechecking})
		return
	}
	t.Result = current
}

// WaitsFor reports whether the record's result already has this cause.
func (r *Record) WaitsFor(cause Cause) bool {
	if r.Result.Reason == Unrecorded {
		return r.Result.Detail == cause.Detail
	}
	return r.Result.Reason == cause.Reason && r.Result.Key == cause.Key
}

func (t *transition) retryIfDue(look Look) {
	result := t.Result
	rotated := result.Secrets != "" && look.secretsDigest() != result.Secrets
	// A sweep sees less than a run, which may refuse again: so once a day.
	lifted := result.Retry == RetryOnceLifted && look.Action != provider.ActionRefuse && len(t.recentRepairs()) == 0
	if rotated || lifted || t.mayRepair() && (result.Retry == RetryWithBackoff || look.Action == provider.ActionDone && result.Reason != Denied) {
		t.repair(Retrying)
	}
}

func (t *transition) compare(look Look, held, mayRun bool) {
	before := t.Outputs
	t.notePlace(look)
	if t.setOutputs(look); !bytes.Equal(before, t.Outputs) {
		t.post(Message{WakeDependants: true})
	}
	var why Reason
	decision, repair := look.Decision, t.WantsRepair(look)
	if held {
		why = RepairHeld
	} else if repair && !t.mayRepair() {
		why = RepairBackingOff
		decision.Warnings = []provider.Condition{{Reason: string(why), Message: t.sentence(Cause{Reason: why})}}
	}
	t.report(decision, why)
	switch {
	case !mayRun || why != "":
	case repair:
		t.repair(Repairing)
	case decision.Action == provider.ActionStep && decision.Upkeep, decision.Action == provider.ActionPark && len(decision.Diff) == 0:
		t.enqueue(because(Progressing, decision.Message))
	}
}

func (t *transition) repair(why Reason) {
	t.Repairs = append(t.recentRepairs(), t.now)
	t.enqueue(Cause{Reason: why})
}

func (t *transition) recentRepairs() []time.Time {
	return slices.DeleteFunc(slices.Clone(t.Repairs), func(at time.Time) bool { return t.now.Sub(at) > 24*time.Hour })
}

func (t *transition) mayRepair() bool {
	repairs := t.recentRepairs()
	extra := len(repairs) - freeRepairs
	return extra < 0 || t.now.Sub(repairs[len(repairs)-1]) >= time.Hour<<min(extra, 5)
}
