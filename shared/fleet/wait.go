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

// decision thins the rounds out as the wait goes on.
func (w watch) decision(self *state.Record) provider.Decision {
	waited := time.Duration(self.Waited) * time.Second
	return provider.Wait(min(max(waited/2, time.Second), 2*time.Minute), "waiting for "+Count(w.Working, w.Noun)).UpTo(time.Duration(w.Since)*time.Second + patience)
}

// isUneventful reports whether nothing has called for a look, and the watched members are all still at work.
func (m Members) isUneventful(ctx context.Context, self *state.Record, w watch) (bool, error) {
	if len(w.Members) == 0 || self.Queued != nil || time.Duration(self.Waited-w.Since)*time.Second > patience*2/3 {
		return false, nil
	}
	records, err := m.Read(ctx, w.Members...)
	return !slices.ContainsFunc(w.Members, func(a resource.Address) bool { return !records[a].Live() || !records[a].Busy() }), err
}
