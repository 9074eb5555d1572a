package rancher

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var (
	// The field list was extracted from Rancher's generated client and API types.
	//go:embed api-fields.json
	apiFields []byte
	// Drivers add their blocks at run time. These are the ones that Terraform's provider sends.
	//go:embed drivers.json
	driverFields []byte
)

type scope string

const (
	managementScope scope = "management"
	clusterScope    scope = "cluster"
	projectScope    scope = "project"
	steveScope      scope = "steve"
)

type field struct {
	Type      string   `json:"type"`
	Create    bool     `json:"create"`
	Update    bool     `json:"update"`
	Required  bool     `json:"required,omitempty"`
	Nullable  bool     `json:"nullable,omitempty"`
	WriteOnly bool     `json:"writeOnly,omitempty"`
	Default   any      `json:"default,omitempty"`
	Options   []string `json:"options,omitempty"`
	Dynamic   bool     `json:"dynamicField,omitempty"`
	// driver must be active for a dynamic field to exist.
	driver string
}

type action struct {
	Input  string `json:"input,omitempty"`
	Output string `json:"output,omitempty"`
}

type schema struct {
	set               *schemaSet
	id, baseType      string
	plural            string
	resource          bool
	fields            map[string]*field
	actions           map[string]action
	collectionActions map[string]action
	collectionMethods []string
	resourceMethods   []string
}

// schemaSet is one scope of one release. Servers share it, so it never changes once built.
type schemaSet struct {
	types map[string]*schema
	// byPath holds every type under its lower-case singular and plural.
	byPath  map[string]*schema
	drivers []listedType
	// listings holds the JSON of the whole set, for each choice of active drivers.
	listings sync.Map
}

// listedType is an entry of either embedded file.
type listedType struct {
	Resource          bool
	Fields            map[string]string
	Flags             map[string][]string
	Actions           map[string]action
	CollectionActions map[string]action
	// A driver's block is the field Field of the type On.
	On, Field, Driver string
}

var releases = map[Version]func() map[scope]*schemaSet{
	V2_5:  sync.OnceValue(func() map[scope]*schemaSet { return loadRelease(V2_5) }),
	V2_15: sync.OnceValue(func() map[scope]*schemaSet { return loadRelease(V2_15) }),
}

func (s *Server) schemas(in scope) *schemaSet { return releases[s.options.Version]()[in] }

func loadRelease(version Version) map[scope]*schemaSet {
	listed := unmarshal[map[Version]map[scope]json.RawMessage](apiFields)[version]
	sets := map[scope]*schemaSet{}
	for _, in := range []scope{managementScope, clusterScope, projectScope} {
		set := &schemaSet{types: map[string]*schema{}, byPath: map[string]*schema{}}
		for id, t := range unmarshal[map[string]listedType](listed[in]) {
			set.add(id, t)
		}
		if in == managementScope {
			set.drivers = unmarshal[map[Version][]listedType](driverFields)[version]
		}
		for _, d := range set.drivers {
			set.add(d.Field, d)
			set.types[d.On].fields[d.Field] = &field{Type: d.Field, Create: true, Update: true, Nullable: true, Dynamic: true, driver: d.Driver}
		}
		set.addUnlistedRules()
		sets[in] = set
	}
	return sets
}

func (set *schemaSet) add(id string, t listedType) {
	sc := &schema{
		set: set, id: id, baseType: id, plural: pluralOf(id), resource: t.Resource,
		fields: map[string]*field{}, actions: t.Actions, collectionActions: t.CollectionActions,
	}
	for name, fieldType := range t.Fields {
		sc.fields[name] = &field{Type: fieldType, Create: true, Update: true, Nullable: !isScalarValue(fieldType)}
		sc.flag(name, t.Flags[name]...)
	}
	set.types[id] = sc
	set.byPath[strings.ToLower(id)] = sc
	set.byPath[strings.ToLower(sc.plural)] = sc
}

func isScalarValue(fieldType string) bool {
	return fieldType == "boolean" || fieldType == "int" || fieldType == "float"
}

func pluralOf(id string) string {
	switch {
	case strings.HasSuffix(id, "s"), strings.HasSuffix(id, "x"), strings.HasSuffix(id, "ch"), strings.HasSuffix(id, "sh"):
		return id + "es"
	case strings.HasSuffix(id, "y") && !slices.Contains([]string{"ay", "ey", "oy", "uy"}, id[len(id)-2:]):
		return id[:len(id)-1] + "ies"
	}
	return id + "s"
}

// flag applies flags to a field, if this release has it.
func (sc *schema) flag(name string, flags ...string) {
	if sc == nil || sc.fields[name] == nil {
		return
	}
	f := sc.fields[name]
	for _, flag := range flags {
		switch key, value, _ := strings.Cut(flag, "="); key {
		case "required":
			f.Required = true
		case "nocreate":
			f.Create = false
		case "noupdate":
			f.Update = false
		case "nullable":
			f.Nullable = true
		case "writeOnly":
			f.WriteOnly = true
		case "password":
			f.Type = "password"
		case "type":
			f.Type = value
		case "default":
			f.Default = parseDefault(f.Type, value)
		case "options":
			f.Options = strings.Split(value, "|")
			f.Type = strings.Replace(f.Type, "string", "enum", 1)
		case "ref":
			f.Type = strings.Replace(f.Type, "string", "reference["+value+"]", 1)
		}
	}
}

func parseDefault(fieldType, value string) any {
	switch fieldType {
	case "boolean":
		return value == "true"
	case "int":
		n, _ := strconv.ParseInt(value, 10, 64)
		return n
	}
	return value
}

// splitType takes "array[T]" apart. A plain type has no element.
func splitType(fieldType string) (outer, element string) {
	outer, element, _ = strings.Cut(fieldType, "[")
	return outer, strings.TrimSuffix(element, "]")
}

// resourceName is how Kubernetes names the type in its errors.
func (sc *schema) resourceName() string {
	if sc.id == "namespace" {
		return "namespaces"
	}
	if slices.Contains(secretTypes, sc.id) || slices.Contains(namespacedSecretTypes, sc.id) || sc.id == "cloudCredential" {
		return "secrets"
	}
	return strings.ToLower(cmp.Or(sc.set.types[sc.baseType], sc).plural) + ".management.cattle.io"
}
