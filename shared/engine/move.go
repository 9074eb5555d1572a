package engine

import (
	"bytes"
	"cmp"
	"context"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// reclaim deals with an address that is applied again after its object went to another.
func (o *round) reclaim(ctx context.Context) error {
	r := o.r
	if r.Successor == "" {
		return nil
	}
	successor, err := o.Store.Record(ctx, r.Successor)
	if err != nil {
		return err
	}
	if successor.Live() && successor.Remote.Mark == r.Remote.Mark && r.Successor == r.Predecessor && successor.Successor == "" {
		return o.takeOver(ctx, successor)
	}
	return o.apply(state.Reclaimed{Successor: successor, Mark: o.NewMark(r.Address())})
}

// followMove carries out a document's movedFrom.
func (o *round) followMove(ctx context.Context) error {
	if !o.r.AwaitsMove(o.r.Document) {
		return nil
	}
	old, err := o.Store.Record(ctx, o.r.Document.MovedFrom)
	if err == nil {
		err = o.apply(state.MoveChecked{Old: old})
	}
	if err != nil || o.over() || !old.Live() {
		return err
	}
	return o.takeOver(ctx, old)
}

// followRename takes over the object of a stack's resource that has been renamed.
func (o *round) followRename(ctx context.Context) error {
	if o.r.Predecessor == "" || o.r.Remote.MayExist() {
		return nil
	}
	old, err := o.Store.Record(ctx, o.r.Predecessor)
	if err == nil && o.r.IsRenameOf(old) && (old.Successor != "" || o.meansSameObject(old.Document)) {
		return o.takeOver(ctx, old)
	}
	return err
}

// meansSameObject is true where the document's name says nothing of the object:
// the kind's objects have no name, or spec.name gives it and nothing else changes.
// Other renames are recognised by their claims.
func (o *round) meansSameObject(old resource.Document) bool {
	doc := o.r.Document
	kind, _ := o.Kinds.Kind(doc.Kind)
	_, named := kind.Spec.Field("name")
	sameImport := doc.Import == "" || doc.Import == old.Import
	return sameImport && (!named || state.SpecName(doc) != nil && bytes.Equal(doc.Spec, old.Spec))
}

// takeOver gives the record old's object and history, in one write of both.
func (o *round) takeOver(ctx context.Context, old *state.Record) error {
	left, _, err := o.Engine.apply(old, state.MovedOut{To: o.r})
	if err := cmp.Or(err, o.apply(state.MovedIn{Old: old})); err != nil || o.over() {
		return err
	}
	o.other = &Rewrite{Before: old, After: left}
	return cmp.Or(o.write(ctx), errReadAgain)
}

// handBack undoes a rename that is rolled back by deleting the new name, while
// the old one is still in its stack.
func (o *round) handBack(ctx context.Context) error {
	if o.r.Predecessor == "" || o.r.Successor != "" {
		return nil
	}
	old, err := o.Store.Record(ctx, o.r.Predecessor)
	if err != nil || !old.Live() {
		return err
	}
	if err := o.apply(state.RenameUndone{Old: old}); err != nil {
		return err
	}
	back, commands, err := o.Engine.apply(old, state.HandedBack{From: o.r})
	if err == nil && !back.Same(old) {
		o.other, o.commands = &Rewrite{Before: old, After: back}, append(o.commands, commands...)
	}
	return err
}

// gatherMembers makes the record the owner of the members that its object had
// under another address.
func (o *round) gatherMembers(ctx context.Context) error {
	kind, _ := o.Kinds.Kind(o.r.Document.Kind)
	moved := state.ParentMoved{From: o.r.FormerParent(), To: o.r.Address()}
	if len(kind.Members) == 0 || moved.From == moved.To {
		return nil
	}
	for _, prefix := range kind.Members {
		for member, err := range o.Store.Records(ctx, prefix) {
			if err == nil && member.Owner == state.ParentOwner(moved.From).In(o.r.Owner.Team()) {
				_, _, err = o.update(ctx, member.Address(), member, moved)
			}
			if err != nil {
				return err
			}
		}
	}
	return o.apply(state.MembersMoved{})
}
