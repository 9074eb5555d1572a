package resource

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// TypeOf describes a Go type from its struct tags: json:"name", doc:"...",
// enum:"a,b", required:"true", switch:"true", selector:"true", oneOrMore:"true", hidden:"credentials"
// and, on an output that is a secret's ARN, secret:"true" or secret:"sealed".
// Each call returns a fresh Type, which the caller may amend.
func TypeOf[T any]() *Type { return typeOf(reflect.TypeFor[T](), "") }

func typeOf(t reflect.Type, tag reflect.StructTag) *Type {
	switch t {
	case reflect.TypeFor[Secret]():
		return &Type{Shape: SecretText}
	case reflect.TypeFor[json.RawMessage]():
		return &Type{Shape: JSON}
	case reflect.TypeFor[Document]():
		return &Type{Shape: Embedded}
	case reflect.TypeFor[Alternatives]():
		return &Type{Shape: List, Elem: &Type{Shape: String}, OneOrMore: true, StoredBare: true}
	case reflect.TypeFor[json.Number]():
		return &Type{Shape: Number}
	case reflect.TypeFor[time.Time](), reflect.TypeFor[[]byte]():
		return &Type{Shape: String}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return typeOf(t.Elem(), tag)
	case kind == reflect.String && tag.Get("secret") != "":
		return &Type{Shape: SecretText, Sealed: tag.Get("secret") == "sealed"}
	case kind == reflect.String && tag.Get("enum") != "":
		return &Type{Shape: String, Enum: strings.Split(tag.Get("enum"), ",")}
	case kind == reflect.String:
		return &Type{Shape: String}
	case kind == reflect.Bool:
		return &Type{Shape: Boolean}
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return &Type{Shape: Integer}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return &Type{Shape: Number}
	case kind == reflect.Slice || kind == reflect.Array:
		return &Type{Shape: List, Elem: typeOf(t.Elem(), tag), OneOrMore: tag.Get("oneOrMore") == "true", MayHoldCredentials: tag.Get("hidden") == "credentials"}
	case kind == reflect.Map:
		return &Type{Shape: Map, Elem: typeOf(t.Elem(), tag), MayHoldCredentials: tag.Get("hidden") == "credentials"}
	case kind == reflect.Struct:
		return &Type{Shape: Object, Fields: fieldsOf(t)}
	}
	return &Type{Shape: JSON}
}

func fieldsOf(t reflect.Type) []Field {
	var fields []Field
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "-":
		case f.Anonymous && name == "":
			fields = append(fields, typeOf(f.Type, "").Fields...)
		case f.IsExported():
			fields = append(fields, Field{
				Name:     cmp.Or(name, f.Name),
				Doc:      f.Tag.Get("doc"),
				Type:     typeOf(f.Type, f.Tag),
				Required: f.Tag.Get("required") == "true",
				Selector: f.Tag.Get("selector") == "true",
				Switch:   f.Tag.Get("switch") == "true",
			})
		}
	}
	return fields
}

// Field finds a property or an alias whatever its case and underscores. A block also
// answers to the plural that Pulumi gives to its one-item list.
func (t *Type) Field(name string) (Field, bool) {
	if t == nil {
		return Field{}, false
	}
	for _, f := range t.Fields {
		if f.Name == name {
			return f, true
		}
	}
	name = fold(name)
	for _, f := range t.Fields {
		if fold(f.Name) == name || slices.ContainsFunc(f.Aliases, func(alias string) bool { return fold(alias) == name }) {
			return f, true
		}
	}
	for _, f := range t.Fields {
		if f.Type.Shape == Object && fold(f.Name)+"s" == name {
			return f, true
		}
	}
	return Field{}, false
}

// FieldNames lists the properties of an Object.
func (t *Type) FieldNames() []string {
	if t == nil {
		return nil
	}
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return names
}

func (t *Type) holdsSecret() bool {
	if t.Shape == SecretText || t.Elem != nil && t.Elem.holdsSecret() {
		return true
	}
	for _, f := range t.Fields {
		if f.Type.holdsSecret() {
			return true
		}
	}
	return false
}
