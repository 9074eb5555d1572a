package fleet

import (
	"fmt"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
)

// DefaultMaxRemovals is how many clusters may leave in one sweep or run.
const DefaultMaxRemovals = 10

// Coverage is the part of a document that decides which members stay. It tells those
// that an edit removes from those whose cluster has changed.
type Coverage struct {
	Connections []string `json:"connections"`
	// Targets are an enrollment's Argo CD and Rancher, or a template's resources.
	Targets  []string          `json:"targets"`
	Match    resource.Selector `json:"matchTags,omitempty"`
	Destroys bool              `json:"destroys,omitempty"`
}

// Kept reports whether the last document that was let through would keep a member. Labels are
// its cluster's, or nil if that was not seen.
func (r *Roster) Kept(target string, labels map[string]string) bool {
	agreed := r.Memory.Agreed
	if agreed == nil {
		// A record from before coverage was kept has only its generation to go by.
		return !r.Settled
	}
	return slices.Contains(agreed.Targets, target) && (!agreed.Destroys || labels == nil || agreed.Match.Matches(labels))
}

// weighEdit gives massDelete if the document destroys too much of what the last
// agreed one kept. Once it is let through, maxRemovals alone paces the removals.
func (r *Roster) weighEdit(guarded []string) (consequences []provider.Consequence) {
	if r.Deleting {
		return nil
	}
	var destroyed []string
	for _, c := range slices.Concat(r.Changes, r.Later) {
		if c.Move == Leaves && c.ByEdit && c.OnDelete != resource.Retain && !c.ReadOnly {
			destroyed = append(destroyed, string(c.Address()))
		}
	}
	if provider.MassDelete(len(destroyed), r.members) {
		mass := provider.Holding(events.MassDelete, "this edit destroys %d of the %s's %s: %s", len(destroyed), r.sort(), Count(r.members, r.Noun), Some(destroyed)).About(destroyed...)
		mass.Guards = slices.DeleteFunc(slices.Clone(guarded), func(key string) bool { return !slices.Contains(r.vias, connection.Key(key)) })
		if consequences = append(consequences, mass); r.IsHeld(mass) {
			return consequences
		}
	}
	// What the edit does to clusters that could not be seen is yet to be weighed.
	if len(consequences) > 0 || !r.Partial {
		r.Memory.Agreed = &r.Coverage
	}
	return consequences
}

// capRemovals drops the removals that this run has no room for. Deleting the
// parent is a person's own request, and is not capped.
func (r *Roster) capRemovals() {
	if r.Deleting {
		return
	}
	held := map[string]bool{}
	r.Changes = slices.DeleteFunc(r.Changes, func(c Change) bool {
		capped := c.Move == Leaves && c.Capped
		switch id := encode.Digest(c.Cluster); {
		case !capped || slices.Contains(r.Memory.Leaving, id):
		case len(r.Memory.Leaving) < r.MaxRemovals:
			r.Memory.Leaving = append(r.Memory.Leaving, id)
		default:
			held[c.Cluster] = true
		}
		return capped && held[c.Cluster]
	})
	if len(held) > 0 {
		r.Problems = slices.Insert(r.Problems, 0, provider.Condition{Reason: fmt.Sprint("RemovalsCapped:", len(held)), Message: fmt.Sprintf(
			"%s must wait to leave, as one sweep removes at most %d (spec.maxRemovals); to stop that, run: muster pause %s",
			Count(len(held), "cluster"), r.MaxRemovals, shell.Quote(r.Address))})
	}
}
