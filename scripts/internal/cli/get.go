package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
)

// shown is a resource as -o json prints it.
func shown(r apiv1.Detail) apiv1.Resource {
	r.Outputs, r.Drift = idFirst(r.Outputs), orEmpty(r.Drift)
	return r.Resource
}

func shownAll(details []apiv1.Detail) []apiv1.Resource {
	all := make([]apiv1.Resource, len(details))
	for i, r := range details {
		all[i] = shown(r)
	}
	return all
}

func (a *app) existing(ctx context.Context, d *deployment, arg string) (apiv1.Detail, error) {
	address, err := a.reader().ParseAddress(arg)
	if err != nil {
		return apiv1.Detail{}, err
	}
	return call(ctx, d, apiv1.Get, apiv1.GetRequest{Address: address})
}

func idFirst(outputs json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(outputs, &members) != nil || members == nil {
		return json.RawMessage("{}")
	}
	id, ok := members["id"]
	if !ok || len(members) == 1 {
		return outputs
	}
	delete(members, "id")
	return fmt.Appendf(nil, `{"id":%s,%s`, id, encode.JSON(members)[1:])
}

func (a *app) getCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "get ADDRESS",
		Short: "Show a resource's status, spec, outputs and drift",
		Example: `  muster get cloudhsm.Cluster/payments
  muster get rancher.Cluster/prod-eu -o json
  muster get rancher.Cluster/prod-eu --value defaultProjectId`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, args []string) error {
			r, err := a.existing(ctx, d, args[0])
			if err != nil {
				return err
			}
			if output != "" {
				return a.printOutput(r, output)
			}
			return a.print(shown(r), func() { a.showResource(r) })
		}),
	}
	cmd.Flags().StringVar(&output, "value", "", "print only the `OUTPUT` with this dotted name")
	return cmd
}

func (a *app) printOutput(r apiv1.Detail, name string) error {
	value, ok := resource.Output(r.Outputs, name)
	if !ok {
		return fmt.Errorf("%s (%s) has no value for the output %q; muster explain %s lists the outputs", r.Address(), r.Status, name, r.Kind)
	}
	text := string(value)
	_ = json.Unmarshal(value, &text) // anything but a string is printed as JSON
	return a.print(value, func() { a.out.paragraph(plain, "", text) })
}

func (a *app) showResource(r apiv1.Detail) {
	a.out.line(statusColour(r.Status), "%s  %s", r.Address(), statusOf(r))
	rows := [][]string{{"  generation", strconv.FormatInt(r.Generation, 10)}, {"  connection", r.Connection}, {"  onDrift", string(r.OnDrift)}}
	for _, row := range [][]string{
		{"  onDelete", string(r.OnDelete)},
		{"  import", r.Import},
		{"  allow", strings.Join(r.Allow, ", ")},
		{"  shareWith", strings.Join(r.ShareWith, ", ")},
		{"  owner", string(r.Owner)},
		{"  unchecked", strings.Join(r.Unchecked, ", ")},
		{"  message", r.Message},
		{"  warning", r.Warning},
	} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	a.out.table(rows)
	a.showSection("spec", r.Spec)
	a.showSection("outputs", r.Outputs)
	if len(r.Drift) > 0 {
		a.out.line(bold, "drift (actual -> desired)")
		showDifferences(a.out, r.Drift)
	}
}

func (a *app) showSection(title string, value json.RawMessage) {
	if rows := flatten("  ", value); len(rows) > 0 {
		a.out.line(bold, "%s", title)
		a.out.table(rows)
	}
}

func statusOf(r apiv1.Detail) string {
	if r.Paused {
		return string(r.Status) + " (paused)"
	}
	return string(r.Status)
}
