package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

var statuses = []string{
	string(state.Pending), string(state.Waiting), string(state.Working), string(state.Ready),
	string(state.Drifted), string(state.Unknown), string(state.Failed), string(state.Deleting),
}

// filter selects resources for list and export.
type filter struct {
	kind, connection, set, team string
	statuses                    []string
}

func (a *app) filterFlags(cmd *cobra.Command, f *filter) {
	cmd.Flags().StringVar(&f.kind, "kind", "", "only this `KIND`, or all kinds of a system such as rancher")
	cmd.Flags().StringSliceVar(&f.statuses, "status", nil, "only this `STATUS`; separate several with commas")
	cmd.Flags().StringVar(&f.connection, "connection", "", "only the connection with this `NAME`")
	cmd.Flags().StringVar(&f.set, "set", "", "only the set with this `NAME`")
	cmd.Flags().StringVar(&f.team, "team", "", "only the team with this `NAME`")
	completeFlag(cmd, "status", statuses...)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("kind", a.completeKind))
	cmd.Args, cmd.ValidArgsFunction = arguments(0, 1), a.completeKind
}

func (a *app) selected(ctx context.Context, d *deployment, op apiv1.Operation[apiv1.ListRequest, apiv1.Page], f filter, args []string) (page apiv1.Page, err error) {
	request := apiv1.ListRequest{Connection: f.connection, Set: f.set, Team: f.team}
	for _, typed := range f.statuses {
		i := slices.IndexFunc(statuses, func(status string) bool { return strings.EqualFold(status, strings.TrimSpace(typed)) })
		if i < 0 {
			return page, fmt.Errorf("unknown status %q%s", typed, resource.Suggest(typed, statuses))
		}
		request.Statuses = append(request.Statuses, state.Status(statuses[i]))
	}
	if request.Prefix, err = a.addressPrefix(cmp.Or(f.kind, strings.Join(args, ""))); err != nil {
		return page, err
	}
	return d.list(ctx, op, request)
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
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, args []string) error {
			page, err := a.selected(ctx, d, apiv1.List, f, args)
			if err != nil {
				return err
			}
			if page.AllPaused {
				a.log.line(yellow, "All of Muster is paused; go on with: muster resume")
			}
			rows := [][]string{{"ADDRESS", "STATUS", "CONNECTION", "ID", "MESSAGE"}}
			for _, r := range page.Resources {
				rows = append(rows, []string{string(r.Address()), statusOf(r), r.Connection, idOf(r), clip(cmp.Or(r.Warning, r.Message), 100)})
			}
			return a.print(shownAll(page.Resources), func() { a.out.table(rows) })
		}),
	}
	a.filterFlags(cmd, &f)
	return cmd
}

// idOf also knows that of a look-up, which holds no object.
func idOf(r apiv1.Detail) string {
	id := r.ID
	if value, found := resource.Output(r.Outputs, "id"); found && r.ReadOnly {
		_ = json.Unmarshal(value, &id) // an id is text
	}
	return id
}
