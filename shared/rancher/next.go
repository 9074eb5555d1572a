package rancher

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
)

const (
	// readLag is how long Rancher's caches may take to show a new object.
	readLag   = 30 * time.Second
	shortWait = 2 * time.Second
	errorWait = 20 * time.Second

	retainedCost = "Rancher charges nothing for it, but any machines, volumes and cloud resources keep their cost"
)

func (e engine) next(s *subject, seen observation) proposal {
	if refusal := cmp.Or(seen.refusal, e.enabledByOthers(s, seen)); refusal != "" {
		return propose(refuse(s, refusal))
	}
	if seen.object != nil {
		e.noteFound(s, seen)
	}
	if s.Deleting {
		return propose(whileDown(seen.clusterDown, e.nextInDelete(s, seen)))
	}
	s.Memory.Deleted = false

	var p proposal
	if seen.object == nil || seen.object.Removing() {
		s.Memory.Vanished = s.ID != ""
		p.Decision = e.nextIfAbsent(s, seen)
		p.Change = provider.Create
		if s.ID != "" {
			p.Diff = []events.Difference{diff.Missing()}
		} else {
			p.Diff = e.reportNew(e.properties().WithDefaults(seen.want))
		}
	} else {
		p = proposal{Decision: e.nextIfPresent(s, seen), upkeep: e.upkeep(s, seen)}
		if open := e.openToAll(seen); open != "" {
			p.Decision = warn(p.Decision, reasonOpenToAll, open)
		}
		p.Diff, p.Unchecked, p.Outputs = seen.report(s), seen.unchecked, e.outputs(seen.at, seen.have)
		p.Decision = revokeUndeclared(s, seen, p.Decision)
	}
	p.Decision = whileDown(seen.clusterDown, p.Decision)
	if p.Action == provider.ActionStep || p.Action == provider.ActionWait {
		p.Decision = p.Causing(seen.consequences(s)...)
	}
	if p.Action != provider.ActionRefuse && e.identity == uniqueName {
		p.Claims = []provider.Claim{e.claim(seen)}
	}
	return p
}

// refuse fails a run, unless it is a delete that has nothing to remove.
func refuse(s *subject, reason string) provider.Decision {
	switch {
	case s.Deleting && s.ID == "" && len(s.Memory.PendingCreates) == 0 && len(s.Memory.SecretOutputs) == 0:
		return provider.Done("nothing was made")
	case s.Deleting && s.OnDelete == resource.Retain:
		return provider.Retain("any object is retained, as onDelete says")
	case s.Deleting:
		reason += "; to forget the resource instead, run muster release " + shell.Quote(s.Address)
	}
	return provider.Refuse("%s", reason)
}

// enabledByOthers refuses an auth provider that someone else has set up.
func (e engine) enabledByOthers(s *subject, seen observation) string {
	if e.fixedID != "" && s.ID == "" && s.Import == "" && seen.object.Is("enabled") {
		return e.alreadyExists(e.fixedID, seen.at)
	}
	return ""
}

func (e engine) alreadyExists(name string, at place) string {
	return fmt.Sprintf("%s %q already exists, and this resource did not make it; to take it over, add import: %s to the document (%s prints one)",
		e.kind(), name, at.importID(), shell.Command("muster", "import", e.kind(), at.importID()))
}

// claim stands for a name that Rancher gives out only once.
func (e engine) claim(seen observation) provider.Claim {
	at, spec := e.home(seen.want), seen.want
	if seen.object != nil {
		at, spec = seen.at, seen.have
	}
	within := append(nonEmpty(at.Scope, at.Namespace), slices.Sorted(maps.Values(e.selector(spec, "")))...)
	name, scope := spec.Text(e.key()), strings.Join(within, "/")
	label := fmt.Sprintf("the name %q of a %s", name, e.kind())
	if scope != "" {
		label += " in " + scope
	}
	return provider.Claim{Key: claimKey(e.kind(), name, scope), Label: label}
}

// claimKey is the form that the table has had since format 1.
func claimKey(kind, name, scope string) string {
	return strings.TrimSuffix(fmt.Sprintf("the name %q of a %s in %s", name, kind, scope), " in ")
}

// noteFound confirms a pending create, and remembers the object.
func (e engine) noteFound(s *subject, seen observation) {
	if seen.foundByMark || s.Memory.AwaitingRead {
		s.Confirm()
		s.Memory.PendingCreates, s.Memory.AwaitingRead = nil, false
	}
	if e.identity == builtIn && s.Memory.Place.ID == "" && !seen.foundByMark {
		s.Memory.Preexisting = true
		if !s.Imported && (e.apiType == "feature" || seen.object.Is("customized")) {
			s.Memory.OriginalValue = seen.object["value"]
		}
	}
	takeOwnership(s, seen.at, seen.object)
}

func (e engine) outputs(at place, have api.Object) api.Object {
	outputs := e.properties().Show(have)
	outputs["id"] = at.String()
	return outputs
}

func (e engine) nextIfAbsent(s *subject, seen observation) provider.Decision {
	switch {
	case seen.inProgress != "":
		return provider.Wait(shortWait, seen.inProgress)
	case seen.object != nil:
		return provider.Wait(shortWait, "someone has deleted the object; waiting for it to go")
	case s.Import != "" && s.ID == "":
		return provider.Refuse("there is no %s with the id %s to import; muster import %[1]s lists what there is", e.kind(), s.Import)
	case s.Import != "" && !e.isComplete(seen.want):
		return provider.Refuse("the imported object %s is gone, and the document may not say enough to make it anew; complete the document and remove its import", s.ID)
	case e.identity == builtIn && e.apiType != "setting" && seen.cannotCreate == "":
		return provider.Refuse("this server has no %s named %q", e.kind(), seen.at.ID)
	}
	return e.create(s, seen)
}

// isComplete reports whether an import's spec, which may be partial, says enough to make
// the object again. A /v1 spec never does, as its data and values are optional.
func (e engine) isComplete(want api.Object) bool {
	unset := func(p *property.Property) bool { return want[p.Name] == nil }
	return !e.isV1() && (want[e.key()] != nil || e.identity == anyName) && (!e.needsBlock || len(chosen(e.properties(), want)) > 0) &&
		!slices.ContainsFunc(e.properties().With(property.Required), unset) && len(e.properties().Lacking(want, true)) == 0
}

func (e engine) create(s *subject, seen observation) provider.Decision {
	home := e.home(seen.want)
	switch taken := home.of(seen.sameName); {
	case seen.cannotCreate != "":
		return provider.Refuse("%s", seen.cannotCreate)
	case seen.sameName.Removing():
		return provider.Wait(shortWait, fmt.Sprintf("waiting for an earlier %q to be removed", seen.newName))
	case isMarked(seen.sameName, s) && taken == s.Memory.Place && seen.object == nil:
		return provider.Wait(shortWait, "waiting for Rancher to show the new object")
	case s.Memory.hasReplaced(taken) && s.OnDelete != resource.Retain:
		return deleteReplaced(s)
	case seen.sameName != nil && s.Tenant != nil:
		// Its id and its project may be another team's.
		return provider.Refuse("the name %q of a %s is taken; pick another or, if muster import %[2]s lists the object, import it", seen.newName, e.kind())
	case seen.sameName != nil:
		return provider.Refuse("%s", e.alreadyExists(seen.newName, taken))
	case seen.prerequisite != "":
		return provider.Wait(shortWait, seen.prerequisite)
	case seen.inactiveDriver != "":
		return provider.Act(StepActivateDriver, "activating the node driver "+seen.inactiveDriver).With(seen.inactiveDriver)
	}
	// Rancher takes no idempotency token, so where to look is stored first.
	pending := search{In: home, Filter: e.selector(seen.want, seen.newName)}
	if !slices.ContainsFunc(s.Memory.PendingCreates, func(other search) bool { return reflect.DeepEqual(other, pending) }) {
		s.Memory.PendingCreates = append(s.Memory.PendingCreates, pending)
	}
	s.Memory.Set = s.Memory.Set.Union(e.properties().Without(property.Choice).Outline(seen.want))
	return provider.Act(StepCreate, "creating "+seen.newName).With(seen.newName).Once(readLag)
}

func (e engine) nextIfPresent(s *subject, seen observation) provider.Decision {
	if seen.inProgress != "" {
		return provider.Wait(shortWait, seen.inProgress)
	}
	if seen.fixed() != nil {
		return e.replace(s, seen)
	}
	if len(s.Memory.Replaced) > 0 {
		if s.OnDelete != resource.Retain {
			return deleteReplaced(s)
		}
		s.Memory.Replaced = nil
	}
	outline := e.properties().Outline(seen.want)
	switch held := seen.held(s); {
	case seen.needsUpkeep(s) && len(seen.changes) == 0 && seen.cannotUpdate == "" && len(held) == 0:
		s.Memory.Set = outline
		return provider.Done(seen.at.String() + " is as declared")
	case seen.needsUpkeep(s) && len(seen.changes) == 0 && len(seen.rotated) > 0:
		why := seen.cannotUpdate
		if why == "" {
			why = explainHold(s, held)
		}
		return warn(provider.Done(seen.at.String()+" holds an earlier version of a secret"), reasonSecretNotSent, "a rotated secret was not sent on: "+why)
	case seen.cannotUpdate != "":
		return provider.Refuse("%s", seen.cannotUpdate)
	case len(held) > 0 && s.Rollback:
		// A stack whose rollback is held is stuck, so the rollback ends with the machines kept.
		return warn(provider.Done(seen.at.String()+" stays as it is"), reasonNotRolledBack, "the rollback left the object as it is, as "+explainHold(s, held))
	case !seen.empty():
		s.Memory.Set = s.Memory.Set.Union(outline)
		return updateStep(seen)
	}
	s.Memory.Set = outline
	if e.isBusy(seen.object) && seen.want["wait"] != false && !seen.ignoreProgress {
		if seen.object.Text("transitioning") == "error" {
			// Controllers keep trying, so an error can clear, though seldom at once.
			return provider.Wait(errorWait, stateOf(seen.object))
		}
		if !e.usableEarly {
			return provider.Wait(shortWait, stateOf(seen.object))
		}
	}
	if e.identity == builtIn && !s.Memory.Preexisting {
		return provider.Done(seen.at.ID + " is a new setting, as Rancher had none of this name; check its spelling if that is not meant")
	}
	return provider.Done(seen.at.String() + " is as declared")
}

func updateStep(seen observation) provider.Decision {
	d := provider.Act(StepUpdate, "updating "+seen.at.String())
	if len(seen.changes)+len(seen.rotated) == 0 {
		d.Message = "saving the defaults that " + seen.at.String() + " shows and has not stored"
	}
	if d.Change = provider.Update; len(seen.changes) == 0 && len(seen.uncompared) > 0 {
		d.Change, d.Message = provider.NoChange, "comparing the secrets of "+seen.at.String()
	}
	return d
}

// upkeep gives the step that sends rotated secrets and unsaved defaults, if it is due and can be taken.
func (e engine) upkeep(s *subject, seen observation) provider.Decision {
	switch drifted := len(seen.changes) > 0; {
	case !seen.needsUpkeep(s), seen.inProgress != "", seen.cannotUpdate != "", drifted && e.updatesWhole:
		return provider.Decision{}
	case s.AnyHeld(seen.consequences(s)) && (!drifted || s.Rollback):
		// The resource stays Ready, with a warning.
		return provider.Decision{}
	}
	return updateStep(seen).Causing(seen.consequences(s)...)
}

func deleteReplaced(s *subject) provider.Decision {
	old := s.Memory.Replaced[0]
	return provider.Act(StepDelete, "deleting the replaced "+old.Place.String()).With(old)
}

func (e engine) replace(s *subject, seen observation) provider.Decision {
	const remedy = "put the value back, or declare a new resource and delete this one"
	cause := fmt.Sprintf("spec.%s cannot change once the object exists", seen.fixed().Path)
	switch {
	case !e.replaceable:
		return provider.Refuse("%s, and replacing the object would lose what it holds; %s", cause, remedy)
	case s.Imported && (!e.deletesImported || !e.isComplete(seen.want)):
		return provider.Refuse("%s, and an imported object may hold more than its document says; %s", cause, remedy)
	case seen.sameName != nil && e.home(seen.want).of(seen.sameName) == seen.at:
		return provider.Refuse("%s, and its replacement comes first, so it cannot have the same name; give spec.name another value", cause)
	case seen.contents != "":
		return provider.Refuse("%s, and it is not replaced, as %s; put the value back, or say with onDelete what becomes of the old object", cause, seen.contents)
	}
	d := e.create(s, seen)
	d.Change = provider.Replace
	return d
}

func (e engine) nextInDelete(s *subject, seen observation) provider.Decision {
	loss := cmp.Or(seen.contents, e.retainReason)
	switch {
	case isRetained(s):
		return provider.Retain(s.ID + " is retained, as onDelete says. " + retainedCost)
	case seen.inProgress != "":
		return provider.Wait(shortWait, seen.inProgress)
	case len(s.Memory.Replaced) > 0:
		return deleteReplaced(s)
	case seen.object == nil, s.Memory.Preexisting && s.Memory.Deleted:
		return provider.Done("deleted")
	case e.fixedID != "" && !seen.object.Is("enabled"):
		return provider.Done("the provider is not enabled")
	case seen.object.Removing():
		return provider.Wait(shortWait, stateOf(seen.object))
	case e.onlyDisables(s) && seen.object["enabled"] == false:
		return provider.Retain(s.ID + " is disabled and not deleted, as it was imported; it keeps its bindings, and enabled: true lets it log in again")
	case e.onlyDisables(s):
		return provider.Act(StepDelete, "disabling "+seen.at.String()+", which is retained as it was imported").With(s.Memory.owned)
	case e.deletesImported || s.Destroys(loss == ""):
		// Stored before the call: once it lands, a read may answer 403.
		s.Memory.Deleted = !s.Memory.Preexisting
		return provider.Act(StepDelete, "deleting "+seen.at.String()).With(s.Memory.owned)
	case loss == "":
		loss = "it was imported"
	}
	return provider.Retain(s.ID + " is retained, as " + loss + "; onDelete: destroy would delete it. " + retainedCost)
}

func (r *row) onlyDisables(s *subject) bool {
	return r.disablesImported && s.Imported && s.OnDelete == ""
}

func (r *row) isBusy(object api.Object) bool {
	if r.busy != nil {
		return r.busy(object)
	}
	state := object.Text("state")
	return r.waits && state != "active" && state != "inactive" && slices.Contains([]string{"yes", "error"}, object.Text("transitioning"))
}

func stateOf(object api.Object) string {
	state := object.ID() + " is " + cmp.Or(object.Text("metadata", "state", "name"), object.Text("state"), "being removed")
	if message := cmp.Or(object.Text("metadata", "state", "message"), object.Text("transitioningMessage")); message != "" {
		state += ": " + message
	}
	return state
}
