package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/state"
)

func (a *app) retryCommand() *cobra.Command {
	var f filter
	var allow allowance
	var p waiting
	cmd := &cobra.Command{
		Use:   "retry ADDRESS... | FILTER...",
		Short: "Run resources again as they are stored, repairing any drift",
		Long:  "Runs the resources that you name, or those that muster list shows with the same filters.",
		Example: `  muster retry rancher.Cluster/prod-eu
  muster retry --status Failed,Drifted --label env=stage`,
		RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, args []string) error {
			if f.isEmpty() == (len(args) == 0) {
				return errors.New("give either addresses or filters such as --status Failed")
			}
			if len(args) == 0 {
				page, err := a.selected(ctx, d, apiv1.List, f, nil)
				if err != nil {
					return err
				}
				for _, r := range page.Resources {
					if !r.Foreign {
						args = append(args, string(r.Address()))
					}
				}
			}
			if len(args) == 0 {
				a.log.line(plain, "No resource matches, so nothing was retried.")
				return a.print([]apiv1.Result{}, func() {})
			}
			return a.order(ctx, d, p, args, asking(state.VerbRetry, "", allow))
		}),
	}
	a.filterFlags(cmd, &f)
	cmd.Args, cmd.ValidArgsFunction = nil, a.completeAddress
	allow.flag(cmd)
	p.flags(cmd)
	return cmd
}
