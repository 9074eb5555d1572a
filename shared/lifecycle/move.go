package lifecycle

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/shared/resource"
)

// An object changes its address in two ways. With movedFrom, the old address is
// forgotten at once. When a stack renames a resource, the old address stays until
// the stack's clean-up, since a rollback may want the object back.

// errMoved has poll-state read a record again that has just been given an object.
var errMoved = fmt.Errorf("an object has moved: %w", ErrConflict)

// AwaitsMove reports whether a document's movedFrom has yet to take effect on r,
// which may be nil. After that, the old address is free for other uses.
func (r *Record) AwaitsMove(doc resource.Document) bool {
	return doc.MovedFrom != "" && (!r.Live() || r.MovedFrom != doc.MovedFrom)
}

// checkMove refuses to give old's object to a document, whose record may be nil.
func checkMove(old, r *Record, doc resource.Document, owner Owner) error {
	var err error
	switch {
	case r.Live() && r.Remote.mayExist():
		err = fmt.Errorf("%s and %s each have an object; delete or release one, or take movedFrom out", old.Address(), doc.Address())
	case old.Deleting:
		err = fmt.Errorf("%s is being deleted; apply it again first, or take movedFrom out", old.Address())
	case old.Successor != "" && old.Successor != doc.Address():
		err = fmt.Errorf("%s has passed its object to %s", old.Address(), old.Successor)
	default:
		err = cmp.Or(checkOwner(old, VerbApply, owner), checkFixed(old, doc))
	}
	if err != nil {
		return fmt.Errorf("movedFrom: %w", err)
	}
	return nil
}

// keptName is what spec.name defaults to after movedFrom: what it was before.
func keptName(old *Record) (name string) {
	_ = json.Unmarshal(specName(old.Document), &name) // absent, or a reference
	return cmp.Or(name, old.Remote.Name, old.Document.Name)
}

func specName(doc resource.Document) json.RawMessage {
	var spec struct{ Name json.RawMessage }
	_ = json.Unmarshal(doc.Spec, &spec) // a stored spec is an object
	return spec.Name
}

// followMove carries out a move or a rename that the record asks for. It reports
// whether the round is over.
func (o *round) followMove(ctx context.Context) (over bool, err error) {
	r := o.r
	if r.Deleting {
		return false, o.handBack(ctx)
	}
	if r.Successor != "" {
		if over, err := o.reclaim(ctx); over || err != nil {
			return over, err
		}
	}
	if r.AwaitsMove(r.Document) {
		old, err := o.Records.Record(ctx, r.Document.MovedFrom)
		if err != nil {
			return false, err
		}
		if old.Live() {
			if err := checkMove(old, r, r.Document, r.Owner); err != nil {
				o.Desk.fail(r, err.Error(), false)
				return true, nil
			}
			return true, o.takeOver(ctx, old)
		}
		r.MovedFrom = r.Document.MovedFrom
	}
	if r.Predecessor != "" && !r.Remote.mayExist() {
		old, err := o.Records.Record(ctx, r.Predecessor)
		if err != nil {
			return false, err
		}
		if o.isRenameOf(old) && (old.Successor != "" || o.meansSameObject(old.Document)) {
			return true, o.takeOver(ctx, old)
		}
	}
	return false, o.gatherMembers(ctx)
}

// reclaim deals with an address that is applied again after its object went to
// another. If it does not take that back, it starts afresh.
func (o *round) reclaim(ctx context.Context) (over bool, err error) {
	r := o.r
	successor, err := o.Records.Record(ctx, r.Successor)
	switch {
	case err != nil:
		return false, err
	case !successor.Live() || successor.Remote.Mark != r.Remote.Mark:
		r.Remote.Claims = nil
	case r.Successor == r.Predecessor && successor.Successor == "":
		return true, o.takeOver(ctx, successor)
	default:
		r.Remote = Remote{Mark: o.Desk.newMark(r.Address())}
	}
	r.Successor = ""
	return false, nil
}

// isRenameOf reports whether old is the name that the record's stack resource had.
func (o *round) isRenameOf(old *Record) bool {
	r := o.r
	return old.Live() && old.Address() == r.Predecessor && old.Owner == r.Owner && old.Document.Kind == r.Document.Kind &&
		old.Via == r.Via && !r.Remote.mayExist() && !r.Document.ReadOnly && (old.Successor == "" || old.Successor == r.Address())
}

// meansSameObject is true where the document's name says nothing of the object:
// the kind's objects have no name, or spec.name gives it and nothing else changes.
// Other renames are recognised by their claims.
func (o *round) meansSameObject(old resource.Document) bool {
	doc := o.r.Document
	kind, _ := o.Desk.Kinds.Kind(doc.Kind)
	_, named := kind.Spec.Field("name")
	sameImport := doc.Import == "" || doc.Import == old.Import
	return sameImport && (!named || specName(doc) != nil && bytes.Equal(doc.Spec, old.Spec))
}

// takeOver gives the record old's object and history, in one write of both.
func (o *round) takeOver(ctx context.Context, old *Record) error {
	r, desk := o.r, o.Desk
	if old.Lease != nil {
		o.waitPatiently(2, defaultPatience, "waiting for the run of "+string(old.Address())+" to end")
		return nil
	}
	r.Remote, r.Outputs, r.Successor, r.MovedFrom = old.Remote, old.Outputs, "", r.Document.MovedFrom
	if r.Remote.Name = ""; r.MovedFrom == old.Address() {
		r.Remote.Name = keptName(old)
	}
	r.Paused, r.PausedAt = r.Paused || old.Paused, old.PausedAt
	r.Generation, r.ReadyGeneration = max(r.Generation, old.Generation+1), old.ReadyGeneration
	r.History = slices.Concat(old.History, slices.DeleteFunc(r.History, func(e Entry) bool { return slices.Contains(old.History, e) }))
	desk.note(r, "request", "moved from "+string(old.Address()))

	left := old.clone()
	left.Outbox = nil
	if !left.Deleting {
		desk.supersede(left, Request{At: r.RequestedAt})
		left.Queued = nil
	}
	if old.Address() == r.Predecessor {
		left.Successor, left.Predecessor = r.Address(), ""
	} else {
		desk.bury(left, "moved to "+string(r.Address()), false)
	}
	// The old address has no run left to send its last messages.
	r.Outbox, left.Outbox = append(r.Outbox, left.Outbox...), old.Outbox
	if err := o.Records.WriteBoth(ctx, Rewrite{old, left}, Rewrite{o.stored, r}); err != nil {
		return err
	}
	return errMoved
}

// handBack undoes a rename that is rolled back by deleting the new name, while
// the old one is still in its stack.
func (o *round) handBack(ctx context.Context) error {
	r := o.r
	if r.Predecessor == "" || r.Successor != "" {
		return nil
	}
	_, err := o.Desk.update(ctx, r.Predecessor, nil, func(old *Record) error {
		handedOver := old.Live() && old.Successor == r.Address()
		if handedOver && !r.Remote.mayExist() {
			r.Remote, r.Outputs = old.Remote, old.Outputs
		}
		if !old.Live() || old.Deleting || old.Remote.Mark != r.Remote.Mark {
			return nil
		}
		if r.Successor = old.Address(); handedOver {
			name := old.Remote.Name
			old.Remote, old.Remote.Claims, old.Remote.Name, old.Successor = r.Remote, nil, name, ""
			old.Generation, old.Rollback, old.UndoneAt = max(old.Generation, r.Generation)+1, true, time.Time{}
			o.Desk.enqueue(old, "taking its object back")
		}
		return nil
	})
	return err
}

// gatherMembers makes the record the owner of the members that its object had
// under another address.
func (o *round) gatherMembers(ctx context.Context) error {
	r := o.r
	kind, _ := o.Desk.Kinds.Kind(r.Document.Kind)
	former := cmp.Or(r.Remote.Parent, r.Remote.Mark.Address)
	if len(kind.Members) == 0 || former == r.Address() {
		return nil
	}
	for _, memberKind := range kind.Members {
		for member, err := range o.Records.Records(ctx, memberKind+"/") {
			if err == nil && member.Owner == ParentOwner(former) {
				_, err = o.Desk.update(ctx, member.Address(), member, func(member *Record) error {
					if member.Owner == ParentOwner(former) {
						member.Owner = ParentOwner(r.Address())
					}
					return nil
				})
			}
			if err != nil {
				return err
			}
		}
	}
	r.Remote.Parent = r.Address()
	return nil
}
