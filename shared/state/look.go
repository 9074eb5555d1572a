package state

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
)

// Learnt is what a kind has found out about its object.
type Learnt struct {
	ID, Import string
	Memory     json.RawMessage
}

// Look is one comparison of a resource with its object, with secrets removed from its texts.
type Look struct {
	// Decision is empty if there is a Fault.
	provider.Decision
	Fault *Fault
	Learnt
	// StepKey is the same for the same step against the same differences.
	StepKey string
	// Place is where the connection leads, and Retries how often it lets a call be repeated.
	Place   connection.Place
	Retries int
	// Guards names the connection if it has approvers.
	Guards []string
	// Secrets holds the version of each of the spec's secrets. It is nil if the spec could not be resolved.
	Secrets map[string]string
	// Confirmed says that the effect of the stored intent has shown.
	Confirmed bool
}

func (l Look) secretsDigest() string {
	if l.Secrets == nil {
		return ""
	}
	return encode.Digest(string(encode.JSON(l.Secrets)))
}

// Found reports whether the decision was made with the object in sight.
func (l Look) Found() bool {
	return l.Change != provider.Create && !slices.ContainsFunc(l.Diff, diff.IsMissing)
}

// Looked ends a round of a run.
type Looked struct {
	Look
	// Claims are the stored keys of the decision's claims.
	Claims []string
	// Rival, if set, overrules the look: another address holds one of its claims.
	Rival *provider.Decision
}

func (e Looked) apply(t *transition) error {
	look := e.Look
	if look.Action != provider.ActionStep {
		t.noteDown(look.Reason == provider.ClusterDown || look.Fault != nil && look.Fault.ClusterDown)
	}
	switch {
	case t.Releasing:
		t.release(look)
	case look.Fault != nil:
		t.couldNotLook(look)
	default:
		t.FailedLooks = 0
		keepDrift := t.KeepsDrift() && !t.Document.ReadOnly
		switch {
		case t.Document.ReadOnly:
			t.setOutputs(look)
		case e.Rival != nil:
			look.Decision = *e.Rival
		default:
			t.claim(look, e.Claims)
			if t.learn(look); t.awaitsEffect(look) {
				return nil
			}
		}
		t.carryOut(look, keepDrift)
	}
	if t.Status() == Failed {
		t.Result.Secrets = look.secretsDigest()
	}
	return nil
}

func (t *transition) carryOut(look Look, keepDrift bool) {
	switch held := t.Holds(look); {
	case keepDrift && !look.Upkeep && len(driftIn(look.Decision)) > 0:
		t.endRun()
		if t.report(look.Decision, ""); t.RotateOnly {
			t.conclude(t.Result, events.ResourceReady, "")
			return
		}
		t.Origin = Origin{}
		t.post(Message{WakeDependants: true})
	case len(held) > 0:
		t.conclude(HeldFor(held), events.ActionNeeded, look.Field)
	case look.Action == provider.ActionPark:
		t.conclude(Result{Phase: Waiting, Cause: WaitFor(look.Decision)}, events.ActionNeeded, look.Field)
	case look.Action == provider.ActionStep:
		t.attempt(look)
	case look.Action == provider.ActionWait:
		t.wait(seconds(look.Wait), cmp.Or(look.Timeout, defaultTimeout), because(Progressing, look.Message))
	case look.Action == provider.ActionDone && t.Deleting:
		t.bury(cmp.Or(look.Message, "deleted"), look.Retained)
	case look.Action == provider.ActionDone:
		t.succeed(look.Decision)
	case t.Rollback && !t.Deleting:
		// A stack whose rollback fails is stuck until someone skips the resource.
		t.conclude(Result{Phase: Waiting, Cause: because(RollbackRefused, look.Message)}, events.ActionNeeded, "")
	default:
		t.fail(because(Refused, look.Message), RetryOnceLifted)
	}
}

// WaitFor is the cause of the wait that a decision parks a resource for.
func WaitFor(d provider.Decision) Cause {
	return Cause{Reason: PersonNeeded, Key: d.Reason, Detail: Printable(d.Message)}
}

func (t *transition) couldNotLook(look Look) {
	switch fault := look.Fault; {
	case fault.Misplaced:
		t.conclude(Result{Phase: Unknown, Cause: because(Misplaced, fault.Text)}, events.ResourceFailed, "")
	case fault.Denied:
		t.fail(because(Denied, fault.Text), RetryOnceLifted)
	case fault.Terminal:
		// A sweep that can look again shows that the cause is gone.
		t.fail(because(ReconcileError, fault.Text), RetryWithBackoff)
	case fault.Wait > 0:
		t.wait(seconds(fault.Wait), defaultTimeout, because(Progressing, fault.Text))
	default:
		t.FailedLooks++
		t.retry(t.FailedLooks, look.Retries, Printable(fault.Text))
	}
}

// release forgets a resource whose create was under way, once the id of its object
// is known or cannot be.
func (t *transition) release(look Look) {
	if t.Remote.ID == "" && look.Fault == nil {
		if t.learn(look); t.Remote.ID == "" && t.Remote.Intent != nil {
			t.sleep(t.intentPause(), Cause{Reason: AwaitingEffect, Key: t.Remote.Intent.Step})
			return
		}
	}
	t.bury("released", true)
}

func (t *transition) claim(look Look, keys []string) {
	if t.Deleting || look.Action == provider.ActionRefuse {
		return
	}
	if look.Action != provider.ActionDone {
		// Halfway through a replacement, both objects are this address's.
		keys = slices.Concat(keys, t.Remote.Claims)
	}
	t.Remote.Claims = slices.Compact(slices.Sorted(slices.Values(keys)))
}

// learn stores what a look has shown of the object.
func (t *transition) learn(look Look) {
	t.notePlace(look)
	switch {
	case len(t.Holds(look)) > 0:
		// What Next noted for its step must not be remembered as done.
		if t.Remote.MayExist() {
			t.setOutputs(look)
		}
	// A refusal must not adopt the object that it refuses.
	case look.Action != provider.ActionRefuse || t.Remote.MayExist():
		t.remember(look.Learnt)
		t.setOutputs(look)
	}
	if intent := t.Remote.Intent; intent != nil && (look.Confirmed || intent.Seconds <= 0) {
		t.Remote.Intent = nil
	}
}

// awaitsEffect keeps a run from acting on a read that may not show its last step yet.
func (t *transition) awaitsEffect(look Look) bool {
	if t.Remote.Intent == nil || look.Action == provider.ActionWait {
		return false
	}
	t.sleep(t.intentPause(), Cause{Reason: AwaitingEffect, Key: t.Remote.Intent.Step})
	return true
}

func (t *transition) intentPause() int { return min(max(t.Waited, 1), 10, t.Remote.Intent.Seconds) }

func (t *transition) remember(learnt Learnt) {
	if t.Remote.ID == "" && learnt.ID != "" {
		t.Remote.Import = learnt.Import
	}
	t.Remote.ID, t.Remote.Memory = learnt.ID, learnt.Memory
}

// notePlace remembers where the object is, or is about to be made. A record
// that has an object and no place takes one only once the object has been seen.
func (t *transition) notePlace(look Look) {
	if !t.Document.ReadOnly && !t.Deleting && (t.Remote.Place != "" || !t.HoldsObject() || look.Found()) {
		t.Remote.Place = look.Place
	}
}

func (t *transition) setOutputs(look Look) {
	if !slices.Equal(t.Unchecked, look.Unchecked) {
		t.Unchecked = look.Unchecked
	}
	t.Outputs = t.OutputsAfter(look)
}

// OutputsAfter gives the outputs that the record has once it has taken a look in.
func (r *Record) OutputsAfter(look Look) json.RawMessage {
	raw := r.Outputs
	if look.Outputs != nil {
		raw = encode.JSON(look.Outputs)
	} else if look.ID == "" {
		return raw
	}
	var outputs map[string]json.RawMessage
	if json.Unmarshal(raw, &outputs) != nil || outputs == nil {
		outputs = map[string]json.RawMessage{}
	}
	if own := string(outputs["id"]); look.ID != "" && (own == "" || own == `""`) {
		outputs["id"] = encode.JSON(look.ID)
	}
	return r.fitOutputs(outputs)
}
