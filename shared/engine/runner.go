package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// TimeToStore is kept back from a function's time, to store what it found.
const TimeToStore = 10 * time.Second

// Runner drives one system's kinds: in runs, in sweeps and for plans.
type Runner struct {
	*Engine
	Name   string
	System provider.System
	// drivers is lazy, to keep a system's tables out of start-up.
	drivers func() map[string]provider.Driver
}

// NewRunner drives the kinds of the workflow that has this name.
func NewRunner(name string, e *Engine, system provider.System) *Runner {
	drivers := sync.OnceValue(func() map[string]provider.Driver {
		drivers := map[string]provider.Driver{}
		for _, driver := range system.Kinds {
			drivers[driver.Name()] = hiding{driver, e.Kinds}
		}
		return drivers
	})
	return &Runner{Engine: e, Name: name, System: system, drivers: drivers}
}

// resolved is a record's document with its stored inputs filled in.
type resolved struct {
	*provider.RawSubject
	// unknown lists the paths whose values are not known.
	unknown []string
	// secrets names those that the spec refers to.
	secrets []resource.Secret
}

func (n *Runner) resolve(r *state.Record, to Route, purpose provider.Purpose) (resolved, error) {
	if err := to.check(r); err != nil {
		return resolved{}, err
	}
	c, kind := r.Context(), to.Kind
	if r.Deleting || r.Rollback || c.Settled || len(r.Document.References()) == 0 {
		// What was accepted once must stay workable under any later rules. A document
		// without references was checked at the door.
		kind.Check = nil
	}
	if err := resource.CheckSealed(n.Kinds, r.Document); err != nil && !r.Deleting {
		return resolved{}, failure.Final(err)
	}
	doc, unknown, err := resource.Resolve(kind, r.Document, func(ref resource.Reference) (json.RawMessage, bool) {
		value, ok := r.Inputs[ref.String()]
		return value, ok
	})
	if err != nil && r.Deleting {
		doc, unknown, err = resource.Resolve(kind, r.Document, func(resource.Reference) (json.RawMessage, bool) { return nil, false })
	}
	if err != nil {
		return resolved{}, failure.Final(err)
	}
	c.Connection, c.Now, c.Vault, c.SecretVersions = to.Connection, n.Now(), n.Secrets, map[string]string{}
	c.Purpose, c.KeepDrift, c.Guards = purpose, purpose != provider.ForPlan && r.KeepsDrift(), to.Guards()
	s := resolved{RawSubject: &provider.RawSubject{Context: c, Spec: doc.Spec, Memory: r.Remote.Memory}}
	// A template's secrets are its members'.
	if !r.Deleting && doc.Kind != resource.Template {
		s.unknown, s.secrets = unknown, resource.SecretsIn(kind, doc.Spec)
	}
	return s, nil
}

// Guarded calls a kind's code with time left to store the result, and turns a
// panic into an error, so that one resource cannot stop the others.
func Guarded[T any](ctx context.Context, n *Runner, call func(context.Context) (T, error)) (result T, err error) {
	limit := state.StepTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline))
	}
	ctx, cancel := context.WithTimeout(ctx, limit-min(TimeToStore, limit/2))
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error: %v", p)
			n.Log.Error("panic", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return call(ctx)
}
