package eks

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

// StepSubmit is the enrollment's one step.
const StepSubmit = "submit"

// mostChanges keeps one step well within its time. The run goes on with the rest.
const mostChanges = 500

// Do looks again, so that no cluster leaves on what an earlier look saw, and
// hands the children's requests to the engine.
func (e enrollment) Do(ctx context.Context, _ provider.Step, s *subject) error {
	view, err := e.Observe(ctx, s)
	if err != nil {
		return err
	}
	c := compare(s, view, e.Reader())
	if slices.ContainsFunc(c.weighEdit(), s.IsHeld) {
		return nil // this look sees more than the last, and the next one holds it
	}
	c.capRemovals()
	var requests []state.Request
	for _, ch := range c.changes[:min(len(c.changes), mostChanges)] {
		requests = append(requests, c.requestsFor(ch)...)
	}
	for i, err := range e.members.Submit(ctx, requests) {
		if err != nil {
			// A rejection too is a race that the next look explains.
			return failure.NoEffect(fmt.Errorf("%s %s: %w", requests[i].Verb, requests[i].Document.Address(), err))
		}
	}
	return nil
}

func (c *comparison) requestsFor(ch change) []state.Request {
	request := state.Request{
		Verb: state.VerbApply, Document: ch.document, Owner: state.ParentOwner(c.StoredAs), At: c.Now,
		Origin: state.Origin{Caller: string(c.StoredAs), Verified: true}, AskedBy: c.AskedBy,
		Allowances: provider.Allowances{AllowOnce: c.AllowOnce, Approved: c.Approved}, Rollback: c.Rollback, UndoneAt: c.UndoneAt,
	}
	switch ch.move {
	case released:
		request.Verb = state.VerbRelease
	case leaves:
		// A delete carries no document that could pass allow on.
		request.Verb, request.AllowOnce = state.VerbDelete, slices.Concat(c.Allow, c.AllowOnce)
	case retried:
		request.Verb, request.AllowOnce = state.VerbRetry, slices.Concat(c.Allow, c.AllowOnce)
	default:
	}
	if !ch.gone || ch.document.Kind != argoCDCluster {
		return []state.Request{request}
	}
	// An ApplicationSet targets a cluster for as long as it is registered, so the
	// guard against orphans would keep a dead one for ever. Under one id, the
	// delete takes the place of the apply, which never runs.
	request.RequestID = "gone-" + c.lease().Run + "-" + encode.Digest(ch.document.Name)
	unguard, unguarded := request, diff.Tree(ch.document.Spec)
	unguarded["orphanApplications"] = true
	unguard.Verb, unguard.Document.Spec = state.VerbApply, encode.JSON(unguarded)
	return []state.Request{unguard, request}
}
