package state

import (
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/provider"
)

// conclude ends a run with a result and its event. Field is the property at fault, if one is.
func (t *transition) conclude(result Result, detailType, field string) {
	t.endRun()
	t.Result, t.AllowOnce, t.Rollback, t.RotateOnly = result, nil, false, false
	outcome := t.Outcome()
	outcome.Consequences, outcome.Field = result.Held, field
	t.logOutcome(detailType, outcome)
	t.Origin = Origin{}
	// The members of a cycle would wake each other for ever.
	inCycle := len(result.Blockers) > 0
	t.answer(Message{Type: detailType, Outcome: &outcome, WakeDependants: !inCycle, Parent: t.parentToTell(len(result.Held) > 0 || result.Phase == Failed || t.ClusterDown)})
}

func (t *transition) logOutcome(detailType string, outcome events.Outcome) {
	entry := Entry{What: WhatOutcome, Message: strings.TrimSuffix(outcome.Status+": "+outcome.Message, ": ")}
	if detailType == events.ResourceFailed || detailType == events.ActionNeeded {
		entry.Notice = detailType
	}
	t.log(entry)
}

func (t *transition) fail(cause Cause, retry Retry) {
	t.conclude(Result{Phase: Failed, Cause: cause, FailedAt: t.now, Retry: retry}, events.ResourceFailed, "")
}

func (t *transition) succeed(decision provider.Decision) {
	t.endRun()
	t.ReadyGeneration, t.ReadyInputs = t.Generation, t.inputsDigest()
	t.Result = Result{Phase: Ready, Cause: because(Available, decision.Message)}
	t.Allowances, t.AskedBy = provider.Allowances{}, nil
	t.setDrift(nil)
	t.conclude(t.Result, events.ResourceReady, "")
	t.setWarnings(decision.Warnings)
}

// bury leaves a tombstone: the time of the last request, and what is needed to
// take a retained object up again.
func (t *transition) bury(why string, retained bool) {
	outcome, dependencies, parent := t.Outcome(), t.Needs(), t.parentToTell(false)
	tombstone := Unused(t.Address())
	tombstone.Via, tombstone.Owner, tombstone.Generation, tombstone.ReadyGeneration = t.Via, t.Owner, t.Generation, t.ReadyGeneration
	tombstone.RequestedAt, tombstone.Recent, tombstone.Deleting = t.RequestedAt, t.Recent, true
	tombstone.Mailbox, tombstone.Stored, tombstone.Result.Cause = t.Mailbox, t.Stored, because(Removed, why)
	tombstone.Unlogged, tombstone.Origin, tombstone.ClusterGone = t.Unlogged, t.Origin, t.ClusterGone
	if retained {
		tombstone.Remote, tombstone.Remote.Claims = t.Remote, nil
	}
	if tombstone.Remote.ID != "" {
		tombstone.Result.Reason = Retained
	}
	t.Record = tombstone
	outcome.Status, outcome.Message, outcome.Drift, outcome.Retained = string(Deleted), t.Message(), nil, t.Remote.ID
	t.logOutcome(events.ResourceDeleted, outcome)
	t.Origin = Origin{}
	t.answer(Message{Type: events.ResourceDeleted, Outcome: &outcome, Wake: dependencies, Parent: parent})
}

// setWarnings raises Action Needed when a warning has a new reason.
func (t *transition) setWarnings(warnings []provider.Condition) {
	if slices.Equal(t.Warnings, warnings) {
		return
	}
	known, before := t.Warnings, t.Warning()
	t.Warnings = nil
	news := false
	for _, w := range warnings {
		t.Warnings = append(t.Warnings, provider.Condition{Reason: w.Reason, Message: Printable(w.Message)})
		news = news || !slices.ContainsFunc(known, func(old provider.Condition) bool { return old.Reason == w.Reason })
	}
	if len(known) > 0 && known[0].Reason == string(Unrecorded) && before == t.Warning() {
		news = false
	}
	if news {
		outcome := t.Outcome()
		outcome.Message = t.Warning()
		t.log(Entry{What: WhatOutcome, Message: outcome.Message, Notice: events.ActionNeeded})
		t.announce(events.ActionNeeded, outcome)
	}
}
