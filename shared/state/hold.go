package state

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/provider"
)

const longestConsequence = 1200

// Weigh gives the consequences of a look's decision as users see them. Plans and runs both use it.
func (r *Record) Weigh(look Look) (weighed []events.Consequence) {
	all := look.Consequences
	if r.Deleting && r.Imposed != nil && !look.Upkeep {
		all = append(slices.Clip(all), provider.Foreseen(*r.Imposed))
	}
	for _, c := range all {
		subject := r.Context()
		subject.Guards = look.Guards
		shown := events.Consequence{Name: c.Name, Held: subject.IsHeld(c), Message: shorten(Printable(c.Message), longestConsequence), ID: c.ID}
		if shown.Held {
			shown.ApproversOf = subject.GuardsOf(c)
		}
		weighed = append(weighed, shown)
	}
	return weighed
}

// Holds gives the consequences that keep a look's step from being taken.
func (r *Record) Holds(look Look) []events.Consequence {
	if look.Action != provider.ActionStep {
		return nil
	}
	return slices.DeleteFunc(r.Weigh(look), func(c events.Consequence) bool { return !c.Held })
}

// GuardsOf names the connections whose approvers must accept some consequences.
func GuardsOf(consequences []events.Consequence) (guards []string) {
	for _, c := range consequences {
		guards = union(guards, c.ApproversOf)
	}
	return guards
}

// acceptApproval takes an approval only for exactly what the change is held for now.
// The door has checked that the caller is an approver of what it countersigns.
func (t *transition) acceptApproval(req Request) error {
	held := t.Held()
	if len(held) == 0 {
		return &Rejection{Message: fmt.Sprintf("%s is %s and not held, so there is nothing to approve", t.Address(), t.Status())}
	}
	var accepted []string
	for _, c := range held {
		guarded := len(c.ApproversOf) > 0
		switch {
		case !slices.Contains(req.Approved, c.ID), guarded && !slices.Contains(req.Countersigned, c.ID):
			return &Rejection{Message: fmt.Sprintf("%s is now held for something else than was approved (%s: %s); look, and approve again", t.Address(), c.Name, c.Message)}
		case guarded && slices.ContainsFunc(req.AskedBy, func(role string) bool { return slices.Contains(t.AskedBy, role) }):
			return &Rejection{Message: fmt.Sprintf("%s asked for this change, so another of the approvers of connection %s must approve it", req.AskedBy[0], strings.Join(c.ApproversOf, " and "))}
		case guarded:
			t.Countersigned = union(t.Countersigned, []string{c.ID})
		}
		t.Approved, accepted = union(t.Approved, []string{c.ID}), append(accepted, c.Name+": "+c.Message)
	}
	t.log(Entry{What: WhatApproval, Origin: req.Origin, Message: "approved " + strings.Join(accepted, "; ")})
	t.ask(req.Asker)
	t.enqueue(Cause{Reason: Requested})
	return nil
}

// HeldFor is the result of a change that is held for some consequences.
func HeldFor(held []events.Consequence) Result {
	return Result{Phase: Waiting, Cause: Cause{Reason: ConsequenceHeld, Key: namesOf(held)}, Held: held}
}

// namesOf gives consequences' names as --allow takes them.
func namesOf(consequences []events.Consequence) string {
	var names []string
	for _, c := range consequences {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}
