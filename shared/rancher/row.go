// Package rancher keeps Rancher's objects as declared. A plain kind is a row in
// table.go and a file in properties; one engine does the rest.
package rancher

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

//go:embed properties
var propertyFiles embed.FS

// identity is how Rancher tells a kind's objects apart.
type identity int

const (
	// displayName: the id is generated, and a name can repeat.
	displayName identity = iota
	// uniqueName: a second object with the name is refused.
	uniqueName
	// anyName: as uniqueName, but the name means nothing, so Muster may pick one.
	anyName
	// builtIn: the object is there from the start, and its id is its name.
	builtIn
)

// row is all that the engine knows of a kind.
type row struct {
	name, doc string
	apiType   string
	scope     scope
	// namespace is the property that names a /v1 object's namespace, if it has one.
	namespace, defaultNamespace string
	// variants gives the API type to use when a document sets a property.
	variants map[string]string
	identity identity
	// nameField is the field that identity is about. Default: name.
	nameField string
	// usualName is the default of spec.name, if that is not the document's name.
	usualName string
	// fixedID is the id of a kind's only object.
	fixedID string
	// resend names the fields that every PUT must hold in full. whole names those that it may
	// leave out, but not send in part.
	resend, whole []string
	// needsBlock demands one of the config blocks.
	needsBlock bool
	// additions are properties that other packages define.
	additions []resource.Field

	// since and removedIn are the first releases with and without the type.
	since, removedIn, successor string

	// admin marks power over the whole server.
	admin bool
	// waits makes Ready wait for the object's state to settle.
	waits bool
	// usableEarly makes Ready wait only while the object is in error. Rancher sets it up in
	// less than the shortest wait, and a dependant that comes too soon is tried again.
	usableEarly bool
	// updatesWhole says that an update cannot send a secret on and leave drift in place.
	updatesWhole bool
	// replaceable says that nothing is lost by making the object anew.
	replaceable bool
	// deletesImported is for what grants access, which a delete revokes even if it was imported.
	deletesImported bool
	// retainReason says what a delete would take with it, and so why it is not the default.
	retainReason string
	lookupOnly   bool
	// teams is what a team may do with the kind. See tenancy.go.
	teams resource.TeamUse
	// inventoried has drift --unmanaged list the kind's objects.
	inventoried bool
	// bindings names the row of the bindings that exclusiveBindings is about.
	bindings string
	// unexported is a property that an import leaves out, as it would go stale in a document.
	unexported string

	behaviour

	parse       sync.Once
	table       property.Table
	description resource.Kind
}

func (r *row) kind() string { return "rancher." + r.name }

func (r *row) isToken() bool { return strings.HasSuffix(r.name, "Token") }

func (r *row) key() string { return cmp.Or(r.nameField, "name") }

// properties reads the kind's table on first use. A test reads them all.
func (r *row) properties() property.Table {
	r.parse.Do(func() {
		files, err := fs.Sub(propertyFiles, "properties")
		if err == nil {
			r.table, err = property.Load(files, r.name)
		}
		if err != nil {
			panic(err)
		}
		if r.isV1() {
			r.table.MarkLiteral()
		}
		r.description = r.newDescription()
	})
	return r.table
}

func (r *row) describe() resource.Kind {
	r.properties()
	return r.description
}

func (r *row) newDescription() resource.Kind {
	doc := r.doc
	if r.removedIn != "" {
		doc += fmt.Sprintf(" Removed in Rancher %s; the successor is %s.", r.removedIn, r.successor)
	}
	if r.since != "" {
		doc += fmt.Sprintf(" From Rancher %s.", r.since)
	}
	if r.admin {
		doc += " Needs an admin connection."
	}
	spec := r.table.SpecType()
	spec.Fields = append(spec.Fields, r.additions...)
	kind := resource.Kind{
		Name: r.kind(), Doc: doc, ConnectionSystem: connection.Rancher, Spec: spec, Outputs: r.table.OutputsType(), Check: r.checkDocument,
		Teams: r.teams, Inventoried: r.inventoried, NamesItself: r.identity == anyName, Revocable: strings.HasSuffix(r.name, "RoleTemplateBinding"),
	}
	if r.apiType == "cluster" || r.apiType == provisioningType {
		kind.ClusterLabels = clusterLabels
	}
	if r.isToken() || r.name == "Cluster" || r.name == "ClusterSync" {
		kind.Rotatable = r.issuesToken
	}
	if r.apiType == provisioningType {
		kind.Twin = resource.Twin{Kind: "rancher.Cluster", Output: "clusterV1Id"}
	}
	return kind
}

func (r *row) checkDocument(doc resource.Document) error {
	if r.lookupOnly && !doc.ReadOnly {
		return resource.Problem{Field: "readOnly", Cause: r.kind() + " can only be looked up; set readOnly: true"}
	}
	var spec api.Object
	if err := json.Unmarshal(doc.Spec, &spec); err != nil {
		return err
	}
	want, err := r.desired(spec, doc.Name, doc.Import != "" || doc.ReadOnly)
	if err != nil || doc.ReadOnly {
		return err
	}
	if r.isV1() {
		if err := checkKubernetesNames(want, "clusterId", "name", "repoName", r.namespace); err != nil {
			return err
		}
	}
	switch blocks := chosen(r.properties(), want); {
	case len(blocks) > 1:
		return resource.Problem{Field: "spec." + blocks[1].Name, Cause: "cannot go with " + blocks[0].Name + "; keep one"}
	case len(blocks) == 0 && r.needsBlock && doc.Import == "":
		return resource.Problem{Field: "spec", Cause: "needs one of " + strings.Join(r.properties().With(property.Choice).Names(), ", ")}
	case r.check != nil:
		return r.check(doc, want)
	}
	return nil
}

// desired normalises a spec and gives it its defaults.
func (r *row) desired(spec api.Object, name string, imported bool) (api.Object, error) {
	want, err := r.properties().Normalize(spec)
	if err == nil && r.implied != nil {
		r.implied(want)
	}
	if err != nil || imported {
		return want, err
	}
	if p := r.properties().Get("name"); p != nil && !p.Is(property.Output) && want.Text("name") == "" && r.identity != anyName {
		want["name"] = cmp.Or(r.usualName, name)
	}
	if r.defaultNamespace != "" && want[r.namespace] == nil {
		want[r.namespace] = r.defaultNamespace
	}
	if r.defaults != nil {
		r.defaults(want)
	}
	return want, nil
}

// defaultName is the default of spec.name. It outlasts a change of address, which must not rename the object.
func defaultName(s *subject) string { return cmp.Or(s.Memory.Name, s.Mark.Address.Name()) }

// wanted is desired for a resource. An imported /v1 object stays where it is.
func (r *row) wanted(s *subject) (api.Object, error) {
	want, err := r.desired(s.Spec, defaultName(s), s.Imported)
	if err != nil {
		return nil, failure.Final(err)
	}
	if s.Imported && s.Memory.Place.V1 {
		for name, value := range r.placeFields(s.Memory.Place) {
			if want[name] == nil {
				want[name] = value
			}
		}
	}
	return want, nil
}

// chosen gives the config blocks that a spec or an object has.
func chosen(table property.Table, spec api.Object) property.Table {
	return table.Where(func(p *property.Property) bool { return p.Is(property.Choice) && spec[p.Name] != nil })
}

func only(table property.Table, wanted ...string) property.Table {
	return table.Where(func(p *property.Property) bool { return slices.Contains(wanted, p.Name) })
}
