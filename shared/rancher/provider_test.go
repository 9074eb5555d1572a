package rancher

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

const (
	rke1          = "RKE1 ended with Rancher 2.12; the properties of Pulumi's 2020 reference are accepted"
	oke           = "Oracle's driver is not supported; import the cluster instead"
	fromValues    = "comes from the release's values, which may hold secrets"
	changesAlways = "changes with every status update"
	bySync        = "a `ClusterSync` with `generateKubeconfig` gives it, so that no read mints a token"
)

// leftOut gives the reason for each property of today's providers that Muster lacks, as
// KIND.PATH, with what is below it. * is any kind.
var leftOut = map[string]string{
	"*.resourceVersion":                  changesAlways,
	"*.tempToken":                        "the login's token is revoked at once",
	"*.tempTokenId":                      "the login's token is revoked at once",
	"AppV2.clusterName":                  fromValues,
	"AppV2.deploymentValues":             fromValues,
	"Cluster.rkeConfig":                  rke1,
	"Cluster.okeConfig":                  oke,
	"ClusterSync.nodes":                  "changes as the cluster scales, and would outgrow a record",
	"ClusterV2.kubeConfig":               bySync,
	"Cluster.clusterRegistrationToken":   "only its manifest URL is stored, as each secret costs money",
	"ClusterV2.clusterRegistrationToken": "only its manifest URL and node commands are stored, as each secret costs money",
}

// providerProperty is a line of a table in testdata, which holds the names in a provider's schema.
type providerProperty struct {
	kind, shape     string
	path            []string
	input, isLookUp bool
}

func readProviderTable(t *testing.T, name string) (all []providerProperty) {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		dotted, isLookUp := strings.CutPrefix(words[0], "data.")
		path := strings.Split(dotted, ".")
		all = append(all, providerProperty{"rancher." + strings.ReplaceAll(path[0], "_", ""), words[1], path[1:], words[2] == "input", isLookUp})
	}
	return all
}

// takes lists the shapes that a value of a provider's may be written for. The reader takes
// a list of one block for a block, and any scalar for text.
var takes = map[string][]resource.Shape{
	"string": {resource.String, resource.SecretText, resource.JSON}, "number": {resource.Integer, resource.Number}, "bool": {resource.Boolean, resource.String},
	"list": {resource.List}, "map": {resource.Map}, "block": {resource.Object}, "blocks": {resource.List, resource.Object},
}

func typeAt(t *resource.Type, path []string) *resource.Type {
	for _, name := range path {
		if t == nil || t.Shape == resource.JSON {
			break
		}
		field, _ := cmp.Or(t.Elem, t).Field(name)
		t = field.Type
	}
	return t
}

func (p providerProperty) isKnown(kind resource.Kind) bool {
	if p.input {
		spec := typeAt(kind.Spec, p.path)
		return spec != nil && slices.Contains(takes[p.shape], spec.Shape)
	}
	// What a document gives and Rancher does not show, or may hold a secret, is no output.
	field, _ := kind.Spec.Field(p.path[0])
	own := rowNamed(strings.TrimPrefix(kind.Name, "rancher.")).properties().Get(field.Name)
	return typeAt(kind.Outputs, p.path) != nil || own != nil && (own.Is(property.Local|property.Asked|property.Sensitive) || own.HoldsSecret())
}

func (p providerProperty) reason(kind resource.Kind) (key string) {
	own := strings.ToLower(strings.ReplaceAll(strings.Join(p.path, "."), "_", "")) + "."
	for key := range leftOut {
		name, path, _ := strings.Cut(key, ".")
		if (name == "*" || "rancher."+name == kind.Name) && (strings.HasPrefix(own, strings.ToLower(path)+".") || own == strings.ToLower(path)+"s.") {
			return key
		}
	}
	return ""
}

func TestEveryPropertyOfTodaysProvidersIsAcceptedOrHasAReason(t *testing.T) {
	unused := maps.Clone(leftOut)
	for _, table := range []string{"terraform-provider.txt", "pulumi-provider.txt"} {
		var inputs, lacking, outputs, outputsLacking int
		for _, p := range readProviderTable(t, table) {
			kind, exists := Kind(p.kind)
			if !exists {
				t.Errorf("%s: there is no kind %s", table, p.kind)
				continue
			}
			key, missing := p.reason(kind), 0
			if !p.isKnown(kind) {
				delete(unused, key)
				if missing = 1; key == "" {
					t.Errorf("%s: %s.%s (%+v) is neither known nor listed with a reason", table, kind.Name, strings.Join(p.path, "."), p)
				}
			}
			switch {
			case leftOut[key] == rke1 || leftOut[key] == oke:
			case p.input:
				inputs, lacking = inputs+1, lacking+missing
			default:
				outputs, outputsLacking = outputs+1, outputsLacking+missing
			}
		}
		t.Logf("%s, beyond RKE1 and OKE: %d of %d inputs, %d of %d outputs", table, inputs-lacking, inputs, outputs-outputsLacking, outputs)
		if lacking*100 > inputs {
			t.Errorf("%s: %d of %d inputs are left out, which is over 1%%", table, lacking, inputs)
		}
	}
	for key := range unused {
		t.Errorf("%s is known after all; remove its reason", key)
	}
}
