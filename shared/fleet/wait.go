package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const (
	// patience outlasts any member's own, and starts afresh whenever one finishes.
	patience = 3 * time.Hour
	// manyWorking members are not all looked at in every round.
	manyWorking = 50
	mostWatched = 5
)

// watch is how a run waits for its members.
type watch struct {
	Working int    `json:"working"`
	Noun    string `json:"noun"`
	// Since is how long the run had waited, in seconds, when their number last changed.
	Since int `json:"since,omitempty"`
	// Members are a few that come late in line. A look reads the whole fleet, and is put off until one of them is done.
	Members []resource.Address `json:"members,omitempty"`
	// Gathering, unless it is zero, is the generation for which even new clusters wait until one of Members has a slot.
	Gathering int64 `json:"gathering,omitempty"`
}

// await begins or renews a wait.
func (r *Roster) await(before watch) provider.Decision {
	w := watch{Working: max(r.Working, r.Awaited), Noun: r.Noun, Since: r.Self.Waited}
	if w.Working == before.Working {
		w.Since = min(before.Since, w.Since)
	}
	if len(r.working) > manyWorking {
		slices.SortStableFunc(r.working, func(a, b Member) int { return a.AskedAt.Compare(b.AskedAt) })
		for _, m := range r.working[len(r.working)*3/4:][:mostWatched] {
			w.Members = append(w.Members, m.Address())
		}
	}
	r.Memory.Watch = w
	return w.decision(r.Self)
}

// gather lets the clusters that keep arriving share one look, as their members would only queue behind those just sent.
func (r *Roster) gather() {
	if r.Self.Queued == nil {
		return
	}
	sent := slices.DeleteFunc(slices.Clone(r.Changes), func(c Change) bool { return c.Move != Joins || len(c.Dependencies()) > 0 })
	if r.Working+len(sent) <= manyWorking {
		return
	}
	r.Memory.Watch = watch{Working: r.Working + len(r.Changes), Noun: r.Noun, Since: r.Self.Waited, Gathering: r.Self.Generation}
	for _, c := range sent[max(0, len(sent)-mostWatched):] {
		r.Memory.Watch.Members = append(r.Memory.Watch.Members, c.Address())
	}
}

// decision thins the rounds out as the wait goes on.
func (w watch) decision(self *state.Record) provider.Decision {
	waited := time.Duration(self.Waited) * time.Second
	return provider.Wait(min(max(waited/2, time.Second), 2*time.Minute), "waiting for "+Count(w.Working, w.Noun)).UpTo(time.Duration(w.Since)*time.Second + patience)
}

// isUneventful reports whether nothing has called for a look that cannot wait, and no watched member has moved on.
func (m Members) isUneventful(ctx context.Context, self *state.Record, w watch) (bool, error) {
	gathering := w.Gathering == self.Generation && !self.Deleting
	if len(w.Members) == 0 || self.Queued != nil && !gathering || time.Duration(self.Waited-w.Since)*time.Second > patience*2/3 {
		return false, nil
	}
	records, err := m.Read(ctx, w.Members...)
	return !slices.ContainsFunc(w.Members, func(a resource.Address) bool {
		return !records[a].Live() || !records[a].Busy() || gathering && !records[a].AwaitsSlot()
	}), err
}
