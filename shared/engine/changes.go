package engine

import (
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
	kind, _ := e.Kinds.Kind(after.Kind)
	inSpec := HideDifferences(kind, diff.Between(before.Spec, after.Spec))
	before.Spec, after.Spec = nil, nil
	return append(inSpec, diff.Between(before, after)...)
}
