// Package property translates between documents and Rancher's objects, by
// tables that name each property, its type and its API field.
package property

import (
	"slices"

	"github.com/muster/muster/shared/resource"
)

// Flag is a fact about a property. docs/rancher.md lists the words for them.
type Flag uint32

// The flags.
const (
	Required  Flag = 1 << iota
	Fixed          // the server never updates it
	Kept           // removing it, or a field below it, from a document changes nothing
	Local          // neither sent nor compared
	Derived        // not an API field: the kind's own code fills it in and sends it
	Asked          // unreadable, and so compared with what was last asked for
	Action         // updated by an action, not by a PUT
	Later          // left out of the create call
	Output         // only read
	Reported       // an input of Pulumi's that Rancher only reports
	Readable       // a secret that the server gives back
	Sensitive      // not a secret field, but may hold one: never shown or exported
	Metadata       // labels or annotations, among which are Rancher's own
	Together       // packed with the others so marked: all are sent, or none
	Choice         // one of a set of blocks, which cannot change later
	Unordered      // a list whose order means nothing
	Exact          // a list whose items have no defaults, so unset fields count too
	Inline         // an object whose fields sit in its parent's API object
	Text           // PEM or YAML, which Pulumi takes in base64
	YAML           // an object that may be written as YAML text
	Base64         // the API wants it encoded
	Pairs          // a map that the API takes as a list of key=value
	Literal        // the server keeps what it is sent: it trims no map, and absent is not false
)

// Property is one line of a table.
type Property struct {
	Name string
	Doc  string
	// Aliases are Terraform's or Pulumi's names for it, where they differ by more than case.
	Aliases []string
	// Default is what a new object gets if its spec has no value.
	Default any
	// API is the path of its field in the enclosing API object.
	API   []string
	Shape resource.Shape
	Enum  []string
	// Fields are those of an Object, and Elem is the item of a List or a Map.
	Fields Table
	Elem   *Property
	// Key marks a Map that documents write as a list, and names the field of each
	// item that is its key.
	Key string
	// Gone is the first release without the field.
	Gone  string
	Flags Flag
}

// Table is the properties of an object.
type Table []*Property

// Is reports whether the property has any of the flags.
func (p *Property) Is(flags Flag) bool { return p.Flags&flags != 0 }

// Get gives nil for a name that the table lacks.
func (t Table) Get(name string) *Property {
	for _, p := range t {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Names lists the properties' names, in order.
func (t Table) Names() []string {
	names := make([]string, len(t))
	for i, p := range t {
		names[i] = p.Name
	}
	return names
}

func (t Table) asObject() *Property { return &Property{Shape: resource.Object, Fields: t} }

// Where gives the properties that pass a test.
func (t Table) Where(test func(*Property) bool) Table {
	return slices.DeleteFunc(slices.Clone(t), func(p *Property) bool { return !test(p) })
}

// With gives the properties that have any of the flags.
func (t Table) With(flags Flag) Table { return t.Where(func(p *Property) bool { return p.Is(flags) }) }

// Without gives the properties that have none of the flags.
func (t Table) Without(flags Flag) Table {
	return t.Where(func(p *Property) bool { return !p.Is(flags) })
}

// HoldsSecret reports whether the property is a secret or has one below it.
func (p *Property) HoldsSecret() bool {
	return p.Shape == resource.SecretText || p.Elem != nil && p.Elem.HoldsSecret() || slices.ContainsFunc(p.Fields, (*Property).HoldsSecret)
}

func (p *Property) isSecret() bool {
	return p.Shape == resource.SecretText || p.Elem != nil && p.Elem.Shape == resource.SecretText
}

// SpecType describes what a document may set.
func (t Table) SpecType() *resource.Type { return t.Without(Output).objectType() }

// OutputsType describes the id, what is only read, and every input that can be
// read back and shown.
func (t Table) OutputsType() *resource.Type {
	outputs := &resource.Type{Shape: resource.Object, Fields: []resource.Field{{Name: "id", Doc: "Rancher's id.", Type: &resource.Type{Shape: resource.String}}}}
	for _, p := range t {
		field := resource.Field{Name: p.Name, Doc: p.Doc, Aliases: p.Aliases}
		switch {
		case p.Is(Output):
			field.Type = p.typ()
		case p.Is(Local|Asked|Sensitive) || p.isSecret():
			continue
		case p.Shape == resource.Object || p.HoldsSecret():
			// Spelling a block out would overfill CloudFormation's 4 KB answer.
			field.Type = &resource.Type{Shape: resource.JSON}
		default:
			field.Type = p.typ()
		}
		outputs.Fields = append(outputs.Fields, field)
	}
	return outputs
}

func (t Table) objectType() *resource.Type {
	fields := make([]resource.Field, len(t))
	for i, p := range t {
		fields[i] = resource.Field{Name: p.Name, Doc: p.Doc, Aliases: p.Aliases, Type: p.typ(), Required: p.Is(Required)}
		fields[i].Type.Hidden = p.Is(Sensitive)
	}
	return &resource.Type{Shape: resource.Object, Fields: fields}
}

func (p *Property) typ() *resource.Type {
	switch {
	case p.Shape == resource.Object:
		return p.Fields.objectType()
	case p.Key != "":
		return &resource.Type{Shape: resource.List, Elem: p.Elem.typ()}
	case p.Elem != nil:
		return &resource.Type{Shape: p.Shape, Elem: p.Elem.typ()}
	}
	return &resource.Type{Shape: p.Shape, Enum: p.Enum}
}
