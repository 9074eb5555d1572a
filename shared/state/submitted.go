package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

const (
	mostRecent = 8
	mostAskers = 100
)

// Submitted is a request that has reached the table. Applying it twice changes nothing more.
type Submitted struct {
	Request
	// Via is the connection of an apply's document, and Mark is for its object if it is new.
	Via  connection.Key
	Mark provider.Mark
	// Changes is how an apply's document differs from the stored one, without hidden values.
	Changes []events.Difference
}

// HasTaken reports whether the record, which may be nil, has had a request already.
func (r *Record) HasTaken(req Request) bool {
	return r != nil && slices.Contains(r.Recent, req.Digest())
}

func (e Submitted) apply(t *transition) (err error) {
	digest := e.Digest()
	if slices.Contains(t.Recent, digest) {
		t.repeated = true
		return nil
	}
	if team := e.Owner.Team(); t.Live() && team != "" && team != t.Owner.Team() {
		return taken(t.Address())
	}
	if err := t.CheckPlanned(e.Request); err != nil {
		return err
	}
	if e.Inherits != "" && e.Inherits == t.Owner {
		t.Owner = e.Owner
	}
	switch e.Verb {
	case VerbApply:
		err = t.acceptApply(e)
	case VerbDelete, VerbRelease:
		err = t.acceptRemoval(e.Request)
	default:
		err = t.acceptOrder(e.Request)
	}
	t.Recent = append(t.Recent[max(0, len(t.Recent)+1-mostRecent):], digest)
	return err
}

// NeedsNoRun reports whether an apply asks for what is Ready already. The record may be nil.
func (r *Record) NeedsNoRun(req Request) bool {
	// An output that the same apply is changing may yet need what the request allows.
	mayNeedAllowance := len(req.AllowOnce)+len(req.Approved) > 0 && len(req.Document.References()) > 0
	return r.IsReadyAs(req.Document) && !mayNeedAllowance
}

func (t *transition) acceptApply(e Submitted) error {
	if len(t.Askers) >= mostAskers && e.Document.Equal(t.Document) {
		return &Rejection{Message: fmt.Sprintf("%d requests for %s await their outcome already", mostAskers, t.Address())}
	}
	same := t.Declares(e.Document)
	if err := t.CheckOwner(e.Verb, e.Owner); err != nil {
		return err
	}
	if e.olderThan(&t.Record) && !same {
		return t.superseded()
	}
	if err := t.CheckFixed(e.Document); err != nil {
		return err
	}
	t.advanceTo(e.At)
	if t.NeedsNoRun(e.Request) {
		t.Owner = e.Owner
		t.note(e.Member)
		t.logRequest(e.Request, nil)
		t.ask(e.Asker)
		t.answer(Message{Type: events.ResourceReady, Outcome: new(t.Outcome())})
		return nil
	}
	if !same {
		t.declare(e)
	}
	t.Owner = e.Owner
	t.logRequest(e.Request, e.Changes)
	t.join(e.Request)
	t.enqueue(Cause{Reason: Requested})
	t.note(e.Member)
	return nil
}

// Reaffirmed is an apply of what is Ready already, from a sender who needs no event.
// It only keeps older requests from landing.
type Reaffirmed struct{ Request }

func (e Reaffirmed) apply(t *transition) error {
	if !t.NeedsNoRun(e.Request) || t.Owner != e.Owner {
		return ErrStale
	}
	t.advanceTo(e.At)
	return nil
}

// declare makes a request's document the record's next generation.
func (t *transition) declare(e Submitted) {
	if !t.Live() {
		fresh := Record{Remote: Remote{Mark: e.Mark}, Mailbox: Mailbox{Outbox: t.Outbox, Posted: t.Posted}, Unlogged: t.Unlogged, Stored: t.Stored}
		fresh.Document, fresh.Generation, fresh.Recent = t.Document, t.Generation, t.Recent
		if e.Resume != nil && t.Remote.MayExist() && t.Via == e.Via && e.Resume(&t.Record) {
			fresh.Remote = t.Remote
		}
		t.Record = fresh
	}
	needs := t.Needs()
	t.supersede(e.Request)
	t.Document, t.Via, t.Predecessor = e.Document, e.Via, e.Predecessor
	t.releaseNeeds(needs)
	t.Deleting, t.Releasing, t.ClusterGone, t.Repairs = false, false, false, nil
}

// supersede starts a generation, and rejects the requests that it overtakes.
func (t *transition) supersede(by Request) {
	t.advanceTo(by.At)
	// A sender that uses one id for both requests wants only the last outcome.
	if t.Askers = slices.DeleteFunc(t.Askers, func(a Asker) bool { return a.RequestID != "" && a == by.Asker }); len(t.Askers) > 0 {
		why := t.superseded()
		outcome := t.Owner.Outcome(t.Document)
		outcome.Generation, outcome.Field, outcome.Message = t.Generation, why.Field, why.Message
		t.answer(Message{Type: events.RequestRejected, Outcome: &outcome})
	}
	t.Generation++
	t.Allowances, t.Imposed, t.Rollback, t.ClusterDown = provider.Allowances{}, nil, false, false
	t.AskedBy = union(t.AskedBy, by.AskedBy)
}

// join has a request await the outcome of the generation under way, and adds what it allows.
func (t *transition) join(req Request) {
	t.RotateOnly = req.Verb == VerbRotate && (t.RotateOnly || len(t.Askers) == 0)
	t.ask(req.Asker)
	t.Origin = Origin{Caller: req.Origin.Caller, Verified: req.Origin.Verified}
	if t.Settled() {
		// What is asked for is a repair.
		t.AskedBy = union(t.AskedBy, req.AskedBy)
	}
	t.AllowOnce, t.Approved = union(t.AllowOnce, req.AllowOnce), union(t.Approved, req.Approved)
	if req.Rollback {
		t.Rollback, t.UndoneAt = true, req.UndoneAt
	}
}

func union(a, b []string) []string {
	const most = 1000
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	return all[:min(len(all), most)]
}

func (t *transition) acceptRemoval(req Request) error {
	if forced := req.Force || req.FromPlatform && t.Owner.Team() == ""; req.Verb == VerbDelete || !forced {
		if err := cmp.Or(t.CheckOwner(req.Verb, req.Owner), t.checkOnDelete(req.OnDelete)); err != nil {
			return err
		}
	}
	declaredSince := !req.UnchangedSince.IsZero() && t.RequestedAt.After(req.UnchangedSince)
	if !t.Deleting && (req.olderThan(&t.Record) || declaredSince) {
		return t.superseded()
	}
	if req.Retain && t.Live() {
		t.Document.OnDelete = resource.Retain
	}
	if t.Live() && !t.Deleting {
		t.supersede(req)
		t.Repairs, t.Imposed = nil, req.Imposed
	}
	t.Deleting, t.ClusterGone = true, t.ClusterGone || req.ClusterGone
	t.advanceTo(req.At)
	t.logRequest(req, nil)
	if t.Live() {
		t.join(req)
	}
	switch {
	case !t.Live():
		// The tombstone keeps an older apply that is still on its way from landing.
		t.ask(req.Asker)
		outcome := t.Outcome()
		outcome.Message = "there is no such resource"
		t.answer(Message{Type: events.ResourceDeleted, Outcome: &outcome})
	case req.Verb == VerbRelease && t.Lease != nil && t.Remote.ID == "" && t.Remote.MayExist():
		t.Releasing = true
		t.enqueue(Cause{Reason: AwaitingCreate})
	case req.Verb == VerbRelease:
		t.bury("released", t.Remote.MayExist())
	default:
		t.enqueue(Cause{Reason: Requested})
	}
	return nil
}

// acceptOrder takes the requests that leave the document as it is.
func (t *transition) acceptOrder(req Request) error {
	if !t.Live() {
		return &Rejection{Message: fmt.Sprintf("there is no resource %s", t.Address())}
	}
	switch req.Verb {
	case VerbTransfer:
		return t.acceptTransfer(req)
	case VerbApprove:
		return t.acceptApproval(req)
	}
	t.logRequest(req, nil)
	switch req.Verb {
	case VerbRotate:
		t.Rotations++
		fallthrough
	case VerbRetry:
		if t.Successor != "" && !t.Deleting {
			return &Rejection{Message: fmt.Sprintf("%s has passed its object to %s", t.Address(), t.Successor)}
		}
		// Otherwise a run on its last try could fail the retry without having made one.
		t.Repairs, t.Failures, t.FailedLooks = nil, 0, 0
		t.join(req)
	case VerbPause, VerbResume:
		if req.At.Before(t.PausedAt) {
			return &Rejection{Field: "requestedAt", Message: "superseded by a newer pause or resume"}
		}
		t.Paused, t.PausedAt = req.Verb == VerbPause, req.At
		t.post(Message{Type: Taken, Outcome: new(t.Outcome()), Askers: []Asker{req.Asker}})
		if !t.Busy() {
			return nil
		}
	default:
		return &Rejection{Message: fmt.Sprintf("unknown request %q", req.Verb)}
	}
	t.enqueue(Cause{Reason: Requested})
	return nil
}

func (t *transition) advanceTo(at time.Time) {
	if at.After(t.RequestedAt) {
		t.RequestedAt = at.UTC()
	}
}

func (t *transition) ask(asker Asker) {
	if !slices.Contains(t.Askers, asker) && (len(t.Askers) < mostAskers || asker.ReplyTo != "") {
		t.Askers = append(t.Askers, asker)
	}
}
