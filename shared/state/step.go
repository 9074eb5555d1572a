package state

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/muster/muster/shared/provider"
)

const (
	defaultTimeout = 30 * time.Minute
	mostRepeats    = 6
	mostSteps      = 300
)

// Attempt is the step that a poll last named, and what came of it.
type Attempt struct {
	Step provider.Step `json:"step"`
	// Key tells whether a later decision is the same one again.
	Key        string `json:"key"`
	LagSeconds int    `json:"lagSeconds,omitempty"`
	// Secrets holds the version of each of the spec's secrets.
	Secrets map[string]string `json:"secrets,omitempty"`
	State   AttemptState      `json:"state"`
	Error   string            `json:"error,omitempty"`
	// WaitSeconds is the wait that a busy remote asked for.
	WaitSeconds int `json:"waitSeconds,omitempty"`
}

// AttemptState is how far an attempt has come.
type AttemptState string

const (
	attemptNamed   AttemptState = "named"
	attemptStarted AttemptState = "started"
	attemptWorked  AttemptState = "worked"
	attemptFailed  AttemptState = "failed"
	attemptRefused AttemptState = "refused"
	// attemptBackedOff has had its wait and may be made again.
	attemptBackedOff AttemptState = "paused"
)

// Fault is an error of a kind, sorted and with its secrets removed.
type Fault struct {
	Text string
	// Terminal says that trying again cannot cure it.
	Terminal bool
	// Wait is how long a busy remote asked to be left alone.
	Wait time.Duration
	// InDoubt says that the call may have taken effect.
	InDoubt bool
	// Denied says that the resource's owner may not do what it asks.
	Denied bool
	// ClusterDown says that the cluster which the resource is for does not answer.
	ClusterDown bool
	// Misplaced says that the connection no longer leads to where the object lives.
	Misplaced bool
}

// attempt names a step, unless what came of the last one calls for a wait or for giving up.
func (t *transition) attempt(look Look) {
	step, last := look.Step, t.Attempt
	switch {
	case last == nil || last.Step.Name != step.Name || last.State == attemptWorked && last.Key != look.StepKey:
		t.Failures, t.Repeats = 0, 0
	case last.State != attemptBackedOff:
		t.beforeRepeating(look)
		return
	}
	if t.Steps++; t.Steps > mostSteps {
		t.fail(Cause{Reason: TooManySteps, Count: mostSteps, Detail: look.Message}, RetryNever)
		return
	}
	t.Remote.Touched = true
	t.Attempt = &Attempt{Step: step, Key: look.StepKey, LagSeconds: seconds(look.Lag), Secrets: look.Secrets, State: attemptNamed}
	t.next, t.Activity = RunStep{step.Name}, because(Progressing, cmp.Or(look.Message, step.Name))
	entry := Entry{What: WhatStep, Message: step.Name + ": " + t.Message()}
	if look.Found() {
		// The request's own entry has all the fields of a new object.
		entry.Changes = look.Diff
	}
	t.log(entry)
}

func (t *transition) beforeRepeating(look Look) {
	last := *t.Attempt
	t.Attempt.State = attemptBackedOff
	switch {
	case last.State == attemptRefused:
		t.fail(because(ReconcileError, last.Error), RetryNever)
	case last.State == attemptWorked && t.Repeats >= mostRepeats:
		t.fail(Cause{Reason: NoEffect, Key: last.Step.Name, Detail: pathsOf(look.Diff)}, RetryNever)
	case last.State == attemptWorked:
		t.Repeats++
		t.sleep(t.backOff(t.Repeats), Cause{Reason: AwaitingEffect, Key: last.Step.Name})
	case last.WaitSeconds > 0:
		// Waiting has its own timeout, so these attempts are not counted.
		t.Steps--
		t.wait(last.WaitSeconds, defaultTimeout, because(Progressing, last.Error))
	default:
		t.Failures++
		t.retry(t.Failures, look.Retries, cmp.Or(last.Error, "the step "+last.Step.Name+" crashed or timed out"))
	}
}

func (t *transition) retry(failures, allowed int, cause string) {
	if failures > allowed {
		t.fail(Cause{Reason: RetriesExhausted, Count: int64(failures), Detail: cause}, RetryWithBackoff)
		return
	}
	t.sleep(t.backOff(failures), because(BackingOff, cause))
}

// backOff doubles from a second up to a minute. The run's random id gives the jitter.
func (t *transition) backOff(failures int) int {
	base := 1 << min(failures-1, 5)
	return base + int(crc32.ChecksumIEEE(fmt.Append(nil, t.Lease.Run, t.Lease.Rounds)))%base
}

// wait counts its timeout in the workflow's waits, so that throttling or an outage
// of Muster's own does not use it up.
func (t *transition) wait(wait int, timeout time.Duration, why Cause) {
	if t.Waited >= seconds(timeout) {
		t.fail(Cause{Reason: WaitTimedOut, Count: int64(seconds(timeout)), Detail: t.sentence(why)}, RetryWithBackoff)
		return
	}
	t.sleep(wait, why)
}

// StepBegan is the check that a step's function makes before its call.
type StepBegan struct {
	Run, Name  string
	Generation int64
}

func (e StepBegan) apply(t *transition) error {
	a := t.Attempt
	if !t.HeldBy(e.Run) || t.Generation != e.Generation || t.Paused || a == nil || a.Step.Name != e.Name || a.State != attemptNamed {
		return ErrStale
	}
	if a.LagSeconds > 0 {
		// Unless the intent is stored first, a retry cannot tell a lost reply from
		// a call that never went out.
		a.State = attemptStarted
		t.Remote.Intent = &Intent{Step: e.Name, Seconds: a.LagSeconds + seconds(StepTimeout)}
	}
	return nil
}

// StepEnded is what came of a step. A newer generation does not make it stale, as the
// remote id must be kept.
type StepEnded struct {
	Run string
	// Learnt is nil if the kind was never called.
	Learnt *Learnt
	Fault  *Fault
}

func (e StepEnded) apply(t *transition) error {
	a, fault := t.Attempt, e.Fault
	if !t.HeldBy(e.Run) || a == nil {
		return nil
	}
	if e.Learnt != nil {
		t.remember(*e.Learnt)
	}
	if a.LagSeconds > 0 && t.Remote.Intent != nil {
		// The function is done, so only the remote's own lag is left.
		if t.Remote.Intent.Seconds = a.LagSeconds; fault != nil && !fault.InDoubt {
			t.Remote.Intent = nil
		}
	}
	if t.noteDown(fault != nil && fault.ClusterDown); fault == nil {
		a.State, t.Waited, t.Failures = attemptWorked, 0, 0
		return nil
	}
	a.State, a.Error, a.WaitSeconds = attemptFailed, Printable(fault.Text), seconds(fault.Wait)
	if fault.Terminal {
		a.State = attemptRefused
	}
	t.log(Entry{What: WhatStep, Message: a.Step.Name + " failed: " + a.Error})
	return nil
}
