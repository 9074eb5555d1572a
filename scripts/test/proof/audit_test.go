package proof_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// unlogged names a change that has no entry in the audit log: a generation without its request,
// an outcome that was sent, or a step's function that called a server or changed a secret.
func unlogged(w world) string {
	logged := w.Audit("")
	has := func(entries []state.Entry, what state.What, generation int64) bool {
		return slices.ContainsFunc(entries, func(e state.Entry) bool { return e.What == what && e.Generation == generation })
	}
	for _, o := range w.Outcomes("", "") {
		address, what := resource.AddressOf(o.Kind, o.Name), state.WhatOutcome
		if o.Type == events.DriftDetected || o.Type == events.DriftResolved {
			what = state.WhatDrift
		}
		own := w.Audit(address)
		if o.Type != events.RequestRejected && !has(own, what, o.Generation) {
			return fmt.Sprintf("%s of %s has no entry", o.Type, address)
		}
		// The old address of a move gets its last generation from the new one's request.
		moved := slices.ContainsFunc(logged, func(e state.Entry) bool { return e.MovedFrom == address })
		if !moved && o.Generation > 0 && !has(own, state.WhatRequest, o.Generation) {
			return fmt.Sprintf("generation %d of %s has no request", o.Generation, address)
		}
		if byTime := slices.DeleteFunc(slices.Clone(logged), func(e state.Entry) bool { return e.Address != address }); len(byTime) != len(own) {
			return fmt.Sprintf("%s has %d entries by its address, and %d by time", address, len(own), len(byTime))
		}
	}
	for _, c := range w.Faults.On("*", "*").Where(func(c faults.Call) bool { return writes(c) && c.Service != "dynamodb" }).Calls() {
		system, step, _ := strings.Cut(c.Function, "-")
		isStep := slices.ContainsFunc(all.Systems(), func(s functions.System) bool {
			return s.Name == system && slices.ContainsFunc(s.Steps, func(own functions.Step) bool { return own.Name == step })
		})
		if isStep && !slices.ContainsFunc(logged, func(e state.Entry) bool { return e.What == state.WhatStep && strings.HasPrefix(e.Message, step+": ") }) {
			return fmt.Sprintf("%s called %s %s, and its step has no entry", c.Function, c.Service, c.Operation)
		}
	}
	return ""
}
