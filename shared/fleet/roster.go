package fleet

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Move is what happens to one member.
type Move string

// The moves.
const (
	Joins   Move = "join"
	Adopted Move = "adopt"
	Changes Move = "change"
	Leaves  Move = "leave"
	// Released forgets a member, and leaves its object alone.
	Released Move = "release"
	Retried  Move = "retry"
	// Noted changes a member's owner or facts, and not its document.
	Noted Move = "note"
)

// Change is one move of one member.
type Change struct {
	Move Move
	// Cluster is what messages call the member's cluster.
	Cluster string
	// Document and Membership are as they are to be or, for a member that goes, as they are.
	resource.Document
	Membership state.Membership
	// Stored is empty for a member that is new.
	Stored Member
	Why    string
	// Gone says that the cluster no longer exists.
	Gone bool
	// ByEdit says that an edit of the parent destroys the member, and Capped that maxRemovals paces that.
	ByEdit, Capped bool
}

// Roster is how a parent's members differ from its clusters. Filling one in calls nothing.
type Roster struct {
	*provider.Context
	Memory *Memory
	// Self is the parent's stored record: empty in the plan of a new one.
	Self   *state.Record
	reader resource.Reader
	// inRun says that the look is a run's, which can wait for members. A list's cannot.
	inRun bool

	// Changes are sent now, and Later once an earlier wave has gone well.
	Changes, Later []Change
	// Problems keep the parent from being Ready, and Warnings do not.
	Problems, Warnings []provider.Condition
	// Failures are what went wrong in looking.
	Failures []error
	// Working counts the members that have a run, and Awaited those among them that the parent cannot go on without.
	Working, Awaited int
	// Halted says that a change which was asked for has not gone out.
	Halted bool
	// NeedsAll says that what has happened to a cluster cannot be judged without the others.
	NeedsAll bool

	// The rest is for a source to describe itself with.
	Noun        string
	MaxRemovals int
	// Clusters counts those that have members, and Arriving those that the changes add.
	Clusters, Arriving int
	Coverage           Coverage
	// Partial says that some clusters could not be seen.
	Partial bool
	Outputs any
	Tally   func(clusters int) string
	// Foreseen and Notes are for plans.
	Foreseen []provider.Consequence
	Notes    []string

	// members counts those that are not being deleted, and failed those that are reported for having failed.
	members, failed int
	held, working   []Member
	vias            []connection.Key
	subjects        map[resource.Address]string
}

// Owner is that of the members.
func (r *Roster) Owner() state.Owner { return state.ParentOwner(r.StoredAs).In(r.Team) }

// Owns is also true of the members that the parent had before it was transferred.
func (r *Roster) Owns(m Member) bool {
	return m.Owner == r.Owner() || m.Owner.In("") == r.Owner().In("") && m.Parent == r.Mark.Nonce
}

// Problem notes something that needs a person. See provider.Condition for the reason.
func (r *Roster) Problem(reason, format string, args ...any) {
	if p := (provider.Condition{Reason: reason, Message: fmt.Sprintf(format, args...)}); !slices.Contains(r.Problems, p) {
		r.Problems = append(r.Problems, p)
	}
}

// Declared is a member's document, checked.
type Declared struct {
	resource.Document
	digest string
}

// AsDeclared is the document that a member has.
func (m Member) AsDeclared() Declared { return Declared{m.Document, m.Digest} }

// Declare checks a member's document, which takes the parent's allow, shareWith and onDrift.
// Checking is most of a look's work, so the stored member's serves if nothing has changed.
func (r *Roster) Declare(doc resource.Document, stored Member) (Declared, bool) {
	doc.Allow, doc.ShareWith = slices.Concat(doc.Allow, r.Allow), slices.Concat(doc.ShareWith, r.ShareWith)
	doc.OnDrift = cmp.Or(doc.OnDrift, r.OnDrift, resource.Report)
	text := encode.JSON(doc)
	digest := encode.Digest(string(text))
	if digest == stored.Digest && !stored.Deleting {
		return stored.AsDeclared(), true
	}
	checked, err := r.reader.ReadJSON(text)
	if err != nil {
		r.Problem("Invalid:"+string(doc.Address()), "%s: %s", doc.Address(), strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return Declared{checked, digest}, err == nil
}

// Want asks for a member to be as declared. Stored is empty if there is none yet.
func (r *Roster) Want(cluster string, stored Member, declared Declared, membership state.Membership) {
	doc := declared.Document
	membership.Parent, membership.Digest = r.Mark.Nonce, declared.digest
	change := Change{Cluster: cluster, Document: doc, Membership: membership, Stored: stored}
	switch {
	case stored.Kind == "" && doc.Import != "":
		change.Move = Adopted
	case stored.Kind == "":
		change.Move = Joins
	case stored.Deleting || !doc.Equal(stored.Document):
		change.Move = Changes
	case stored.Owner != r.Owner() || !reflect.DeepEqual(membership, stored.Membership):
		change.Move = Noted
	default:
		return
	}
	r.Changes = append(r.Changes, change)
}

// Dismiss lets go of a member whose cluster may well be alive.
func (r *Roster) Dismiss(change Change) {
	if change.Move = Released; state.DestroysMembers(r.Address, r.OnDelete) {
		if change.Move = Leaves; change.Stored.Deleting {
			return
		}
	}
	r.Remove(change)
}

// Remove adds a change that takes its stored member away.
func (r *Roster) Remove(change Change) {
	change.Document, change.Membership = change.Stored.Document, change.Stored.Membership
	r.Changes = append(r.Changes, change)
}

// Review has decide say what becomes of one of the parent's members, and reports one that is stuck and stays so.
func (r *Roster) Review(m Member, decide func()) {
	planned := len(r.Changes)
	if decide(); !m.Deleting {
		r.members++
	}
	if !slices.Contains(r.vias, m.Via) {
		r.vias = append(r.vias, m.Via)
	}
	moved := slices.ContainsFunc(r.Changes[planned:], func(c Change) bool { return c.Move != Noted })
	if m.Working {
		r.Working, r.working = r.Working+1, append(r.working, m)
	} else if m.Stuck && !moved {
		r.retryOrReport(m)
	}
}

// retryOrReport passes a person's request on to a member that failed before it,
// so that a cause common to a fleet is not followed by a retry for each cluster.
func (r *Roster) retryOrReport(m Member) {
	stillHeld := func(held events.Consequence) bool {
		return len(held.ApproversOf) > 0 || !r.Allows(held.Name) && !slices.Contains(r.Approved, held.ID)
	}
	switch failed := !m.FailedAt.IsZero(); {
	case slices.ContainsFunc(m.Held, stillHeld):
		r.held = append(r.held, m)
	case len(m.Held) > 0, failed && r.IsAsked() && m.FailedAt.Before(r.began()):
		r.Changes = append(r.Changes, Change{Move: Retried, Cluster: m.Cluster, Document: m.Document, Membership: m.Membership, Stored: m})
	default:
		if failed {
			r.failed++
		}
		r.Problem(fmt.Sprint("MemberStuck:", m.Address(), ":", m.Cause.Reason, ":", m.Cause.Key), "%s: %s", m.Address(), m.Message)
	}
}

// IsAsked reports whether someone awaits the outcome of this run.
func (r *Roster) IsAsked() bool { return r.inRun && len(r.Self.Askers) > 0 }

func (r *Roster) lease() state.Lease { return *cmp.Or(r.Self.Lease, &state.Lease{}) }
func (r *Roster) began() time.Time   { return r.lease().StartedAt.Truncate(time.Millisecond) }

// Part gives an empty roster for one cluster, so that the source can judge the cluster whole before it adds it.
func (r *Roster) Part() *Roster {
	return &Roster{Context: r.Context, Memory: r.Memory, Self: r.Self, reader: r.reader, inRun: r.inRun, Noun: r.Noun}
}

// Troubled reports whether something in a part needs a person.
func (r *Roster) Troubled() bool { return len(r.Problems)+len(r.held) > 0 }

// Add takes a part in.
func (r *Roster) Add(part *Roster) {
	r.Changes, r.Later = append(r.Changes, part.Changes...), append(r.Later, part.Later...)
	r.Problems, r.Warnings, r.held = append(r.Problems, part.Problems...), append(r.Warnings, part.Warnings...), append(r.held, part.held...)
	r.Working, r.Awaited, r.members, r.failed = r.Working+part.Working, r.Awaited+part.Awaited, r.members+part.members, r.failed+part.failed
	if part.Working > 0 {
		r.working = append(r.working, part.working...)
	}
	r.vias = slices.Compact(slices.Sorted(slices.Values(append(r.vias, part.vias...))))
}

// Excuse turns a part's problems into warnings.
func (r *Roster) Excuse() {
	r.reportHeld()
	r.Warnings, r.Problems, r.held, r.failed = append(r.Warnings, r.Problems...), nil, nil, 0
}

// reportHeld gives the parent's way to go on, as no one else may edit a member's document.
func (r *Roster) reportHeld() {
	if len(r.held) == 0 {
		return
	}
	var names, guards []string
	for _, m := range r.held {
		for _, held := range m.Held {
			names, guards = append(names, held.Name), append(guards, held.ApproversOf...)
		}
	}
	list := strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
	way := r.WayToAllow("the "+r.sort(), list, nil)
	if len(guards) > 0 {
		way = "one of the approvers of connection " + Some(guards) + " runs muster approve for each"
	} else if len(r.Guards) > 0 {
		way = "run muster approve for each"
	}
	r.Problem("Held:"+list, "%s held for %s. To go on, %s", Count(len(r.held), r.Noun), list, way)
	for _, m := range r.held {
		for _, held := range m.Held {
			r.Problem("Held:"+string(m.Address()), "%s: %s", m.Address(), held.Message)
		}
	}
}

// sort is enrollment or template.
func (r *Roster) sort() string {
	_, sort, _ := strings.Cut(r.Address.Kind(), ".")
	return strings.ToLower(sort)
}

// ReportTaken tells a team nothing of the other owner.
func (r *Roster) ReportTaken(m Member, remedy string) {
	if r.Team != "" && m.Owner.Team() != r.Team {
		r.Problem("OwnedByOther:"+string(m.Address()), "the address %s is taken; give the resource another name", m.Address())
		return
	}
	if other, ok := m.Owner.Parent(); ok && other.Kind() == r.Address.Kind() {
		r.Problem("MaybeRenamed:"+string(other), "if this %s is %s under a new name, add movedFrom: %[2]s to the document; until then its %[3]ss stay with that one", r.sort(), other, r.Noun)
	}
	r.Problem("OwnedByOther:"+string(m.Address()), "%s belongs to %s; %s", m.Address(), m.Owner, remedy)
}
