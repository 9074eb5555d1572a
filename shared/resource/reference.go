package resource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// String is the reference as messages show it.
func (r Reference) String() string { return fmt.Sprintf("output %s of %s", r.Output, r.FromResource) }

// References lists the document's references, sorted and each once. Those in a template are its members'.
func (d Document) References() []Reference {
	var references []Reference
	if d.Kind != Template && bytes.Contains(d.Spec, []byte(`"fromResource"`)) {
		eachObject(d.Spec, func(object map[string]any) {
			address, isReference := object["fromResource"].(string)
			if output, _ := object["output"].(string); isReference {
				references = append(references, Reference{Address(address), output})
			}
		})
	}
	slices.SortFunc(references, func(a, b Reference) int {
		return cmp.Or(cmp.Compare(a.FromResource, b.FromResource), cmp.Compare(a.Output, b.Output))
	})
	return slices.Compact(references)
}

// Dependencies lists dependsOn and the addresses of references, sorted and each once.
func (d Document) Dependencies() []Address {
	_, addresses := d.outside()
	addresses = append(addresses, d.DependsOn...)
	for _, reference := range d.References() {
		addresses = append(addresses, reference.FromResource)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// Equal reports whether two normalised documents mean the same.
func (d Document) Equal(other Document) bool {
	if reflect.DeepEqual(d, other) {
		return true
	}
	// Storing a spec may have changed how its characters are escaped.
	a, errA := json.Marshal(d)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

func eachObject(raw json.RawMessage, visit func(map[string]any)) {
	var walk func(any)
	walk = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			visit(value)
			for child := range maps.Values(value) {
				walk(child)
			}
		case []any:
			for _, child := range value {
				walk(child)
			}
		}
	}
	walk(decodeExactly(raw))
}

// decodeExactly keeps numbers as they are written, and gives nil for what is not JSON.
func decodeExactly(raw json.RawMessage) (root any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&root) != nil {
		return nil
	}
	return root
}

// Resolve puts outputs in place of a document's references. Those without a
// value are left out, and unknown lists their paths within the spec, such as
// clusterId. The kind's Check runs only when none is unknown.
func Resolve(kind Kind, doc Document, value func(Reference) (json.RawMessage, bool)) (resolved Document, unknown []string, err error) {
	if len(doc.References()) > 0 {
		if doc.Spec, unknown, err = resolveSpec(kind, doc.Spec, value); err != nil {
			return Document{}, nil, err
		}
	}
	if len(unknown) == 0 && kind.Check != nil {
		if err := ProblemsOf(kind.Check(doc)).Err(); err != nil {
			return Document{}, nil, err
		}
	}
	return doc, unknown, nil
}

func resolveSpec(kind Kind, spec json.RawMessage, value func(Reference) (json.RawMessage, bool)) (json.RawMessage, []string, error) {
	root, err := onlyJSON(spec)
	if err != nil {
		return nil, nil, err
	}
	var unknown []string
	w := &walker{partial: true}
	w.secret = func(n *node, path string) any { return w.object(secretType, n, path) }
	w.reference = func(t *Type, n *node, path string) any {
		reference := Reference{Address(n.textOf("fromResource")), n.textOf("output")}
		raw, known := value(reference)
		output, err := onlyJSON(raw)
		switch {
		case !known || len(raw) == 0 || err == nil && (output.form == nullForm || t.Shape == SecretText && output.text == ""):
			unknown = append(unknown, strings.TrimPrefix(path, "spec."))
			return nil
		case err != nil:
			return w.refuse(n, path, "%s: %v", reference, err)
		case t.Shape == SecretText:
			return Secret{FromSecret: output.text}
		}
		// An output comes from a remote system, so it may not name a secret or another output.
		plain := &walker{partial: true}
		result := plain.value(t, output, path)
		for _, p := range plain.problems {
			w.refuse(n, p.Field, "%s (from %s)", p.Cause, reference)
		}
		return result
	}
	result := w.value(kind.Spec, root, "spec")
	if len(w.problems) > 0 {
		return nil, nil, w.problems.at("", false)
	}
	spec, err = json.Marshal(result)
	return spec, unknown, err
}

var (
	textType      = &Type{Shape: String}
	secretType    = &Type{Shape: Object, Fields: []Field{{Name: "fromSecret", Type: textType}, {Name: "key", Type: textType}}}
	referenceType = &Type{Shape: Object, Fields: []Field{{Name: "fromResource", Type: textType}, {Name: "output", Type: textType}}}
)

func (r Reader) readReference(w *walker, t *Type, n *node, path string) any {
	before := len(w.problems)
	if w.object(referenceType, n, path); len(w.problems) > before {
		return nil
	}
	address, err := r.ParseAddress(n.textOf("fromResource"))
	if err != nil {
		return w.refuse(n, path+".fromResource", "%v", err)
	}
	kind, _ := r.Kinds.Kind(address.Kind())
	if n.textOf("output") == "" {
		return w.refuse(n, path+".output", "is required: the name of an output, such as id")
	}
	name, output, err := findOutput(kind, n.textOf("output"))
	if err != nil {
		return w.refuse(n, path+".output", "%v", err)
	}
	reference := Reference{address, name}
	switch {
	case output.Sealed:
		return w.refuse(n, path, "%v", sealed(reference))
	case t.Shape == SecretText && output.Shape != SecretText:
		return w.refuse(n, path, "is a secret field, and %s is not a secret", reference)
	case t.Shape != SecretText && output.holdsSecret():
		return w.refuse(n, path, "is not a secret field, so it cannot take the secret %s", reference)
	case t.Shape != JSON && output.Shape != JSON && (t.isScalar() != output.isScalar() || (t.Shape == List) != (output.Shape == List)):
		return w.refuse(n, path, "must be %s, and %s is %s", wanted(t), reference, wanted(output))
	}
	return reference
}

func sealed(reference Reference) error {
	return fmt.Errorf("no document may refer to the %s, as it would leave Secrets Manager; let whoever needs it read that secret", reference)
}

// CheckSealed refuses a stored document that refers to a sealed output, as one
// that an earlier release accepted may.
func CheckSealed(kinds Kinds, doc Document) error {
	for _, reference := range doc.References() {
		kind, _ := kinds.Kind(reference.FromResource.Kind())
		if _, output, err := findOutput(kind, reference.Output); err == nil && output.Sealed {
			return sealed(reference)
		}
	}
	return nil
}

// IsSecretOutput reports whether a reference is to a secret.
func IsSecretOutput(kinds Kinds, reference Reference) bool {
	kind, _ := kinds.Kind(reference.FromResource.Kind())
	_, output, err := findOutput(kind, reference.Output)
	return err == nil && output.Shape == SecretText
}
