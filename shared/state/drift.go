package state

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

const longestValue = 1000

// unspecified stands for drift that a kind names no field of. The actual value is its message.
func unspecified(message string) events.Difference {
	return diff.Of("(object)", "as declared", message)
}

// driftIn gives what a decision about a settled resource shows to have drifted.
func driftIn(d provider.Decision) []events.Difference {
	quiet := d.Action != provider.ActionStep && d.Action != provider.ActionRefuse || d.Upkeep
	if len(d.Diff) > 0 || quiet {
		return d.Diff
	}
	return []events.Difference{unspecified(d.Message)}
}

// report stores the findings of a look that repairs nothing. Why, if not empty, is
// why a repair is held back.
func (t *transition) report(d provider.Decision, why Reason) {
	found := driftIn(d)
	if t.Document.OnDrift == resource.Ignore {
		found = nil
	}
	drifted := func(reason Reason, detail string) { t.Result = Result{Phase: Drifted, Cause: because(reason, detail)} }
	switch {
	case len(found) == 0 && d.Action == provider.ActionDone:
		t.Result = Result{Phase: Ready, Cause: because(Available, d.Message)}
	case len(found) == 0 && t.Result.Phase != Ready:
		t.Result = Result{Phase: Ready, Cause: Cause{Reason: Available}}
	case len(found) == 0:
	case why != "":
		drifted(why, "")
	case d.Action != provider.ActionStep && d.Message != "":
		drifted(NotRepairable, d.Message)
	case slices.ContainsFunc(found, diff.IsMissing):
		drifted(ObjectMissing, "")
	case len(d.Diff) == 0:
		drifted(RepairDue, d.Message)
	default:
		drifted(FieldsDiffer, pathsOf(found))
	}
	t.setDrift(found)
	t.setWarnings(d.Warnings)
}

// setDrift sends an event only when the differences change.
func (t *transition) setDrift(found []events.Difference) {
	found = fitDrift(ShortenValues(found, longestValue))
	if slices.EqualFunc(found, t.Drift, sameDifference) {
		return
	}
	if t.Drift = found; len(found) == 0 {
		t.log(Entry{What: WhatDrift, Message: "resolved"})
		t.announce(events.DriftResolved, t.Outcome())
		return
	}
	message := "detected in " + pathsOf(found)
	if t.Document.OnDrift == resource.Repair {
		message += " (onDrift: repair)"
	}
	t.log(Entry{What: WhatDrift, Origin: Muster, Message: message, Changes: found, Notice: events.DriftDetected})
	t.announce(events.DriftDetected, t.Outcome())
}

func sameDifference(a, b events.Difference) bool {
	if vague := unspecified(""); a.Path == vague.Path && bytes.Equal(a.Desired, vague.Desired) {
		a.Actual = b.Actual
	}
	return bytes.Equal(encode.JSON(a), encode.JSON(b))
}

// ShortenValues cuts the values of differences that are longer than most.
func ShortenValues(differences []events.Difference, most int) (short []events.Difference) {
	cut := func(value json.RawMessage) json.RawMessage {
		if len(value) <= most {
			return value
		}
		return encode.JSON(shorten(string(value), most))
	}
	for _, d := range differences {
		short = append(short, events.Difference{Path: d.Path, Desired: cut(d.Desired), Actual: cut(d.Actual)})
	}
	return short
}

func pathsOf(differences []events.Difference) string {
	var paths []string
	for _, difference := range differences {
		paths = append(paths, difference.Path)
	}
	return Printable(strings.Join(paths, ", "))
}
