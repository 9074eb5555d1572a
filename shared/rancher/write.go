package rancher

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

// edit is one step's work on an object.
type edit struct {
	engine
	client *api.Client
	s      *subject
	at     place
	want   api.Object
	// upkeepOnly leaves drift as it is: only rotated secrets and unsaved defaults are sent.
	upkeepOnly bool
	// object and have are nil in a create.
	object, have api.Object
	delta
	// groups names the groups of machines that the step starts or destroys.
	groups []string
	values map[resource.Secret]string
}

func (e engine) edit(client *api.Client, step provider.Step, s *subject) (*edit, error) {
	want, err := e.wanted(s)
	return &edit{engine: e, client: client, s: s, at: s.Memory.Place, want: want, upkeepOnly: step.UpkeepOnly}, err
}

func (e engine) do(ctx context.Context, client *api.Client, step provider.Step, s *subject) error {
	work, err := e.edit(client, step, s)
	if err != nil {
		return err
	}
	switch step.Name {
	case StepCreate:
		return provider.WithArgs(step, func(name string) error { return work.post(ctx, name) })
	case StepUpdate:
		return work.update(ctx)
	case StepDelete:
		return provider.WithArgs(step, func(old owned) error { return work.remove(ctx, old) })
	case StepActivateDriver:
		return provider.WithArgs(step, func(id string) error {
			return client.Act(ctx, managementPlace("nodeDriver", id).path(), "activate", nil)
		})
	case StepStoreManifest:
		return provider.WithArgs(step, func(clusterID string) error { return e.storeRegistration(ctx, client, s, clusterID) })
	case StepRevokeTokens:
		return provider.WithArgs(step, func(ids []string) error { return revoke(ctx, client, ids) })
	case StepCleanUp:
		return provider.WithArgs(step, func(outputs []string) error { return e.cleanUp(ctx, s, outputs) })
	}
	return failure.Finalf("%s has no step %s", e.kind(), step.Name)
}

func (e *edit) secret(ctx context.Context, ref resource.Secret) (string, error) {
	if text, ok := e.values[ref]; ok {
		return text, nil
	}
	text, err := e.s.ReadSecret(ctx, ref)
	if err == nil {
		put(&e.values, ref, text)
	}
	return text, err
}

// writer encodes for an object of an API type.
func (e *edit) writer(ctx context.Context, apiType string) *property.Writer {
	schemas := newView(e.client, false)
	return &property.Writer{
		Secret: func(ref resource.Secret) (string, error) { return e.secret(ctx, ref) },
		Default: func(path []string) (any, error) {
			field := api.Object{"type": apiType}
			for _, name := range path {
				if field.Text("type") == "" || strings.Contains(field.Text("type"), "[") {
					return nil, nil
				}
				schema, err := schemas.schema(ctx, e.at, field.Text("type"))
				if err != nil {
					return nil, err
				}
				field = schema.Object("resourceFields", name)
			}
			return field["default"], nil
		},
	}
}

func (e *edit) post(ctx context.Context, name string) error {
	s, v := e.s, newView(e.client, false)
	e.at = e.home(e.want)
	if e.want[e.key()] != nil {
		e.want[e.key()] = name
	}
	// Defaults are sent once and never compared, so a later release may change them.
	complete := *e
	complete.want = e.properties().WithDefaults(e.want)
	answer, err := e.dialect().create(ctx, &complete, name)
	if s.Memory.CreateRefused = err != nil && !failure.InDoubt(err); err != nil {
		return v.classify(ctx, e.at, err)
	}
	e.at = e.at.of(answer)
	takeOwnership(s, e.at, answer)
	s.Memory.PendingCreates, s.Memory.AwaitingRead, s.Memory.Preexisting = nil, true, false
	s.Memory.Set, s.Memory.Asked, s.Memory.Stamps, s.Memory.Fingerprints = e.properties().Outline(e.want), nil, nil, nil
	// Only fixed fields are verified here: an update mends any other, but a dropped
	// fixed one would have the object replaced for ever.
	sent := e.properties().Without(property.Later | property.Local)
	have, err := e.verify(ctx, sent.With(property.Fixed), answer)
	if have != nil {
		noteSecrets(s, sent.Where(func(p *property.Property) bool { return !lacksSecret(p, e.want, have) }), e.want, have)
	}
	return err
}

// lacksSecret reports whether /v1, which hides nothing, has dropped a secret of a property.
func lacksSecret(p *property.Property, want, have api.Object) bool {
	return p.Is(property.Literal) && slices.ContainsFunc(property.Table{p}.Secrets(want), func(secret property.Secret) bool {
		return property.At(have, secret.Path) == nil
	})
}

// verify checks that an answer has what was sent, and gives it in the form of a spec.
// Rancher drops what it does not take, and answers 200.
func (e *edit) verify(ctx context.Context, sent property.Table, answer api.Object) (have api.Object, err error) {
	if answer.ID() == "" {
		return nil, fmt.Errorf("the answer to the update of %s is not the object", e.at)
	}
	if len(sent.With(property.Derived)) == 0 && e.apiType != "setting" && e.scope == management {
		// Deriving can take more calls.
		have = e.properties().Read(answer)
	} else if have, err = e.read(ctx, newView(e.client, false), e.at, answer, e.want); err != nil {
		return nil, err
	}
	// Upkeep sends nothing but secrets, so other fields may still differ.
	if changes := sent.Compare(e.want, have, nil); len(changes) > 0 && !e.upkeepOnly {
		first := changes[0].Difference()
		return have, notApplied(first.Path, string(first.Actual))
	}
	return have, nil
}

func notApplied(path, actual string) error {
	return failure.Finalf("Rancher accepted the request but did not apply spec.%s, which is still %s: "+
		"this server lacks the field or does not let it change; remove it from the document or put it back", path, actual)
}

// reread reads the object again, and reports whether it is still there and safe to update.
func (e *edit) reread(ctx context.Context) (ok bool, err error) {
	v, seen := newView(e.client, false), observation{want: e.want, at: e.at}
	if seen.object, err = e.getOwn(ctx, v, e.s, e.s.Memory.owned); err != nil || seen.object == nil {
		return false, err
	}
	err = e.findDifferences(ctx, v, e.s, &seen)
	// An update sends back secrets that this step never read, and an error may quote it.
	e.services.Secrets.Conceal(e.properties().Hidden(seen.have)...)
	e.object, e.have, e.delta = seen.object, seen.have, seen.delta
	e.groups = seen.machineGroups()
	return err == nil && seen.cannotUpdate == "" && !e.s.AnyHeld(seen.consequences(e.s)) && (seen.fixed() == nil || e.upkeepOnly), err
}

// due reports whether this step should write a property.
func (e *edit) due(name string) bool {
	return slices.Contains(e.rotated, name) || !e.upkeepOnly && e.differs(name)
}

func (e *edit) update(ctx context.Context) error {
	if ok, err := e.reread(ctx); !ok {
		return err
	}
	s := e.s
	s.Memory.LastMachineUpdate.note(s.Now, e.groups)
	if err := e.dialect().update(ctx, e); err != nil {
		return err
	}
	for _, a := range e.actions {
		if !slices.ContainsFunc(a.properties, e.due) {
			continue
		}
		if err := a.run(ctx, e); err != nil {
			return err
		}
		table := only(e.properties(), a.properties...)
		for _, p := range table.With(property.Asked) {
			put(&s.Memory.Asked, p.Name, e.want[p.Name])
		}
		if slices.ContainsFunc(table, (*property.Property).HoldsSecret) {
			after := *e
			if ok, err := after.reread(ctx); !ok {
				return err
			}
			noteSecrets(s, table, e.want, after.have)
		}
	}
	if !e.upkeepOnly {
		// What was dropped has been cleared, and is no longer Muster's.
		s.Memory.Set = e.properties().Outline(e.want)
	}
	return nil
}

func (e *edit) remove(ctx context.Context, old owned) error {
	m := &e.s.Memory
	if m.Preexisting && old == m.owned {
		err := e.restore(ctx, e)
		m.Deleted = err == nil
		return err
	}
	// The name may be someone else's by now.
	object, err := e.getOwn(ctx, newView(e.client, false), e.s, old)
	switch {
	case err != nil:
		m.Deleted = false
		return err
	case object != nil && e.onlyDisables(e.s):
		e.object = object
		_, err = e.send(ctx, api.Object{"enabled": false})
	case object != nil && e.uninstall != nil:
		err = e.uninstall(ctx, e)
	case object != nil:
		err = e.client.Delete(ctx, old.Place.path())
	}
	switch {
	case err == nil:
		m.Replaced = slices.DeleteFunc(m.Replaced, func(other owned) bool { return other == old })
	case !failure.InDoubt(err):
		m.Deleted = false
	}
	return err
}
