package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/lifecycle"
	"github.com/muster/muster/shared/resource"
)

const enrollmentKind = "eks.Enrollment"

var statuses = []string{
	string(lifecycle.Pending), string(lifecycle.Waiting), string(lifecycle.Working), string(lifecycle.Ready),
	string(lifecycle.Drifted), string(lifecycle.Unknown), string(lifecycle.Failed), string(lifecycle.Deleting),
}

// filter selects resources for list and export.
type filter struct {
	kind, connection, set string
	statuses              []string
}

func (a *app) filterFlags(cmd *cobra.Command, f *filter) {
	cmd.Flags().StringVar(&f.kind, "kind", "", "only this `KIND`, or all kinds of a system such as rancher")
	cmd.Flags().StringSliceVar(&f.statuses, "status", nil, "only this `STATUS`; separate several with commas")
	cmd.Flags().StringVar(&f.connection, "connection", "", "only the connection with this `NAME`")
	cmd.Flags().StringVar(&f.set, "set", "", "only the set with this `NAME`")
	completeFlag(cmd, "status", statuses...)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("kind", a.completeKind))
	cmd.Args, cmd.ValidArgsFunction = arguments(0, 1), a.completeKind
}

func (a *app) selected(ctx context.Context, d *deployment, f filter, args []string) ([]*lifecycle.Record, error) {
	for _, status := range f.statuses {
		if !containsFold(statuses, status) {
			return nil, fmt.Errorf("unknown status %q%s", status, resource.Suggest(status, statuses))
		}
	}
	prefix, err := a.addressPrefix(cmp.Or(f.kind, strings.Join(args, "")))
	if err != nil {
		return nil, err
	}
	records, err := d.records(ctx, prefix)
	return slices.DeleteFunc(records, func(r *lifecycle.Record) bool {
		return len(f.statuses) > 0 && !containsFold(f.statuses, string(r.Status)) ||
			f.connection != "" && f.connection != r.Document.Connection && f.connection != string(r.Via) ||
			f.set != "" && r.Owner != lifecycle.SetOwner(f.set)
	}), err
}

func (a *app) addressPrefix(kindOrSystem string) (string, error) {
	if kindOrSystem == "" {
		return "", nil
	}
	for _, system := range catalog.Systems() {
		if strings.EqualFold(system.Name, kindOrSystem) {
			return system.Name + ".", nil
		}
	}
	kind, err := a.reader().FindKind(kindOrSystem)
	return kind.Name + "/", err
}

func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, strings.TrimSpace(text)) })
}

func (a *app) listCommand() *cobra.Command {
	var f filter
	cmd := &cobra.Command{
		Use:   "list [KIND]",
		Short: "List resources and their status",
		Example: `  muster list
  muster list --kind rancher.Project --status Failed,Drifted --connection prod`,
		RunE: a.online(func(ctx context.Context, d *deployment, args []string) error {
			records, err := a.selected(ctx, d, f, args)
			if err != nil {
				return err
			}
			if paused, err := d.table.Paused(ctx); err != nil {
				return err
			} else if paused {
				a.log.line(yellow, "All of Muster is paused; go on with: muster resume")
			}
			rows := [][]string{{"ADDRESS", "STATUS", "CONNECTION", "ID", "MESSAGE"}}
			for _, r := range records {
				rows = append(rows, []string{string(r.Address()), statusOf(r), r.Document.Connection, idOf(r), clip(cmp.Or(r.Warning, r.Message), 100)})
			}
			return a.print(a.showAll(records), func() { a.out.table(rows) })
		}),
	}
	a.filterFlags(cmd, &f)
	return cmd
}

// idOf also knows that of a look-up, which holds no object.
func idOf(r *lifecycle.Record) string {
	id := r.Remote.ID
	if value, found := resource.Output(r.Outputs, "id"); found && r.Document.ReadOnly {
		_ = json.Unmarshal(value, &id) // an id is text
	}
	return id
}
