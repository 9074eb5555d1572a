package cli

import (
	"encoding/json"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/lifecycle"
	"github.com/muster/muster/shared/resource"
)

// knownChanges compares a document with the stored one, apart from references.
// Until those have values, its object cannot be looked at.
func (a *app) knownChanges(s *declared, address resource.Address) []events.Difference {
	kind, _ := a.kinds.Kind(address.Kind())
	kind.Check = nil
	known := func(doc resource.Document) map[string]any {
		doc, _, err := resource.Resolve(kind, doc, func(resource.Reference) (json.RawMessage, bool) { return nil, false })
		if err != nil {
			return nil
		}
		return diff.Tree(doc.Spec)
	}
	var before map[string]any
	if stored := s.stored[address]; stored.Live() {
		before = known(stored.Document)
	}
	return lifecycle.HideDifferences(kind, diff.Report(diff.Compare(known(*s.inFiles[address]), before, nil)))
}
