package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func statusColour(status state.Status) colour {
	switch status {
	case state.Ready, state.Deleted, apiv1.StatusReleased, apiv1.StatusResumed, apiv1.StatusTransferred:
		return green
	case state.Failed, apiv1.StatusRejected:
		return red
	case state.Waiting, state.Drifted, state.Unknown, apiv1.StatusPaused, apiv1.StatusSkipped, apiv1.StatusUnreachable:
		return yellow
	}
	return plain
}

func codeOf(results []apiv1.Result) exitCode {
	code := exitOK
	for _, r := range results {
		code = code.worse(map[apiv1.Verdict]exitCode{apiv1.Failed: exitFailed, apiv1.Blocked: exitWaiting}[r.Verdict])
	}
	return code
}

// report prints results, and gives the exit code that they call for.
func (a *app) report(results []apiv1.Result) error {
	printed := slices.Clone(results)
	for i := range printed {
		printed[i].Progress, printed[i].Consequences = apiv1.Progress{}, events.WithoutIDs(printed[i].Consequences)
	}
	if err := a.print(orEmpty(printed), func() { a.showResults(results) }); err != nil {
		return err
	}
	return codeOf(results).err()
}

func (a *app) showResults(results []apiv1.Result) {
	retained := slices.DeleteFunc(slices.Clone(results), func(r apiv1.Result) bool { return r.Retained == "" })
	short, notes := foldRetained(retained)
	byStatus := map[state.Status]int{}
	var rows [][]string
	var undestroyed []resource.Address
	for _, r := range results {
		if byStatus[r.Status]++; r.Status == state.Deleted && r.Retained != "" {
			undestroyed = append(undestroyed, r.Address())
		}
		rows = append(rows, []string{string(r.Address()), string(r.Status), cmp.Or(short[r.Address()], r.Message)})
	}
	a.out.table(rows)
	for _, note := range notes {
		a.out.wrapped(plain, "", note)
	}
	if len(results) != 1 {
		a.out.wrapped(bold, "", tally(byStatus))
	}
	if len(undestroyed) > 0 {
		a.out.wrapped(yellow, "", count(len(undestroyed), "object")+" retained, not destroyed: "+state.Join(undestroyed, ", "))
	}
}

// foldRetained takes out of several retained objects' messages what they would all repeat, to be said once.
func foldRetained(retained []apiv1.Result) (short map[resource.Address]string, notes []string) {
	if len(retained) < 2 {
		return nil, nil
	}
	short = map[resource.Address]string{}
	why := func(r apiv1.Result) string { return strings.TrimPrefix(state.WhyRetained(r.Message), r.Retained+" ") }
	for _, alike := range engine.GroupBy(retained, func(r apiv1.Result) [2]string { return [2]string{r.Kind, why(r)} }) {
		folds := len(alike) > 1 && strings.HasPrefix(why(alike[0]), "is ")
		if folds {
			notes = append(notes, fmt.Sprintf("Each %s marked * %s.", alike[0].Kind, why(alike[0])))
		}
		for _, r := range alike {
			switch short[r.Address()] = state.WhyRetained(r.Message); {
			case folds:
				short[r.Address()] = r.Retained + " is retained *"
			case !strings.Contains(short[r.Address()], r.Retained):
				short[r.Address()] += "; its id is " + r.Retained
			}
		}
	}
	return short, append(notes, "A document with import: ID manages a retained object again (see muster import KIND).")
}
