package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// timeForMore is what a step must have left to send more requests. The run goes on with the rest.
const timeForMore = 40 * time.Second

// Do looks again, so that no cluster leaves on what an earlier look saw, and
// hands the members' requests to the engine.
func (k Kind[Spec, Seen]) Do(ctx context.Context, _ provider.Step, s *Subject[Spec]) error {
	sight, err := k.Observe(ctx, s)
	if err != nil {
		return err
	}
	r := k.Roster(s, sight)
	defer func() { s.Memory = *r.Memory }()
	if !sight.Focused && slices.ContainsFunc(r.weighEdit(sight.guarded), s.IsHeld) {
		return nil // this look sees more than the last, and the next one holds it
	}
	r.capRemovals()
	wasWhole := r.Memory.Whole || !r.isRoutine()
	// Until all is sent, only a look at everything finds the rest.
	r.Memory.Whole = true
	for i, some := range slices.Collect(slices.Chunk(r.Changes, engine.InHand)) {
		if deadline, ok := ctx.Deadline(); ok && i > 0 && time.Until(deadline) < timeForMore {
			return nil
		}
		if err := k.Members.submit(ctx, r, some); err != nil {
			return err
		}
	}
	r.Memory.Whole, r.Memory.Joined = wasWhole, r.Arriving
	r.gather()
	return nil
}

func (m Members) submit(ctx context.Context, r *Roster, changes []Change) error {
	var requests []state.Request
	var notes []Change
	for _, c := range changes {
		if c.Move == Noted || c.Stored.Kind != "" && c.Stored.Owner != r.Owner() {
			notes = append(notes, c)
		}
		if c.Move != Noted {
			requests = append(requests, r.requestsFor(c)...)
		}
	}
	err := engine.InParallel(notes, func(_ int, c Change) error {
		_, err := m.engine.Handle(ctx, c.Address(), nil, state.Noted{From: c.Stored.Owner, To: r.Owner(), Member: c.Membership})
		return err
	})
	if err != nil {
		return failure.NoEffect(err)
	}
	for i, err := range m.engine.SubmitAll(ctx, requests) {
		if err != nil {
			// A rejection too is a race that the next look explains.
			return failure.NoEffect(fmt.Errorf("%s %s: %w", requests[i].Verb, requests[i].Document.Address(), err))
		}
	}
	return nil
}

func (r *Roster) requestsFor(c Change) []state.Request {
	request := state.Request{
		Verb: state.VerbApply, Document: c.Document, Member: c.Membership, Owner: r.Owner(), At: r.Now, ClusterGone: c.Gone,
		Origin: state.Origin{Caller: string(r.StoredAs), Verified: true}, AskedBy: r.AskedBy,
		Allowances: provider.Allowances{AllowOnce: r.AllowOnce, Approved: r.Approved}, Rollback: r.Rollback, UndoneAt: r.UndoneAt,
	}
	switch c.Move {
	case Released:
		request.Verb = state.VerbRelease
	case Leaves:
		// A delete carries no document that could pass allow on.
		request.Verb, request.AllowOnce = state.VerbDelete, slices.Concat(r.Allow, r.AllowOnce)
	case Retried:
		request.Verb, request.AllowOnce = state.VerbRetry, slices.Concat(r.Allow, r.AllowOnce)
	case Joins:
		request.Resume = r.resumes
	default:
	}
	if !c.Gone || c.Kind != ArgoCDCluster {
		return []state.Request{request}
	}
	// An ApplicationSet targets a cluster for as long as it is registered, so the
	// guard against orphans would keep a dead one for ever. Under one id, the
	// delete takes the place of the apply, which never runs.
	request.RequestID = "gone-" + r.lease().Run + "-" + encode.Digest(c.Name)
	unguard, unguarded := request, diff.Tree(c.Spec)
	unguarded["orphanApplications"] = true
	unguard.Verb, unguard.Document.Spec = state.VerbApply, encode.JSON(unguarded)
	return []state.Request{unguard, request}
}

// resumes makes what was retained, such as a namespace when its cluster stopped matching, the template's again.
func (r *Roster) resumes(tombstone *state.Record) bool {
	return r.Address.Kind() == resource.Template && tombstone.Owner == r.Owner() && !tombstone.ClusterGone
}
