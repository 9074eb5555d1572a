package eks

import (
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// coverage is the part of a document that decides which registrations stay. It
// tells those that an edit removes from those whose cluster has changed.
type coverage struct {
	Connections []string          `json:"connections"`
	Targets     []string          `json:"targets"`
	MatchTags   map[string]string `json:"matchTags,omitempty"`
	Destroys    bool              `json:"destroys,omitempty"`
}

func (c *comparison) coverage() *coverage {
	covered := &coverage{Connections: c.Spec.connections(c.Connection.Name), MatchTags: c.Spec.MatchTags, Destroys: c.OnDelete == resource.Destroy}
	for _, t := range c.Spec.targets() {
		covered.Targets = append(covered.Targets, t.String())
	}
	return covered
}

// keeps takes the tags of the child's cluster, if it was seen.
func (covered coverage) keeps(child registration, now cluster) bool {
	return slices.Contains(covered.Targets, child.String()) && slices.Contains(covered.Connections, child.via) &&
		(!covered.Destroys || !now.running || spec{MatchTags: covered.MatchTags}.matches(now.tags))
}

// weighEdit gives massDelete if the document destroys too much of what the last
// agreed one kept. Once it is let through, maxRemovals alone paces the removals.
func (c *comparison) weighEdit() (consequences []provider.Consequence) {
	if c.Deleting {
		return nil
	}
	var destroyed []string
	for _, ch := range c.changes {
		if ch.move != leaves || ch.gone {
			continue
		}
		// A record from before coverage was kept has only its generation to go by.
		address, agreed := ch.document.Address(), c.Memory.Agreed
		if agreed == nil && !c.Settled || agreed != nil && agreed.keeps(c.registrations[address], c.cluster(ch.cluster)) {
			destroyed = append(destroyed, string(address))
		}
	}
	if provider.MassDelete(len(destroyed), c.members) {
		mass := provider.Holding(events.MassDelete, "this edit destroys %d of the enrollment's %d registrations: %s", len(destroyed), c.members, some(destroyed)).About(destroyed...)
		mass.Guards = c.guards
		if consequences = append(consequences, mass); c.IsHeld(mass) {
			return consequences
		}
	}
	// What the edit does to an account that could not be read is yet to be weighed.
	if len(consequences) > 0 || !slices.ContainsFunc(c.accounts, func(a *account) bool { return a.err != nil }) {
		c.Memory.Agreed = c.coverage()
	}
	return consequences
}

// cluster is empty for one that was not seen.
func (v seen) cluster(id clusterID) cluster {
	if i := slices.IndexFunc(v.accounts, func(a *account) bool { return a.place == id.place }); i >= 0 {
		return v.accounts[i].clusters[id.name]
	}
	return cluster{}
}
