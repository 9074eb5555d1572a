package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// submit sends and follows one request that carries no document for each address.
func (a *app) submit(ctx context.Context, d *deployment, p waiting, request apiv1.SubmitRequest) ([]apiv1.Result, error) {
	results, err := call(ctx, d, apiv1.Submit, request)
	if err != nil {
		return nil, err
	}
	return results, a.follow(ctx, d, p, request.RequestID, request.Verb, results)
}

func (a *app) order(ctx context.Context, d *deployment, p waiting, args []string, request apiv1.SubmitRequest) (err error) {
	if request.Addresses, err = a.parseAddresses(args); err != nil {
		return err
	}
	results, err := a.submit(ctx, d, p, request)
	if err != nil {
		return err
	}
	return a.report(results)
}

func asking(verb state.Verb, set string, allow []string) apiv1.SubmitRequest {
	return apiv1.SubmitRequest{Tracking: newTracking(set, allow), Verb: verb}
}

func (a *app) deleteCommand() *cobra.Command {
	var paths []string
	var set string
	var allow allowance
	var p waiting
	cmd := &cobra.Command{
		Use:   "delete ADDRESS... | -f PATH",
		Short: "Delete resources, each after its dependants",
		Long: `Deletes resources and follows them, exiting as apply does. The stored onDelete
says whether each remote object is destroyed or retained.`,
		Example: `  muster delete argocd.Cluster/prod-eu
  muster delete -f fleet/ --set fleet`,
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, args []string) (err error) {
			if (len(paths) == 0) == (len(args) == 0) {
				return errors.New("give either addresses or -f PATH; for several files, repeat -f")
			}
			request := asking(state.VerbDelete, set, allow)
			if len(paths) > 0 {
				if request.Expected, err = a.readDocuments(paths); err != nil {
					return err
				}
			}
			for i, doc := range request.Expected {
				args, request.Expected[i].Spec = append(args, string(doc.Address())), nil
			}
			return a.order(ctx, d, p, args, request)
		}),
	}
	fileFlag(cmd, &paths)
	allow.flag(cmd)
	cmd.Flags().StringVar(&set, "set", "", "the `NAME` of the set that owns the resources")
	p.flags(cmd)
	return cmd
}

func (a *app) rotateCommand() *cobra.Command {
	var kind string
	var p waiting
	cmd := &cobra.Command{
		Use:   "rotate ADDRESS... | --kind KIND",
		Short: "Replace the credentials that Muster made",
		Long: `Makes a new credential, proves it, sends it on and only then revokes the old one.
It follows as apply does, and repairs no drift.`,
		Example: `  muster rotate argocd.Cluster/prod-eu
  muster rotate --kind argocd.Cluster`,
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, args []string) error {
			if (kind == "") == (len(args) == 0) {
				return errors.New("give either addresses or --kind KIND")
			}
			request := asking(state.VerbRotate, "", nil)
			request.Kind = kind
			return a.order(ctx, d, p, args, request)
		}),
	}
	cmd.Flags().StringVar(&kind, "kind", "", "rotate every resource of this `KIND` that has such credentials")
	p.flags(cmd)
	return cmd
}

func (a *app) releaseCommand() *cobra.Command {
	var all, force bool
	var set string
	var p waiting
	cmd := &cobra.Command{
		Use:   "release ADDRESS... | --all",
		Short: "Forget resources, and leave their objects as they are",
		Long: `Forgets resources. What a set owns needs that set's name, and what a stack, an
enrollment or a team owns needs --force.`,
		Example: `  muster release argocd.Cluster/prod-eu --set fleet
  muster export > fleet.yaml && muster release --all --force`,
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, args []string) error {
			if all == (len(args) > 0) {
				return errors.New("give either addresses or --all")
			}
			if !all {
				request := asking(state.VerbRelease, set, nil)
				request.Force = force
				return a.order(ctx, d, p, args, request)
			}
			return a.releaseAll(ctx, d, p, set, force)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "release every resource, or with --set every one of that set")
	cmd.Flags().StringVar(&set, "set", "", "the `NAME` of the set that owns the resources")
	cmd.Flags().BoolVar(&force, "force", false, "release them whoever owns them")
	p.timeoutFlag(cmd)
	return cmd
}

func (a *app) releaseAll(ctx context.Context, d *deployment, p waiting, set string, force bool) error {
	var results []apiv1.Result
	for round := (apiv1.Released{}); !round.Last && codeOf(results) == exitOK; results = append(results, round.Results...) {
		tracking := newTracking(set, nil)
		var err error
		if round, err = call(ctx, d, apiv1.ReleaseAll, apiv1.ReleaseAllRequest{Tracking: tracking, Force: force}); err != nil {
			return err
		}
		if err := a.follow(ctx, d, p, tracking.RequestID, state.VerbRelease, round.Results); err != nil {
			return err
		}
	}
	return a.report(results)
}

func (a *app) pauseCommands() []*cobra.Command {
	command := func(verb state.Verb, short string) *cobra.Command {
		var p waiting
		cmd := &cobra.Command{
			Use: string(verb) + " [ADDRESS...]", Short: short, ValidArgsFunction: a.completeAddress,
			Example: fmt.Sprintf("  muster %s argocd.Cluster/prod-eu\n  muster %[1]s", verb),
			RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, args []string) error {
				if len(args) == 0 {
					return a.pauseAll(ctx, d, verb == state.VerbPause)
				}
				return a.order(ctx, d, p, args, asking(verb, "", nil))
			}),
		}
		p.timeoutFlag(cmd)
		return cmd
	}
	return []*cobra.Command{
		command(state.VerbPause, "Stop all writes for some resources, or for all; requests are kept"),
		command(state.VerbResume, "Undo a pause, and carry out the requests that were kept"),
	}
}

func (a *app) pauseAll(ctx context.Context, d *deployment, paused bool) error {
	out, err := call(ctx, d, apiv1.PauseAll, apiv1.PauseRequest{Paused: paused})
	if err != nil {
		return err
	}
	message := "Muster is paused: a step under way ends, and no other starts. Requests are kept until: muster resume"
	if !paused {
		message = "Muster is resumed. Resources that were paused by address stay paused."
		if out.Delayed != "" {
			a.log.line(yellow, "The requests that were kept start within a minute: %s", out.Delayed)
		}
	}
	return a.print(map[string]bool{"paused": paused}, func() { a.out.line(plain, "%s", message) })
}

func (a *app) waitCommand() *cobra.Command {
	var p waiting
	cmd := &cobra.Command{
		Use:   "wait ADDRESS...",
		Short: "Follow resources until they are Ready or deleted",
		Long: `Follows resources, whoever sent them, and exits as apply does. An address that is
not there gets ten seconds to arrive.`,
		Example:           "  muster wait cloudhsm.Cluster/payments --timeout 30m",
		Args:              arguments(1, anyNumber),
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, args []string) error {
			addresses, err := a.parseAddresses(args)
			if err != nil {
				return err
			}
			results, err := a.watch(ctx, d, p, addresses)
			if err != nil {
				return err
			}
			return a.report(results)
		}),
	}
	p.timeoutFlag(cmd)
	return cmd
}

func (a *app) watch(ctx context.Context, d *deployment, p waiting, addresses []resource.Address) ([]apiv1.Result, error) {
	results := make([]apiv1.Result, len(addresses))
	for i, address := range addresses {
		results[i] = apiv1.Watching(address)
	}
	return results, a.follow(ctx, d, p, "", "", results)
}
