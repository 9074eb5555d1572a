package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/state"
)

// Sighting is what a run, a plan or a sweep saw of one record.
type Sighting struct {
	Record *state.Record
	// StoredAs, in the plan of a move, is the address that the record still has.
	StoredAs resource.Address
	// Partial has the object looked at even if some fields are Unknown, with those left out.
	Partial bool

	state.Look
	// Spec has its references resolved. It is nil if the Fault came before that.
	Spec json.RawMessage
	// Unknown lists the paths whose references have no value; nothing was looked at.
	Unknown []string
	// MissingSecrets lists those that do not exist.
	MissingSecrets []string
	// Claims maps each stored key to the claim as people read it.
	Claims map[string]string
	// Marked says that the object carries the resource's mark.
	Marked bool
}

// look is a run's look at one object.
func (n *Runner) look(ctx context.Context, r *state.Record, settings Snapshot) *Sighting {
	ctx = provider.WithNotes(ctx, &sync.Map{})
	seen := &Sighting{Record: r}
	to, err := n.locate(ctx, r.Document, settings)
	var s resolved
	if err = cmp.Or(n.checkTeam(ctx, r), err); err == nil {
		s, err = n.resolve(r, to, provider.ForRun)
	}
	if err == nil {
		s.Declared, err = n.declaredOn(to, provider.ForRun, nil), n.confine(ctx, r, to, s, true)
	}
	if err == nil && len(s.unknown) > 0 {
		s, err = resolved{}, failure.Finalf("%s: the output that it refers to has no value", s.unknown[0])
	}
	if err == nil {
		err = seen.noteSecrets(s, func(name string) (string, bool, error) {
			value, exists, err := n.Secrets.Describe(ctx, name)
			return value.Version, exists, err
		})
	}
	var decision provider.Decision
	if err == nil {
		decision, err = n.decide(ctx, to, r, s)
	}
	if err == nil && (s.Settled || decision.Action == provider.ActionDone) {
		decision = withoutSecrets(decision, seen.MissingSecrets)
	}
	n.fillIn(seen, to, s, decision, err)
	return seen
}

func (n *Runner) decide(ctx context.Context, to Route, r *state.Record, s resolved) (provider.Decision, error) {
	return Guarded(ctx, n, func(ctx context.Context) (provider.Decision, error) {
		if r.Document.ReadOnly {
			return n.lookUp(ctx, to, r, s.RawSubject)
		}
		return to.Driver.Decide(ctx, s.RawSubject)
	})
}

func (seen *Sighting) noteSecrets(s resolved, versionOf func(name string) (version string, exists bool, err error)) error {
	for _, secret := range s.secrets {
		if _, known := s.SecretVersions[secret.FromSecret]; known {
			continue
		}
		if err := secrets.CheckReferable(secret.FromSecret); err != nil {
			return err
		}
		version, exists, err := versionOf(secret.FromSecret)
		if err != nil {
			return err
		}
		if s.SecretVersions[secret.FromSecret] = version; !exists {
			seen.MissingSecrets = append(seen.MissingSecrets, secret.FromSecret)
		}
	}
	return nil
}

// fillIn puts what a kind decided into the form that the state machine takes.
func (n *Runner) fillIn(seen *Sighting, to Route, s resolved, decision provider.Decision, err error) {
	r := seen.Record
	seen.Look = state.Look{Fault: n.FaultOf(err), Place: to.place, Retries: to.RetryLimit(), Guards: to.Guards()}
	if s.RawSubject == nil {
		return
	}
	seen.Spec, seen.Unknown, seen.Marked = s.Spec, s.unknown, s.Marked
	seen.Learnt, seen.Secrets, seen.Confirmed = learntOf(s), s.SecretVersions, s.Confirmed
	if err != nil || decision.Action == "" {
		return
	}
	if decision.Action == provider.ActionStep {
		seen.StepKey = encode.Digest(string(encode.JSON(decision.Step)) + string(encode.JSON(decision.Diff)))
	}
	// A sweep is spared the claims of what has its own already.
	if !r.Deleting && !r.Document.ReadOnly && (s.Purpose != provider.ForSweep || r.Status() == state.Failed) {
		seen.Claims = n.claimsOf(s.RawSubject, decision)
	}
	seen.Decision = n.scrubbed(to.Kind, decision)
}

func learntOf(s resolved) state.Learnt {
	return state.Learnt{ID: s.ID, Import: s.Import, Memory: s.Memory}
}

// withoutSecrets overrules a decision about a resource whose input secrets have been
// deleted. Its object may work for now, but could be neither repaired nor made again.
func withoutSecrets(decision provider.Decision, deleted []string) provider.Decision {
	if len(deleted) == 0 {
		return decision
	}
	deleted = slices.Sorted(slices.Values(deleted))
	names := strings.Join(deleted, ", ")
	refusal := provider.Refuse("the secret %s no longer exists; bring it back with %s or, once it is gone for good, with muster secret set", names, secrets.RestoreCommand(deleted[0]))
	refusal = refusal.Warn("SecretMissing:"+names, refusal.Message)
	refusal.Diff, refusal.Outputs, refusal.Claims, refusal.Unchecked = decision.Diff, decision.Outputs, decision.Claims, decision.Unchecked
	for _, name := range deleted {
		refusal.Diff = append(refusal.Diff, diff.Of("(secret "+name+")", "present", "missing"))
	}
	return refusal
}
