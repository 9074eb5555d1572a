package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
)

type object = map[string]any

func ref(name string) object { return object{"$ref": "#/$defs/" + name} }

func closed(properties object, required ...string) object {
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

// orIndirect also takes a reference or a file. With if and else, an editor
// reports the wrong property, where anyOf would report three failed choices.
func orIndirect(schema object) object {
	return object{"if": ref("isIndirect"), "then": ref("indirect"), "else": schema}
}

func sharedDefinitions() object {
	text := object{"type": "string"}
	has := func(name string) object { return object{"required": []string{name}} }
	return object{
		"reference":  closed(object{"fromResource": object{"type": "string", "pattern": "^[^/]+/[^/]+$"}, "output": text}, "fromResource", "output"),
		"isIndirect": object{"type": "object", "anyOf": []object{has("fromResource"), has("fromFile"), has("fromCluster")}},
		"indirect":   object{"if": has("fromResource"), "then": ref("reference"), "else": object{"anyOf": []object{closed(object{"fromFile": text}, "fromFile"), closed(object{"fromCluster": text}, "fromCluster")}}},
		"secret": object{
			"type": "object", "if": has("fromResource"), "then": ref("reference"),
			"else": closed(object{"fromSecret": object{"type": "string", "pattern": "^[^/]+/inputs/."}, "key": text}, "fromSecret"),
		},
		"string":  orIndirect(object{"type": []string{"string", "number", "boolean", "null"}}),
		"integer": orIndirect(object{"type": []string{"integer", "string", "null"}, "pattern": `^[-+]?[0-9]+$`}),
		"number":  orIndirect(object{"type": []string{"number", "string", "null"}, "pattern": `^[-+]?[0-9.]+([eE][-+]?[0-9]+)?$`}),
		"boolean": orIndirect(object{"enum": []any{true, false, "true", "false", nil}}),
		"json":    object{},
	}
}

type generator struct {
	definitions object
	// byText lets blocks that many kinds share be defined once.
	byText map[string]string
}

func generate(kinds resource.Kinds) []byte {
	g := generator{sharedDefinitions(), map[string]string{}}
	names := slices.Sorted(slices.Values(kinds.Names()))
	var choices []object
	for _, name := range names {
		kind, _ := kinds.Kind(name)
		g.definitions[name] = g.kind(kind)
		choices = append(choices, object{
			"if":   object{"properties": object{"kind": object{"const": name}}, "required": []string{"kind"}},
			"then": ref(name),
		})
	}
	g.definitions["document"] = envelope(names)
	g.definitions["kinds"] = object{"allOf": choices}

	// A definition a line keeps the file small, and its changes readable.
	var out bytes.Buffer
	out.WriteString(`{"$schema":"https://json-schema.org/draft/2020-12/schema","title":"Muster document",` +
		`"allOf":[{"$ref":"#/$defs/document"},{"$ref":"#/$defs/kinds"}],"$defs":{`)
	separator := ""
	for _, name := range slices.Sorted(maps.Keys(g.definitions)) {
		fmt.Fprintf(&out, "%s\n%q:%s", separator, name, encode(g.definitions[name]))
		separator = ","
	}
	out.WriteString("\n}}\n")
	return out.Bytes()
}

func envelope(kinds []string) object {
	name := object{"type": []string{"string", "number"}, "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]*$", "maxLength": resource.MaxNameLength}
	schemas := map[string]object{
		"kind":       {"enum": kinds},
		"name":       name,
		"connection": maps.Clone(name),
		"dependsOn":  {"type": "array", "items": object{"type": "string"}, "maxItems": resource.MaxDependencies},
		"allow":      {"type": "array", "items": object{"enum": events.Consequences()}},
		"shareWith":  {"type": "array", "items": object{"type": "string"}},
		"spec":       {"type": []string{"object", "null"}},
	}
	properties := object{"$schema": object{"type": "string"}}
	for _, field := range resource.Envelope().Fields {
		schema, special := schemas[field.Name]
		switch {
		case special:
		case len(field.Type.Enum) > 0:
			schema = object{"enum": field.Type.Enum}
		default:
			schema = ref(string(field.Type.Shape))
		}
		schema["description"] = field.Doc
		properties[field.Name] = schema
	}
	return closed(properties, "kind", "name")
}

func (g generator) kind(kind resource.Kind) object {
	schema := object{"description": kind.Doc, "properties": object{"spec": g.schemaOf(kind.Spec, kind.Name+".spec")}}
	var required []string
	for _, field := range kind.Spec.Fields {
		if field.Required {
			required = append(required, field.Name)
		}
	}
	if len(required) > 0 {
		schema["if"] = object{"anyOf": []object{
			{"required": []string{"import"}},
			{"required": []string{"readOnly"}, "properties": object{"readOnly": object{"enum": []any{true, "true"}}}},
		}}
		schema["else"] = object{"required": []string{"spec"}, "properties": object{"spec": object{"required": required}}}
	}
	return schema
}

func (g generator) schemaOf(t *resource.Type, name string) object {
	switch {
	case len(t.Enum) > 0:
		return orIndirect(object{"enum": t.Enum})
	case t.Shape == resource.Embedded:
		return orIndirect(object{"$ref": "#"})
	case t.OneOrMore:
		return g.define(name, object{"if": object{"type": "array"}, "then": object{"items": g.schemaOf(t.Elem, name+".item")}, "else": g.schemaOf(t.Elem, name+".item")})
	case t.Shape == resource.List:
		return g.define(name, object{"type": []string{"array", "null"}, "items": g.schemaOf(t.Elem, name+".item")})
	case t.Shape == resource.Map:
		return g.define(name, object{"type": []string{"object", "null"}, "additionalProperties": g.schemaOf(t.Elem, name+".value")})
	case t.Shape == resource.Object:
		properties := object{}
		for _, field := range t.Fields {
			property := g.schemaOf(field.Type, name+"."+field.Name)
			if field.Doc != "" {
				property["description"] = field.Doc
			}
			properties[field.Name] = property
		}
		schema := closed(properties)
		schema["type"] = []string{"object", "null"}
		return g.define(name, schema)
	}
	return ref(string(t.Shape))
}

func (g generator) define(name string, schema object) object {
	text := encode(schema)
	if _, defined := g.byText[text]; !defined {
		g.byText[text], g.definitions[name] = name, orIndirect(schema)
	}
	return ref(g.byText[text])
}

func encode(schema any) string {
	text, err := json.Marshal(schema)
	if err != nil {
		panic(err) // a schema is made of maps, lists and scalars
	}
	return string(text)
}
