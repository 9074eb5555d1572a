package state_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func after(t *testing.T, r state.Record, events ...state.Event) (_ state.Record, commands []state.Command) {
	t.Helper()
	for _, event := range events {
		var err error
		if r, commands, err = state.Apply(r, event, start); err != nil {
			t.Fatalf("%T: %v", event, err)
		}
	}
	return r, commands
}

func readyTemplate(t *testing.T) state.Record {
	t.Helper()
	doc := document("1", func(d *resource.Document) { d.Kind = "fleet.Template" })
	r, _ := after(t, state.Unused(doc.Address()), request(state.VerbApply, 1, doc), leased, polled, done)
	return r
}

func arrives(cluster int) state.Event { return state.Nudged{Cluster: strconv.Itoa(cluster)} }

func TestAFloodOfClustersStopsWritingAndIsLookedAtAfterwards(t *testing.T) {
	running, _ := after(t, readyTemplate(t), arrives(0), leased, polled)
	flooded, writes := running, 0
	for cluster := range 1000 {
		next, _ := after(t, flooded, arrives(cluster+1))
		if !next.Same(&flooded) {
			writes++
		}
		flooded = next
	}
	if writes > 60 {
		t.Errorf("1,000 clusters wrote the record %d times", writes)
	}
	// Clusters that arrive during either of these rounds leave no trace, so another must follow.
	for name, round := range map[string]struct {
		from   state.Record
		events story
	}{
		"the round under way": {running, story{done, state.NudgedMeanwhile{Read: &running, Newest: &flooded}}},
		"the next round":      {flooded, story{polled, done}},
	} {
		r, _ := after(t, round.from, round.events...)
		if r, _ = after(t, r, leased, polled); r.Lease == nil || r.Focus() != nil {
			t.Errorf("after %s: lease %v with focus %q, want a run that looks at everything", name, r.Lease, r.Focus())
		}
		if r, _ = after(t, r, done); r.Busy() {
			t.Errorf("after %s and one more, the template is still busy", name)
		}
	}
}

func TestWhoeverWidensAQueuedFocusDispatches(t *testing.T) {
	queued, _ := after(t, readyTemplate(t), arrives(0))
	for cluster, want := range []bool{false, true} {
		if _, commands := after(t, queued, arrives(cluster)); slices.Contains(commands, state.Command(state.Dispatch{Via: via})) != want {
			t.Errorf("cluster %d gave %v", cluster, commands)
		}
	}
}
