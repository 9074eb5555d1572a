package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/shared/resource"
)

func (a *app) showHiddenFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.showHidden, "show-hidden", false, "print the values that may hold passwords, such as a chart's")
}

// withoutHidden names what it takes out, as the documents are no longer whole.
func (a *app) withoutHidden(docs []resource.Document) []resource.Document {
	if a.showHidden {
		return docs
	}
	docs, whole := slices.Clone(docs), true
	for i := range docs {
		var hidden []resource.Hidden
		docs[i], hidden = resource.Hide(a.kinds, docs[i])
		var paths []string
		for _, h := range hidden {
			paths, whole = append(paths, h.Path), false
		}
		if len(paths) > 0 {
			a.log.line(yellow, "%s: left out %s.", docs[i].Address(), strings.Join(paths, ", "))
		}
	}
	if !whole {
		a.log.line(yellow, "Each is printed as %s, which apply refuses. Put the values back; export and validate print them with --show-hidden.", resource.Placeholder)
	}
	return docs
}

// printDocuments writes documents that apply can read, without their defaults.
func (a *app) printDocuments(docs []resource.Document) error {
	if docs = a.withoutHidden(docs); a.format == asJSON {
		return a.print(orEmpty(docs), nil)
	}
	type brief struct {
		Kind       string             `json:"kind"`
		Name       string             `json:"name"`
		Connection string             `json:"connection,omitempty"`
		Import     string             `json:"import,omitempty"`
		ReadOnly   bool               `json:"readOnly,omitempty"`
		OnDelete   resource.OnDelete  `json:"onDelete,omitempty"`
		OnDrift    resource.OnDrift   `json:"onDrift,omitempty"`
		DependsOn  []resource.Address `json:"dependsOn,omitempty"`
		Allow      []string           `json:"allow,omitempty"`
		MovedFrom  resource.Address   `json:"movedFrom,omitempty"`
		Spec       json.RawMessage    `json:"spec"`
	}
	for i, d := range docs {
		if i > 0 {
			fmt.Fprintln(a.out, "---")
		}
		b := brief{d.Kind, d.Name, unless(d.Connection, resource.DefaultConnection), d.Import, d.ReadOnly, d.OnDelete, unless(d.OnDrift, resource.Report), d.DependsOn, d.Allow, d.MovedFrom, d.Spec}
		if err := writeYAML(a.out, b); err != nil {
			return err
		}
	}
	return nil
}

func unless[T ~string](value, usual T) T {
	if value == usual {
		return ""
	}
	return value
}
