package fromrancher

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
	"github.com/muster/muster/shared/state"
)

// comparison fills in the roster of an enrollment.
type comparison struct {
	*fleet.Roster
	seen
	spec spec
	// twins gives, by clue, the registrations in the enrollment's Argo CD that are not its own.
	twins map[string]registration
	out   outputs
}

func (source) Compare(s spec, view seen, r *fleet.Roster) {
	c := &comparison{Roster: r, seen: view, spec: s, twins: map[string]registration{}, out: outputs{ID: r.Address.Name()}}
	r.Noun, r.MaxRemovals = "registration", *cmp.Or(s.MaxRemovals, new(fleet.DefaultMaxRemovals))
	r.Coverage = fleet.Coverage{Targets: []string{s.target()}, Match: s.MatchLabels, Destroys: r.OnDelete == resource.Destroy}
	if view.err != nil {
		r.Partial, r.Failures = true, []error{view.err}
		r.Problem("Unlisted", "%s", fleet.Steady(view.err, "Rancher's clusters could not be listed; the next sweep tries again, and muster doctor gives the cause"))
	}
	var own []registration
	for _, address := range fleet.Addresses(view.registrations) {
		if reg := view.registrations[address]; r.Owns(reg.Member) {
			own = append(own, reg)
		} else {
			c.noteTwin(reg)
		}
	}
	enrolled := map[string]bool{}
	for _, reg := range own {
		r.Review(reg.Member, func() { c.review(reg) })
		enrolled[reg.through.ClusterID] = enrolled[reg.through.ClusterID] || reg.Connection == s.target()
	}
	for _, id := range slices.Sorted(maps.Keys(view.clusters)) {
		if one := view.clusters[id]; !enrolled[id] && one.connected && s.MatchLabels.Matches(one.labels) {
			c.recruit(one)
		}
	}
	r.Clusters, r.Outputs, r.Foreseen = c.out.Clusters, c.out, c.newcomers()
	r.Tally = func(clusters int) string {
		text := fleet.Count(clusters, "cluster") + " enrolled"
		if c.out.Kept > 0 {
			text += fmt.Sprintf(" (%d kept that no longer match)", c.out.Kept)
		}
		if c.out.Elsewhere > 0 {
			text += fmt.Sprintf(", and %d registered by others", c.out.Elsewhere)
		}
		return text
	}
}

func (c *comparison) noteTwin(reg registration) {
	switch {
	case reg.ReadOnly:
	case reg.Kind == fleet.ArgoCDCluster && reg.Connection == c.spec.target():
		for _, clue := range reg.clues {
			c.twins[clue] = reg
		}
	case reg.Kind == fleet.RancherCluster:
		// Its twin has its name. An EKS enrollment may be waiting for Rancher's id before it declares that.
		twin, declared := c.registrations[resource.AddressOf(fleet.ArgoCDCluster, reg.Name)]
		if len(reg.Twins) > 1 && c.spec.target() == resource.DefaultConnection && slices.Contains(reg.Twins, resource.AddressOf(fleet.ArgoCDCluster, reg.Name)) && !declared {
			twin, declared = reg, true
		}
		if declared && !c.Owns(twin.Member) && twin.through.ClusterID == "" && (twin.Connection == c.spec.target() || twin.Kind == fleet.RancherCluster) {
			c.twins["rancher "+reg.Connection+" "+reg.RemoteID] = twin
		}
	}
}

func (c *comparison) twinOf(one cluster) (twin registration, found bool) {
	for _, clue := range one.clues {
		if twin, found = c.twins[clue]; found {
			break
		}
	}
	return twin, found
}

// review decides on a registration that the enrollment owns.
func (c *comparison) review(reg registration) {
	now, listed := c.clusters[reg.through.ClusterID]
	matches := c.spec.MatchLabels.Matches(now.labels)
	if !reg.Deleting {
		if c.out.Clusters++; listed && !matches {
			c.out.Kept++
		}
	}
	wantedByOther := func(other spec) bool {
		return other.target() == reg.Connection && other.MatchLabels.Matches(now.labels)
	}
	switch twin, doubled := c.twinOf(now); {
	case reg.Deleting && !reg.Stuck:
		if reg.Working && (c.Deleting || listed && matches) {
			c.Awaited++
		}
	case c.Deleting:
		c.dismiss(reg, "the enrollment is deleted")
	case reg.Connection != c.spec.target():
		c.dismiss(reg, "the enrollment no longer names argocd/"+reg.Connection)
	case c.err != nil:
	case c.gone[reg.through.ClusterID]:
		if !reg.Gone || reg.guarded {
			c.Remove(fleet.Change{Move: fleet.Leaves, Cluster: reg.Cluster, Stored: reg.Member, Why: "Rancher no longer has it", Gone: true, Capped: true})
		}
	case !listed:
		c.Problem("Hidden:"+reg.through.ClusterID, "Rancher no longer shows %s to the connection's user; give the user its role back or, if the cluster is gone, run: muster release %s --force",
			reg.Cluster, shell.Quote(reg.Address()))
	case !matches && slices.ContainsFunc(slices.Collect(maps.Values(c.others)), wantedByOther):
	case !matches && c.OnDelete == resource.Destroy:
		c.dismiss(reg, "it no longer matches")
	case doubled:
		c.Problem("RegisteredTwice:"+string(reg.Address()), "%s is in Argo CD as %s, and since then as %s too; narrow one of the two", now.name, reg.Address(), twin.Address())
	case now.connected:
		c.want(now, reg.Member)
	}
}

func (c *comparison) dismiss(reg registration, why string) {
	byEdit := c.Kept(reg.Connection, c.clusters[reg.through.ClusterID].labels)
	c.Dismiss(fleet.Change{Cluster: reg.Cluster, Stored: reg.Member, Why: why, ByEdit: byEdit, Capped: true})
}

// recruit decides on a cluster that matches, and has no registration of the enrollment's.
func (c *comparison) recruit(one cluster) {
	twin, registered := c.twinOf(one)
	former, ofEnrollment := c.others[twin.Owner]
	holder, taken := c.registrations[c.addressOf(one)]
	switch {
	case registered && ofEnrollment && !former.MatchLabels.Matches(one.labels) && (!twin.Deleting || twin.Stuck):
		c.want(one, twin.Member)
	case registered && ofEnrollment:
		c.ReportTaken(twin.Member, "narrow one of the two enrollments")
	case registered:
		c.out.Elsewhere++
	case !taken:
		c.want(one, fleet.Member{})
	case !c.Owns(holder.Member):
		c.ReportTaken(holder.Member, "rename that, or the cluster in Rancher")
	case c.gone[holder.through.ClusterID]:
		// The cluster was rebuilt, and its predecessor is on its way out.
		if holder.Working {
			c.Awaited++
		}
	default:
		c.Problem("Namesake:"+one.id, "%s has the name that the cluster of %s had when it joined; rename it in Rancher", one.name, holder.Address())
	}
}

// nameOf is the cluster's name in Rancher, with -CONNECTION for any but the default.
func (c *comparison) nameOf(one cluster, connections ...string) string {
	return fleet.NameOf(append([]string{one.name}, slices.DeleteFunc(connections, func(name string) bool { return name == resource.DefaultConnection })...)...)
}

func (c *comparison) addressOf(one cluster) resource.Address {
	return resource.AddressOf(fleet.ArgoCDCluster, c.nameOf(one, c.Connection.Name, c.spec.target()))
}

// want keeps the address that a cluster joined under, as its name in Rancher can be edited.
func (c *comparison) want(one cluster, stored fleet.Member) {
	name := cmp.Or(stored.Name, c.addressOf(one).Name())
	filled, err := c.spec.ArgoCD.Fill(one.facts, fleet.Naming{}, nil)
	if err != nil {
		c.Problem("NoValue:"+name+":"+err.Error(), "%s is left as it is, as %v there", one.name, err)
		return
	}
	access := kube.Access{Rancher: &kube.RancherAccess{ClusterID: one.id, Connection: c.Connection.Name}}
	doc, ok := c.Declare(resource.Document{
		Kind: fleet.ArgoCDCluster, Name: name, Connection: c.spec.target(), OnDelete: resource.Destroy, Spec: encode.JSON(c.spec.ArgoCD.Spec(filled, access)),
	}, stored)
	if ok {
		c.Want(one.name, stored, doc, state.Membership{
			Cluster: cmp.Or(stored.Cluster, c.nameOf(one, c.Connection.Name)), Build: one.id, Facts: one.facts, Twins: []resource.Address{doc.Address()},
		})
	}
}

func (c *comparison) newcomers() []provider.Consequence {
	var names []string
	for _, change := range c.Changes {
		if change.Move == fleet.Joins {
			names = append(names, change.Cluster)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []provider.Consequence{provider.Showing(events.GrantAdmin, "Argo CD gets the rights of the Rancher connection's user, by a token for that cluster alone, in %s", fleet.Some(names))}
}
