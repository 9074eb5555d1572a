package template

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// comparison fills in the roster of a template.
type comparison struct {
	*fleet.Roster
	seen
	spec spec
	// ordered has the resources each after those that it depends on.
	ordered []resource.Document
	// named holds the cluster that has each name in Argo CD, where all clusters share them.
	named map[string]string
	clash string
}

// verdict is what one cluster needs.
type verdict struct {
	*fleet.Roster
	*fleet.Cluster
	wave int
	// matches says that it should have members, and leaving that it loses them whatever the rollout is doing.
	matches, leaving bool
	// sick is why it is passed over, if it is. Unfit says that this is for lack of a value.
	sick  string
	unfit bool
	// failing says that a member was stuck before anything was decided.
	failing bool
}

func (source) Compare(s spec, view seen, r *fleet.Roster) {
	c := &comparison{Roster: r, seen: view, spec: s, named: map[string]string{}}
	c.ordered, _ = resource.InOrder(s.Resources) // check refuses a cycle
	r.Noun, r.MaxRemovals = "member", *cmp.Or(s.MaxRemovals, new(fleet.DefaultMaxRemovals))
	r.Coverage = fleet.Coverage{Match: s.MatchLabels, Destroys: true}
	for _, doc := range s.Resources {
		r.Coverage.Targets = append(r.Coverage.Targets, string(doc.Address()))
	}
	r.Tally = func(clusters int) string {
		return fmt.Sprintf("%s in %s", fleet.Count(len(s.Resources), "resource"), fleet.Count(clusters, "cluster"))
	}
	if r.Team != "" && view.team == nil && !r.Deleting {
		r.Problem("TeamRemoved", "Team %s has been removed, so no member changes; an applier can hand the template on with muster transfer", r.Team)
		return
	}

	var verdicts []verdict
	mixed, out := false, outputs{ID: r.Address.Name(), Behind: []string{}}
	clusters := view.clusters(r)
	for _, one := range clusters {
		for _, m := range one.Members {
			c.named[nameInArgoCD(m.Document)] = one.Name
		}
	}
	for _, one := range clusters {
		v := c.judge(one)
		if verdicts = append(verdicts, v); len(one.Members) > 0 {
			out.Clusters++
		} else if len(v.Changes) > 0 {
			r.Arriving++
		}
		if v.sick != "" && len(out.Behind) < 100 {
			out.Behind = append(out.Behind, one.Name)
		}
		mixed = mixed || slices.ContainsFunc(one.Registrations, func(reg *fleet.Registration) bool { return len(reg.Twins) < len(one.Registrations) })
		r.NeedsAll = r.NeedsAll || view.focused && (mixed || r.Memory.Mixed && len(one.Registrations) < 2 || v.leaving)
	}
	if r.Clusters, r.Outputs = out.Clusters, out; !view.focused {
		r.Memory.Mixed = mixed
	}
	// A newcomer that clashes is passed over. A change that does is at fault itself.
	if c.clash != "" && c.Memory.Rollout.Digest != c.digest() && !c.Rollback {
		r.Problem("SameName", "Nothing changes, because of %s", c.clash)
		r.Halted = true
		return
	}
	c.rollOut(verdicts)
}

func (c *comparison) judge(one *fleet.Cluster) verdict {
	v := verdict{Roster: c.Part(), Cluster: one}
	v.failing = followSiblings(one)
	down := slices.ContainsFunc(one.Members, func(m fleet.Member) bool { return m.Down })
	facts := one.Facts()
	labels := facts.Under(fleet.Labels)
	v.wave = c.spec.waveOf(labels)
	v.matches = len(one.Registrations) > 0 && !c.Deleting && c.spec.MatchLabels.Matches(labels) && one.IsOpenTo(c.team)

	switch unsettled := c.spec.unsettled(one); {
	case c.isDead(one, down):
		v.matches, v.leaving, down = false, true, false
		v.reviewAll(v.bury)
	case c.Deleting:
		v.leaving = true
		v.reviewAll(func(m fleet.Member) { v.Dismiss(v.removal(m, "the template is deleted")) })
	case len(one.Registrations) == 0:
		v.leaving = true
		v.reviewAll(func(m fleet.Member) { v.release(m, "Muster no longer manages its cluster", false) })
	case slices.ContainsFunc(one.Registrations, func(r *fleet.Registration) bool { return r.Deleting }):
		v.matches, v.leaving = false, true
		v.reviewAll(v.leaveWithAnchor)
	case unsettled != nil:
		v.reviewAll(func(fleet.Member) {})
		c.await(&v, unsettled)
	case !v.matches:
		v.reviewAll(func(m fleet.Member) {
			removal := v.removal(m, "it no longer matches")
			removal.ByEdit, removal.Capped = c.Kept(string(resourceOf(m)), labels) && one.IsOpenTo(c.team), true
			v.Dismiss(removal)
		})
	default:
		c.fill(&v, facts)
	}
	down = down || slices.ContainsFunc(one.Registrations, func(r *fleet.Registration) bool { return r.Down })
	if down && v.sick == "" && (len(v.Changes)+v.Working > 0 || v.Troubled()) {
		v.sick = "it does not answer, and catches up when it does"
	}
	return v
}

// followSiblings takes a member that waits only for others of its cluster to be as they are: working, or not
// worth a report of its own. It reports whether any other is stuck.
func followSiblings(c *fleet.Cluster) (stuck bool) {
	var followers []int
	for i, m := range c.Members {
		isOther := func(blocker resource.Address) bool {
			return !strings.HasSuffix(string(blocker), "."+c.Name) ||
				slices.ContainsFunc(c.Members, func(sibling fleet.Member) bool { return sibling.Address() == blocker && sibling.Deleting != m.Deleting })
		}
		if m.Stuck && len(m.WaitingOn) > 0 && !slices.ContainsFunc(m.WaitingOn, isOther) {
			followers = append(followers, i)
		} else {
			stuck = stuck || m.Stuck
		}
	}
	for _, i := range followers {
		c.Members[i].Stuck, c.Members[i].Working = false, !stuck
	}
	return stuck
}

// isDead reports whether the cluster that the members are in no longer exists, or is leaving and does not answer.
func (c *comparison) isDead(one *fleet.Cluster, down bool) bool {
	return slices.ContainsFunc(one.Members, func(m fleet.Member) bool {
		return c.dead[m.Anchors[0]] || m.Gone || slices.ContainsFunc(one.Registrations, func(r *fleet.Registration) bool {
			rebuilt := r.Address() == m.Anchors[0] && r.Build != "" && m.Build != "" && r.Build != m.Build
			return rebuilt || r.Deleting && (r.Gone || down)
		})
	})
}

func (v verdict) reviewAll(decide func(fleet.Member)) {
	for _, m := range v.Members {
		v.Review(m, func() { decide(m) })
	}
}

func (v verdict) removal(m fleet.Member, why string) fleet.Change {
	return fleet.Change{Move: fleet.Leaves, Cluster: v.Name, Stored: m, Why: why}
}

func (v verdict) release(m fleet.Member, why string, gone bool) {
	v.Remove(fleet.Change{Move: fleet.Released, Cluster: v.Name, Stored: m, Why: why, Gone: gone})
}

// bury forgets what went with a dead cluster, and deletes what is kept elsewhere.
func (v verdict) bury(m fleet.Member) {
	const why = "its cluster is gone"
	if livesInCluster(m) {
		v.release(m, why, true)
	} else if !m.Gone {
		v.Remove(fleet.Change{Move: fleet.Leaves, Cluster: v.Name, Stored: m, Why: why, Gone: true})
	}
}

// leaveWithAnchor removes the members of a registration that is being deleted. If the cluster stays
// in the other system, the members there stay too, and must not hold those up.
func (v verdict) leaveWithAnchor(m fleet.Member) {
	switch leaves := slices.ContainsFunc(v.Registrations, func(r *fleet.Registration) bool { return r.Deleting && r.Address() == m.Anchors[0] }); {
	case m.Deleting:
	case leaves:
		v.Dismiss(v.removal(m, "its cluster leaves"))
	default:
		membership := m.Membership
		membership.Anchors = membership.Anchors[:1]
		v.Want(v.Name, m, m.AsDeclared(), membership)
	}
}

// await leaves a cluster as it is until its registration has settled. One that is only arriving is in no wave yet.
func (c *comparison) await(v *verdict, unsettled *fleet.Registration) {
	switch {
	case len(v.Members) == 0 && (!v.matches || !unsettled.Stuck):
		v.matches = false
	case unsettled.Stuck || unsettled.Down:
		v.sick = string(unsettled.Address()) + " is not Ready"
	default:
		v.Working++
	}
}

// fill gives a cluster all of its members or, if one cannot be made, changes none.
func (c *comparison) fill(v *verdict, facts fleet.Facts) {
	var docs []fleet.Declared
	for _, doc := range c.ordered {
		rendered, err := c.spec.render(c.kinds, doc, v.Cluster, facts)
		if err != nil {
			v.sick, v.unfit = fmt.Sprintf("%v there, for %s", err, doc.Address()), true
			break
		}
		stored := c.resources[rendered.Address()]
		rendered.Import = stored.Import
		if declared, ok := v.Declare(rendered, stored); ok && c.isFree(v, doc.Address(), declared.Document) {
			docs = append(docs, declared)
		}
	}
	if len(docs) < len(c.ordered) {
		v.reviewAll(func(fleet.Member) {})
		return
	}
	left := slices.Clone(v.Members)
	for i, doc := range docs {
		anchor := v.AnchorFor(doc.Address().System())
		membership := state.Membership{Cluster: v.Name, Build: anchor.Build, Of: anchor.Nonce, Anchors: []resource.Address{anchor.Address()}}
		if i > 0 {
			membership.Anchors = append(membership.Anchors, docs[i-1].Address())
		}
		if at := slices.IndexFunc(left, func(m fleet.Member) bool { return m.Address() == doc.Address() }); at < 0 {
			v.Want(v.Name, c.resources[doc.Address()], doc, membership)
		} else {
			v.Review(left[at], func() { v.Want(v.Name, left[at], doc, membership) })
		}
		left = slices.DeleteFunc(left, func(m fleet.Member) bool { return m.Address() == doc.Address() || m.Address() == doc.MovedFrom })
	}
	for _, m := range left {
		removal := v.removal(m, "the template no longer has it")
		removal.ByEdit = c.Kept(string(resourceOf(m)), nil)
		v.Review(m, func() { v.Dismiss(removal) })
	}
}

// isFree reports a member's address that has another owner, and a name in Argo CD that another cluster's member has.
func (c *comparison) isFree(v *verdict, of resource.Address, doc resource.Document) bool {
	if other, taken := c.resources[doc.Address()]; taken && !c.Owns(other) && other.Owner != state.Owner("").In(c.Team) {
		v.ReportTaken(other, "give the resource another name, or have the template take it over by: muster transfer --no-owner")
		return false
	}
	name := nameInArgoCD(doc)
	if first, taken := c.named[name]; taken && name != "" && first != v.Name {
		v.unfit, v.sick = true, fmt.Sprintf(`%s would have the name in Argo CD that it has for %s; give it a spec.name that differs, such as {fromCluster: "%s-{name}"}`, of, first, of.Name())
		c.clash = cmp.Or(c.clash, v.Name+": "+v.sick)
		return false
	}
	c.named[name] = v.Name
	return true
}

// nameInArgoCD is empty for a document that needs no name of its own there.
func nameInArgoCD(doc resource.Document) string {
	if doc.Address().System() != connection.ArgoCD || doc.ReadOnly || strings.HasPrefix(doc.Kind, "argocd.Repository") {
		return ""
	}
	return doc.Connection + " " + doc.Kind + " " + string(state.SpecName(doc))
}

// unsettled gives a registration whose labels cannot be relied on yet, or one that still lacks its twin.
// One that could not be made, in a system where the template has nothing, keeps no member out of the other.
func (s spec) unsettled(c *fleet.Cluster) *fleet.Registration {
	for _, r := range c.Registrations {
		isThere := func(doc resource.Document) bool { return doc.Address().System() == r.Address().System() }
		if r.Stuck && r.RemoteID == "" && len(c.Registrations) > 1 && !slices.ContainsFunc(s.Resources, isThere) {
			continue
		}
		isMissing := func(twin resource.Address) bool {
			return !slices.ContainsFunc(c.Registrations, func(other *fleet.Registration) bool { return other.Address() == twin })
		}
		if !r.Settled || slices.ContainsFunc(r.Twins, isMissing) && len(c.Members) == 0 {
			return r
		}
	}
	return nil
}
