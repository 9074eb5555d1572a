package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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

const allPaused = "All of Muster is paused; go on with: muster resume"

// filter selects resources for list, retry and export.
type filter struct {
	kind, connection, set, team string
	statuses                    []string
	labels                      labelSelector
}

func (f filter) isEmpty() bool {
	return f.kind+f.connection+f.set+f.team == "" && len(f.statuses)+len(f.labels) == 0
}

// labelSelector is the value of --label.
type labelSelector resource.Selector

func (l *labelSelector) String() string { return "" }
func (l *labelSelector) Type() string   { return "KEY=VALUE" }

func (l *labelSelector) Set(text string) error {
	more, err := resource.ParseSelector(text)
	if *l == nil {
		*l = labelSelector{}
	}
	for key, values := range more {
		(*l)[key] = append((*l)[key], values...)
	}
	return err
}

func (a *app) filterFlags(cmd *cobra.Command, f *filter) {
	cmd.Flags().StringVar(&f.kind, "kind", "", "only this `KIND`, or all kinds of a system such as rancher")
	cmd.Flags().StringSliceVar(&f.statuses, "status", nil, "only this `STATUS`; separate several with commas")
	cmd.Flags().StringVar(&f.connection, "connection", "", "only the connection with this `NAME`")
	cmd.Flags().StringVar(&f.set, "set", "", "only the set with this `NAME`")
	cmd.Flags().StringVar(&f.team, "team", "", "only the team with this `NAME`")
	cmd.Flags().VarP(&f.labels, "label", "l", "only what has this label, or is in a cluster that has; may be repeated")
	completeFlag(cmd, "status", statuses...)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("kind", a.completeKind))
	cmd.Args, cmd.ValidArgsFunction = arguments(0, 1), a.completeKind
}

func (a *app) selected(ctx context.Context, d *deployment, op apiv1.Operation[apiv1.ListRequest, apiv1.Page], f filter, args []string) (page apiv1.Page, err error) {
	request := apiv1.ListRequest{Connection: f.connection, Set: f.set, Team: f.team, Labels: resource.Selector(f.labels)}
	for _, typed := range f.statuses {
		i := slices.IndexFunc(statuses, func(status string) bool { return strings.EqualFold(status, strings.TrimSpace(typed)) })
		if strings.EqualFold(typed, "held") {
			return page, errors.New("a held resource has the status Waiting; muster status lists what is held")
		} else if i < 0 {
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
  muster list --kind rancher.Project --status Failed,Drifted --connection prod
  muster list --label env=prod`,
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, args []string) error {
			page, err := a.selected(ctx, d, apiv1.List, f, args)
			if err != nil {
				return err
			}
			if page.AllPaused {
				a.log.line(yellow, allPaused)
			}
			return a.print(shownAll(page.Resources), func() { a.showList(page.Resources) })
		}),
	}
	a.filterFlags(cmd, &f)
	return cmd
}

func (a *app) showList(resources []apiv1.Detail) {
	const connectionColumn, idColumn, ownerColumn = 2, 3, 4
	rows, byStatus := [][]string{{"ADDRESS", "STATUS", "CONNECTION", "ID", "OWNER", "MESSAGE"}}, map[state.Status]int{}
	for _, r := range resources {
		byStatus[r.Status]++
		rows = append(rows, []string{string(r.Address()), statusOf(r), r.Connection, idOf(r), r.Owner.Short(), remarkOn(r)})
	}
	a.out.table(rows, idColumn, connectionColumn, ownerColumn)
	a.log.wrapped(bold, "", tally(byStatus))
}

// remarkOn leaves out the message of what is Ready, which says only that, unless it counts members.
func remarkOn(r apiv1.Detail) string {
	switch {
	case r.Message == "", r.Status == state.Ready && !r.Address().IsParent():
		return r.Warning
	case strings.Contains(r.Message, r.Warning):
		return r.Message
	}
	return strings.TrimSuffix(r.Message, ".") + ". " + r.Warning
}

// idOf also knows that of a look-up, which holds no object.
func idOf(r apiv1.Detail) string {
	id := r.ID
	if value, found := resource.Output(r.Outputs, "id"); found && r.ReadOnly {
		_ = json.Unmarshal(value, &id) // an id is text
	}
	return id
}
