package property

import (
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/rancher/api"
)

// WithDefaults gives a copy of a normalised spec in which each block that it has is complete.
func (t Table) WithDefaults(want api.Object) api.Object {
	complete := api.Object(diff.Tree(want))
	t.asObject().visit(complete, nil, func(p *Property, _ diff.Path, value any) {
		for _, field := range p.Fields {
			if block := api.AsObject(value); field.Default != nil && block[field.Name] == nil {
				block[field.Name] = field.Default
			}
		}
	})
	return complete
}
