package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/state"
)

func statusColour(status state.Status) colour {
	switch status {
	case state.Ready, state.Deleted, apiv1.StatusReleased, apiv1.StatusResumed, apiv1.StatusTransferred:
		return green
	case state.Failed, apiv1.StatusRejected:
		return red
	case state.Waiting, state.Drifted, state.Unknown, apiv1.StatusPaused, apiv1.StatusSkipped:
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
	err := a.print(orEmpty(printed), func() {
		tally := map[state.Status]int{}
		var rows [][]string
		var retained []string
		for _, r := range results {
			tally[r.Status]++
			if r.Status == state.Deleted && r.Retained != "" {
				retained = append(retained, string(r.Address()))
			}
			rows = append(rows, []string{string(r.Address()), string(r.Status), r.Message})
		}
		a.out.table(rows)
		var parts []string
		for _, status := range slices.Sorted(maps.Keys(tally)) {
			parts = append(parts, fmt.Sprintf("%d %s", tally[status], status))
		}
		if len(results) != 1 {
			a.out.line(bold, "%s", strings.TrimSuffix(count(len(results), "resource")+": "+strings.Join(parts, ", "), ": "))
		}
		if len(retained) > 0 {
			a.out.line(yellow, "%s retained, not destroyed: %s", count(len(retained), "object"), strings.Join(retained, ", "))
		}
	})
	if err != nil {
		return err
	}
	return codeOf(results).err()
}
