package eks

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const enrollmentsAtOnce = 4

// seen is all that an enrollment decides on.
type seen struct {
	// self is the enrollment's own record: empty in the plan of a new one.
	self          state.Record
	registrations map[resource.Address]registration
	accounts      []*account
	// directories has only the targets that a cluster is about to join.
	directories map[target]directory
	// guards names the targets that have approvers. It is read only if an edit has yet to be weighed.
	guards []string
	// inRun says that the look is a run's, which can wait for members. A list's cannot.
	inRun bool
	// planned says that the members' changes are to be shown. To a sweep they are upkeep, and no drift.
	planned bool
	// foreseen is what the plans of the registrations that change say. Only a plan has it.
	foreseen []apiv1.Planned
}

// Observe fails only if Muster's own table does. An account or a target that
// cannot be read is noted, so that it does not hold up the others.
func (e enrollment) Observe(ctx context.Context, s *subject) (seen, error) {
	view := seen{inRun: true, registrations: map[resource.Address]registration{}, directories: map[target]directory{}}
	self, err := e.members.Record(ctx, s.StoredAs)
	if err != nil {
		return view, err
	}
	if self.Live() {
		view.self = *self
	}
	known := map[place][]string{}
	for _, kind := range []string{argoCDCluster, rancherCluster} {
		for r, err := range e.members.OfKind(ctx, kind) {
			if err != nil {
				return view, err
			}
			reg := registrationOf(r)
			if view.registrations[r.Address()] = reg; reg.owner == state.ParentOwner(s.StoredAs) {
				known[reg.cluster.place] = append(known[reg.cluster.place], reg.cluster.name)
			}
		}
	}
	if s.Deleting {
		return view, nil
	}
	if !s.Settled {
		if view.guards, err = e.guardsOf(ctx, view, state.ParentOwner(s.StoredAs)); err != nil {
			return view, err
		}
	}
	view.accounts = e.readFleet(ctx, s.Spec.connections(s.Connection.Name), known)
	for _, t := range s.Spec.targets() {
		if slices.ContainsFunc(view.matching(s.Spec), func(c reached) bool { return view.lacks(t, c.clusterID) }) {
			view.directories[t] = e.readDirectory(ctx, t)
		}
	}
	return view, nil
}

// guardsOf names the connections with approvers that an enrollment's registrations are in.
func (e enrollment) guardsOf(ctx context.Context, view seen, owner state.Owner) (guards []string, err error) {
	used := map[string]bool{}
	for _, child := range view.registrations {
		used[child.String()] = used[child.String()] || child.owner == owner
	}
	connections, err := e.members.Connections(ctx)
	for _, c := range connections {
		if used[string(c.Key())] {
			guards = append(guards, c.Guards()...)
		}
	}
	return guards, err
}

// List looks at the enrollments side by side, as each may wait for a slow account.
func (e enrollment) List(ctx context.Context, _ connection.Connection, subjects []*subject) ([]provider.Observation[seen], error) {
	sightings := make([]provider.Observation[seen], len(subjects))
	var group errgroup.Group
	group.SetLimit(enrollmentsAtOnce)
	for i, s := range subjects {
		group.Go(func() error {
			sightings[i].Seen, sightings[i].Err = e.survey(ctx, s)
			return nil
		})
	}
	return sightings, group.Wait()
}

// survey gives an error where it could not look and has nothing else to do, so
// that a sweep says Unknown. An enrollment that already waits is the exception,
// as only a run can change its message.
func (e enrollment) survey(ctx context.Context, s *subject) (seen, error) {
	view, err := e.Observe(ctx, s)
	if view.inRun, view.planned = false, s.Purpose == provider.ForPlan; err == nil && view.planned {
		view.foreseen, err = e.planMembers(ctx, compare(s, view, e.Reader()))
	}
	if err != nil || !view.inDoubt() {
		return view, err
	}
	trial := *s // Next changes the memory, and is called again
	next := e.Next(&trial, view)
	news := !view.planned && view.self.Status() == state.Waiting && !view.self.WaitsFor(state.WaitFor(next))
	if next.Action == provider.ActionPark && !news {
		return view, errors.New(next.Message)
	}
	return view, nil
}

// reached is a cluster and the connection that it was seen through.
type reached struct {
	cluster
	via *account
}

// matching lists the clusters that should be registered.
func (v seen) matching(s spec) []reached {
	var all []reached
	for _, a := range v.accounts {
		for _, name := range sortedKeys(a.clusters) {
			if c := a.clusters[name]; c.running && s.matches(c.tags) {
				all = append(all, reached{c, a})
			}
		}
	}
	return all
}

func (v seen) lacks(t target, id clusterID) bool {
	_, has := v.registrations[t.addressOf(id)]
	return !has
}

// failures lists what went wrong in looking.
func (v seen) failures() []error {
	var errs []error
	for _, a := range v.accounts {
		errs = append(errs, a.err)
	}
	for _, d := range v.directories {
		errs = append(errs, d.err)
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func (v seen) inDoubt() bool { return len(v.failures()) > 0 }
