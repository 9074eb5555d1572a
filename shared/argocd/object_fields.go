package argocd

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// desired puts a document's spec in the shape of live.fields.
func (r *row) desired(spec tree) tree {
	want := tree{}
	maps.Copy(want, diff.Tree(spec))
	delete(want, "waitFor")
	delete(want, "waitTimeoutSeconds")
	if !r.isSecret() {
		delete(want, "name")
	}
	if address, given := want["url"]; given {
		delete(want, "url")
		want[r.urlField] = address
	}
	if metadata := treeAt(want, "metadata"); metadata["finalizers"] != nil {
		metadata["finalizers"] = keysFor(as[[]string](metadata["finalizers"]))
	}
	return want
}

// fieldRules compares one field as Argo CD stores it.
type fieldRules struct {
	resource.Field
	// entry marks a value under a key of the user's own, which counts even if it is empty.
	entry bool
}

func (r *row) rules() fieldRules { return fieldRules{Field: resource.Field{Type: r.spec()}} }

// inside gives rules without a Type for a field that Muster does not know.
func (f fieldRules) inside(key string) fieldRules {
	if f.Type.Elem != nil {
		return fieldRules{resource.Field{Name: f.Name, Type: f.Type.Elem}, true}
	}
	if i := slices.IndexFunc(f.Type.Fields, func(field resource.Field) bool { return field.Name == key }); i >= 0 {
		return fieldRules{Field: f.Type.Fields[i]}
	}
	return fieldRules{}
}

func (f fieldRules) Inside(key string) diff.Rules { return f.inside(key) }

// isKeyed is true where each key is set, compared and removed by itself.
func (f fieldRules) isKeyed(values ...any) bool {
	isTree := func(value any) bool { _, is := value.(tree); return is }
	return f.Type != nil && f.Type.Shape != resource.JSON && slices.ContainsFunc(values, isTree)
}

func (f fieldRules) Compare(field diff.Field) diff.Verdict {
	switch {
	case f.Type == nil, field.Desired == nil && field.OnceSet == nil:
		return diff.Differs(false)
	case f.Switch && (field.Desired == nil) != (field.Actual == nil):
		return diff.Differs(true)
	case f.isKeyed(field.Desired, field.Actual):
		desired, _ := field.Desired.(tree)
		actual, _ := field.Actual.(tree)
		return diff.ByKey(diff.Keys(desired, field.OnceSet), desired, actual, field.OnceSet)
	}
	return diff.Differs(!f.same(field.Desired, field.Actual))
}

func (f fieldRules) Describe(c diff.Change) (diff.Change, bool) {
	c.Actual = f.tidy(c.Actual)
	return c, true
}

func (f fieldRules) same(a, b any) bool {
	return reflect.DeepEqual(inOneOrder(f.Name, f.tidy(a)), inOneOrder(f.Name, f.tidy(b)))
}

// meaningfulZeros are the fields whose absence Argo CD tells from an empty value.
var meaningfulZeros = []string{"automated", "enabled", "warn", "revisionHistoryLimit", "requeueAfterSeconds", "count", "maxUpdate", "string"}

// tidy gives one form to all the values that Argo CD takes for the same, and nil for its default.
// It drops the fields that Muster does not know, such as a role's tokens.
func (f fieldRules) tidy(value any) any {
	if f.Type == nil {
		return nil
	}
	usersOwn := f.Name == "valuesObject" || f.Name == "elements" || f.Name == "parameters"
	switch text, _ := value.(string); {
	case f.Type.Shape == resource.JSON && !usersOwn:
		value = withoutBlanks(value)
	case f.Type.Shape == resource.JSON:
	case f.Name == "type" && text == "git":
		return nil
	case f.Name == "policies" && text != "":
		value = strings.Join(policyParts(text), ", ")
	default:
		value = mapInside(value, func(key string, inner any) any { return f.inside(key).tidy(inner) })
	}
	if isBlank(value) && !f.entry && !f.Switch && !slices.Contains(meaningfulZeros, f.Name) {
		return nil
	}
	return value
}

func policyParts(policy string) []string {
	parts := strings.Split(policy, ",")
	for i := range parts {
		parts[i] = strings.Trim(parts[i], " ")
	}
	return parts
}

// withoutBlanks is tidy for a part of Argo CD's schema that Muster does not type.
func withoutBlanks(value any) any {
	return mapInside(value, func(key string, inner any) any {
		if inner = withoutBlanks(inner); isBlank(inner) && key != "" && !slices.Contains(meaningfulZeros, key) {
			return nil
		}
		return inner
	})
}

// mapInside copies an object or a list, whose items have no key. It leaves out the keys that become nil.
func mapInside(value any, change func(key string, inner any) any) any {
	switch value := value.(type) {
	case tree:
		changed := tree{}
		for key, inner := range value {
			if inner = change(key, inner); inner != nil {
				changed[key] = inner
			}
		}
		return changed
	case []any:
		changed := make([]any, len(value))
		for i, inner := range value {
			changed[i] = change("", inner)
		}
		return changed
	}
	return value
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case tree:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == false || value == 0.0
}

// outline remembers which fields a value sets.
func (f fieldRules) outline(value any) diff.Outline {
	outline := diff.Outline{}
	if object, _ := value.(tree); f.isKeyed(value) {
		for key, inner := range object {
			outline[key] = f.inside(key).outline(inner)
		}
	}
	return outline
}

// withChanges gives a copy of some fields with changes made.
func withChanges(fields tree, changes []diff.Change) tree {
	changed := diff.Tree(fields)
	for _, c := range changes {
		setAt(changed, c.Path, c.Desired)
	}
	return changed
}

// setAt removes the field if the value is nil.
func setAt(t tree, path diff.Path, value any) {
	key := path[0]
	switch inner := treeAt(t, key); {
	case len(path) == 1 && value == nil:
		delete(t, key)
	case len(path) == 1:
		t[key] = value
	case inner != nil:
		setAt(inner, path[1:], value)
	case value != nil:
		t[key] = tree{}
		setAt(t, path, value)
	}
}

func (r *row) isSecretField(name string) bool {
	t := r.rules().inside(name).Type
	return t != nil && t.Shape == resource.SecretText
}

// objectDelta is how an object differs from its document.
type objectDelta struct {
	// changes are in the fields that the server shows.
	changes []diff.Change
	// unsent names the other fields, whose values it may not hold, and erased the secrets that it has lost.
	unsent, erased []string
}

func (d objectDelta) isEmpty() bool { return len(d.changes)+len(d.unsent)+len(d.erased) == 0 }

func (r *row) isUnseen(o *live, field string) bool { return r.isSecretField(field) || !o.shows(field) }

func (r *row) deltaOf(s *objectSubject, o *live) (d objectDelta) {
	want, onceSet := r.desired(s.Spec), maps.Clone(s.Memory.Set)
	// Another spelling of the URL is the same repository, and an import that stops naming its project stays in it.
	maps.DeleteFunc(want, func(field string, _ any) bool { return r.isUnseen(o, field) || field == r.urlField })
	maps.DeleteFunc(onceSet, func(field string, _ diff.Outline) bool {
		return r.isUnseen(o, field) || field == r.urlField || field == "project"
	})
	if s.Tenant != nil && r.isSecret() && as[repositoryAccess](s.Spec).inherits() {
		// It is given a user that its document does not name. See send.
		delete(want, "username")
		delete(onceSet, "username")
	}
	d.changes = diff.Walk(r.rules(), diff.Field{Desired: want, Actual: o.fields, OnceSet: onceSet})
	if r.name == kindSet && s.Connection.Hub == nil {
		// See withDroppedKeysBlank.
		d.changes = slices.DeleteFunc(d.changes, func(c diff.Change) bool { return c.Path[0] == "metadata" && c.Desired == nil && c.Actual == "" })
	}
	stamps := r.stampsOf(s)
	d.unsent = slices.DeleteFunc(s.Memory.Sent.Differing(stamps), func(field string) bool { return !r.isUnseen(o, field) })
	for _, field := range slices.Sorted(maps.Keys(stamps)) {
		if o.shown == nil && r.isSecretField(field) && !slices.Contains(o.secrets, field) && !slices.Contains(d.unsent, field) {
			d.erased = append(d.erased, field)
		}
	}
	return d
}

// stampsOf stands for the fields of a repository or of credentials, most of which the API does not give back.
func (r *row) stampsOf(s *objectSubject) provider.Stamps {
	if !r.isSecret() {
		return nil
	}
	var stamps provider.Stamps
	for field, value := range r.desired(s.Spec) {
		switch {
		case field == "metadata", field == "name", r.rules().inside(field).tidy(value) == nil && !r.isSecretField(field):
		case r.isSecretField(field):
			stamps.Record(field, s.SecretStamp(as[*resource.Secret](value)))
		default:
			stamps.Record(field, shortDigest(value))
		}
	}
	return stamps
}

// idOf is the id that a document asks for. What it leaves open is as in the id that it has.
func (r *row) idOf(s *objectSubject) string {
	has, want := cmp.Or(s.ID, s.Import), r.desired(s.Spec)
	if !r.isSecret() {
		if isImported(s.Context) {
			return cmp.Or(textAt(s.Spec, "name"), has)
		}
		return cmp.Or(textAt(s.Spec, "name"), s.DefaultName)
	}
	address, project := splitRepositoryID(has)
	if _, given := want["project"]; given || !isImported(s.Context) {
		project = textAt(want, "project")
	}
	if address = cmp.Or(textAt(want, r.urlField), address); address == "" {
		return ""
	}
	return repositoryID(address, project)
}

// digest changes with every field outside the metadata, which controllers write too.
func (o *live) digest() string {
	spec := maps.Clone(o.fields)
	delete(spec, "metadata")
	return encode.Digest(o.uid + string(encode.JSON(spec)))
}
