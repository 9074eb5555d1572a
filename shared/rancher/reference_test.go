package rancher

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

var update = flag.Bool("update", false, "write the reference page")

const referencePage = "../../docs/rancher-kinds.md"

func TestReferencePageIsCurrent(t *testing.T) {
	want := referenceText()
	if *update {
		if err := os.WriteFile(referencePage, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(referencePage); err != nil || string(got) != want {
		t.Errorf("%s is not current (%v); run: go generate ./shared/rancher", referencePage, err)
	}
}

func referenceText() string {
	kinds := Kinds()
	slices.SortFunc(kinds, func(a, b resource.Kind) int { return cmp.Compare(a.Name, b.Name) })
	var page strings.Builder
	page.WriteString("# Rancher kinds\n\n" +
		"Generated from the engine's tables by `go generate ./shared/rancher`. [Rancher](rancher.md) is the guide, and\n" +
		"`muster explain rancher.KIND` prints a kind in the terminal.\n\n" +
		"| Kind | Releases | API type | A fixed property changes | Default delete |\n|---|---|---|---|---|\n")
	for _, kind := range kinds {
		name := strings.TrimPrefix(kind.Name, "rancher.")
		fmt.Fprintf(&page, "| [%s](#%s) | %s |\n", name, strings.ToLower(name), summary(rowNamed(name)))
	}
	described := map[string]string{}
	for _, kind := range kinds {
		name := strings.TrimPrefix(kind.Name, "rancher.")
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Property | Type | Notes |\n|---|---|---|\n", name, kind.Doc)
		writeFields(&page, name, "", kind.Spec, rowNamed(name).properties(), described)
		var outputs []string
		for _, f := range kind.Outputs.Fields {
			if _, isInput := kind.Spec.Field(f.Name); !isInput {
				outputs = append(outputs, outputNames("", f)...)
			}
		}
		fmt.Fprintf(&page, "\nOutputs beside the inputs: %s.\n", strings.Join(outputs, ", "))
	}
	page.WriteString("\n## Properties that are left out\n\nOf Terraform's provider and of Pulumi's. `*` is any kind that has it.\n\n| Property | Why |\n|---|---|\n")
	var lines []string
	for _, reasons := range []map[string]string{unmapped, leftOut} {
		for path, reason := range reasons {
			lines = append(lines, fmt.Sprintf("| `%s` | %s |\n", path, reason))
		}
	}
	slices.Sort(lines)
	return page.String() + strings.Join(lines, "")
}

func summary(r *row) string {
	releases, types, fixed, deletion := "all", "none", "", "destroys"
	switch {
	case r.removedIn != "":
		releases = "before " + r.removedIn
	case r.since != "":
		releases = "from " + r.since
	}
	if r.apiType == anyMachineType {
		types = "`" + anyMachineType + "`"
	} else if r.apiType != "" {
		types = "`" + strings.Join(r.types(), "`, `") + "`"
	}
	switch {
	case r.replaceable || r.isToken():
		fixed = "replaced"
	case len(r.properties().With(property.Fixed|property.Choice)) > 0:
		fixed = "refused"
	}
	switch {
	case r.apiType == "" && !r.isToken() || r.lookupOnly:
		deletion = "nothing to delete"
	case r.retainReason != "":
		deletion = "retains"
	case r.contents != nil:
		deletion = "destroys if nothing goes with it"
	case r.identity == builtIn:
		deletion = "restores"
	}
	return strings.Join([]string{releases, types, fixed, deletion}, " | ")
}

// writeFields joins neighbours that differ only in name, and spells a large block out once.
func writeFields(page *strings.Builder, kind, prefix string, t *resource.Type, table property.Table, described map[string]string) {
	if prefix != "" {
		var own strings.Builder
		writeFields(&own, kind, "", t, table, map[string]string{})
		const large = 6
		if first, known := described[own.String()]; known && strings.Count(own.String(), "\n") > large {
			fmt.Fprintf(page, "| `%s*` | | As `%s*`. |\n", prefix, first)
			return
		}
		described[own.String()] = kind + "." + prefix
	}
	for i := 0; i < len(t.Fields); i++ {
		f := t.Fields[i]
		p, leaf, names := table.Get(f.Name), f.Type, "`"+prefix+f.Name+"`"
		for leaf.Elem != nil {
			leaf = leaf.Elem
		}
		rest := typeName(f.Type) + " | " + notes(f, p)
		for ; leaf.Fields == nil && i+1 < len(t.Fields); i++ {
			next := t.Fields[i+1]
			if typeName(next.Type)+" | "+notes(next, table.Get(next.Name)) != rest {
				break
			}
			names += ", `" + next.Name + "`"
		}
		fmt.Fprintf(page, "| %s | %s |\n", names, rest)
		if leaf.Fields != nil {
			var below property.Table
			if p != nil {
				below = cmp.Or(p.Elem, p).Fields
			}
			writeFields(page, kind, prefix+f.Name+".", leaf, below, described)
		}
	}
}

func typeName(t *resource.Type) string {
	switch {
	case t.Elem != nil:
		return string(t.Shape) + " of " + typeName(t.Elem)
	case len(t.Enum) > 0:
		return "`" + strings.Join(t.Enum, "`, `") + "`"
	}
	return string(t.Shape)
}

func notes(f resource.Field, p *property.Property) string {
	var parts []string
	if f.Required {
		parts = append(parts, "Required.")
	}
	if p != nil && p.Is(property.Fixed|property.Choice) {
		parts = append(parts, map[bool]string{true: "Fixed.", false: "One such block, which stays."}[p.Is(property.Fixed)])
	}
	if f.Doc != "" {
		parts = append(parts, strings.ReplaceAll(f.Doc, "|", `\|`))
	}
	if p != nil && p.Default != nil {
		parts = append(parts, fmt.Sprintf("A new object gets `%v`.", p.Default))
	}
	for _, alias := range f.Aliases {
		parts = append(parts, "Also `"+alias+"`.")
	}
	if p != nil && strings.Join(p.API, ".") != p.Name {
		parts = append(parts, "API: `"+strings.Join(p.API, ".")+"`.")
	}
	return strings.Join(parts, " ")
}

func outputNames(prefix string, f resource.Field) (names []string) {
	switch f.Type.Shape {
	case resource.SecretText:
		return []string{"`" + prefix + f.Name + "` (secret)"}
	case resource.Object:
		for _, inner := range f.Type.Fields {
			names = append(names, outputNames(prefix+f.Name+".", inner)...)
		}
		return names
	default:
		return []string{"`" + prefix + f.Name + "`"}
	}
}
