package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/provider"
)

// entry is how a plan shows one sort of change.
type entry struct {
	word, sign string
	colour     colour
	code       exitCode
}

var (
	toCreate  = entry{"create", "+", green, exitDiffers}
	toUpdate  = entry{"update", "~", yellow, exitDiffers}
	toReplace = entry{"replace", "-/+", red, exitDiffers}
	toDelete  = entry{"delete", "-", red, exitDiffers}
	toImport  = entry{"import", "<", cyan, exitDiffers}
	toMove    = entry{"move", ">", cyan, exitDiffers}
	toStore   = entry{"store", "*", cyan, exitDiffers}
	refused   = entry{"refuse", "!", red, exitFailed}
	inDoubt   = entry{"could not check", "?", red, exitFailed}
	unchanged = entry{"no change", "=", plain, exitOK}
)

func entryOf(p apiv1.Planned, s *prepared) entry {
	byChange := map[provider.Change]entry{
		provider.Create: toCreate, provider.Update: toUpdate, provider.Replace: toReplace,
		provider.Delete: toDelete, provider.ChangeRefuse: refused,
	}
	doc, inFiles := s.byAddress[p.Address]
	switch {
	case p.Error != "":
		return inDoubt
	case p.Change != provider.NoChange:
		return byChange[p.Change]
	case p.MovedFrom != "":
		return toMove
	case p.Stored || !inFiles:
		return unchanged
	case doc.Import != "" && p.Storage.New:
		return toImport
	}
	return toStore
}

func (a *app) showPlan(plan []apiv1.Planned, s *prepared) {
	const fewEnoughToList = 20
	for _, p := range plan {
		e := entryOf(p, s)
		if e == unchanged && len(plan) > fewEnoughToList && len(p.Notes)+len(p.Consequences) == 0 {
			continue
		}
		a.out.line(e.colour, "%s %s: %s", e.sign, p.Address, e.word)
		showDetails(a.out, p, e)
	}
	a.out.line(bold, "Plan: %s.", summary(plan, s))
}

func summary(plan []apiv1.Planned, s *prepared) string {
	tally := map[entry]int{}
	for _, p := range plan {
		tally[entryOf(p, s)]++
	}
	var parts []string
	for _, e := range []entry{toCreate, toUpdate, toReplace, toDelete, toImport, toMove, toStore, refused, inDoubt, unchanged} {
		if tally[e] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", tally[e], e.word))
		}
	}
	return strings.Join(parts, ", ") + countConsequences(plan)
}

func countConsequences(plan []apiv1.Planned) string {
	all, held := 0, 0
	for _, p := range plan {
		for _, c := range p.Consequences {
			if all++; c.Held {
				held++
			}
		}
	}
	if all == 0 {
		return ""
	}
	return fmt.Sprintf("; %s, %d held", count(all, "consequence"), held)
}

func showDetails(out screen, p apiv1.Planned, e entry) {
	for _, d := range detailsOf(p, e) {
		out.line(d.colour, "    %s", d)
	}
}

// detail is one line under a resource. Lines that differ only in their value are alike.
type detail struct {
	sign, label, value string
	colour             colour
}

func (d detail) String() string {
	if d.label == "" {
		return d.value
	}
	return strings.TrimSpace(d.sign+" "+d.label) + ": " + d.value
}

func detailsOf(p apiv1.Planned, e entry) (details []detail) {
	say := func(c colour, text string) { details = append(details, detail{value: text, colour: c}) }
	if p.MovedFrom != "" {
		say(cyan, "moved from "+string(p.MovedFrom))
	}
	switch {
	case e == inDoubt:
		say(plain, p.Error)
	case e == toStore || e == toImport || e == toMove:
		say(plain, "Muster stores the document, and writes nothing to the remote")
	case p.Message != "" && (e == refused || e == toReplace || e != unchanged && len(p.Diff) == 0):
		say(plain, p.Message)
	}
	for _, d := range slices.Concat(p.Diff, p.Storage.Policies) {
		details = append(details, detailOf(d))
	}
	for _, path := range p.Unknown {
		details = append(details, detail{"?", path, "(known after apply)", cyan})
	}
	if len(p.Unchecked) > 0 && e != unchanged && e != toCreate {
		details = append(details, detail{label: "unchecked against the server", value: strings.Join(p.Unchecked, ", ")})
	}
	for _, c := range p.Consequences {
		if c.Held {
			details = append(details, detail{"!", c.Name + " (" + holdOf(c) + ")", c.Message, red})
		} else {
			details = append(details, detail{"!", c.Name, c.Message, yellow})
		}
	}
	for _, note := range p.Notes {
		details = append(details, detail{label: "note", value: note})
	}
	return details
}

func holdOf(c events.Consequence) string {
	if len(c.ApproversOf) > 0 {
		return "held for an approver of " + strings.Join(c.ApproversOf, " and ")
	}
	return "held"
}

func showDifferences(out screen, differences []events.Difference) {
	for _, d := range differences {
		line := detailOf(d)
		out.line(line.colour, "    %s", line)
	}
}

// detailOf shows a field going from what is there to what is declared.
func detailOf(d events.Difference) detail {
	absent := func(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }
	switch desired, actual := brief(d.Desired), brief(d.Actual); {
	case absent(d.Actual):
		return detail{"+", d.Path, desired, green}
	case absent(d.Desired):
		return detail{"-", d.Path, actual, red}
	case bytes.Equal(d.Desired, d.Actual): // a summary, such as the clusters that a change reaches
		return detail{"~", d.Path, desired, yellow}
	case desired == actual:
		return detail{"~", d.Path, fmt.Sprintf("%s -> %s", d.Actual, d.Desired), yellow}
	default:
		return detail{"~", d.Path, actual + " -> " + desired, yellow}
	}
}

func brief(value json.RawMessage) string {
	// A saved plan's values are indented.
	if compact := (&bytes.Buffer{}); json.Compact(compact, value) == nil {
		value = compact.Bytes()
	}
	return clip(strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(value)), 200)
}
