package eks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
	"github.com/muster/muster/shared/state"
)

// move is what happens to one registration.
type move string

const (
	joins   move = "join"
	adopted move = "adopt"
	changes move = "change"
	leaves  move = "leave"
	// released forgets a registration, and leaves it in Argo CD or Rancher.
	released move = "release"
	retried  move = "retry"
)

type change struct {
	move     move
	cluster  clusterID
	document resource.Document
	// before is the stored document, but for a cluster that joins.
	before resource.Document
	why    string
	// gone says that the cluster that leaves no longer exists.
	gone bool
}

// comparison is how the registrations differ from the fleet. Making one calls nothing.
type comparison struct {
	*subject
	seen
	reader resource.Reader

	changes []change
	// problems need a person.
	problems []provider.Condition
	// enrolled holds the clusters that have a child, and whether each still matches.
	enrolled map[clusterID]bool
	// members counts the children that are not being deleted.
	members int
	// working counts the children that have a run, and awaited those among them
	// that must go before the enrollment can go on.
	working, awaited int
	// failed counts the children that are reported for having failed.
	failed int
	// held lists the children whose change waits to be allowed.
	held []registration
}

func compare(s *subject, view seen, reader resource.Reader) *comparison {
	c := &comparison{subject: s, seen: view, reader: reader, enrolled: map[clusterID]bool{}}
	for _, a := range view.accounts {
		if a.err != nil {
			c.problem("Unreachable:"+a.connection, "%s", a.trouble())
		}
	}
	for _, address := range sortedKeys(view.registrations) {
		if child := view.registrations[address]; child.owner == state.ParentOwner(s.StoredAs) {
			c.review(child)
			if !child.deleting {
				c.members++
			}
		}
	}
	for _, t := range s.Spec.targets() {
		c.recruit(t)
	}
	c.reportHeld()
	if c.failed > 0 {
		c.problem("MembersFailed", "Once the cause is gone, muster retry %s tries every failed registration again", shell.Quote(s.Address))
	}
	return c
}

// problem notes something that needs a person. See provider.Condition for the reason.
func (c *comparison) problem(reason, format string, args ...any) {
	if p := (provider.Condition{Reason: reason, Message: fmt.Sprintf(format, args...)}); !slices.Contains(c.problems, p) {
		c.problems = append(c.problems, p)
	}
}

// review decides on a registration that the enrollment owns.
func (c *comparison) review(child registration) {
	var a *account
	var now cluster
	i := slices.IndexFunc(c.accounts, func(a *account) bool { return a.place == child.cluster.place })
	if i >= 0 {
		a, now = c.accounts[i], c.accounts[i].clusters[child.cluster.name]
	}
	certain := a != nil && a.err == nil
	matches := c.Spec.matches(now.tags)
	if !child.deleting {
		c.enrolled[child.cluster] = !now.running || matches
	}
	planned := len(c.changes)
	switch {
	// One whose delete is stuck is decided on afresh: its cluster may have gone, or come back.
	case child.deleting && !child.stuck:
		if child.working && (c.Deleting || now.running && matches) {
			c.awaited++
		}
	case c.Deleting:
		c.dismiss(child, "the enrollment is deleted")
	case !slices.Contains(c.Spec.targets(), child.target):
		c.dismiss(child, fmt.Sprint("the enrollment no longer names ", child.target))
	case a == nil:
		// A connection that could not be read may be the one that covers it.
		if !slices.ContainsFunc(c.accounts, func(a *account) bool { return a.place == place{} }) {
			c.dismiss(child, "no connection covers "+child.cluster.place.String())
		}
	case certain && a.gone[child.cluster.name]:
		c.bury(child, "it is gone")
	case certain && now.created.After(child.created):
		c.bury(child, "it was rebuilt")
	case !now.running || !now.created.Equal(child.created), child.deleting && !certain:
	case certain && !matches && c.OnDelete == resource.Destroy:
		c.dismiss(child, "it no longer matches")
	default:
		if doc, ok := c.declare(child.target, reached{now, a}, child); ok && (child.deleting || !doc.Equal(child.document)) {
			c.changes = append(c.changes, change{move: changes, cluster: child.cluster, document: doc, before: child.document})
		}
	}
	if child.working {
		c.working++
	} else if child.stuck && len(c.changes) == planned {
		c.retryOrReport(child)
	}
}

// retryOrReport passes a person's request on to a child that failed before it,
// so that a cause common to a fleet is not followed by a retry for each cluster.
func (c *comparison) retryOrReport(child registration) {
	if len(child.held) > 0 {
		c.releaseOrHold(child)
		return
	}
	if !child.failedAt.IsZero() {
		if c.isAsked() && child.failedAt.Before(c.lease().StartedAt.Truncate(time.Millisecond)) {
			c.changes = append(c.changes, change{move: retried, cluster: child.cluster, document: child.document})
			return
		}
		c.failed++
	}
	c.problem(fmt.Sprint("MemberStuck:", child.document.Address(), ":", child.cause.Reason, ":", child.cause.Key), "%s: %s", child.document.Address(), child.message)
}

// isAsked reports whether someone awaits the outcome of this run.
func (c *comparison) isAsked() bool {
	return c.inRun && len(c.self.Askers) > 0
}

// bury removes the registration of a cluster that no longer exists.
func (c *comparison) bury(child registration, why string) {
	if child.deleting && !child.guarded {
		return
	}
	c.changes = append(c.changes, change{move: leaves, cluster: child.cluster, document: child.document, why: why, gone: true})
}

// dismiss lets go of a cluster that may well be alive.
func (c *comparison) dismiss(child registration, why string) {
	move := released
	if c.OnDelete == resource.Destroy {
		if child.deleting {
			return
		}
		move = leaves
	}
	c.changes = append(c.changes, change{move: move, cluster: child.cluster, document: child.document, why: why})
}

// recruit decides on the clusters that have no registration of the enrollment's.
func (c *comparison) recruit(t target) {
	listed := c.directories[t]
	if listed.err != nil {
		c.problem(fmt.Sprint("Unlisted:", t), "no cluster can join %s: %s", t, steady(listed.err, "it could not be listed; the next sweep tries again, and muster doctor gives the cause"))
		return
	}
	holders, namesakes := map[string]resource.Address{}, map[clue]int{}
	for address, r := range c.registrations {
		if r.target == t && !r.document.ReadOnly {
			holders[r.remoteID] = address
		}
	}
	for _, a := range c.accounts {
		for name := range a.clusters {
			namesakes[nameClue(name)]++
		}
	}
	for _, candidate := range c.matching(c.Spec) {
		address := t.addressOf(candidate.clusterID)
		if r, taken := c.registrations[address]; taken {
			if r.owner != state.ParentOwner(c.StoredAs) {
				c.reportTaken(address, r.owner)
			}
			continue
		}
		found, byName := listed.lookUp(t, candidate.cluster)
		if len(found) == 0 {
			c.admit(joins, t, candidate, "")
			continue
		}
		already := fmt.Sprintf("%s is already registered in %s as %q", candidate.clusterID, t, found[0].name)
		switch holder := holders[found[0].id]; {
		case byName && (len(found) > 1 || namesakes[nameClue(candidate.name)] > 1 || c.Spec.AdoptExisting && c.inDoubt()):
			c.problem("Namesake:"+string(address), "%s, unless that is another cluster of the same name; give it the annotation %s with its cluster's ARN", already, clusterKey)
		case holder != "":
			c.problem("HeldByOther:"+string(address), "%s by %s; to move it here, release that and set spec.adoptExisting", already, holder)
		case len(found) > 1:
			c.problem("RegisteredTwice:"+string(address), "%s, and again as %q; remove one", already, found[1].name)
		case found[0].hosted:
			c.problem("Hosted:"+string(address), "%s, and is never adopted, as Rancher made it or runs in it; change its tags so that it does not match", already)
		case !c.Spec.AdoptExisting:
			c.problem("NotAdopted:"+string(address), "%s; set spec.adoptExisting to take that over", already)
		default:
			c.admit(adopted, t, candidate, found[0].id)
		}
	}
}

func (c *comparison) reportTaken(address resource.Address, owner state.Owner) {
	if other, ok := owner.Parent(); ok {
		c.problem("MaybeRenamed:"+string(other), "if this enrollment is %s under a new name, add movedFrom: %[1]s to the document; until then its registrations stay with that one", other)
	}
	c.problem("OwnedByOther:"+string(address), "%s belongs to %s; to move it here, release it and set spec.adoptExisting", address, owner)
}

func (c *comparison) admit(how move, t target, candidate reached, importID string) {
	if doc, ok := c.declare(t, candidate, registration{document: resource.Document{Import: importID}}); ok {
		c.changes = append(c.changes, change{move: how, cluster: candidate.clusterID, document: doc})
	}
}

// declare makes a child's document. It says destroy, since a registration that
// is to stay is released and not deleted.
func (c *comparison) declare(t target, of reached, stored registration) (resource.Document, bool) {
	address, child := t.addressOf(of.clusterID), c.Spec.childSpecFor(t, of.cluster, of.via.connection)
	if role := child.Config.AWS.RoleARN; role != "" && role != stored.role && child.Access.EKS.CreatesEntries() {
		if err := of.via.allowsGrant(role); err != nil {
			c.problem("RoleNotAllowed:"+role, "spec.argocd.roleArn: %v", err)
			return resource.Document{}, false
		}
	}
	doc, err := c.reader.ReadJSON(encode.JSON(resource.Document{
		Kind: t.kind, Name: address.Name(), Connection: t.connection, Import: stored.document.Import, Allow: c.Allow, ShareWith: c.ShareWith,
		OnDelete: resource.Destroy, OnDrift: cmp.Or(c.self.Document.OnDrift, resource.Report),
		Spec: encode.JSON(child),
	}))
	if err != nil {
		c.problem("Invalid:"+string(address), "%s: %v", address, err)
	}
	return doc, err == nil
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
