package engine

import (
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// PolicyChanges lists what changes outside the spec, which no remote system shows.
func PolicyChanges(before, after resource.Document) []events.Difference {
	policies := func(doc resource.Document) resource.Document {
		return resource.Document{OnDelete: doc.OnDelete, OnDrift: doc.OnDrift, DependsOn: doc.DependsOn, Allow: doc.Allow, ShareWith: doc.ShareWith}
	}
	return diff.Between(policies(before), policies(after))
}

// changesOf tells the audit log how a document differs from a record's.
func (e *Engine) changesOf(r *state.Record, after resource.Document) []events.Difference {
	before := resource.Document{Kind: after.Kind, Name: after.Name, Connection: resource.DefaultConnection, OnDrift: resource.Report}
	if r.Live() {
		before = r.Document
	}
	return e.allChanges(before, after)
}

func (e *Engine) allChanges(before, after resource.Document) []events.Difference {
	inSpec := e.SpecChanges(before, after)
	before.Spec, after.Spec = nil, nil
	return append(inSpec, diff.Between(before, after)...)
}

// SpecChanges lists how two specs differ, without hidden values. Each of a template's resources is compared with its namesake.
func (e *Engine) SpecChanges(before, after resource.Document) []events.Difference {
	kind, _ := e.Kinds.Kind(after.Kind)
	changes := HideDifferences(kind, diff.Between(before.Spec, after.Spec))
	if after.Kind != resource.Template {
		return changes
	}
	changes = slices.DeleteFunc(changes, func(d events.Difference) bool { return d.Path == "resources" })
	was := before.Resources()
	for _, doc := range after.Resources() {
		old := resource.Document{Kind: doc.Kind, Name: doc.Name}
		if i := slices.IndexFunc(was, func(other resource.Document) bool { return other.Address() == doc.Address() }); i >= 0 {
			old = was[i]
			was = slices.Delete(was, i, i+1)
		}
		for _, d := range e.allChanges(old, doc) {
			d.Path = "resources." + string(doc.Address()) + "." + d.Path
			changes = append(changes, d)
		}
	}
	for _, doc := range was {
		changes = append(changes, diff.Of("resources."+string(doc.Address()), nil, "present"))
	}
	return changes
}
