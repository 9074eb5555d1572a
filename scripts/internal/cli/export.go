package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func (a *app) exportCommand() *cobra.Command {
	var f filter
	cmd := &cobra.Command{
		Use:   "export [KIND]",
		Short: "Print what is managed, as documents with import ids",
		Long: `Prints documents that take the same objects up again after a release, or in
another deployment. An enrollment or a template is printed as the resources that
it made, unless it is asked for by kind. Values that may hold passwords are printed
as (hidden), which apply refuses; an applier gets them with --show-hidden.`,
		Example: `  muster export > fleet.yaml
  muster export --kind argocd.Cluster -o json`,
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, args []string) error {
			op := apiv1.List
			if a.showHidden {
				op = apiv1.Export
			}
			page, err := a.selected(ctx, d, op, f, args)
			if err != nil {
				return err
			}
			parents := map[resource.Address]bool{}
			for _, r := range page.Resources {
				parent, isMember := r.Owner.Parent()
				parents[parent] = isMember
			}
			var docs []shownDocument
			var unreadable []error
			for _, r := range page.Resources {
				doc := shownDocument{r.Document, r.Hidden}
				// The move is done, and elsewhere the former address may be another's.
				doc.MovedFrom = ""
				switch {
				case r.Foreign:
				case r.Unreadable:
					unreadable = append(unreadable, fmt.Errorf("%s is left out, as %s", r.Address(), r.Message))
				case r.Deleting:
					a.log.line(yellow, "%s is left out, as it is being deleted.", r.Address())
				case parents[r.Address()]:
					a.log.line(yellow, "%s is printed as the resources that it made; for itself: muster export %s", r.Address(), doc.Kind)
				case doc.ReadOnly || doc.Address().IsParent():
					docs = append(docs, doc)
				default:
					doc.Import = cmp.Or(r.ID, doc.Import)
					// Elsewhere the secrets have other versions, and would be sent again.
					doc.AlreadySent = doc.Import != "" && r.Status == state.Ready && (len(r.Unchecked) > 0 || bytes.Contains(doc.Spec, []byte(`"fromSecret"`)))
					docs = append(docs, doc)
				}
			}
			return errors.Join(append(unreadable, a.printDocuments(docs))...)
		}),
	}
	a.filterFlags(cmd, &f)
	a.showHiddenFlag(cmd)
	return cmd
}
