package rancher

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

const (
	holdsToken = "holds the registration token, as manifestUrl does, and each secret costs money"
	misnested  = "the reference loses a level here; it is under scheduledClusterScan.scanConfig or .scheduleConfig"
	loginToken = "the login's token is revoked before Bootstrap ends"
)

// unmapped gives the reason for each Pulumi property that Muster lacks, as
// KIND.PATH, with what is below it.
var unmapped = map[string]string{
	"Bootstrap.tempToken":                                 loginToken,
	"Bootstrap.tempTokenId":                               loginToken,
	"Cluster.clusterRegistrationToken.annotations":        "Rancher's own; no document can set them",
	"Cluster.clusterRegistrationToken.labels":             "Rancher's own; no document can set them",
	"Cluster.clusterRegistrationToken.command":            holdsToken,
	"Cluster.clusterRegistrationToken.insecureCommand":    holdsToken,
	"Cluster.clusterRegistrationToken.nodeCommand":        holdsToken,
	"Cluster.clusterRegistrationToken.windowsNodeCommand": holdsToken,
	"Cluster.clusterRegistrationToken.token":              holdsToken,
	"Cluster.scheduledClusterScan.cisScanConfig":          misnested,
	"Cluster.scheduledClusterScan.cronSchedule":           misnested,
	"Cluster.scheduledClusterScan.retention":              misnested,
	"Cluster.scheduledClusterScans":                       "Pulumi's one-item list; the output is scheduledClusterScan",
	"MultiClusterApp.upgradeStrategies":                   "Pulumi's one-item list; the output is upgradeStrategy",
}

func readJSON[T any](t *testing.T, name string) (value T) {
	t.Helper()
	raw, err := os.ReadFile(name)
	if err == nil {
		err = json.Unmarshal(raw, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// propertyAt follows a path of Pulumi's, in which a list stands for its items.
func propertyAt(table property.Table, path string) (p *property.Property) {
	for name := range strings.SplitSeq(path, ".") {
		if p = table.Get(name); p == nil {
			return nil
		}
		if table = p.Fields; p.Elem != nil {
			table = p.Elem.Fields
		}
	}
	return p
}

func TestEveryPulumiPropertyIsMappedOrHasAReason(t *testing.T) {
	type listing struct {
		Inputs, OutputOnly map[string]string
		Outputs            []string
	}
	pulumi := readJSON[struct{ Resources, Lookups map[string]listing }](t, "testdata/pulumi-properties.json")
	if len(pulumi.Resources) != 42 || len(pulumi.Lookups) != 31 {
		t.Fatalf("%d kinds and %d look-ups", len(pulumi.Resources), len(pulumi.Lookups))
	}
	unused := maps.Clone(unmapped)
	missing := func(what, path string) {
		for excused := range unmapped {
			if path == excused || strings.HasPrefix(path, excused+".") {
				delete(unused, excused)
				return
			}
		}
		t.Errorf("%s %s is neither mapped nor listed with a reason", what, path)
	}
	shapes := map[string][]resource.Shape{
		"string": {resource.String, resource.SecretText, resource.JSON}, "number": {resource.Integer, resource.Number}, "boolean": {resource.Boolean},
		"object": {resource.Object, resource.Map, resource.JSON, resource.SecretText}, "array": {resource.List, resource.Map},
	}

	maps.Copy(pulumi.Resources, pulumi.Lookups)
	for name, listed := range pulumi.Resources {
		r := rowNamed(strings.TrimPrefix(name, "get"))
		if r == nil {
			t.Errorf("%s has no row", name)
			continue
		}
		for path, pulumiType := range listed.Inputs {
			if p := propertyAt(r.properties().Without(property.Output), path); p == nil {
				missing("input", r.name+"."+path)
			} else if pulumiType != "unknown" && !slices.Contains(shapes[pulumiType], p.Shape) {
				t.Errorf("%s.%s is a %s, and Pulumi's is a %s", name, path, p.Shape, pulumiType)
			}
		}
		for _, path := range slices.AppendSeq(listed.Outputs, maps.Keys(listed.OutputOnly)) {
			outputs := r.describe().Outputs
			for part := range strings.SplitSeq(path, ".") {
				field, _ := outputs.Field(part)
				outputs = field.Type
			}
			// Pulumi repeats every input as an output. Muster leaves out those that
			// Rancher does not hold, and those that may be secret.
			p := propertyAt(r.properties(), path)
			if outputs == nil && (p == nil || !p.Is(property.Local|property.Asked|property.Sensitive) && !p.HoldsSecret()) {
				missing("output", r.name+"."+path)
			}
		}
	}
	for path := range unused {
		t.Errorf("%s is mapped after all; remove its reason", path)
	}
}

type apiType struct {
	Fields map[string]string
	Flags  map[string][]string
}

// apiTypes joins the types of every recorded release and scope. Blocks that
// drivers add at run time come from the stand-in's own list.
func apiTypes(t *testing.T) map[string]apiType {
	types := map[string]apiType{}
	add := func(id string, more apiType) {
		if types[id].Fields == nil {
			types[id] = apiType{map[string]string{}, map[string][]string{}}
		}
		maps.Copy(types[id].Fields, more.Fields)
		maps.Copy(types[id].Flags, more.Flags)
	}
	for _, release := range readJSON[map[string]map[string]json.RawMessage](t, "../../scripts/internal/sim/rancher/api-fields.json") {
		for _, scope := range []string{"management", "cluster", "project"} {
			var listed map[string]apiType
			if err := json.Unmarshal(release[scope], &listed); err != nil {
				t.Fatal(err)
			}
			for id, more := range listed {
				add(id, more)
			}
		}
	}
	type block struct {
		On, Field string
		apiType
	}
	for _, blocks := range readJSON[map[string][]block](t, "../../scripts/internal/sim/rancher/drivers.json") {
		for _, b := range blocks {
			add(b.On, apiType{Fields: map[string]string{b.Field: b.Field}})
			add(b.Field, b.apiType)
		}
	}
	return types
}

func TestEveryPropertyNamesAFieldOfTheAPI(t *testing.T) {
	types := apiTypes(t)
	scalars := map[resource.Shape]string{
		resource.String: "string", resource.SecretText: `string|map\[json\]`, resource.Boolean: "boolean", resource.Integer: "int|intOrString",
		resource.Number: "float", resource.JSON: ".+",
	}
	var check func(path string, table property.Table, in []string)
	check = func(path string, table property.Table, in []string) {
		for _, p := range table.Without(property.Local | property.Derived | property.Asked) {
			if p.Is(property.Inline) {
				check(path+"."+p.Name, p.Fields, in)
				continue
			}
			var field string
			var flags []string
			for _, id := range in {
				for _, name := range p.API {
					if entry, isMap := strings.CutPrefix(id, "map["); isMap {
						id, flags = strings.TrimSuffix(entry, "]"), nil
					} else {
						id, flags = types[id].Fields[name], types[id].Flags[name]
					}
				}
				if field = id; field != "" {
					break
				}
			}
			leaf, wrapper := p, "%s"
			switch {
			case p.Shape == resource.List || p.Is(property.Pairs):
				leaf, wrapper = p.Elem, `array\[%s\]`
			case p.Shape == resource.Map:
				leaf, wrapper = p.Elem, `map\[%s\]`
			}
			pattern := scalars[leaf.Shape]
			if leaf.Shape == resource.Object {
				pattern = `\w+`
			}
			match := regexp.MustCompile("^" + strings.Replace(wrapper, "%s", "("+pattern+")", 1) + "$").FindStringSubmatch(field)
			switch {
			case match == nil:
				t.Errorf("%s.%s is a %s at %v of %v, where the API has %q", path, p.Name, p.Shape, p.API, in, field)
			case leaf.Shape == resource.Object:
				check(path+"."+p.Name, leaf.Fields, match[1:])
			case (slices.Contains(flags, "password") || slices.Contains(flags, "writeOnly")) && leaf.Shape != resource.SecretText:
				t.Errorf("%s.%s is hidden by the API, and must be a secret", path, p.Name)
			}
		}
	}
	for _, r := range rows() {
		// The /v1 kinds are held to their CRDs by the stand-in, which prunes by them.
		if r.apiType != "" && !r.isV1() {
			check(r.name, r.properties(), r.types())
		}
	}
	check(revisionType, rowNamed("ClusterTemplate").properties().Get(revisions).Elem.Fields, []string{revisionType})
}

// The field list does not mark the secrets of RKE's and the drivers' types.
func TestWhatSoundsLikeASecretIsOne(t *testing.T) {
	secretive := regexp.MustCompile(`(?i)(password|secret|token|pass|credential|(access|auth|client|private|secret|service|shared|sp|ssh)key)$`)
	harmless := []string{"mustChangePassword", "googleCredentialSecret", "ec2SshKey"}
	var check func(path string, fields []resource.Field)
	check = func(path string, fields []resource.Field) {
		for _, f := range fields {
			leaf := f.Type
			for leaf.Elem != nil {
				leaf = leaf.Elem
			}
			if leaf.Shape == resource.String && secretive.MatchString(f.Name) && !slices.Contains(harmless, f.Name) {
				t.Errorf("%s.%s takes plain text", path, f.Name)
			}
			check(path+"."+f.Name, leaf.Fields)
		}
	}
	for _, r := range rows() {
		check(r.name, r.describe().Spec.Fields)
	}
}

func BenchmarkReadEveryTable(b *testing.B) {
	for b.Loop() {
		for _, r := range rows() {
			(&row{name: r.name}).describe()
		}
	}
}
