package eks

import (
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
)

// releaseOrHold lets a held child go on if the enrollment, or its request, allows
// all that it is held for.
func (c *comparison) releaseOrHold(child registration) {
	stillHeld := func(held events.Consequence) bool {
		return len(held.ApproversOf) > 0 || !c.Allows(held.Name) && !slices.Contains(c.Approved, held.ID)
	}
	if slices.ContainsFunc(child.held, stillHeld) {
		c.held = append(c.held, child)
		return
	}
	c.changes = append(c.changes, change{move: retried, cluster: child.cluster, document: child.document})
}

// reportHeld gives the enrollment's way to go on, as no one else may edit a child's document.
func (c *comparison) reportHeld() {
	if len(c.held) == 0 {
		return
	}
	var names, guards []string
	for _, child := range c.held {
		for _, held := range child.held {
			names, guards = append(names, held.Name), append(guards, held.ApproversOf...)
		}
	}
	list := strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
	way := c.WayToAllow("the enrollment", list, nil)
	if len(guards) > 0 {
		way = "one of the approvers of connection " + some(guards) + " runs muster approve for each"
	} else if len(c.Guards) > 0 {
		way = "run muster approve for each"
	}
	c.problem("Held:"+list, "%s held for %s. To go on, %s", count(len(c.held), "registration"), list, way)
	for _, child := range c.held {
		for _, held := range child.held {
			c.problem("Held:"+string(child.document.Address()), "%s: %s", child.document.Address(), held.Message)
		}
	}
}

// holdsOwnChange reports whether a change that this run was asked for is held in
// a child, so that a stack must not go on as if it had been made.
func (c *comparison) holdsOwnChange() bool {
	began := c.lease().StartedAt.Truncate(time.Millisecond)
	return c.isAsked() && slices.ContainsFunc(c.held, func(child registration) bool { return !child.askedAt.Before(began) })
}
