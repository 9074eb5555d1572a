package fleet

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
	"github.com/muster/muster/shared/state"
)

// StepSubmit is a parent's one step.
const StepSubmit = "submit"

const parentsAtOnce = 4

// Memory is what is kept of a parent.
type Memory struct {
	// Agreed is what the last document that was let through covered.
	Agreed  *Coverage `json:"agreed,omitempty"`
	Rollout Rollout   `json:"rollout,omitzero"`
	// Mixed says that not every cluster's registrations name each other, so that one cannot be judged alone.
	Mixed bool `json:"mixed,omitempty"`
	// Joined counts the clusters that a step has added since the outputs were stored.
	Joined int `json:"joined,omitempty"`
	runMemory
}

// runMemory lasts for one run.
type runMemory struct {
	Run string `json:"run,omitempty"`
	// Leaving caps the run's removals, and so those of the sweep that started it.
	Leaving []string `json:"leaving,omitempty"`
	// Troubled counts the last looks in a row that met an error which may pass.
	Troubled int `json:"troubled,omitempty"`
	// Whole keeps the run looking at every cluster, whatever its focus.
	Whole bool  `json:"whole,omitempty"`
	Watch watch `json:"watch,omitzero"`
}

// Rollout is how far a template's change has gone.
type Rollout struct {
	// Digest stands for the change.
	Digest string `json:"digest,omitempty"`
	// Passed counts the waves that have gone well, and Done says that all have.
	Passed int  `json:"passed,omitempty"`
	Done   bool `json:"done,omitempty"`
	// Excused holds digests of the clusters that were failing before the change.
	Excused []string `json:"excused,omitempty"`
}

// Subject is a parent as its source sees it.
type Subject[Spec any] = provider.Subject[Spec, Memory]

// Source is what a kind with members implements.
type Source[Spec, Seen any] interface {
	Describe() resource.Kind
	// Look fails only if Muster's own table does. What else cannot be read goes in Seen, so
	// that it holds up nothing else. Given a focus, it looks at those clusters alone.
	Look(ctx context.Context, s *Subject[Spec], focus []string) (Seen, error)
	Compare(spec Spec, seen Seen, into *Roster)
}

// Sight is all that a parent decides on.
type Sight[Seen any] struct {
	Seen Seen
	Self state.Record
	// InRun, Focused and Planned say that the look is a run's, at some clusters only, or a plan's.
	InRun, Focused, Planned bool
	// uneventful says that there was no look, as the run only waits.
	uneventful bool
	// guarded names the connections that have approvers. It is read only if an edit has yet to be weighed.
	guarded []string
	// plans are those of the members that change. Only a plan has them.
	plans []apiv1.Planned
}

// Kind is the provider.Kind of a source.
type Kind[Spec, Seen any] struct {
	Source[Spec, Seen]
	Members Members
}

// Roster compares a sight's clusters with its members.
func (k Kind[Spec, Seen]) Roster(s *Subject[Spec], sight Sight[Seen]) *Roster {
	memory := s.Memory
	r := &Roster{Context: s.Context, Memory: &memory, Self: &sight.Self, reader: k.Members.Reader(), inRun: sight.InRun}
	if run := r.lease().Run; run != memory.Run || !r.inRun {
		memory.runMemory = runMemory{Run: run}
	}
	k.Compare(s.Spec, sight.Seen, r)
	if r.reportHeld(); r.failed > 0 {
		r.Problem("MembersFailed", "Once the cause is gone, muster retry %s tries every failed %s again", shell.Quote(s.Address), r.Noun)
	}
	return r
}

// Observe keeps to the run's focus, if all that has happened there is that clusters have arrived.
func (k Kind[Spec, Seen]) Observe(ctx context.Context, s *Subject[Spec]) (sight Sight[Seen], err error) {
	self, err := k.Members.Read(ctx, s.StoredAs)
	if err != nil {
		return sight, err
	}
	if sight.InRun = true; self[s.StoredAs].Live() {
		sight.Self = *self[s.StoredAs]
	}
	if s.Purpose == provider.ForRun && sight.Self.HeldBy(s.Memory.Run) {
		if sight.uneventful, err = k.Members.isUneventful(ctx, &sight.Self, s.Memory.Watch); sight.uneventful || err != nil {
			return sight, err
		}
	}
	inOrder := s.Settled && sight.Self.Result.Phase == state.Ready && len(sight.Self.Askers) == 0
	if whole := s.Memory.Whole && sight.Self.HeldBy(s.Memory.Run); s.Focus != nil && inOrder && !whole {
		sight.Seen, err = k.Look(ctx, s, slices.Compact(slices.Sorted(slices.Values(s.Focus))))
		if sight.Focused = err != nil || k.Roster(s, sight).isRoutine(); sight.Focused {
			return sight, err
		}
	}
	if !s.Settled && !s.Deleting {
		connections, err := k.Members.AllConnections(ctx)
		if err != nil {
			return sight, err
		}
		for _, c := range connections {
			sight.guarded = append(sight.guarded, c.Guards()...)
		}
	}
	sight.Seen, err = k.Look(ctx, s, nil)
	return sight, err
}

func (r *Roster) isRoutine() bool {
	return !r.NeedsAll && len(r.Problems)+len(r.Warnings)+len(r.Failures)+len(r.Later)+r.Awaited == 0 &&
		!slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Move != Joins })
}

// List looks at the parents side by side, as each may wait for a slow server.
func (k Kind[Spec, Seen]) List(ctx context.Context, _ connection.Connection, subjects []*Subject[Spec]) ([]provider.Observation[Sight[Seen]], error) {
	sightings := make([]provider.Observation[Sight[Seen]], len(subjects))
	var group errgroup.Group
	group.SetLimit(parentsAtOnce)
	for i, s := range subjects {
		group.Go(func() error {
			sightings[i].Seen, sightings[i].Err = k.survey(ctx, s)
			return nil
		})
	}
	return sightings, group.Wait()
}

// survey gives an error where it could not look and has nothing else to do, so that a sweep says
// Unknown. A parent that already waits is the exception, as only a run can change its message.
func (k Kind[Spec, Seen]) survey(ctx context.Context, s *Subject[Spec]) (Sight[Seen], error) {
	s.Focus = nil
	sight, err := k.Observe(ctx, s)
	if err != nil {
		return sight, err
	}
	sight.InRun, sight.Planned = false, s.Purpose == provider.ForPlan
	r := k.Roster(s, sight)
	if sight.Planned {
		sight.plans, err = k.Members.plan(ctx, r)
	}
	if err != nil || len(r.Failures) == 0 {
		return sight, err
	}
	trial := *s // Next changes the memory, and is called again
	next := k.Next(&trial, sight)
	news := !sight.Planned && sight.Self.Status() == state.Waiting && !sight.Self.WaitsFor(state.WaitFor(next))
	if next.Action == provider.ActionPark && !news {
		return sight, errors.New(next.Message)
	}
	return sight, nil
}

// Find finds nothing, as a parent exists only in Muster.
func (Kind[Spec, Seen]) Find(context.Context, connection.Connection, provider.Query) ([]provider.External, error) {
	return nil, nil
}

// CheckEnvelope refuses what makes no sense for a resource that exists only in Muster.
func CheckEnvelope(doc resource.Document, maxRemovals *int) (problems resource.Problems) {
	if doc.Import != "" {
		problems = append(problems, resource.Problem{Field: "import", Cause: "this kind exists only in Muster; an eks.Enrollment takes over registrations with spec.adoptExisting"})
	}
	if doc.ReadOnly {
		problems = append(problems, resource.Problem{Field: "readOnly", Cause: "this kind exists only in Muster, so there is none to look up"})
	}
	if maxRemovals != nil && *maxRemovals < 0 {
		problems = append(problems, resource.Problem{Field: "spec.maxRemovals", Cause: "give 0 or more"})
	}
	return problems
}
