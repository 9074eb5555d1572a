package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// HideDifferences takes a kind's hidden values out of differences.
func HideDifferences(kind resource.Kind, differences []events.Difference) []events.Difference {
	differences = slices.Clone(differences)
	for i, d := range differences {
		if !reflect.DeepEqual(d, diff.Unseen(d.Path)) {
			differences[i].Desired, differences[i].Actual = resource.HideAt(kind, d.Path, d.Desired), resource.HideAt(kind, d.Path, d.Actual)
		}
	}
	return differences
}

// scrubbed takes secrets and hidden values out of all that a decision has for people.
func (n *Runner) scrubbed(kind resource.Kind, d provider.Decision) provider.Decision {
	scrub := n.Secrets.Scrub
	value := func(raw json.RawMessage) json.RawMessage {
		if text := scrub(string(raw)); text != string(raw) {
			return encode.JSON(text)
		}
		return raw
	}
	d.Message, d.Diff = scrub(d.Message), HideDifferences(kind, d.Diff)
	for i, difference := range d.Diff {
		d.Diff[i].Desired, d.Diff[i].Actual = value(difference.Desired), value(difference.Actual)
	}
	for i := range d.Warnings {
		d.Warnings[i].Message = scrub(d.Warnings[i].Message)
	}
	for i := range d.Consequences {
		d.Consequences[i].Message = scrub(d.Consequences[i].Message)
	}
	return d
}

// FaultOf sorts an error for the state machine, and gives nil for none.
func (e *Engine) FaultOf(err error) *state.Fault {
	if err == nil {
		return nil
	}
	_, moved := errors.AsType[misplaced](err)
	return &state.Fault{
		Text: e.Printable(err.Error()), Terminal: failure.IsFinal(err), Wait: failure.WaitOf(err), InDoubt: failure.InDoubt(err), Denied: team.IsDenial(err), Misplaced: moved,
		ClusterDown: errors.Is(err, failure.ErrClusterDown),
	}
}

// hiding is a Driver whose errors and messages lack the subject's hidden values,
// which a server may quote. Logs, history, events and a stack's answer are made of
// these. Unlike secrets, the values are kept from this subject's messages alone:
// most are ordinary words, and would garble those of every other.
type hiding struct {
	provider.Driver
	kinds resource.Kinds
}

func (k hiding) Decide(ctx context.Context, s *provider.RawSubject) (provider.Decision, error) {
	decision, err := k.Driver.Decide(ctx, s)
	return k.decision(s, decision), k.failure(s, err)
}

func (k hiding) DecideAll(ctx context.Context, c connection.Connection, subjects []*provider.RawSubject) []provider.Observation[provider.Decision] {
	sightings := k.Driver.DecideAll(ctx, c, subjects)
	for i, s := range subjects {
		sightings[i] = provider.Observation[provider.Decision]{Seen: k.decision(s, sightings[i].Seen), Err: k.failure(s, sightings[i].Err)}
	}
	return sightings
}

func (k hiding) Do(ctx context.Context, step provider.Step, s *provider.RawSubject) error {
	return k.failure(s, k.Driver.Do(ctx, step, s))
}

func (k hiding) decision(s *provider.RawSubject, d provider.Decision) provider.Decision {
	// A sweep is spared the work for what is as declared.
	if d.Action != provider.ActionDone || len(d.Warnings) > 0 {
		scrub := k.scrubber(s)
		d.Message = scrub(d.Message)
		for i := range d.Warnings {
			d.Warnings[i].Message = scrub(d.Warnings[i].Message)
		}
	}
	return d
}

func (k hiding) failure(s *provider.RawSubject, err error) error {
	if err == nil {
		return nil
	}
	return reworded{err, k.scrubber(s)(err.Error())}
}

// A shorter word is more often a setting, such as "true", than a password.
const shortestHidden = 6

func (k hiding) scrubber(s *provider.RawSubject) func(string) string {
	shown, hidden := resource.Hide(k.kinds, resource.Document{Kind: s.Address.Kind(), Spec: s.Spec})
	var texts []string
	for _, h := range hidden {
		texts = append(texts, h.Texts()...)
	}
	texts = slices.DeleteFunc(texts, func(text string) bool {
		return len(text) < shortestHidden || strings.Contains(string(s.Address)+" "+s.ID, text) || bytes.Contains(shown.Spec, []byte(text))
	})
	return func(message string) string { return secrets.Remove(message, texts) }
}

// reworded keeps an error's sort under another text.
type reworded struct {
	cause error
	text  string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }
