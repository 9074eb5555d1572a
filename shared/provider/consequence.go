package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/shell"
)

// Consequence is what a kind says follows from a change.
type Consequence struct {
	// Name is one of events.Consequences.
	Name    string
	Message string
	// Holds stops the change unless the document or the request allows Name.
	Holds bool
	// Switched says that a field of the spec allows it.
	Switched bool
	// ID tells one loss from another. See About.
	ID string
	// Guards names connections with approvers, besides the resource's own, that the change reaches.
	Guards []string
	// Unrelated says that what would be lost was not brought about by the Update that a
	// stack is rolling back. Otherwise a rollback is never held.
	Unrelated bool
}

// Holding is a consequence that stops a change until it is allowed.
func Holding(name, format string, args ...any) Consequence {
	return Consequence{Name: name, Message: fmt.Sprintf(format, args...), Holds: true}.About()
}

// About names what would be lost, so that an approval covers that and nothing else.
func (c Consequence) About(lost ...string) Consequence {
	c.ID = encode.Digest(fmt.Sprintf("%s %q", c.Name, slices.Sorted(slices.Values(lost))))
	return c
}

// Foreseen is another resource's consequence, or a stored one, as a kind would give it.
func Foreseen(c events.Consequence) Consequence {
	return Consequence{Name: c.Name, Message: c.Message, Holds: c.Held, ID: c.ID, Guards: c.ApproversOf}
}

// Showing is a consequence that a plan shows, and that stops nothing.
func Showing(name, format string, args ...any) Consequence {
	return Consequence{Name: name, Message: fmt.Sprintf(format, args...)}
}

// Causing adds consequences to a decision.
func (d Decision) Causing(consequences ...Consequence) Decision {
	d.Consequences = append(slices.Clip(d.Consequences), consequences...)
	return d
}

// Allowances are the ways in which a change that would be held goes on.
type Allowances struct {
	// AllowOnce names the consequences that the request under way allows.
	AllowOnce []string `json:"allowOnce,omitempty"`
	// Approved holds the ids of consequences that someone has seen and accepted, and
	// Countersigned those that one of a connection's approvers has.
	Approved      []string `json:"approved,omitempty"`
	Countersigned []string `json:"countersigned,omitempty"`
}

// Allows reports whether the document or the request allows consequences of that name.
func (c *Context) Allows(name string) bool {
	return len(c.Guards) == 0 && (slices.Contains(c.Allow, name) || slices.Contains(c.AllowOnce, name))
}

// GuardsOf names the connections whose approvers must accept a consequence.
func (c *Context) GuardsOf(consequence Consequence) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Guards, consequence.Guards))))
}

// IsHeld reports whether a consequence stops the change.
func (c *Context) IsHeld(consequence Consequence) bool {
	switch {
	case !consequence.Holds, c.Rollback && !consequence.Unrelated, slices.Contains(c.Countersigned, consequence.ID):
		return false
	case len(c.GuardsOf(consequence)) > 0:
		return true
	}
	return !consequence.Switched && !c.Allows(consequence.Name) && !slices.Contains(c.Approved, consequence.ID)
}

// AnyHeld reports whether one of some consequences stops the change.
func (c *Context) AnyHeld(consequences []Consequence) bool {
	return slices.ContainsFunc(consequences, c.IsHeld)
}

// NeedsForecast tells Observe and List whether a consequence is worth the calls that
// it takes to find it. A plan shows every one. Otherwise it matters only if it holds,
// is not allowed, and follows from a change that will be made.
func (c *Context) NeedsForecast(name string, holds bool) bool {
	return c.Purpose == ForPlan || holds && !c.Allows(name) && !c.KeepDrift
}

// MassDelete reports whether destroying so many of a whole's members is held.
func MassDelete(destroyed, members int) bool { return destroyed > 5 && destroyed*5 > members }

// WayToAllow says how a held change goes on. Guards names the connections whose approvers must
// agree. A stack has been answered by then and is rolling back, so no later request is a way for it.
func (c *Context) WayToAllow(where, names string, guards []string) string {
	allow := fmt.Sprintf("add allow: [%s] to %s", names, where)
	approvers := "one of the approvers of connection " + strings.Join(guards, " and ")
	switch {
	case len(guards) > 0 && c.InStack:
		return approvers + " must approve it, which a stack cannot wait for; move the resource to a document"
	case len(guards) > 0:
		return fmt.Sprintf("%s, in another role than the one that asked, runs: muster approve %s", approvers, shell.Quote(c.Address))
	case c.InStack:
		return allow + ", and update the stack"
	}
	return fmt.Sprintf("%s, or run: muster retry %s --allow %s", allow, shell.Quote(c.Address), names)
}
