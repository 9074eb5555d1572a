package rancher

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
)

type located struct {
	at     place
	object api.Object
}

func (e engine) find(ctx context.Context, v *view, q provider.Query) ([]provider.External, error) {
	if e.apiType == "" {
		return nil, failure.Final(provider.NoneToFind(e.kind() + " has no object in Rancher to import or look up"))
	}
	var spec api.Object
	if err := q.DecodeSpec(&spec); err != nil {
		return nil, err
	}
	want, err := e.properties().Normalize(spec)
	if err != nil {
		return nil, failure.Final(err)
	}
	e.defaultName(q, want)
	candidates, missed := e.gather(ctx, v, q.ID, want)
	switch {
	case isNotOffered(missed):
		return nil, failure.Final(provider.NoneToFind(e.unsupported()))
	case missed != nil && !errors.Is(missed, provider.ErrPartial):
		return nil, missed
	}

	table := e.properties()
	inputs := table.Without(property.Output | property.Reported).Where(func(p *property.Property) bool { return p.Name != e.unexported })
	var found []provider.External
	for _, c := range candidates {
		if c.object.Removing() {
			continue
		}
		if q.ID == "" && len(want) == 0 && e.isSystem != nil && e.isSystem(c.object) {
			q.PassOver()
			continue
		}
		if visible, err := e.visible(ctx, v, q.Tenant, c); err != nil {
			return nil, err
		} else if !visible {
			continue
		}
		have, err := e.read(ctx, v, c.at, c.object, want)
		if err != nil {
			return nil, err
		}
		if !table.Without(property.Asked).Matches(want, have) || !matchesReported(table, want, have) {
			continue
		}
		found = append(found, provider.External{
			ID: c.at.importID(), Name: cmp.Or(have.Text(e.key()), c.at.ID),
			Holder: cmp.Or(c.object.Text("annotations", provider.HolderKey), c.object.Text("metadata", "annotations", provider.HolderKey)),
			Spec:   encode.JSON(inputs.Show(have)), Outputs: encode.JSON(e.outputs(c.at, have)),
		})
	}
	return found, missed
}

// matchesReported checks the inputs that select in a look-up, though no document manages them.
func matchesReported(table property.Table, want, have api.Object) bool {
	return !slices.ContainsFunc(table.With(property.Reported), func(p *property.Property) bool {
		return p.Elem == nil && want[p.Name] != nil && want[p.Name] != have[p.Name]
	})
}

// defaultName has a readOnly document select by its own name, unless it selects
// by more than where to look. A cluster or a project has only one logging target.
func (e engine) defaultName(q provider.Query, want api.Object) {
	for name := range want {
		if !slices.Contains([]string{"clusterId", "projectId", "namespaceId", "scope", "context", e.namespace}, name) {
			return
		}
	}
	if q.Name != "" && q.ID == "" && e.fixedID == "" && !strings.HasSuffix(e.apiType, "Logging") {
		want[e.key()] = cmp.Or(e.usualName, q.Name)
	}
}

func (e engine) gather(ctx context.Context, v *view, id string, want api.Object) ([]located, error) {
	if id = cmp.Or(id, e.fixedID); id == "" {
		return e.dialect().gather(ctx, v, want)
	}
	at, object, err := e.resolve(ctx, v, id, want)
	if err != nil || object == nil {
		return nil, err
	}
	return []located{{at, object}}, nil
}

// joinedClusters includes those that are cut off, so that a list is never silently short.
func joinedClusters(ctx context.Context, v *view) (ids []string, err error) {
	clusters, err := v.all(ctx, managementPlace("cluster", ""))
	for _, cluster := range clusters {
		if !neverConnected(cluster) && !cluster.Removing() {
			ids = append(ids, cluster.ID())
		}
	}
	return ids, err
}
