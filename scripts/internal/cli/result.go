package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/lifecycle"
	"github.com/muster/muster/shared/resource"
)

// What a request can come to, besides a status of its resource.
const (
	statusUnsent   lifecycle.Status = "Not sent"
	statusSent     lifecycle.Status = "Sent"
	statusRejected lifecycle.Status = "Rejected"
	statusReleased lifecycle.Status = "Released"
	statusPaused   lifecycle.Status = "Paused"
	statusResumed  lifecycle.Status = "Resumed"
)

// result is what has come so far of one resource that a command follows.
type result struct {
	Kind       string           `json:"kind"`
	Name       string           `json:"name"`
	Status     lifecycle.Status `json:"status"`
	Message    string           `json:"message,omitempty"`
	Generation int64            `json:"generation,omitempty"`
	Outputs    json.RawMessage  `json:"outputs,omitempty"`
	Retained   string           `json:"retained,omitempty"`
	// Consequences are those that hold the change back.
	Consequences []events.Consequence `json:"consequences,omitempty"`

	// requests are sent once those of the addresses in after have been taken.
	// Without any, the resource is only watched.
	requests []string
	after    []resource.Address
	// unchanged says that the request alters nothing, so that no other need wait for it.
	unchanged bool
	// doneAs, if set, renames a successful outcome.
	doneAs lifecycle.Status

	taken    bool // the request is stored or refused
	answered bool // so the record alone tells the rest
	running  bool
	// suspected is a verdict from records read at slightly different times. It
	// counts when a second look agrees.
	suspected string
	settled   bool
	code      exitCode
}

func watching(address resource.Address) *result {
	return &result{Kind: address.Kind(), Name: address.Name(), Status: statusSent, taken: true, answered: true}
}

func requesting(address resource.Address, requests ...string) *result {
	return &result{Kind: address.Kind(), Name: address.Name(), Status: statusUnsent, requests: requests}
}

func (r *result) address() resource.Address { return resource.AddressOf(r.Kind, r.Name) }

func (r *result) settle(code exitCode) { r.settled, r.code = true, code }

func (r *result) takeReceipt(receipt lifecycle.Receipt) {
	o := receipt.Outcome
	r.taken, r.answered = true, true
	r.Status, r.Message, r.Generation, r.Retained = lifecycle.Status(o.Status), o.Message, o.Generation, o.Retained
	switch {
	case receipt.Type == events.RequestRejected:
		r.Status = statusRejected
		r.settle(exitFailed)
	case receipt.Type == events.ResourceFailed:
		r.settle(exitFailed)
	case receipt.Type == events.ActionNeeded:
		r.Consequences = o.Consequences
		r.settle(exitWaiting)
	case receipt.Type == lifecycle.Taken:
		r.Status, r.Message = r.doneAs, ""
		r.settle(exitOK)
	case r.doneAs != "":
		r.Status = r.doneAs
		r.settle(exitOK)
	case len(r.after) == 0:
		r.settle(exitOK)
	}
	// Otherwise a change to a dependency in the same command may yet have it applied again.
}

func statusColour(status lifecycle.Status) colour {
	switch status {
	case lifecycle.Ready, lifecycle.Deleted, statusReleased, statusResumed:
		return green
	case lifecycle.Failed, statusRejected:
		return red
	case lifecycle.Waiting, lifecycle.Drifted, lifecycle.Unknown, statusPaused:
		return yellow
	}
	return plain
}

func codeOf(results []*result) exitCode {
	code := exitOK
	for _, r := range results {
		code = code.worse(r.code)
	}
	return code
}

// report prints results, and gives the exit code that they call for.
func (a *app) report(results []*result) error {
	err := a.print(orEmpty(results), func() {
		tally := map[lifecycle.Status]int{}
		var rows [][]string
		var retained []string
		for _, r := range results {
			tally[r.Status]++
			if r.Status == lifecycle.Deleted && r.Retained != "" {
				retained = append(retained, string(r.address()))
			}
			rows = append(rows, []string{string(r.address()), string(r.Status), r.Message})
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
