package resource

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/muster/muster/shared/encode"
)

// FromCluster is the key of a value that a template fills in for each cluster.
const FromCluster = "fromCluster"

// readEmbedded leaves out the connection and onDrift that are not written, as a member inherits them.
func (r Reader) readEmbedded(w *walker, n *node, path string) any {
	if r.inTemplate {
		return w.refuse(n, path, "a template cannot hold another")
	}
	r.inTemplate = true
	doc, problems := r.document(n, w.file, nil)
	for _, p := range problems {
		if p.Field = join(path, p.Field); p.Field == path+"." {
			p.Field = path
		}
		w.problems = append(w.problems, p)
	}
	if len(problems) > 0 {
		return nil
	}
	var fields map[string]json.RawMessage
	_ = recode(doc, &fields) // a document is an object
	for _, inherited := range []string{"connection", "onDrift"} {
		if n.textOf(inherited) == "" {
			delete(fields, inherited)
		}
	}
	return fields
}

func (w *walker) fromCluster(t *Type, n *node, path string) any {
	switch pattern := n.children[0]; {
	case len(n.children) == 1 && pattern.isPlaceholder():
		return w.refuse(n, path, `put the pattern in quotes, as in {fromCluster: "{name}"}`)
	case len(n.children) != 1 || !pattern.isScalar() || pattern.text == "":
		return w.refuse(n, path, "must be {fromCluster: PATTERN} and nothing else")
	case !t.isScalar() && t.Shape != JSON:
		return w.refuse(n, path, "cannot take fromCluster, which gives one plain value")
	default:
		return map[string]string{FromCluster: pattern.text}
	}
}

// isPlaceholder is true of {name} without quotes, which YAML reads as an object.
func (n *node) isPlaceholder() bool {
	return n.form == objectForm && len(n.children) == 1 && n.children[0].form == nullForm && n.children[0].text == ""
}

// Patterns lists the document's fromCluster patterns.
func (d Document) Patterns() (patterns []string) {
	eachObject(d.Spec, func(object map[string]any) {
		if pattern, is := object[FromCluster].(string); is {
			patterns = append(patterns, pattern)
		}
	})
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// Resources gives a template's documents, and none for any other kind.
func (d Document) Resources() []Document {
	var spec struct{ Resources []Document }
	if d.Kind == Template {
		_ = json.Unmarshal(d.Spec, &spec) // a tombstone has no spec
	}
	return spec.Resources
}

// outside is what a template's resources need, apart from each other.
func (d Document) outside() (references []Reference, dependencies []Address) {
	resources := d.Resources()
	isSibling := func(a Address) bool {
		return slices.ContainsFunc(resources, func(sibling Document) bool { return sibling.Address() == a })
	}
	for _, doc := range resources {
		references, dependencies = append(references, doc.References()...), append(dependencies, doc.Dependencies()...)
	}
	return slices.DeleteFunc(references, func(r Reference) bool { return isSibling(r.FromResource) }), slices.DeleteFunc(dependencies, isSibling)
}

// AllReferences is References, with those that a template's members will have to others' resources.
func (d Document) AllReferences() []Reference {
	references, _ := d.outside()
	return append(references, d.References()...)
}

// Rewritten gives a spec with some of its objects replaced. Replace gives nil for one that stays.
func Rewritten(spec json.RawMessage, replace func(map[string]any) any) json.RawMessage {
	var rewrite func(*Type, string, any) any
	rewrite = func(_ *Type, _ string, value any) any {
		if object, is := value.(map[string]any); is {
			if replaced := replace(object); replaced != nil {
				return replaced
			}
		}
		return mapChildren(nil, value, rewrite)
	}
	return encode.JSON(rewrite(nil, "", decodeExactly(spec)))
}

// of gives the type of one embedded document, and any other type as it is.
func (t *Type) of(value map[string]any) *Type {
	if t == nil || t.Shape != Embedded {
		return t
	}
	name, _ := value["kind"].(string)
	kind, _ := t.Kinds.Kind(name)
	return &Type{Shape: Object, Fields: []Field{{Name: "spec", Type: cmp.Or(kind.Spec, &Type{Hidden: true})}}}
}
