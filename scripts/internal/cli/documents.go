package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/shared/resource"
)

func (a *app) showHiddenFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.showHidden, "show-hidden", false, "print the values that may hold passwords, such as a chart's")
}

// shownDocument is a document without the values at the paths in hidden.
type shownDocument struct {
	resource.Document
	hidden []string
}

// printDocuments writes documents that apply can read, without their defaults. It names what
// is left out of them, as they are then no longer whole.
func (a *app) printDocuments(shown []shownDocument) error {
	docs, whole := []resource.Document{}, true
	for _, doc := range shown {
		if docs = append(docs, doc.Document); len(doc.hidden) > 0 {
			whole = false
			a.log.line(yellow, "%s: left out %s.", doc.Address(), strings.Join(doc.hidden, ", "))
		}
	}
	if !whole {
		a.log.line(yellow, "Each is printed as %s, which apply refuses. Put the values back; export and validate print them with --show-hidden.", resource.Placeholder)
	}
	if a.format == asJSON {
		return a.print(docs, nil)
	}
	return writeDocuments(a.out, docs)
}

func writeDocuments(to io.Writer, docs []resource.Document) error {
	type brief struct {
		Kind        string             `json:"kind"`
		Name        string             `json:"name"`
		Connection  string             `json:"connection,omitempty"`
		Import      string             `json:"import,omitempty"`
		AlreadySent bool               `json:"alreadySent,omitempty"`
		ReadOnly    bool               `json:"readOnly,omitempty"`
		OnDelete    resource.OnDelete  `json:"onDelete,omitempty"`
		OnDrift     resource.OnDrift   `json:"onDrift,omitempty"`
		DependsOn   []resource.Address `json:"dependsOn,omitempty"`
		Allow       []string           `json:"allow,omitempty"`
		MovedFrom   resource.Address   `json:"movedFrom,omitempty"`
		ShareWith   []string           `json:"shareWith,omitempty"`
		Spec        json.RawMessage    `json:"spec"`
	}
	for i, d := range docs {
		if i > 0 {
			fmt.Fprintln(to, "---")
		}
		b := brief{d.Kind, d.Name, unless(d.Connection, resource.DefaultConnection), d.Import, d.AlreadySent, d.ReadOnly, d.OnDelete, unless(d.OnDrift, resource.Report), d.DependsOn, d.Allow, d.MovedFrom, d.ShareWith, d.Spec}
		if err := writeYAML(to, b); err != nil {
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
