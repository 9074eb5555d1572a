package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
)

// Records holds records by address. An address that was never used maps to nil.
type Records map[resource.Address]*Record

// InputsOf gives the value of each of a document's references that has one.
func (m Records) InputsOf(doc resource.Document) (inputs map[string]json.RawMessage) {
	for _, ref := range doc.References() {
		if dependency := m[ref.FromResource]; dependency.Live() {
			if value, ok := resource.Output(dependency.Outputs, ref.Output); ok {
				if inputs == nil {
					inputs = map[string]json.RawMessage{}
				}
				inputs[ref.String()] = value
			}
		}
	}
	return inputs
}

// Blockers lists the dependencies of a document that cannot be relied on.
func (m Records) Blockers(doc resource.Document) (blockers []Blocker) {
	for _, address := range doc.Dependencies() {
		blocker := Blocker{Address: address}
		switch r := m[address]; {
		case r.Usable():
			continue
		case !r.Live():
			blocker.Status = Deleted
		case r.Deleting:
			blocker.Status = Deleting
		case r.Status() == Failed:
			blocker.Status = Failed
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}

// HasStaleInput reports whether an output of the dependency differs from what the record last used.
func (r *Record) HasStaleInput(dependency *Record) bool {
	return slices.ContainsFunc(r.Document.References(), func(ref resource.Reference) bool {
		if ref.FromResource != dependency.Address() {
			return false
		}
		value, _ := resource.Output(dependency.Outputs, ref.Output)
		return !bytes.Equal(value, r.Inputs[ref.String()])
	})
}

// CycleMessage describes a chain of dependencies that leads back to its start.
func CycleMessage(cycle []resource.Address) string {
	return "these resources depend on each other in a cycle: " + Join(cycle, " -> ")
}

// DependenciesRead ends a run while a dependency is not Ready. Otherwise it refreshes the inputs.
type DependenciesRead struct {
	Dependencies Records
	// Cycle is needed only if there are blockers. Two requests at once can each pass the check at the door.
	Cycle []resource.Address
	// Denial, if set, is why the resource's owner may not depend on one of them.
	Denial error
}

func (e DependenciesRead) apply(t *transition) error {
	switch blockers := e.Dependencies.Blockers(t.Document); {
	case e.Denial != nil:
		t.fail(because(Denied, e.Denial.Error()), RetryNever)
	case len(blockers) == 0:
		t.takeInputs(e.Dependencies.InputsOf(t.Document))
	case t.goesOnAlone(e.Dependencies):
	case len(e.Cycle) > 0:
		t.conclude(Result{Phase: Failed, Cause: because(ReconcileError, CycleMessage(e.Cycle)), FailedAt: t.now, Blockers: blockers}, events.ResourceFailed, "")
	default:
		t.endRun()
		t.Result = Result{Phase: Waiting, Cause: Cause{Reason: DependenciesNotReady}, Blockers: blockers}
	}
	return nil
}

// goesOnAlone lets a run that nobody asked for use the inputs that were Ready
// before. Otherwise a dependency that has failed or been released would silently
// stop a token's renewal, and all checks for drift.
func (t *transition) goesOnAlone(dependencies Records) bool {
	for _, d := range dependencies {
		if d.Live() && (d.Usable() && t.HasStaleInput(d) || !d.Usable() && d.Busy()) {
			return false
		}
	}
	return t.Settled() && len(t.Askers) == 0
}

// takeInputs fails the run if the record could not hold them.
func (t *transition) takeInputs(inputs map[string]json.RawMessage) {
	if size := len(t.Document.Spec) + sizeOf(inputs); size > LargestSpec {
		t.fail(because(ReconcileError, fmt.Sprintf("spec: takes %d KB with the outputs that it refers to, and the limit is %d KB", size>>10, LargestSpec>>10)), RetryNever)
		return
	}
	t.Inputs = inputs
}

// DependantsRead ends the run of a delete while a dependant is left, or if there is no object to delete.
type DependantsRead struct {
	// Dependants need go no further than one past MostNamed.
	Dependants []resource.Address
}

func (e DependantsRead) apply(t *transition) error {
	switch {
	case len(e.Dependants) > 0:
		t.endRun()
		if t.awaitDependants(e.Dependants); t.IsRegistration() {
			// Templates take their members out of a cluster that is leaving.
			t.post(Message{WakeDependants: true})
		}
	case !t.Remote.MayExist() || t.Successor != "":
		t.bury("forgotten; it held no remote object", false)
	}
	return nil
}

func (t *transition) awaitDependants(dependants []resource.Address) {
	t.Result = Result{Phase: Waiting, Cause: Cause{Reason: DependantsRemain, Count: int64(len(dependants))}}
	for _, address := range dependants[:min(len(dependants), MostNamed)] {
		t.Result.Blockers = append(t.Result.Blockers, Blocker{Address: address})
	}
}

// DependencyChanged tells a resource that one it depends on has a new result or new outputs.
type DependencyChanged struct{ Dependency *Record }

func (e DependencyChanged) apply(t *transition) error {
	if !t.Live() || t.Deleting || t.Successor != "" {
		return nil
	}
	// A run under way may have read the dependency just before it changed.
	if d := e.Dependency; t.Lease != nil || slices.Contains(t.WaitingOn(), d.Address()) || d.Usable() && t.HasStaleInput(d) {
		t.enqueue(Cause{Reason: OtherChanged, Key: string(d.Address())})
	}
	return nil
}

// AwaitsDependants reports whether DependantLeft could concern the record, which may be nil.
func (r *Record) AwaitsDependants() bool {
	return r.Live() && r.Deleting && (r.Lease != nil || len(r.WaitingOn()) > 0)
}

// DependantLeft tells a delete which of its dependants remain.
type DependantLeft struct{ Remaining []resource.Address }

func (e DependantLeft) apply(t *transition) error {
	switch {
	case !t.AwaitsDependants():
	case len(e.Remaining) == 0:
		t.enqueue(Cause{Reason: Requested})
	case t.Lease == nil:
		t.awaitDependants(e.Remaining)
	}
	return nil
}
