package eks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// comparison fills in the roster of an enrollment.
type comparison struct {
	*fleet.Roster
	seen
	spec spec
	// enrolled holds the clusters that have a child, and whether each still matches.
	enrolled map[clusterID]bool
	arriving map[clusterID]cluster
}

func (enrollment) Compare(s spec, view seen, r *fleet.Roster) {
	c := &comparison{Roster: r, seen: view, spec: s, enrolled: map[clusterID]bool{}, arriving: map[clusterID]cluster{}}
	r.Noun, r.MaxRemovals = "registration", *cmp.Or(s.MaxRemovals, new(fleet.DefaultMaxRemovals))
	r.Coverage = fleet.Coverage{Connections: s.connections(r.Connection.Name), Match: s.MatchTags, Destroys: r.OnDelete == resource.Destroy}
	out := outputs{ID: r.Address.Name(), UnreachableConnections: []string{}}
	for _, a := range view.accounts {
		if a.err != nil {
			r.Problem("Unreachable:"+a.connection, "%s", a.trouble())
			r.Partial, r.Failures, out.UnreachableConnections = true, append(r.Failures, a.err), append(out.UnreachableConnections, a.connection)
		}
	}
	for _, d := range view.directories {
		if d.err != nil {
			r.Failures = append(r.Failures, d.err)
		}
	}
	for _, address := range fleet.Addresses(view.registrations) {
		if child := view.registrations[address]; r.Owns(child.Member) {
			r.Review(child.Member, func() { c.review(child) })
		}
	}
	for _, t := range s.targets() {
		r.Coverage.Targets = append(r.Coverage.Targets, t.String())
		c.recruit(t)
	}
	for id := range c.arriving {
		if _, partly := c.enrolled[id]; !partly {
			r.Arriving++
		}
	}
	for _, matches := range c.enrolled {
		if !matches {
			out.Kept++
		}
	}
	// A cluster whose tags have changed may be one that was kept, or is to be.
	r.NeedsAll = r.NeedsAll || view.focused && out.Kept > 0
	out.Clusters = len(c.enrolled)
	r.Clusters, r.Outputs, r.Foreseen = out.Clusters, out, c.newcomers()
	if view.focused {
		_ = json.Unmarshal(r.Self.Outputs, &out) // it was encoded from this type
	}
	r.Tally = func(clusters int) string {
		text := fleet.Count(clusters, "cluster") + " enrolled"
		if out.Kept > 0 {
			text += fmt.Sprintf(" (%d kept that no longer match)", out.Kept)
		}
		return text
	}
}

// review decides on a registration that the enrollment owns.
func (c *comparison) review(child registration) {
	a, now := c.account(child.cluster.place), c.cluster(child.cluster)
	certain, matches := a != nil && a.err == nil, c.spec.MatchTags.Matches(now.tags)
	if !child.Deleting {
		c.enrolled[child.cluster] = !now.running || matches
	}
	switch {
	// One whose delete is stuck is decided on afresh: its cluster may have gone, or come back.
	case child.Deleting && !child.Stuck:
		if child.Working && (c.Deleting || now.running && matches) {
			c.Awaited++
		}
	case c.Deleting:
		c.dismiss(child, "the enrollment is deleted")
	case now.running && c.passesOn(child, now):
	case !slices.Contains(c.spec.targets(), child.target):
		c.dismiss(child, fmt.Sprint("the enrollment no longer names ", child.target))
	case a == nil:
		// A connection that could not be read may be the one that covers it.
		if c.account(place{}) == nil {
			c.dismiss(child, "no connection covers "+child.cluster.place.String())
		}
	case certain && a.gone[child.cluster.name]:
		c.bury(child, "it is gone")
	case certain && now.created.After(child.created):
		c.bury(child, "it was rebuilt")
	case !now.running || !now.created.Equal(child.created), child.Deleting && !certain:
	case certain && !matches && c.OnDelete == resource.Destroy:
		c.dismiss(child, "it no longer matches")
	default:
		c.want(child.target, reached{now, a}, child)
	}
}

// passesOn reports whether another enrollment is going to take a registration over.
func (c *comparison) passesOn(child registration, now cluster) bool {
	return !c.spec.MatchTags.Matches(now.tags) && now.created.Equal(child.created) &&
		slices.ContainsFunc(c.others, func(o other) bool { return o.wants(child.target, now) })
}

// isOffered is the other side of passesOn.
func (c *comparison) isOffered(child registration, now cluster) bool {
	owner, _ := child.Owner.Parent()
	return now.created.Equal(child.created) && (!child.Deleting || child.Stuck) &&
		slices.ContainsFunc(c.others, func(o other) bool { return o.address == owner && !o.spec.MatchTags.Matches(now.tags) })
}

// bury removes the registration of a cluster that no longer exists.
func (c *comparison) bury(child registration, why string) {
	if !child.Gone || child.guarded {
		c.Remove(fleet.Change{Move: fleet.Leaves, Cluster: child.cluster.String(), Stored: child.Member, Why: why, Gone: true, Capped: true})
	}
}

func (c *comparison) dismiss(child registration, why string) {
	var tags map[string]string
	if now := c.cluster(child.cluster); now.running {
		tags = now.facts().Under(fleet.Tags)
	}
	agreed := c.Memory.Agreed
	byEdit := c.Kept(child.target.String(), tags) && (agreed == nil || covers(agreed.Connections, child.via))
	c.Dismiss(fleet.Change{Cluster: child.cluster.String(), Stored: child.Member, Why: why, ByEdit: byEdit, Capped: true})
}

// want declares a child. It says destroy, since a registration that is to stay is released and not deleted.
func (c *comparison) want(t target, of reached, stored registration) {
	address := t.addressOf(of.clusterID)
	var twin registration
	if c.spec.Rancher != nil {
		twin = c.registrations[c.spec.addressesOf(of.clusterID)[len(c.spec.targets())-1]]
	}
	child, role, err := c.spec.childSpecFor(t, of.cluster, of.via.connection, twin.RemoteID)
	switch missing, _ := errors.AsType[fleet.MissingError](err); {
	case missing.Placeholder == fleet.RancherID && twin.Working:
		c.Awaited++
		return
	case err != nil:
		c.Problem("NoValue:"+string(address)+":"+missing.Placeholder, "%s is left as it is in %s, as %v there", of.clusterID, t, err)
		return
	case role != "" && role != stored.role && *cmp.Or(c.spec.CreateAccessEntries, new(true)):
		if err := of.via.allowsGrant(role); err != nil {
			c.Problem("RoleNotAllowed:"+role, "spec.argocd.roleArn: %v", err)
			return
		}
	}
	doc, ok := c.Declare(resource.Document{Kind: t.kind, Name: address.Name(), Connection: t.connection, Import: stored.Import, OnDelete: resource.Destroy, Spec: child}, stored.Member)
	if !ok {
		return
	}
	if stored.Kind == "" {
		c.arriving[of.clusterID] = of.cluster
	}
	c.Want(of.String(), stored.Member, doc, state.Membership{
		Cluster: fleet.NameOf(of.name, of.account, of.region), Build: of.build(), Facts: of.facts(), Twins: c.spec.addressesOf(of.clusterID), CA: fleet.Authorities(of.ca),
	})
}
