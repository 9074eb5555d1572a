//go:build e2e

package rancher_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/test/e2e/rancher/tofu"
)

var update = flag.Bool("update", false, "write the table of the provider's properties")

const providerTable = "../../../../shared/rancher/testdata/terraform-provider.txt"

// block is a resource, a data source or a nested block in the provider's schema.
type block struct {
	Attributes map[string]attribute
	Blocks     map[string]nested `json:"block_types"`
}

type attribute struct {
	Type               json.RawMessage
	Optional, Required bool
}

type nested struct {
	Block    block
	MinItems int `json:"min_items"`
	MaxItems int `json:"max_items"`
}

type providerSchema struct {
	Resources   map[string]nested `json:"resource_schemas"`
	DataSources map[string]nested `json:"data_source_schemas"`
}

// shape is string, number, bool, list or map.
func (a attribute) shape() string {
	word := strings.Split(string(a.Type), `"`)[1]
	return strings.Replace(word, "set", "list", 1)
}

func schemaOf(t *testing.T) providerSchema {
	t.Helper()
	workspace, err := tofu.New(t.Context(), t.TempDir(), tofu.Rancher{})
	check(t, err)
	out, err := workspace.Run(t.Context(), "providers", "schema", "-json")
	check(t, err)
	var all struct {
		Providers map[string]providerSchema `json:"provider_schemas"`
	}
	check(t, json.Unmarshal([]byte(out), &all))
	return all.Providers["registry.terraform.io/hashicorp/rancher2"]
}

// lines lists PATH SHAPE ROLE. Terraform's own id and timeouts are not the provider's properties.
func (b block) lines(path string, top bool) (lines []string) {
	for name, a := range b.Attributes {
		role := "output"
		if a.Optional || a.Required {
			role = "input"
		}
		if !top || name != "id" {
			lines = append(lines, fmt.Sprintf("%s.%s %s %s", path, name, a.shape(), role))
		}
	}
	for name, n := range b.Blocks {
		shape := "blocks"
		if n.MaxItems == 1 {
			shape = "block"
		}
		if !top || name != "timeouts" {
			lines = append(append(lines, fmt.Sprintf("%s.%s %s input", path, name, shape)), n.Block.lines(path+"."+name, false)...)
		}
	}
	return lines
}

func TestTheTableOfPropertiesIsTheRealProviders(t *testing.T) {
	schema := schemaOf(t)
	var lines []string
	for prefix, types := range map[string]map[string]nested{"": schema.Resources, "data.": schema.DataSources} {
		for name := range maps.Keys(types) {
			lines = append(lines, types[name].Block.lines(prefix+strings.TrimPrefix(name, "rancher2_"), true)...)
		}
	}
	slices.Sort(lines)
	want := strings.Join(lines, "\n") + "\n"
	if *update {
		check(t, os.WriteFile(providerTable, []byte(want), 0o600))
	}
	if got, err := os.ReadFile(providerTable); err != nil || string(got) != want {
		t.Errorf("%s is not the provider's schema (%v); run this test with -update", providerTable, err)
	}
}
