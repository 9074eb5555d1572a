package template

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// seen is all that a template decides on.
type seen struct {
	*inventory
	kinds resource.Kinds
	// dead holds the registrations that went because their cluster no longer exists.
	dead    map[resource.Address]bool
	team    *team.Team
	focused bool
}

// inventory is the same for every template, so those of a sweep share one.
type inventory struct {
	once          sync.Once
	err           error
	registrations []*fleet.Registration
	// resources holds all that have a name such as a member's.
	resources map[resource.Address]fleet.Member
}

func (v *inventory) add(kinds resource.Kinds, r *state.Record) {
	if v.resources == nil {
		v.resources = map[resource.Address]fleet.Member{}
	}
	switch {
	case !r.Live():
	case r.IsRegistration():
		v.registrations = append(v.registrations, fleet.RegistrationOf(kinds, r))
	case strings.Contains(r.Document.Name, "."):
		v.resources[r.Address()] = fleet.MemberOf(r)
	}
}

func (t source) Look(ctx context.Context, s *subject, focus []string) (view seen, err error) {
	view = seen{kinds: t.Kinds, dead: map[resource.Address]bool{}, focused: focus != nil}
	if view.team, err = t.Team(ctx, s.Team); err != nil {
		return view, err
	}
	if view.focused {
		view.inventory, err = t.readSome(ctx, s.Spec, focus)
		return view, err
	}
	view.inventory = provider.Note[inventory](ctx, "")
	view.once.Do(func() {
		for r, err := range t.Records(ctx, memberPrefixes()...) {
			if view.err = err; err != nil {
				return
			}
			view.add(t.Kinds, r)
		}
	})
	if view.err != nil {
		return view, view.err
	}
	tombstones, err := t.Read(ctx, view.lostAnchors()...)
	for address, r := range tombstones {
		view.dead[address] = r != nil && r.ClusterGone
	}
	return view, err
}

// lostAnchors lists the registrations that members are for, and that are no longer there.
func (v *inventory) lostAnchors() []resource.Address {
	lost := map[resource.Address]bool{}
	for _, m := range v.resources {
		if len(m.Anchors) > 0 {
			lost[m.Anchors[0]] = true
		}
	}
	for _, r := range v.registrations {
		delete(lost, r.Address())
	}
	return fleet.Addresses(lost)
}

// readSome takes a focus, each entry of which lists a cluster's registrations.
func (t source) readSome(ctx context.Context, s spec, focus []string) (*inventory, error) {
	v := &inventory{}
	var addresses []resource.Address
	for twin := range strings.FieldsSeq(strings.Join(focus, " ")) {
		// Another enrollment may have registered the cluster in the other system.
		for _, kind := range []string{fleet.RancherCluster, fleet.ArgoCDCluster} {
			addresses = append(addresses, resource.AddressOf(kind, resource.Address(twin).Name()))
		}
	}
	records, err := t.Read(ctx, addresses...)
	if err != nil {
		return nil, err
	}
	var members []resource.Address
	for _, address := range fleet.Addresses(records) {
		v.add(t.Kinds, records[address])
	}
	for _, r := range v.registrations {
		for _, doc := range s.Resources {
			members = append(members, fleet.MemberAddress(doc.Address(), r.Cluster))
		}
	}
	records, err = t.Read(ctx, members...)
	for _, r := range records {
		v.add(t.Kinds, r)
	}
	return v, err
}

// clusters gives each cluster with the roster's members there. One that is no longer registered has only those.
func (v seen) clusters(r *fleet.Roster) []*fleet.Cluster {
	clusters, byName, byNonce := fleet.ClustersOf(v.registrations), map[string]*fleet.Cluster{}, map[string]*fleet.Cluster{}
	for _, c := range clusters {
		for _, reg := range c.Registrations {
			byName[reg.Cluster], byNonce[reg.Nonce] = c, c
		}
	}
	for _, address := range fleet.Addresses(v.resources) {
		m := v.resources[address]
		if !r.Owns(m) || len(m.Anchors) == 0 {
			continue
		}
		c := cmp.Or(byNonce[m.Of], byName[m.Cluster])
		if c == nil {
			c = &fleet.Cluster{}
			byName[m.Cluster], clusters = c, append(clusters, c)
		}
		// Members keep their addresses, whatever becomes of the registrations' own.
		if len(c.Members) == 0 {
			c.Name = m.Cluster
		}
		c.Members = append(c.Members, m)
	}
	slices.SortFunc(clusters, func(a, b *fleet.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return clusters
}
