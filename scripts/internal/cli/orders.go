package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/lifecycle"
	"github.com/muster/muster/shared/resource"
)

// request sends and follows one request that carries no document for each address.
func (a *app) request(ctx context.Context, d *deployment, p patience, detailType string, addresses []resource.Address, tracking events.Tracking) ([]*result, error) {
	doneAs := map[string]lifecycle.Status{events.ReleaseRequested: statusReleased, events.PauseRequested: statusPaused, events.ResumeRequested: statusResumed}
	tracking.RequestID = newRequestID()
	results := make([]*result, len(addresses))
	for i, address := range addresses {
		results[i] = requesting(address, targetRequest(detailType, address, tracking))
		results[i].doneAs = doneAs[detailType]
	}
	return results, a.follow(ctx, d, p, tracking.RequestID, results)
}

func (a *app) order(ctx context.Context, d *deployment, p patience, detailType string, args []string, tracking events.Tracking) error {
	addresses, err := a.parseAddresses(args)
	if err != nil {
		return err
	}
	results, err := a.request(ctx, d, p, detailType, addresses, tracking)
	if err != nil {
		return err
	}
	return a.report(results)
}

func (a *app) deleteCommand() *cobra.Command {
	var paths []string
	var set string
	var allow allowance
	var p patience
	cmd := &cobra.Command{
		Use:   "delete ADDRESS... | -f PATH",
		Short: "Delete resources, each after its dependants",
		Long: `Deletes resources and follows them, exiting as apply does. The stored onDelete
says whether each remote object is destroyed or retained.`,
		Example: `  muster delete argocd.Cluster/prod-eu
  muster delete -f fleet/ --set fleet`,
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(func(ctx context.Context, d *deployment, args []string) (err error) {
			if err := checkSet(set); err != nil {
				return err
			}
			if (len(paths) == 0) == (len(args) == 0) {
				return errors.New("give addresses or -f PATH, one of the two; for several files, repeat -f")
			}
			if len(paths) > 0 {
				if args, err = a.deletable(ctx, d, paths); err != nil {
					return err
				}
			}
			return a.order(ctx, d, p, events.DeleteRequested, args, events.Tracking{Set: set, AllowOnce: allow})
		}),
	}
	fileFlag(cmd, &paths)
	allow.flag(cmd)
	cmd.Flags().StringVar(&set, "set", "", "the `NAME` of the set that owns the resources")
	p.flags(cmd)
	return cmd
}

// deletable refuses files that promise another ending than the one that is stored.
func (a *app) deletable(ctx context.Context, d *deployment, paths []string) (args []string, err error) {
	docs, err := a.readDocuments(paths)
	if err != nil {
		return nil, err
	}
	addresses := make([]resource.Address, len(docs))
	for i, doc := range docs {
		addresses[i], args = doc.Address(), append(args, string(doc.Address()))
	}
	stored, err := d.load(ctx, addresses)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, doc := range docs {
		switch r := stored[doc.Address()]; {
		case !r.Live():
		case r.Document.OnDelete != doc.OnDelete:
			errs = append(errs, fmt.Errorf("%s: onDelete is %s in the file but %s as stored; apply the file first, then delete",
				doc.Address(), cmp.Or(doc.OnDelete, "unset"), cmp.Or(r.Document.OnDelete, "unset")))
		case r.Document.Connection != doc.Connection || r.Document.ReadOnly != doc.ReadOnly:
			errs = append(errs, fmt.Errorf("%s: connection or readOnly differs from the stored one, so the file may mean another object; check with muster get, and delete by address", doc.Address()))
		}
	}
	return args, resource.ProblemsOf(errors.Join(errs...)).Err()
}

func (a *app) retryCommand() *cobra.Command {
	var allow allowance
	var p patience
	cmd := &cobra.Command{
		Use:               "retry ADDRESS...",
		Short:             "Run a resource again as it is stored, repairing any drift",
		Example:           "  muster retry rancher.Cluster/prod-eu",
		Args:              arguments(1, anyNumber),
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(func(ctx context.Context, d *deployment, args []string) error {
			return a.order(ctx, d, p, events.RetryRequested, args, events.Tracking{AllowOnce: allow})
		}),
	}
	allow.flag(cmd)
	p.flags(cmd)
	return cmd
}

func (a *app) releaseCommand() *cobra.Command {
	var all bool
	var p patience
	cmd := &cobra.Command{
		Use:   "release ADDRESS... | --all",
		Short: "Forget resources, and leave their objects as they are",
		Example: `  muster release argocd.Cluster/prod-eu
  muster export > fleet.yaml && muster release --all`,
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(func(ctx context.Context, d *deployment, args []string) error {
			if all == (len(args) > 0) {
				return errors.New("give addresses or --all, one of the two")
			}
			if !all {
				return a.release(ctx, d, p, args)
			}
			return a.releaseAll(ctx, d, p)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "release every resource")
	p.timeoutFlag(cmd)
	return cmd
}

// release refuses an address that was never applied. After a misspelt one, the
// user would go on to prune or delete what is still managed.
func (a *app) release(ctx context.Context, d *deployment, p patience, args []string) error {
	addresses, err := a.parseAddresses(args)
	if err != nil {
		return err
	}
	records, err := inParallel(ctx, addresses, d.table.Record)
	if err != nil {
		return err
	}
	for i, r := range records {
		if r == nil || r.Generation == 0 {
			return absent(addresses[i], r)
		}
	}
	return a.order(ctx, d, p, events.ReleaseRequested, args, events.Tracking{})
}

// releaseAll goes in two rounds. A delete that waits for its dependants would
// otherwise go ahead when they are released, and an enrollment would make its
// children again.
func (a *app) releaseAll(ctx context.Context, d *deployment, p patience) error {
	var results []*result
	for _, inRound := range []func(*lifecycle.Record) bool{
		func(r *lifecycle.Record) bool { return r.Deleting || r.Document.Kind == enrollmentKind },
		func(*lifecycle.Record) bool { return codeOf(results) == exitOK },
	} {
		records, err := d.records(ctx, "")
		if err != nil {
			return err
		}
		var addresses []resource.Address
		for _, r := range records {
			if inRound(r) {
				addresses = append(addresses, r.Address())
			}
		}
		released, err := a.request(ctx, d, p, events.ReleaseRequested, addresses, events.Tracking{})
		if err != nil {
			return err
		}
		results = append(results, released...)
	}
	return a.report(results)
}

func (a *app) pauseCommands() []*cobra.Command {
	command := func(verb, short, detailType string) *cobra.Command {
		var p patience
		cmd := &cobra.Command{
			Use: verb + " [ADDRESS...]", Short: short, ValidArgsFunction: a.completeAddress,
			Example: fmt.Sprintf("  muster %s argocd.Cluster/prod-eu\n  muster %[1]s", verb),
			RunE: a.online(func(ctx context.Context, d *deployment, args []string) error {
				if len(args) == 0 {
					return a.pauseAll(ctx, d, detailType == events.PauseRequested)
				}
				return a.order(ctx, d, p, detailType, args, events.Tracking{})
			}),
		}
		p.timeoutFlag(cmd)
		return cmd
	}
	return []*cobra.Command{
		command("pause", "Stop all writes for some resources, or for all; requests are kept", events.PauseRequested),
		command("resume", "Undo a pause, and carry out the requests that were kept", events.ResumeRequested),
	}
}

func (a *app) pauseAll(ctx context.Context, d *deployment, paused bool) error {
	if err := d.table.SetPaused(ctx, paused); err != nil {
		return err
	}
	message := "Muster is paused: a step under way ends, and no other starts. Requests are kept until: muster resume"
	if !paused {
		message = "Muster is resumed. Resources that were paused by address stay paused."
		if err := d.invoke(ctx, functions.Janitor, struct{}{}, nil); err != nil {
			a.log.line(yellow, "The requests that were kept start within a minute: %v", err)
		}
	}
	return a.print(map[string]bool{"paused": paused}, func() { a.out.line(plain, "%s", message) })
}

func (a *app) waitCommand() *cobra.Command {
	var p patience
	cmd := &cobra.Command{
		Use:   "wait ADDRESS...",
		Short: "Follow resources until they are Ready or deleted",
		Long: `Follows resources, whoever sent them, and exits as apply does. An address that is
not there gets ten seconds to arrive.`,
		Example:           "  muster wait cloudhsm.Cluster/payments --timeout 30m",
		Args:              arguments(1, anyNumber),
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(func(ctx context.Context, d *deployment, args []string) error {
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

func (a *app) watch(ctx context.Context, d *deployment, p patience, addresses []resource.Address) ([]*result, error) {
	results := make([]*result, len(addresses))
	for i, address := range addresses {
		results[i] = watching(address)
	}
	return results, a.follow(ctx, d, p, "", results)
}
