package rancher

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
)

// v1 is the dialect of Rancher's /v1 API (Steve), whose objects are plain Kubernetes ones: a name is
// an id, and an update replaces the object.
type v1 struct{ *row }

func (d v1) idForm() string {
	form := place{Type: d.apiType, ID: "NAME"}
	if d.namespace != "" {
		form.Namespace = "NAMESPACE"
	}
	if d.scope == v1InCluster {
		form.Scope = "CLUSTER_ID"
	}
	return form.importID()
}

func (d v1) candidates(id string, _ api.Object) []place {
	parts := strings.Split(id, "/")
	if cluster, rest, dotted := strings.Cut(parts[0], "."); dotted && d.scope == v1InCluster {
		// Terraform's and Pulumi's ids have a dot after the cluster.
		parts = slices.Concat([]string{cluster, rest}, parts[1:])
	}
	if len(parts) != strings.Count(d.idForm(), "/")+1 || slices.Contains(parts, "") {
		return nil
	}
	at := place{V1: true, Type: d.apiType, ID: parts[len(parts)-1]}
	if d.namespace != "" {
		at.Namespace = parts[len(parts)-2]
	}
	if d.scope == v1InCluster {
		at.Scope = parts[0]
	}
	if d.apiType == anyMachineType {
		at.Type = machineType(parts[0])
	}
	return []place{at}
}

func (d v1) gather(ctx context.Context, v *view, want api.Object) (all []located, err error) {
	home := d.home(want)
	clusters, types := []string{home.Scope}, []string{home.Type}
	if d.scope == v1InCluster && home.Scope == "" {
		if clusters, err = joinedClusters(ctx, v); err != nil {
			return nil, err
		}
	}
	if home.Type == anyMachineType {
		types = d.types()
	}
	var collections []place
	for _, cluster := range clusters {
		for _, apiType := range types {
			collections = append(collections, place{V1: true, Scope: cluster, Type: apiType, Namespace: home.Namespace})
		}
	}
	return gatherFrom(collections, func(in place) ([]api.Object, error) {
		objects, err := d.objectsIn(ctx, v, in, want)
		// A driver that is not active has no configs.
		if len(types) > 1 && api.LacksSchema(err) {
			return nil, nil
		}
		return objects, err
	})
}

func (d v1) objectsIn(ctx context.Context, v *view, in place, want api.Object) ([]api.Object, error) {
	if name := want.Text("name"); name != "" && (in.Namespace != "" || d.namespace == "") {
		return asList(v.get(ctx, in.at(name)))
	}
	objects, err := v.all(ctx, in)
	return slices.DeleteFunc(slices.Clone(objects), func(o api.Object) bool {
		prefix := want.Text("generateName")
		return prefix != "" && !strings.HasPrefix(in.of(o).ID, machineName(prefix, ""))
	}), err
}

// checkSchema has nothing to ask: /v1 publishes no fields, and a missing type shows in the search for the name.
func (v1) checkSchema(context.Context, *view, *subject, *observation) error { return nil }

func (d v1) create(ctx context.Context, e *edit, name string) (api.Object, error) {
	revealed, err := e.writer(ctx, e.at.Type).Reveal(d.properties(), e.want)
	if err != nil {
		return nil, err
	}
	body, err := d.body(ctx, e, revealed)
	if err != nil {
		return nil, err
	}
	// A create goes to Kubernetes as it is. Only answers and updates call an object's own type _type.
	if own := body["_type"]; own != nil {
		body["type"] = own
		delete(body, "_type")
	}
	body.Set(name, "metadata", "name")
	if e.at.Namespace != "" {
		body.Set(e.at.Namespace, "metadata", "namespace")
	}
	addMark(body.Object("metadata"), e.s)
	return e.client.Post(ctx, api.Path(e.at.root(), e.at.Type), body)
}

func (d v1) body(ctx context.Context, e *edit, part api.Object) (api.Object, error) {
	body := d.properties().Patch(part)
	if d.write == nil {
		return body, nil
	}
	return body, d.write(ctx, e, body)
}

func (d v1) update(ctx context.Context, e *edit) error {
	sent := d.properties().Where(func(p *property.Property) bool { return e.due(p.Name) })
	revealed, err := e.writer(ctx, e.at.Type).Reveal(sent, e.want)
	if err != nil {
		return err
	}
	part := api.Object{}
	for _, change := range e.changes {
		if !e.upkeepOnly {
			part.Set(property.At(revealed, change.Path), change.Path...)
		}
	}
	secrets := sent.Secrets(e.want)
	isWrong := func(have api.Object) func(property.Secret) bool {
		return func(s property.Secret) bool { return property.At(revealed, s.Path) != property.At(have, s.Path) }
	}
	if len(e.changes) == 0 && len(e.uncompared) > 0 && slices.ContainsFunc(secrets, isWrong(e.have)) {
		// The next look takes it for a rotated secret, and weighs what sending it would do.
		e.s.Memory.Stamps.Record(e.uncompared[0], "another")
		return nil
	}
	for _, secret := range secrets {
		if isWrong(e.have)(secret) {
			part.Set(property.At(revealed, secret.Path), secret.Path...)
		}
	}
	answer, err := d.patch(ctx, e, part)
	if err != nil {
		return err
	}
	have, err := e.verify(ctx, sent, answer)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(secrets, isWrong(have)); i >= 0 {
		return notApplied(secrets[i].Path.String(), "another secret")
	}
	noteSecrets(e.s, sent, e.want, have)
	return nil
}

// patch applies a merge patch itself, and sends the whole object back. Older releases
// take any PATCH for a strategic one, which Kubernetes refuses for custom resources.
func (d v1) patch(ctx context.Context, e *edit, part api.Object) (api.Object, error) {
	if len(part) == 0 {
		return e.object, nil
	}
	body, err := d.body(ctx, e, part)
	if err != nil {
		return nil, err
	}
	// The resourceVersion stays, so a write that came between is a conflict and not undone.
	ranchersOwn := api.Object{"links": nil, "actions": nil, "metadata": api.Object{"state": nil, "fields": nil, "relationships": nil}}
	return e.client.Put(ctx, e.at.path(), mergePatch(mergePatch(e.object, ranchersOwn), body))
}

// mergePatch applies RFC 7386.
func mergePatch(into, patch api.Object) api.Object {
	merged := api.Object{}
	maps.Copy(merged, into)
	for key, value := range patch {
		switch object := api.AsObject(value); {
		case value == nil:
			delete(merged, key)
		case object != nil:
			merged[key] = mergePatch(merged.Object(key), object)
		default:
			merged[key] = value
		}
	}
	return merged
}
