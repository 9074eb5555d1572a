package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

const (
	// moreLooks is how often a run looks again at what it could not read.
	moreLooks  = 3
	shortPause = 5 * time.Second
	// longestReport leaves the counts room in a stored message.
	longestReport = 1700
	mostWarnings  = 20
)

// Next gives the members' documents to a step, and then reports on them.
func (k Kind[Spec, Seen]) Next(s *Subject[Spec], sight Sight[Seen]) provider.Decision {
	if sight.uneventful {
		decision := s.Memory.Watch.decision(&sight.Self)
		decision.Outputs, decision.Warnings = sight.Self.Outputs, sight.Self.Warnings
		return decision
	}
	r := k.Roster(s, sight)
	defer func() { s.Memory = *r.Memory }()
	if r.Memory.Troubled++; !slices.ContainsFunc(r.Failures, func(err error) bool { return !failure.IsFinal(err) }) {
		r.Memory.Troubled = 0
	}
	var consequences []provider.Consequence
	if sight.Focused {
		r.keepTheRest()
	} else {
		consequences, r.Memory.Whole = r.weighEdit(sight.guarded), r.Memory.Whole || !r.isRoutine()
	}
	var differences []events.Difference
	if r.Memory.Joined = 0; sight.Planned {
		differences, consequences = r.differences(), append(consequences, r.foresee(sight.plans)...)
	}
	r.capRemovals()
	decision := r.decide().Causing(consequences...)
	if len(r.Changes) > 0 {
		// Members follow their clusters whatever onDrift says.
		decision = provider.Done("").WithUpkeep(decision)
	}
	decision.Diff, decision.Outputs, decision.Warnings = differences, r.Outputs, r.Warnings[:min(len(r.Warnings), mostWarnings)]
	decision.Notes = slices.Concat(r.Notes, messagesOf(r.Problems), messagesOf(r.Warnings))
	switch {
	case sight.Self.Generation == 0:
		decision.Change = provider.Create
	case len(differences) > 0:
		decision.Change = provider.Update
	default:
		decision.Change = provider.NoChange
	}
	return decision
}

// keepTheRest has what is stored stand for the clusters that were not looked at.
func (r *Roster) keepTheRest() {
	var outputs map[string]json.RawMessage
	if json.Unmarshal(r.Self.Outputs, &outputs) == nil && json.Unmarshal(outputs["clusters"], &r.Clusters) == nil {
		r.Clusters += r.Memory.Joined
		outputs["clusters"] = encode.JSON(r.Clusters)
	}
	r.Outputs, r.Warnings = outputs, r.Self.Warnings
}

func (r *Roster) decide() provider.Decision {
	before := r.Memory.Watch
	r.Memory.Watch = watch{}
	switch {
	case len(r.Changes) > 0:
		var requests []string
		for _, c := range r.Changes {
			requests = append(requests, string(c.Move), string(encode.JSON(c.Document)))
		}
		return provider.Act(StepSubmit, r.summary()).With(encode.Digest(strings.Join(requests, "\n")))
	// Whoever sent a request is told of the members too. A run that nobody
	// follows ends at once, so that the next cluster need not wait for its pause.
	case r.inRun && r.Awaited > 0, r.IsAsked() && r.Working > 0:
		return r.await(before)
	case r.inRun && r.Memory.Troubled > 0 && r.Memory.Troubled <= moreLooks:
		return provider.Wait(shortPause<<(r.Memory.Troubled-1), r.report(r.Problems)).UpTo(patience)
	case len(r.Problems) > 0:
		decision := provider.Park(r.reason(), r.report(r.Problems))
		// A stack must not go on as if its change had been made.
		if r.IsAsked() && (r.Halted || slices.ContainsFunc(r.held, func(m Member) bool { return !m.AskedAt.Before(r.began()) })) {
			decision.Field = "spec"
		}
		return decision
	case r.Deleting && r.Address.Kind() == resource.Template:
		return provider.Decision{Action: provider.ActionDone, Message: "its members are deleted or released", Retained: r.OnDelete == resource.Retain}
	case r.Deleting && r.Destroys(false):
		return provider.Done("its clusters are no longer registered")
	case r.Deleting:
		return provider.Retain("its clusters stay registered; an enrollment with spec.adoptExisting takes them up again")
	}
	return provider.Done(r.report(r.Warnings))
}

func (r *Roster) summary() string {
	counts := map[Move]int{}
	for _, c := range r.Changes {
		counts[c.Move]++
	}
	var parts []string
	for _, move := range []Move{Joins, Adopted, Changes, Leaves, Released, Retried, Noted} {
		if counts[move] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[move], move))
		}
	}
	return r.Noun + "s: " + strings.Join(parts, ", ")
}

func messagesOf(conditions []provider.Condition) (all []string) {
	for _, c := range conditions {
		all = append(all, c.Message)
	}
	return all
}

// reason changes whenever a problem comes or goes.
func (r *Roster) reason() string {
	var reasons []string
	for _, problem := range r.Problems {
		reasons = append(reasons, problem.Reason)
	}
	slices.Sort(reasons)
	return "Problems:" + encode.Digest(strings.Join(reasons, "\n"))
}

func (r *Roster) report(conditions []provider.Condition) string {
	text := r.Tally(r.Clusters)
	for i, message := range messagesOf(conditions) {
		if i > 0 && len(text)+len(message) > longestReport {
			return fmt.Sprintf("%s. And %d more, which muster plan lists", text, len(conditions)-i)
		}
		text += ". " + message
	}
	return text
}
