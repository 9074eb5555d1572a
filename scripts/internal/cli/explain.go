package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/schema"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
	"github.com/muster/muster/shared/team"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of documents, for editors",
		Example: `  muster schema > muster.schema.json
  # then start each YAML file with: # yaml-language-server: $schema=muster.schema.json`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.out, schema.Document)
			return err
		},
	}
}

type explanation struct {
	Kind       string     `json:"kind"`
	Doc        string     `json:"doc"`
	Connection string     `json:"connectionSystem,omitempty"`
	Spec       []property `json:"spec,omitempty"`
	Outputs    []property `json:"outputs,omitempty"`
}

type property struct {
	Name       string     `json:"name"`
	Type       string     `json:"type"`
	Required   bool       `json:"required,omitempty"`
	Doc        string     `json:"doc,omitempty"`
	Properties []property `json:"properties,omitempty"`
}

func (a *app) explainCommand() *cobra.Command {
	var recursive bool
	cmd := &cobra.Command{
		Use:   "explain [KIND[.PROPERTY...]]",
		Short: "List the kinds, or a kind's properties and outputs",
		Example: `  muster explain
  muster explain rancher.Project
  muster explain argocd.Cluster.config.tlsClientConfig
  muster explain connection
  muster explain team`,
		Args:              arguments(0, 1),
		ValidArgsFunction: a.completeKind,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.explainKinds()
			}
			e, err := a.explain(args[0])
			if err != nil {
				return err
			}
			return a.print(e, func() { a.showExplanation(args[0], e, recursive) })
		},
	}
	cmd.Flags().BoolVarP(&recursive, "recursive", "r", false, "show nested properties however many there are")
	return cmd
}

func (a *app) explainKinds() error {
	var all []explanation
	rows := [][]string{{"KIND", "DESCRIPTION"}}
	for _, name := range slices.Sorted(slices.Values(a.kinds.Names())) {
		kind, _ := a.kinds.Kind(name)
		all = append(all, explanation{Kind: name, Doc: kind.Doc, Connection: kind.ConnectionSystem})
		rows = append(rows, []string{name, kind.Doc})
	}
	return a.print(all, func() { a.out.table(rows) })
}

func (a *app) explain(topic string) (explanation, error) {
	if strings.EqualFold(topic, "connection") {
		return explanation{Kind: "connection", Doc: "The file of muster connect -f. Give a credential as {fromFile: PATH}.", Spec: propertiesOf(resource.TypeOf[connectionFile]())}, nil
	}
	if strings.EqualFold(topic, "team") {
		return explanation{Kind: "team", Doc: "The file of muster team set -f. What it does not list is refused.", Spec: propertiesOf(resource.TypeOf[team.Rules]())}, nil
	}
	parts := strings.Split(topic, ".")
	kindEnd := min(2, len(parts))
	kind, err := a.reader().FindKind(strings.Join(parts[:kindEnd], "."))
	if err != nil {
		return explanation{}, err
	}
	e := explanation{kind.Name, kind.Doc, kind.ConnectionSystem, propertiesOf(kind.Spec), propertiesOf(kind.Outputs)}
	t := kind.Spec
	for i, part := range parts[kindEnd:] {
		if i == 0 && strings.EqualFold(part, "spec") {
			continue
		}
		field, ok := innermost(t).Field(part)
		if !ok {
			return explanation{}, fmt.Errorf("%s has no property %q%s", kind.Name, part, resource.Suggest(part, innermost(t).FieldNames()))
		}
		t, e.Spec, e.Outputs = field.Type, []property{propertyOf(field)}, nil
	}
	return e, nil
}

func (a *app) showExplanation(topic string, e explanation, recursive bool) {
	const screenful = 80
	a.out.line(bold, "%s", e.Kind)
	a.out.paragraph(plain, "", e.Doc)
	heading := "settings"
	if e.Connection != "" {
		heading = "spec"
		a.out.line(plain, "Connection: %s", e.Connection)
	}

	rows := propertyRows(e.Spec, 1, resource.MaxDepth)
	folded := len(rows) > screenful && !recursive
	if folded && len(e.Spec) == 1 {
		rows = propertyRows(e.Spec, 1, 2)
	} else if folded {
		rows = propertyRows(e.Spec, 1, 1)
	}
	fmt.Fprintln(a.out)
	a.out.line(bold, "%s", heading)
	a.out.table(rows)
	if len(e.Outputs) > 0 {
		fmt.Fprintln(a.out)
		a.out.line(bold, "outputs")
		a.out.table(propertyRows(e.Outputs, 1, resource.MaxDepth))
	}
	if folded {
		fmt.Fprintln(a.out)
		a.out.line(plain, "For what is inside an object: muster explain %s, or add --recursive.", shell.Quote(topic+".PROPERTY"))
	}
}

func propertyRows(properties []property, depth, deepest int) [][]string {
	var rows [][]string
	for _, p := range properties {
		if len(p.Type) > 32 {
			p.Type, p.Doc = "choice", strings.TrimSpace(p.Doc+" ("+p.Type+")")
		}
		if p.Required {
			p.Type += ", required"
		}
		rows = append(rows, []string{strings.Repeat("  ", depth) + p.Name, p.Type, p.Doc})
		if depth < deepest {
			rows = append(rows, propertyRows(p.Properties, depth+1, deepest)...)
		}
	}
	return rows
}

func propertiesOf(t *resource.Type) []property {
	var properties []property
	for _, field := range innermost(t).Fields {
		properties = append(properties, propertyOf(field))
	}
	return properties
}

func propertyOf(f resource.Field) property {
	return property{f.Name, typeName(f.Type), f.Required, f.Doc, propertiesOf(f.Type)}
}

func innermost(t *resource.Type) *resource.Type {
	for t.Elem != nil {
		t = t.Elem
	}
	return t
}

func typeName(t *resource.Type) string {
	switch {
	case t.Elem != nil:
		return string(t.Shape) + " of " + typeName(t.Elem)
	case len(t.Enum) > 0:
		return strings.Join(t.Enum, "|")
	}
	return string(t.Shape)
}
