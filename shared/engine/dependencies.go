package engine

import (
	"context"
	"slices"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// awaitDependencies ends the run while a dependency is not Ready.
func (o *round) awaitDependencies(ctx context.Context) error {
	doc := o.r.Document
	read, err := o.Store.Read(ctx, Want{Addresses: doc.Dependencies()})
	event := state.DependenciesRead{Dependencies: read.Records}
	if err == nil {
		err = o.CheckDependencies(ctx, o.r, read.Records)
	}
	if team.IsDenial(err) {
		return o.apply(state.DependenciesRead{Denial: err})
	}
	if err == nil && len(read.Records.Blockers(doc)) > 0 {
		event.Cycle, err = o.findCycle(ctx, doc)
	}
	if err != nil {
		return err
	}
	return o.apply(event)
}

// awaitDependants ends the run of a delete while a dependant is left.
func (o *round) awaitDependants(ctx context.Context) error {
	if o.r.ClusterGone {
		// What depends on it went with the cluster, and would keep a new one of its name from joining.
		return o.apply(state.DependantsRead{})
	}
	dependants, err := o.firstDependants(ctx, o.r)
	var cycle []resource.Address
	if err == nil && len(dependants) > 0 {
		cycle, err = o.findCycle(ctx, o.r.Document)
	}
	if err != nil {
		return err
	}
	if len(cycle) > 0 {
		// Its members were never applied, and would wait for each other for ever.
		dependants = nil
	}
	return o.apply(state.DependantsRead{Dependants: dependants})
}

// firstDependants gives one more than a message names: each one that goes has the list read again,
// and there may be thousands. Those that a team's resource does not admit cannot hold up its delete.
func (e *Engine) firstDependants(ctx context.Context, r *state.Record) (first []resource.Address, err error) {
	const most = state.MostNamed + 1
	if r.Owner.Team() == "" {
		return e.Store.Dependants(ctx, r.Address(), most)
	}
	all, err := e.Store.Dependants(ctx, r.Address(), 0)
	for ; err == nil && len(all) > 0 && len(first) < most; all = all[min(most, len(all)):] {
		var read Snapshot
		some := all[:min(most, len(all))]
		read, err = e.Store.Read(ctx, Want{Addresses: some})
		for _, address := range some {
			if dependant := read.Records[address]; dependant.Live() && r.Admits(dependant.Owner) {
				first = append(first, address)
			}
		}
	}
	return first, err
}

// findCycle gives a chain of dependencies from doc back to itself. It walks
// towards the dependencies, which are few where dependants can be thousands.
func (e *Engine) findCycle(ctx context.Context, doc resource.Document) ([]resource.Address, error) {
	start, needs := doc.Address(), doc.Dependencies()
	if len(needs) == 0 {
		return nil, nil
	}
	dependants, err := e.Store.Dependants(ctx, start, 1)
	if err != nil || len(dependants) == 0 && !slices.Contains(needs, start) {
		return nil, err
	}
	neededBy := map[resource.Address]resource.Address{}
	for next := []resource.Address{start}; len(next) > 0; next = next[1:] {
		if next[0] != start {
			r, err := e.Store.Record(ctx, next[0])
			if err != nil {
				return nil, err
			}
			if needs = nil; r.Live() {
				needs = r.Document.Dependencies()
			}
		}
		if slices.Contains(needs, start) {
			chain := []resource.Address{start}
			for a := next[0]; a != ""; a = neededBy[a] {
				chain = append(chain, a)
			}
			slices.Reverse(chain)
			return chain, nil
		}
		for _, a := range needs {
			if neededBy[a] == "" {
				neededBy[a], next = next[0], append(next, a)
			}
		}
	}
	return nil, nil
}
