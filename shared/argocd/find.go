package argocd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

func (k cluster) Find(ctx context.Context, c connection.Connection, q provider.Query) ([]provider.External, error) {
	var wanted Spec
	if err := q.DecodeSpec(&wanted); err != nil {
		return nil, err
	}
	r, err := k.registry(ctx, c)
	if err != nil {
		return nil, err
	}
	// Never filtered by the server, whose filters hide other spellings and the second of two twins.
	entries, err := r.list(ctx, filter{})
	if err != nil {
		return nil, err
	}

	server, fields := trimServer(cmp.Or(q.ID, wanted.Server)), selection(wanted)
	if l := listingOf(entries); server != "" {
		if entries = l.exact(server); len(entries) == 0 {
			entries = l.anySpelling(server)
		}
	}
	var found []provider.External
	for _, e := range entries {
		selected := len(fields) == 0 || len(diff.Compare(fields, diff.Tree(e.readable()), nil)) == 0
		if selected && (!e.builtIn() || server != "" || len(fields) > 0) {
			found = append(found, provider.External{ID: e.Server, Name: e.Name, Spec: encode.JSON(export(e)), Outputs: encode.JSON(e.outputs(""))})
		} else if selected {
			q.PassOver()
		}
	}
	if len(found) == 0 {
		return nil, r.checkVisible(ctx, valueOf(wanted.Project))
	}
	slices.SortFunc(found, func(a, b provider.External) int { return strings.Compare(a.ID, b.ID) })
	return found, nil
}

// selection is the fields, besides the server, that a look-up selects by.
func selection(spec Spec) map[string]any { return diff.Tree(spec.entryFields()) }

// export leaves out what Argo CD and Muster add, and what a document may not say.
func export(e *entry) Spec {
	spec := e.editable().readable()
	spec.Server = e.Server
	delete(spec.Metadata.Labels, versionLabel)
	for _, key := range reservedAnnotations {
		delete(spec.Metadata.Annotations, key)
	}
	maps.DeleteFunc(spec.Metadata.Annotations, func(_, text string) bool { return len(resource.PasswordsIn(text)) > 0 })
	if len(spec.Metadata.Labels)+len(spec.Metadata.Annotations) == 0 {
		spec.Metadata = Metadata{}
	}
	var c checker
	if c.proxy(spec.Config.ProxyURL); len(c.problems) > 0 {
		spec.Config.ProxyURL = ""
	}
	if len(spec.Namespaces) == 0 {
		spec.Namespaces = nil
	}
	if valueOf(spec.Shard) < 0 {
		spec.Shard = nil
	}
	return spec
}
