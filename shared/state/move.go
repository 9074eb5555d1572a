package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// An object changes its address in two ways. With movedFrom, the old address is
// forgotten at once. When a stack renames a resource, the old address stays until
// the stack's clean-up, since a rollback may want the object back.

// AwaitsMove reports whether a document's movedFrom has yet to take effect on r,
// which may be nil. After that, the old address is free for other uses.
func (r *Record) AwaitsMove(doc resource.Document) bool {
	return doc.MovedFrom != "" && (!r.Live() || r.MovedFrom != doc.MovedFrom)
}

// CheckMove refuses to give old's object to a document, whose record may be nil.
func (r *Record) CheckMove(old *Record, doc resource.Document, owner Owner) error {
	var err error
	switch {
	case owner.Team() != "" && owner.Team() != old.Owner.Team():
		err = taken(old.Address())
	case r.Live() && r.Remote.MayExist():
		err = fmt.Errorf("%s and %s each have an object; delete or release one, or take movedFrom out", old.Address(), doc.Address())
	case old.Deleting:
		err = fmt.Errorf("%s is being deleted; apply it again first, or take movedFrom out", old.Address())
	case old.Successor != "" && old.Successor != doc.Address():
		err = fmt.Errorf("%s has passed its object to %s", old.Address(), old.Successor)
	default:
		err = cmp.Or(old.CheckOwner(VerbApply, owner), old.CheckFixed(doc))
	}
	if err != nil {
		return fmt.Errorf("movedFrom: %w", err)
	}
	return nil
}

// KeptName is what spec.name defaults to after movedFrom: what it was before.
func (r *Record) KeptName() (name string) {
	_ = json.Unmarshal(SpecName(r.Document), &name) // absent, or a reference
	return cmp.Or(name, r.Remote.Name, r.Document.Name)
}

// SpecName is a document's spec.name as it is written, or nil.
func SpecName(doc resource.Document) json.RawMessage {
	var spec struct{ Name json.RawMessage }
	_ = json.Unmarshal(doc.Spec, &spec) // a stored spec is an object
	return spec.Name
}

// IsRenameOf reports whether old is the name that the record's stack resource had.
func (r *Record) IsRenameOf(old *Record) bool {
	return old.Live() && old.Address() == r.Predecessor && old.Owner == r.Owner && old.Document.Kind == r.Document.Kind &&
		old.Via == r.Via && !r.Remote.MayExist() && !r.Document.ReadOnly && (old.Successor == "" || old.Successor == r.Address())
}

// MoveChecked is what a run found at the address in movedFrom. It ends the run if the move is refused.
type MoveChecked struct{ Old *Record }

func (e MoveChecked) apply(t *transition) error {
	if !e.Old.Live() {
		t.MovedFrom = t.Document.MovedFrom
	} else if err := t.CheckMove(e.Old, t.Document, t.Owner); err != nil {
		t.fail(because(ReconcileError, err.Error()), RetryNever)
	}
	return nil
}

// MovedIn gives a record another's object. It must be written together with
// MovedOut, unless the run sleeps because the other still has a run.
type MovedIn struct{ Old *Record }

func (e MovedIn) apply(t *transition) error {
	old := e.Old
	if old.Lease != nil {
		t.wait(2, defaultTimeout, Cause{Reason: AwaitingOldRun, Key: string(old.Address())})
		return nil
	}
	// The old address has no run left to send its last messages.
	left := transition{Record: old.clone(), now: t.now}
	left.leaveFor(&t.Record)
	t.Outbox = append(t.Outbox, left.Outbox[len(old.Outbox):]...)

	t.Remote, t.Outputs, t.Successor, t.MovedFrom = old.Remote, old.Outputs, "", t.Document.MovedFrom
	if t.Remote.Name = ""; t.MovedFrom == old.Address() {
		t.Remote.Name = old.KeptName()
	}
	t.AskedBy, t.Rotations = union(t.AskedBy, old.AskedBy), old.Rotations
	t.Paused, t.PausedAt = t.Paused || old.Paused, old.PausedAt
	t.Generation, t.ReadyGeneration = max(t.Generation, old.Generation+1), old.ReadyGeneration
	t.log(Entry{What: WhatRequest, Message: "moved from " + string(old.Address()), MovedFrom: old.Address()})
	return nil
}

// MovedOut is the other half of MovedIn.
type MovedOut struct{ To *Record }

func (e MovedOut) apply(t *transition) error {
	unsent := len(t.Outbox)
	t.leaveFor(e.To)
	t.Outbox = t.Outbox[:unsent]
	return nil
}

func (t *transition) leaveFor(to *Record) {
	if !t.Deleting {
		t.supersede(Request{At: to.RequestedAt})
		t.Run = Run{}
	}
	if t.Address() == to.Predecessor {
		t.Successor, t.Predecessor = to.Address(), ""
	} else {
		t.bury("moved to "+string(to.Address()), false)
	}
}

// Reclaimed is for an address that is applied again after its object went to another
// which does not give it back.
type Reclaimed struct {
	Successor *Record
	// Mark is for a new object.
	Mark provider.Mark
}

func (e Reclaimed) apply(t *transition) error {
	if t.Successor, t.Remote.Claims = "", nil; e.Successor.Live() && e.Successor.Remote.Mark == t.Remote.Mark {
		t.Remote = Remote{Mark: e.Mark}
	}
	return nil
}

// RenameUndone is for a new name that a rollback deletes while the old one is still in
// its stack. It must be written together with HandedBack.
type RenameUndone struct{ Old *Record }

func (e RenameUndone) apply(t *transition) error {
	old := e.Old
	if old.Successor == t.Address() && !t.Remote.MayExist() {
		t.Remote, t.Outputs = old.Remote, old.Outputs
	}
	if !old.Deleting && old.Remote.Mark == t.Remote.Mark {
		t.Successor = old.Address()
	}
	return nil
}

// HandedBack is the other half of RenameUndone.
type HandedBack struct{ From *Record }

func (e HandedBack) apply(t *transition) error {
	if from := e.From; t.Successor == from.Address() && from.Successor == t.Address() {
		name := t.Remote.Name
		t.Remote, t.Remote.Claims, t.Remote.Name, t.Successor = from.Remote, nil, name, ""
		t.Generation, t.Rollback, t.UndoneAt = max(t.Generation, from.Generation)+1, true, time.Time{}
		t.enqueue(Cause{Reason: TakingBack})
	}
	return nil
}

// FormerParent is the address under which the object's members are owned.
func (r *Record) FormerParent() resource.Address {
	return cmp.Or(r.Remote.Parent, r.Remote.Mark.Address)
}

// ParentMoved tells a member that its enrollment has a new address.
type ParentMoved struct{ From, To resource.Address }

func (e ParentMoved) apply(t *transition) error {
	if t.Owner.In("") == ParentOwner(e.From) {
		t.Owner = ParentOwner(e.To).In(t.Owner.Team())
	}
	return nil
}

// MembersMoved says that every member has had ParentMoved.
type MembersMoved struct{}

func (MembersMoved) apply(t *transition) error {
	t.Remote.Parent = t.Address()
	return nil
}
