package state

import (
	"fmt"
	"strings"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
)

// Owner is who may change an address. Empty is nobody in particular. A team's sets are its
// own, as in team:checkout/set:web, so no set's name leads out of a team.
type Owner string

// SetOwner is the owner of what apply --set NAME made.
func SetOwner(name string) Owner {
	if name == "" {
		return ""
	}
	return Owner("set:" + name)
}

// StackOwner is the owner of what a stack's resource made.
func StackOwner(stackID, logicalID string) Owner { return Owner("stack:" + stackID + "#" + logicalID) }

// ParentOwner is the owner of what an enrollment or a template made. In gives that of a team's.
func ParentOwner(parent resource.Address) Owner {
	if parent.Kind() == resource.Template {
		return Owner("template:" + parent)
	}
	return Owner("enrollment:" + parent)
}

// In gives the owner within a team, which may be none.
func (o Owner) In(team string) Owner {
	if _, local := o.parts(); team == "" {
		return local
	} else if local != "" {
		team += "/" + string(local)
	}
	return Owner("team:" + team)
}

func (o Owner) parts() (team string, local Owner) {
	rest, inTeam := strings.CutPrefix(string(o), "team:")
	if !inTeam {
		return "", o
	}
	team, rest, _ = strings.Cut(rest, "/")
	return team, Owner(rest)
}

// Team names the owner's team, or is empty.
func (o Owner) Team() string {
	team, _ := o.parts()
	return team
}

// Set names the owner if it is a set, and is otherwise empty.
func (o Owner) Set() string {
	if name, ok := strings.CutPrefix(string(o.In("")), "set:"); ok {
		return name
	}
	return ""
}

// Parent is the owner's address if it is an enrollment or a template.
func (o Owner) Parent() (resource.Address, bool) {
	sort, address, _ := strings.Cut(string(o.In("")), ":")
	return resource.Address(address), sort == "enrollment" || sort == "template"
}

func (o Owner) isStack() bool { return strings.HasPrefix(string(o), "stack:") }

// IsDeclarative is true of a stack, an enrollment and a template, which would make a resource again if it changed hands.
func (o Owner) IsDeclarative() bool { return o.In("") != SetOwner(o.Set()) }

func (o Owner) String() string {
	switch team, local := o.parts(); {
	case o == "":
		return "no set, stack or enrollment"
	case team != "" && local != "":
		return local.String() + " of team " + team
	}
	return strings.Replace(string(o), ":", " ", 1)
}

// Short is the owner for a column, such as set:web or team:checkout/template:shop.
func (o Owner) Short() string {
	team, local := o.parts()
	if parent, isMember := o.Parent(); isMember {
		sort, _, _ := strings.Cut(string(local), ":")
		local = Owner(sort + ":" + parent.Name())
	} else if local.isStack() {
		local = Owner(local.party())
	}
	return string(local.In(team))
}

// taken is all that a team is told of what it cannot see.
func taken(address resource.Address) *Rejection {
	return &Rejection{Message: fmt.Sprintf("%s is not the team's, and a team may touch only its own resources; an applier can hand it over with muster transfer, and a new resource needs another name", address)}
}

// CheckOwner lets a set gather what its team, or nobody, applied without one; nothing else
// changes hands. The record may be nil.
func (r *Record) CheckOwner(verb Verb, owner Owner) error {
	if !r.Live() || r.Owner == owner && !r.Unreadable() {
		return nil
	}
	team, set := r.Owner.Team(), r.Owner.Set()
	remedy := "change it there, or pick another name"
	switch {
	case owner.Team() != "" && owner.Team() != team:
		return taken(r.Address())
	case r.Unreadable():
		return &Rejection{Message: r.Message()}
	case owner.Team() != team:
		remedy = "an applier can take it over with: muster transfer " + shell.Quote(r.Address()) + " --set NAME"
	case r.Owner.In("") == "" && (verb == VerbRelease || verb == VerbApply && owner.Set() != ""):
		return nil
	case r.Owner.In("") == "":
		return &Rejection{Message: fmt.Sprintf("%s exists already and was not made by %s; pick another name, or release and import it", r.Address(), owner)}
	case set != "":
		remedy = "pass --set " + shell.Quote(set)
	}
	if verb == VerbRelease {
		remedy += "; to release it all the same, pass --force"
	}
	return &Rejection{Message: fmt.Sprintf("%s belongs to %s; %s", r.Address(), r.Owner, remedy)}
}

func (t *transition) acceptTransfer(req Request) error {
	if t.Owner.IsDeclarative() {
		return &Rejection{Message: fmt.Sprintf("%s belongs to %s, which would take it for lost; release it with --force, and import it", t.Address(), t.Owner)}
	}
	if t.Deleting {
		return &Rejection{Message: fmt.Sprintf("%s is being deleted", t.Address())}
	}
	if former := t.Owner.Team(); former != "" && former != req.To.Team() {
		// Neither team's entry names the other.
		t.log(Entry{What: WhatRequest, Origin: req.Origin, Message: "transferred away from team " + former})
	}
	t.Owner = req.To
	t.log(Entry{What: WhatRequest, Origin: req.Origin, Message: "transferred to " + req.To.String()})
	t.post(Message{Type: Taken, Outcome: new(t.Outcome()), Askers: []Asker{req.Asker}})
	if t.Document.Kind == resource.Template {
		// Its members go with it.
		t.enqueue(Cause{Reason: Rechecking})
	}
	return nil
}
