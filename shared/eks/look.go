package eks

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// seen is all that an enrollment decides on.
type seen struct {
	registrations map[resource.Address]registration
	accounts      []*account
	// directories has only the targets that a cluster is about to join.
	directories map[target]directory
	// others are the other enrollments, which a cluster may pass to or come from.
	others  []other
	focused bool
}

// other is another enrollment.
type other struct {
	address resource.Address
	spec    spec
	places  []place
}

// wants reports whether an enrollment would register a cluster in a target.
func (o other) wants(t target, c cluster) bool {
	return slices.Contains(o.places, c.place) && slices.Contains(o.spec.targets(), t) && o.spec.MatchTags.Matches(c.tags)
}

func (e enrollment) Look(ctx context.Context, s *subject, focus []string) (seen, error) {
	view, err := e.readClusters(ctx, s, focus)
	if err != nil || s.Deleting {
		return view, err
	}
	for _, t := range s.Spec.targets() {
		if slices.ContainsFunc(view.matching(s.Spec), func(c reached) bool { return view.lacks(t, c.clusterID) }) {
			view.directories[t] = e.readDirectory(ctx, t)
		}
	}
	return view, nil
}

func (e enrollment) readClusters(ctx context.Context, s *subject, focus []string) (seen, error) {
	view := seen{registrations: map[resource.Address]registration{}, directories: map[target]directory{}, focused: focus != nil}
	known := map[place][]string{}
	var only []resource.Address
	for _, arn := range focus {
		id, _ := parseClusterARN(arn)
		known[id.place], only = append(known[id.place], id.name), append(only, s.Spec.addressesOf(id)...)
	}
	members, err := e.Registrations(ctx, only...)
	for address, m := range members {
		reg := registrationOf(m)
		if view.registrations[address] = reg; m.Owner == state.ParentOwner(s.StoredAs) {
			known[reg.cluster.place] = append(known[reg.cluster.place], reg.cluster.name)
		}
	}
	if err != nil || s.Deleting {
		return view, err
	}
	connections, err := e.AllConnections(ctx)
	if err != nil {
		return view, err
	}
	view.accounts = slices.DeleteFunc(e.accountsOf(s.Spec.connections(s.Connection.Name), connections), func(a *account) bool {
		return view.focused && known[a.place] == nil
	})
	e.readAccounts(ctx, view.accounts, known, !view.focused)
	if view.mayChangeHands(s) {
		view.others, err = e.readOthers(ctx, s.StoredAs, connections)
	}
	return view, err
}

// mayChangeHands reports whether a cluster has stopped matching, or matches and is another enrollment's.
func (v seen) mayChangeHands(s *subject) bool {
	for _, reg := range v.registrations {
		_, enrolled := reg.Owner.Parent()
		if c := v.cluster(reg.cluster); enrolled && c.running && s.Spec.MatchTags.Matches(c.tags) != (reg.Owner == state.ParentOwner(s.StoredAs)) {
			return true
		}
	}
	return false
}

func (e enrollment) readOthers(ctx context.Context, self resource.Address, connections []connection.Connection) (others []other, err error) {
	for r, err := range e.Records(ctx, kindName+"/") {
		if err != nil {
			return nil, err
		}
		o := other{address: r.Address()}
		if o.address == self || r.Deleting || fleet.ReadSpec(e.Describe(), r, &o.spec) != nil {
			continue
		}
		for _, a := range e.accountsOf(o.spec.connections(r.Document.Connection), connections) {
			o.places = append(o.places, a.place)
		}
		others = append(others, o)
	}
	return others, nil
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
		for _, name := range slices.Sorted(maps.Keys(a.clusters)) {
			if c := a.clusters[name]; c.running && s.MatchTags.Matches(c.tags) {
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

// account is nil for a place that no connection leads to.
func (v seen) account(p place) *account {
	if i := slices.IndexFunc(v.accounts, func(a *account) bool { return a.place == p }); i >= 0 {
		return v.accounts[i]
	}
	return nil
}

// cluster is empty for one that was not seen.
func (v seen) cluster(id clusterID) cluster {
	return cmp.Or(v.account(id.place), &account{}).clusters[id.name]
}
