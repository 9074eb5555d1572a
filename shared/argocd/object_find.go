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

func (k objectKind) Find(ctx context.Context, c connection.Connection, q provider.Query) ([]provider.External, error) {
	var spec tree
	if err := q.DecodeSpec(&spec); err != nil {
		return nil, err
	}
	store, err := k.argo.objectStore(ctx, c)
	if err != nil {
		return nil, err
	}
	objects, err := store.listObjects(ctx, k.row, k.selector(q, spec))
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, store.checkShown(ctx, k.row, k.projectIn(spec))
	}
	found := make([]provider.External, len(objects))
	for i, o := range objects {
		address, _ := splitRepositoryID(o.id)
		found[i] = provider.External{
			ID: o.id, Name: cmp.Or(textAt(o.fields, "name"), strings.TrimSuffix(address[strings.LastIndex(strings.TrimRight(address, "/"), "/")+1:], ".git")),
			Spec: encode.JSON(k.export(o)), Outputs: encode.JSON(k.outputsOf(o)), Holder: o.annotation(provider.HolderKey),
		}
	}
	slices.SortFunc(found, func(a, b provider.External) int { return strings.Compare(a.ID, b.ID) })
	return found, nil
}

func (r *row) selector(q provider.Query, spec tree) func(*live) bool {
	want, id := r.desired(spec), q.ID
	address := textAt(want, r.urlField)
	switch {
	case !r.isSecret():
		id = cmp.Or(id, textAt(spec, "name"), q.Name)
	case id == "" && len(want) == 0 && q.Name != "":
		want["name"] = q.Name
	}
	listsAll := id == "" && len(want) == 0
	delete(want, r.urlField)
	return func(o *live) bool {
		has, _ := splitRepositoryID(o.id)
		switch {
		case listsAll && (o.set != "" || r.name == kindProject && o.id == "default"):
			q.PassOver()
			return false
		case q.Tenant != nil && !mayUse(q.Tenant, r.projectIn(o.fields)),
			len(resource.PasswordsIn(o.id)) > 0, // an id is printed
			id != "" && r.key(id) != r.key(o.id),
			address != "" && canonicalRepo(address) != canonicalRepo(has):
			return false
		}
		return len(diff.Walk(r.rules(), diff.Field{Desired: want, Actual: o.fields})) == 0
	}
}

// export leaves out Argo CD's defaults, and what controllers and Muster add.
func (r *row) export(o *live) tree {
	fields := diff.Tree(o.fields)
	maps.DeleteFunc(treeAt(fields, "metadata", "annotations"), func(key string, _ any) bool { return isControllersAnnotation(key) })
	setAt(fields, diff.Path{"metadata", "finalizers"}, as[any](slices.DeleteFunc(finalizersIn(fields), isHookFinalizer)))
	if !r.isSecret() {
		fields["name"] = o.id
	}
	spec, _ := r.rules().tidy(fields).(tree)
	return spec
}

// isControllersAnnotation is true of those that come and go by themselves.
func isControllersAnnotation(key string) bool {
	return slices.Contains(reservedAnnotations, key) || slices.Contains([]string{
		"argocd.argoproj.io/hydrate", "argocd.argoproj.io/application-set-refresh", "notified.notifications.argoproj.io",
	}, key)
}
