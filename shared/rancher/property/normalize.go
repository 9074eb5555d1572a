package property

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

// Normalize puts a spec in the form that the rest of the package takes: text as
// Rancher will hold it, and keyed lists as maps.
func (t Table) Normalize(spec api.Object) (api.Object, error) {
	var problems resource.Problems
	return t.normalize(spec, "spec", &problems), problems.Err()
}

func (t Table) normalize(spec api.Object, path string, problems *resource.Problems) api.Object {
	want := make(api.Object, len(spec))
	for _, p := range t {
		if spec[p.Name] == nil {
			continue
		}
		if value := p.normalize(spec[p.Name], path+"."+p.Name, problems); value != nil {
			want[p.Name] = value
		}
	}
	return want
}

func (p *Property) normalize(value any, path string, problems *resource.Problems) any {
	items, _ := value.([]any)
	text, isText := value.(string)
	switch {
	case isText:
		plain, err := p.fromText(text)
		if err != nil {
			*problems = append(*problems, resource.Problem{Field: path, Cause: err.Error()})
		}
		return plain
	case p.Shape == resource.Object:
		return p.Fields.normalize(api.AsObject(value), path, problems)
	case p.Key != "":
		entries := api.Object{}
		for i, item := range items {
			at := fmt.Sprintf("%s[%d]", path, i)
			entry := p.Elem.Fields.normalize(api.AsObject(item), at, problems)
			if key := entry.Text(p.Key); key == "" || entries[key] != nil {
				*problems = append(*problems, resource.Problem{Field: at + "." + p.Key, Cause: "must be given, and differ from that of every other item"})
			}
			entries[entry.Text(p.Key)] = entry
		}
		return entries
	case p.Shape == resource.Map:
		entries := api.Object{}
		for key, entry := range api.AsObject(value) {
			if entries[key] = entry; !p.Is(Literal) {
				entries[key] = p.Elem.normalize(entry, path+"."+key, problems)
			}
		}
		return entries
	case p.Shape == resource.List:
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = p.Elem.normalize(item, fmt.Sprintf("%s[%d]", path, i), problems)
		}
		return list
	}
	return value
}

// fromText trims as Rancher does. Neither PEM nor a YAML mapping is ever valid
// base64, so decoding what is cannot misread one.
func (p *Property) fromText(text string) (any, error) {
	if p.Is(Text) {
		if plain, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text)); err == nil && utf8.Valid(plain) {
			text = string(plain)
		}
	}
	if p.Is(YAML) {
		var object map[string]any
		// The parser's error is dropped, as it can quote a secret.
		if yaml.Unmarshal([]byte(text), &object) != nil {
			return nil, errors.New("must be an object in YAML or JSON")
		}
		if object == nil {
			// Blank text, or only comments, sets nothing.
			return nil, nil
		}
		return object, nil
	}
	return strings.TrimSpace(text), nil
}

// visit calls each for every value that a normalised spec sets, outermost first.
func (t Table) visit(want api.Object, path diff.Path, each func(*Property, diff.Path, any)) {
	for _, p := range t {
		if value := want[p.Name]; value != nil {
			p.visit(value, below(path, p.Name), each)
		}
	}
}

func (p *Property) visit(value any, path diff.Path, each func(*Property, diff.Path, any)) {
	each(p, path, value)
	switch items, _ := value.([]any); p.Shape {
	case resource.Object:
		p.Fields.visit(api.AsObject(value), path, each)
	case resource.Map:
		entries := api.AsObject(value)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			p.Elem.visit(entries[key], below(path, key), each)
		}
	case resource.JSON:
		for key, entry := range api.AsObject(value) {
			if entry != nil && p.Is(Literal) {
				p.visit(entry, below(path, key), each)
			}
		}
	case resource.List:
		for i := 0; i < len(items) && p.Elem.Shape == resource.Object; i++ {
			p.Elem.visit(items[i], below(path, strconv.Itoa(i)), each)
		}
	default:
	}
}

func below(path diff.Path, key string) diff.Path { return append(slices.Clip(path), key) }

// Outline lists what a normalised spec sets.
func (t Table) Outline(want api.Object) diff.Outline {
	outline := diff.Outline{}
	t.Without(Local|Reported).visit(want, nil, func(_ *Property, path diff.Path, _ any) { outline.Add(path) })
	return outline
}

// Secret is a secret field that a spec sets.
type Secret struct {
	Path     diff.Path
	Ref      resource.Secret
	Readable bool
	property *Property
}

// Secrets lists the secret fields that a normalised spec sets.
func (t Table) Secrets(want api.Object) []Secret {
	var found []Secret
	t.visit(want, nil, func(p *Property, path diff.Path, value any) {
		if p.Shape == resource.SecretText {
			found = append(found, Secret{Path: path, Ref: RefOf(value), Readable: p.Is(Readable), property: p})
		}
	})
	return found
}

// RefOf reads the value of a secret field.
func RefOf(value any) resource.Secret {
	ref := api.AsObject(value)
	return resource.Secret{FromSecret: ref.Text("fromSecret"), Key: ref.Text("key")}
}

// Lacking lists the secrets that a spec leaves out, in objects that it does set.
func (t Table) Lacking(want api.Object, required bool) []string {
	var paths []string
	t.asObject().visit(want, nil, func(p *Property, path diff.Path, value any) {
		for _, field := range p.Fields {
			if field.Shape == resource.SecretText && (field.Is(Required) || !required) && api.AsObject(value)[field.Name] == nil {
				paths = append(paths, below(path, field.Name).String())
			}
		}
	})
	return paths
}
