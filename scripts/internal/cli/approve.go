package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func (a *app) approveCommand() *cobra.Command {
	var yes bool
	var all apiv1.ListRequest
	var p waiting
	cmd := &cobra.Command{
		Use:   "approve ADDRESS... | --set NAME",
		Short: "Let a held change go on, for exactly the consequences shown",
		Long: `Shows what each resource is held for, lets that go on, and follows as apply does.
A different consequence is held again. On a terminal it asks first. If the
connection has approvers, it takes one of them, in another role than the one
that asked for the change.`,
		Example:           "  muster approve argocd.Cluster/prod-eu --note 'agreed in CHG-4711'",
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, args []string) error {
			held, err := a.heldAmong(ctx, d, args, all)
			if err != nil {
				return err
			}
			if a.showHeld(held); !yes && slices.ContainsFunc(held, isHeld) && a.canAsk() && !a.confirm(ctx, "Approve?") {
				return exitWaiting
			}
			results, err := a.approve(ctx, d, p, held)
			if err != nil {
				return err
			}
			return a.report(results)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask on a terminal")
	cmd.Flags().StringVar(&all.Set, "set", "", "approve all that is held in the set with this `NAME`")
	cmd.Flags().StringVar(&all.Team, "team", "", "with --set: the `NAME` of the team whose set it is")
	p.flags(cmd)
	return cmd
}

// heldAmong gives what some addresses, or else a set's members, are held for.
func (a *app) heldAmong(ctx context.Context, d *deployment, args []string, set apiv1.ListRequest) (held []apiv1.Result, err error) {
	addresses, err := a.parseAddresses(args)
	switch {
	case err != nil:
		return nil, err
	case (len(args) == 0) == (set.Set == ""):
		return nil, errors.New("give either addresses or --set NAME")
	case len(args) > 0:
		return inParallel(ctx, addresses, func(ctx context.Context, address resource.Address) (apiv1.Result, error) {
			r, err := call(ctx, d, apiv1.Get, apiv1.GetRequest{Address: address})
			return apiv1.Result{Kind: address.Kind(), Name: address.Name(), Consequences: r.Held}, err
		})
	}
	set.Statuses = []state.Status{state.Waiting}
	page, err := d.list(ctx, apiv1.List, set)
	owners := map[state.Owner]bool{}
	for _, r := range page.Resources {
		if len(r.Held) > 0 {
			held, owners[r.Owner] = append(held, apiv1.Result{Kind: r.Kind, Name: r.Name, Consequences: r.Held}), true
		}
	}
	switch {
	case err == nil && len(owners) == 0:
		err = fmt.Errorf("nothing is held in set %s", set.Set)
	case err == nil && len(owners) > 1:
		err = fmt.Errorf("several owners have a set %s with something held; name one with --team, or give the addresses", set.Set)
	}
	return held, err
}

func isHeld(r apiv1.Result) bool { return len(r.Consequences) > 0 }

func (a *app) showHeld(held []apiv1.Result) {
	for _, r := range held {
		for _, c := range r.Consequences {
			a.log.wrapped(red, "", fmt.Sprintf("%s is held for %s: %s", r.Address(), c.Name, c.Message))
		}
	}
}

func (a *app) approve(ctx context.Context, d *deployment, p waiting, held []apiv1.Result) ([]apiv1.Result, error) {
	request := asking(state.VerbApprove, "", nil)
	request.Approved = map[resource.Address][]string{}
	for _, r := range held {
		request.Addresses = append(request.Addresses, r.Address())
		for _, c := range r.Consequences {
			request.Approved[r.Address()] = append(request.Approved[r.Address()], c.ID)
		}
	}
	return a.submit(ctx, d, p, request)
}

// offerApproval asks a person at a terminal about each held change that is theirs to approve, and follows what that lets go on.
func (a *app) offerApproval(ctx context.Context, d *deployment, p waiting, results []apiv1.Result) error {
	declined := map[resource.Address]bool{}
	for a.canAsk() && !p.noWait {
		var accepted []apiv1.Result
		for _, r := range results {
			if r.Verdict != apiv1.Blocked || !isHeld(r) || declined[r.Address()] || len(state.GuardsOf(r.Consequences)) > 0 {
				continue
			}
			if a.showHeld([]apiv1.Result{r}); a.confirm(ctx, "Go on?") {
				accepted = append(accepted, r)
			} else {
				declined[r.Address()] = true
			}
		}
		if len(accepted) == 0 {
			break
		}
		approved, err := a.approve(ctx, d, p, accepted)
		if err != nil {
			return err
		}
		replace(results, approved)
		var behind []resource.Address
		for _, r := range results {
			if r.Verdict == apiv1.Blocked && !isHeld(r) {
				behind = append(behind, r.Address())
			}
		}
		watched, err := a.watch(ctx, d, p, behind)
		if err != nil {
			return err
		}
		replace(results, watched)
	}
	return ctx.Err()
}

func replace(results, newer []apiv1.Result) {
	byAddress := map[resource.Address]apiv1.Result{}
	for _, r := range newer {
		byAddress[r.Address()] = r
	}
	for i, r := range results {
		if next, found := byAddress[r.Address()]; found {
			results[i] = next
		}
	}
}
