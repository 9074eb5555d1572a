package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// checkMoved looks for a connection's objects through its stored candidate.
func checkMoved(ctx context.Context, n *engine.Runner, key connection.Key) ([]provider.Check, error) {
	via, _ := key.CandidateFor()
	_, candidate := key.Parts()
	var expected []*engine.Sighting
	for r, err := range n.Store.Records(ctx, n.Name+".") {
		if err != nil {
			return nil, err
		}
		if r.Via == via && !r.Address().IsParent() && r.Remote.ID != "" && r.Successor == "" && !slices.ContainsFunc(r.Drift, diff.IsMissing) {
			r.Document.Connection, r.Deleting, r.Remote.Place = candidate, false, ""
			expected = append(expected, &engine.Sighting{Record: r})
		}
	}
	n.Surveyor(ctx, provider.ForPlan).SurveyAll(ctx, expected)
	return []provider.Check{judgeMove(expected)}, nil
}

// judgeMove wants every object to be there. An id alone can match on another
// server, so if Muster made any of them, one must carry its mark.
func judgeMove(expected []*engine.Sighting) provider.Check {
	var absent []resource.Address
	marked, made := 0, 0
	for _, seen := range expected {
		switch {
		case seen.Fault != nil:
			return provider.Check{Message: fmt.Sprintf("could not look for %s there: %s", seen.Record.Address(), seen.Fault.Text)}
		case len(seen.Unknown) > 0:
		case !seen.Found():
			absent = append(absent, seen.Record.Address())
		case seen.Marked:
			marked++
		case seen.Import == "":
			made++
		}
	}
	switch {
	case len(absent) > 0:
		return provider.Check{Message: fmt.Sprintf("%d of %d objects are not there, among them %s; release those that are gone for good",
			len(absent), len(expected), state.Join(absent[:min(len(absent), state.MostNamed)], ", "))}
	case marked == 0 && made > 0:
		return provider.Check{Message: "no object there carries Muster's mark, so it may be another server"}
	}
	return provider.Check{OK: true, Message: fmt.Sprintf("all %d objects are there, %d of them with Muster's mark", len(expected), marked)}
}
