// Package plan tells what an apply would do, finds existing objects and tests
// connections. It writes nothing.
package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// largestAnswer keeps well inside Lambda's 6 MB.
const largestAnswer = 4 << 20

// Inspect plans, finds or checks.
func Inspect(ctx context.Context, n *engine.Runner, in apiv1.Inspection) apiv1.Inspected {
	var out apiv1.Inspected
	var err error
	switch {
	case in.Plan != nil:
		out.Plan, err = Make(ctx, n, *in.Plan)
	case in.Find != nil:
		out, err = find(ctx, n, *in.Find)
	case in.Check != "":
		out.Checks, err = check(ctx, n, in.Check)
	case in.Moved != "":
		out.Checks, err = checkMoved(ctx, n, in.Moved)
	default:
		err = errors.New("give plan, find, check or moved")
	}
	if err != nil {
		return apiv1.Inspected{Error: n.Printable(err.Error())}
	}
	return out
}

func check(ctx context.Context, n *engine.Runner, key connection.Key) ([]provider.Check, error) {
	system, name := key.Parts()
	c, err := n.Connection(ctx, system, name)
	if err != nil {
		return nil, err
	}
	// Otherwise one system's credentials could be sent in another's calls.
	if n.System.Check == nil || c.System != n.System.ConnectionSystem {
		return nil, errors.New(n.Name + " does not check " + c.System + " connections")
	}
	checks, err := engine.Guarded(ctx, n, func(ctx context.Context) ([]provider.Check, error) { return n.System.Check(ctx, c), nil })
	for i := range checks {
		checks[i].Message = n.Printable(checks[i].Message)
	}
	return checks, err
}

func find(ctx context.Context, n *engine.Runner, req apiv1.FindRequest) (out apiv1.Inspected, err error) {
	to, err := n.Reach(ctx, req.Kind, cmp.Or(req.Connection, resource.DefaultConnection), engine.Snapshot{})
	if err != nil {
		return out, err
	}
	ctx = provider.WithNotes(ctx, &sync.Map{})
	if req.Team != nil {
		req.Query.Tenant = n.Tenant(req.Team, to)
	} else {
		req.Query.BuiltIn = &out.BuiltIn
	}
	found, err := engine.Guarded(ctx, n, func(ctx context.Context) ([]provider.External, error) {
		return to.Driver.Find(ctx, to.Connection, req.Query)
	})
	if _, none := errors.AsType[provider.NoneToFind](err); none && req.EveryKind {
		return out, nil
	}
	if req.Team != nil && errors.Is(err, provider.ErrPartial) {
		// The cause may name a cluster that the team does not see.
		err = provider.ErrPartial
	}
	if req.Partial && errors.Is(err, provider.ErrPartial) {
		out.Missed = n.Printable(err.Error())
	} else if err != nil {
		return out, err
	}
	holders, hidden := map[string]resource.Address{}, map[string]bool{}
	for r, err := range n.Store.Records(ctx, req.Kind+"/") {
		if err != nil {
			return out, err
		}
		if r.Via == to.Key() {
			holders[r.Remote.ID], hidden[r.Remote.ID] = r.Address(), req.Team != nil && !n.Sees(req.Team, r)
		}
	}
	found = slices.DeleteFunc(found, func(f provider.External) bool { return f.ID <= req.After || hidden[f.ID] })
	slices.SortFunc(found, func(a, b provider.External) int { return cmp.Compare(a.ID, b.ID) })
	size := 0
	for i, f := range found {
		if size += len(f.Spec) + len(f.Outputs) + 500; size > largestAnswer && i > 0 {
			found, out.More = found[:i], true
			break
		}
		seen := state.Look{Learnt: state.Learnt{ID: f.ID}, Decision: provider.Decision{Outputs: f.Outputs}}
		found[i].Outputs, found[i].ManagedBy = new(state.Record).OutputsAfter(seen), holders[f.ID]
	}
	out.Found = found
	return out, nil
}
