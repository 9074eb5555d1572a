package argocd

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
)

const (
	shortPause = 2 * time.Second
	// mostPauses bounds how long a delete lets the Applications of the same request go first.
	mostPauses = 5
)

func (r *row) Next(s *objectSubject, seen objectSeen) provider.Decision {
	if s.Unconfirmed != "" && seen.fingerprint() != s.Memory.Before {
		s.Confirm()
	}
	if s.Deleting {
		return r.nextInDelete(s, seen)
	}
	s.Memory.Pauses = 0
	var d provider.Decision
	switch err := r.checkAllowed(s, seen); {
	case err != nil:
		d = provider.Refuse("%v", err)
	case seen.current == nil:
		d = r.nextWithoutObject(s, seen)
	default:
		r.adopt(s, seen)
		d = r.nextWithObject(s, seen)
		d.Outputs = r.outputsOf(seen.current)
	}
	if seen.target != "" {
		d.Claims = []provider.Claim{{Key: r.name + " " + r.key(seen.target), Label: r.name + " " + seen.target}}
	}
	if d.Action == provider.ActionRefuse {
		d.Change = provider.ChangeRefuse
	}
	return d
}

func lacksAdmin(s *objectSubject) bool { return !s.Connection.Admin && s.Tenant == nil }

func (r *row) errNotAdmin(s *objectSubject) error {
	return fmt.Errorf("%s can deploy anything to any cluster of this Argo CD, and connection %s is not marked admin; an administrator can mark it, or add one that is, with muster connect argocd NAME --admin",
		r.Name(), s.Connection.Key())
}

// checkAllowed refuses a document that its connection or its import rules out.
func (r *row) checkAllowed(s *objectSubject, seen objectSeen) error {
	switch importing := s.ID == "" && s.Import != ""; {
	case s.ID == "" && seen.current == nil && lacksAdmin(s):
		return r.errNotAdmin(s)
	case importing && r.key(s.Import) != r.key(seen.target):
		return fmt.Errorf("import is %s, but the document describes %s; they must match", s.Import, seen.target)
	case importing && seen.current == nil:
		return fmt.Errorf("there is no %s %s in Argo CD to import; `muster import %s` lists them", r.name, s.Import, r.Name())
	case importing && seen.current.set != "":
		return fmt.Errorf("the ApplicationSet %s generates %s, and would undo every change to it; import that set instead", seen.current.set, s.Import)
	case !r.isSecret():
		return nil
	case s.Connection.Hub == nil && r.rules().inside("metadata").tidy(s.Spec["metadata"]) != nil:
		return fmt.Errorf("spec.metadata cannot be written through Argo CD's API, which keeps none for %s objects; remove it, or use a connection with a hub", r.name)
	}
	spec := as[repositoryDocument](s.Spec)
	address, _ := splitRepositoryID(seen.target)
	for _, to := range []string{address, spec.Proxy, spec.GitHubAppEnterpriseBaseURL} {
		if err := s.Connection.AllowsHost(repoHost(to)); to != "" && spec.hasSecret() && err != nil {
			return err
		}
	}
	return nil
}

// adopt remembers the object at the target as the resource's own. The id follows once the old object has gone.
func (r *row) adopt(s *objectSubject, seen objectSeen) {
	m, o := &s.Memory, seen.current
	if isMarked(s, o) {
		s.SawMark()
	}
	m.Creating, m.Made = "", nil
	if !slices.ContainsFunc(seen.leaving, func(old *live) bool { return old.id == s.ID && s.Destroys(true) }) {
		s.ID, m.UID = o.id, o.uid
	}
	rememberMade(s, seen)
}

func rememberMade(s *objectSubject, seen objectSeen) {
	for _, o := range append([]*live{seen.current}, seen.leaving...) {
		if o != nil && o.id != s.ID && s.Destroys(true) && !slices.Contains(s.Memory.Made, o.id) {
			s.Memory.Made = append(s.Memory.Made, o.id)
		}
	}
}

// act decides on a write to o, which is nil for a create.
func (r *row) act(s *objectSubject, seen objectSeen, o *live, step, doing string, args objectArgs) provider.Decision {
	if lacksAdmin(s) {
		return provider.Refuse("%v", r.errNotAdmin(s))
	}
	if s.Memory.Before = seen.fingerprint(); o != nil {
		s.Memory.Basis = o.digest()
	}
	args.ForTeam = s.Tenant != nil
	return provider.Act(step, fmt.Sprint(doing, " ", r.name, " ", args.ID)).With(args).Once(readLag)
}

func (r *row) nextWithoutObject(s *objectSubject, seen objectSeen) provider.Decision {
	rememberMade(s, seen)
	var d provider.Decision
	if err := r.checkCreate(s, seen); err != nil {
		d = provider.Refuse("%v", err)
	} else {
		d = r.act(s, seen, nil, StepWriteObject, "creating", objectArgs{ID: seen.target, Create: true})
		d.Change = provider.Create
		// Holding only the removal would leave two objects that fight over the same resources.
		for _, old := range seen.leaving {
			if d.Change = provider.Replace; s.Destroys(true) {
				d = d.Causing(r.removalOf(s, seen, old)...)
			}
		}
		if !s.AnyHeld(d.Consequences) {
			s.Memory.Creating, s.Memory.Set = seen.target, s.Memory.Set.Union(r.rules().outline(r.desired(s.Spec)))
		}
	}
	switch {
	case len(seen.leaving) > 0:
		d.Diff = append(d.Diff, diff.Of("id", seen.target, seen.leaving[0].id))
	case s.ID != "":
		d.Diff = append(d.Diff, diff.Missing())
	default:
		want := r.desired(s.Spec)
		for field := range want {
			if r.isSecretField(field) {
				want[field] = "(secret)"
			}
		}
		if !r.isSecret() {
			want["name"] = seen.target
		}
		d.Diff = diff.Report(diff.Walk(r.rules(), diff.Field{Desired: want}))
	}
	return d
}

func (r *row) checkCreate(s *objectSubject, seen objectSeen) error {
	switch o := seen.foreign; {
	case o != nil && s.Tenant != nil && !mayUse(s.Tenant, r.projectIn(o.fields)):
		return fmt.Errorf("the name %s is taken in Argo CD; pick another spec.name", seen.target)
	case o != nil:
		whose, first := "", ""
		if holder := o.annotation(provider.HolderKey); holder != "" && s.Tenant == nil {
			whose = ", made for " + holder
		}
		if s.ID != "" {
			first = "run muster release, then "
		}
		return fmt.Errorf("the %s %s is already in Argo CD%s; Muster leaves alone what it did not make for this address, so to adopt it, %sadd `import: %[2]s`", r.name, o.id, whose, first)
	case !isImported(s.Context):
		return nil
	}
	var c checker
	if r.check(&c, s.Spec, true); r.isSecret() && !as[repositoryAccess](s.Spec).statesCredentials() {
		c.refuse("spec", giveCredentials)
	}
	if len(c.problems) > 0 {
		return fmt.Errorf("the %s was imported, and making it again needs its whole spec: %w", r.name, c.problems)
	}
	return nil
}

const giveCredentials = `give its credentials, or username: "" if it has none`

func (r *row) nextWithObject(s *objectSubject, seen objectSeen) provider.Decision {
	o, delta, want := seen.current, seen.delta, r.desired(s.Spec)
	var d provider.Decision
	switch {
	case o.terminating:
		d = awaitRemoval(r, o)
		d.Diff = []events.Difference{diff.Of("(object)", "present", "being deleted")}
		return d
	case !delta.isEmpty():
		d = r.nextUpdate(s, seen)
	case len(seen.leaving) > 0 && s.Destroys(true):
		d = r.nextRemoval(s, seen)
		d.Change, d.Diff = provider.Replace, []events.Difference{diff.Of("id", seen.target, seen.leaving[0].id)}
	default:
		s.Memory.Set = r.rules().outline(want)
		if d = r.nextWhenUpToDate(s, o); seen.doubled {
			d = d.Warn("DuplicateEntries", fmt.Sprintf("several Secrets in Argo CD hold %s, and it uses any of them; delete those that Muster did not write with kubectl", o.id))
		}
	}
	d.Unchecked = slices.DeleteFunc(slices.Sorted(maps.Keys(r.stampsOf(s))), func(field string) bool { return !r.isUnseen(o, field) })
	return d
}

// nextUpdate also offers a rotated secret alone, as upkeep, so that Argo CD is not left with a dead one while the rest waits.
func (r *row) nextUpdate(s *objectSubject, seen objectSeen) provider.Decision {
	o, delta := seen.current, seen.delta
	update := func(onlyUnseen bool) provider.Decision {
		replacesAll := o.shown != nil || s.Tenant != nil
		if r.isSecret() && replacesAll && isImported(s.Context) && !o.inherits && !as[repositoryAccess](s.Spec).statesCredentials() {
			return provider.Refuse("the %s was imported, and a change would erase credentials that Muster cannot read; %s", r.name, giveCredentials)
		}
		d := r.act(s, seen, o, StepWriteObject, "updating", objectArgs{ID: o.id, OnlyUnseen: onlyUnseen})
		if onlyUnseen || len(delta.changes) == 0 {
			d.Lag = 0 // nothing will show it, and it is safe to repeat
		}
		return d
	}
	d := update(false).Causing(r.update(objectChange{s, seen, r, o, withChanges(o.fields, delta.changes)})...)
	if d.Action == provider.ActionStep && !s.AnyHeld(d.Consequences) {
		// A field that was never written must not be cleared when the document drops it.
		s.Memory.Set = s.Memory.Set.Union(r.rules().outline(r.desired(s.Spec)))
	}
	differing := delta.erased
	switch rotated := s.Settled && len(delta.unsent) > 0; {
	case rotated && len(delta.changes)+len(delta.erased) == 0:
		return provider.Done("").WithUpkeep(update(true))
	case rotated:
		d = d.WithUpkeep(update(true))
	default:
		differing = sortedSet(slices.Concat(differing, delta.unsent))
	}
	d.Diff = diff.Report(delta.changes)
	for _, field := range differing {
		if r.isSecretField(field) {
			d.Diff = append(d.Diff, diff.Secret(field))
		} else {
			d.Diff = append(d.Diff, diff.Unseen(field))
		}
	}
	return d
}

func (r *row) nextInDelete(s *objectSubject, seen objectSeen) provider.Decision {
	if s.ID == "" && len(seen.leaving) > 0 {
		s.ID, s.Memory.UID = seen.leaving[0].id, seen.leaving[0].uid
	}
	switch {
	case s.ID != "" && !s.Destroys(true):
		return provider.Retain(fmt.Sprintf("the %s %s stays in Argo CD, at no cost", r.name, s.ID))
	case r.name == kindProject && s.ID == "default":
		return provider.Retain("the project default stays as it is, as Argo CD cannot do without it")
	case len(seen.leaving) > 0:
		d := r.nextRemoval(s, seen)
		if d.Action != provider.ActionRefuse {
			d.Change = provider.Delete
		}
		return d
	}
	// Kubernetes deletes a set's Applications a moment after it, and until then they would hold up their project.
	if left := filtered(seen.apps, func(a application) bool { return r.name == kindSet && a.set().Name == s.ID && isStaying(a) }); len(left) > 0 && s.Memory.Pauses < mostPauses {
		s.Memory.Pauses++
		return provider.Wait(shortPause, "waiting for its Applications to go: "+namesOf(left))
	}
	return provider.Done("")
}

func (r *row) removalOf(s *objectSubject, seen objectSeen, o *live) []provider.Consequence {
	if s.ClusterGone || o.terminating {
		return nil
	}
	return r.removal(objectChange{s, seen, r, o, nil})
}

// nextRemoval takes away an object that the document no longer asks for.
func (r *row) nextRemoval(s *objectSubject, seen objectSeen) provider.Decision {
	o, how := seen.leaving[0], leaveResources
	switch finalizers := finalizersIn(o.fields); {
	case r.name != kindApplication:
	case s.ClusterGone:
		how = abandon
	case slices.ContainsFunc(finalizers, isResourcesFinalizer):
		how = deleteResources
	}
	if lifts := how == abandon && len(finalizersIn(withoutFinalizers(o.fields, how))) < len(finalizersIn(o.fields)); o.terminating && !lifts {
		return awaitRemoval(r, o)
	}
	consequences := r.removalOf(s, seen, o)
	held := s.AnyHeld(consequences)
	members := filtered(seen.apps, func(a application) bool { return r.name == kindProject && a.Spec.Project == o.id })
	refused := len(members) > 0 && s.Connection.Hub == nil
	switch {
	case s.Purpose == provider.ForRun && s.Deleting && r.holds == events.OrphanApplications && (held || refused) && s.Memory.Pauses < mostPauses:
		// Documents that name it as plain text are deleted side by side with it.
		s.Memory.Pauses++
		return provider.Wait(shortPause, "waiting for the Applications that use it to be deleted")
	case len(members) > 0 && !slices.ContainsFunc(members, isStaying):
		// Without their project, they could not delete their resources.
		return provider.Wait(shortPause, "waiting for its Applications to go: "+namesOf(members))
	case refused && !held && s.Purpose != provider.ForPlan:
		return provider.Refuse("Argo CD's API deletes no project that has Applications; delete or move them first: %s", namesOf(members))
	}
	return r.act(s, seen, o, StepDeleteObject, "deleting", objectArgs{ID: o.id, How: how}).Causing(consequences...)
}

func awaitRemoval(r *row, o *live) provider.Decision {
	d := provider.Wait(shortPause, fmt.Sprintf("waiting for Argo CD to finish deleting %s %s%s", r.name, o.id, o.status.cause()))
	if o.status.isClusterDown() {
		d.Wait, d.Reason = longPause, provider.ClusterDown
	}
	return d
}
