package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func (a *app) applyCommand() *cobra.Command {
	var o declaration
	var p waiting
	var planFile string
	cmd := &cobra.Command{
		Use:   "apply -f PATH | --plan FILE",
		Short: "Send documents and follow them until they are Ready",
		Long: `Checks every document and reference, sends the requests and follows them.
Exits 1 if one is rejected or fails, and 3 if one waits on a person, is paused
or passes --timeout. Interrupting the command does not stop the work.
On a terminal it shows what a change is held for, and asks.`,
		Example: `  muster apply -f cluster.yaml
  muster apply -f fleet/ --set fleet --prune
  muster apply --plan fleet.plan --note "pull request 42"
  muster import argocd.Cluster | muster apply -f -`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("plan") {
				if err := a.readPlan(planFile, &o, cmd.Flags()); err != nil {
					return err
				}
			}
			return a.apply(cmd.Context(), o, p)
		},
	}
	cmd.Flags().StringVar(&planFile, "plan", "", "apply only what this `FILE` of plan --out shows, and nothing if anything has changed since")
	o.flags(cmd)
	p.flags(cmd)
	return cmd
}

func (a *app) apply(ctx context.Context, o declaration, p waiting) error {
	s, err := a.prepare(ctx, o, &p)
	if err == nil && o.reviewed != nil {
		err = s.checkStillHolds(ctx, o)
		// What the plan showed is approved one by one, which allows nothing else.
		o.allow = nil
	}
	if err != nil {
		return err
	}
	a.log.paragraph(yellow, "", s.Unresolved)
	tracking := newTracking(o.set, o.allow)
	results, err := a.send(ctx, s, apiv1.ApplyRequest{Tracking: tracking, Reviewed: o.reviewed}, p)
	if err == nil {
		err = a.follow(ctx, s.deployment, p, tracking.RequestID, state.VerbApply, results)
	}
	if err == nil {
		err = a.offerApproval(ctx, s.deployment, p, results)
	}
	if err != nil {
		return err
	}

	switch {
	case len(s.Strays) == 0:
	case !o.prune:
		a.listStrays(s.Strays, "--prune deletes them")
	case codeOf(results) != exitOK:
		a.listStrays(s.Strays, "they are pruned only once every document is Ready")
	default:
		pruned, err := a.prune(ctx, s, o, p)
		if err != nil {
			return err
		}
		results = append(results, pruned...)
	}
	return a.report(results)
}

func (a *app) send(ctx context.Context, s *prepared, request apiv1.ApplyRequest, p waiting) (results []apiv1.Result, err error) {
	var doubts []string
	deadline, reviewed := time.Now().Add(p.timeToCompare()), request.Reviewed
	early, importing := s.early()
	ahead := resource.InBatches(early)
	for i, batch := range append(ahead, resource.InBatches(s.docs)...) {
		request.Documents, request.Reviewed, request.Importing, request.Outputs = batch, reviewed.Of(batch), importing, a.format != asText
		request.Seconds = cmp.Or(int(math.Ceil(time.Until(deadline).Seconds())), -1)
		applied, err := call(ctx, s.deployment, apiv1.Apply, request)
		if err != nil && len(results) > 0 {
			return nil, fmt.Errorf("%w\nThe first %d of the %d documents were sent, up to %s; apply again for the rest", err, len(results), len(s.docs), results[len(results)-1].Address())
		} else if err != nil {
			return nil, err
		}
		if i < len(ahead) {
			continue
		}
		results, doubts = append(results, applied.Results...), slices.Compact(append(doubts, applied.Doubts...))
		if slices.ContainsFunc(applied.Results, func(r apiv1.Result) bool { return r.Stale }) {
			a.log.line(red, "Another request came between the plan and its writes. What is Rejected or Skipped below was not applied, and the rest was.")
			for _, doc := range s.docs[len(results):] {
				results = append(results, apiv1.Skipped(doc.Address()))
			}
			break
		}
	}
	if len(doubts) > 0 {
		a.log.line(yellow, "Some unchanged documents could not be compared with their objects: %s", strings.Join(doubts[:min(len(doubts), 3)], "; "))
	}
	return results, nil
}

func (a *app) prune(ctx context.Context, s *prepared, o declaration, p waiting) ([]apiv1.Result, error) {
	mass := s.Pruning.MassDelete
	guarded := slices.ContainsFunc(s.Pruning.Removals, func(r apiv1.Removal) bool { return r.Imposed != nil })
	if mass != nil && mass.Held && !guarded && !p.noWait && a.canAsk() {
		a.listStrays(s.Strays, mass.Message)
		mass.Held = !a.confirm(ctx, "The prune is held for "+mass.Name+". Go on?")
	}
	request := apiv1.PruneRequest{Tracking: newTracking(o.set, o.allow), Pruning: s.Pruning, Reviewed: o.reviewed != nil}
	results, err := call(ctx, s.deployment, apiv1.Prune, request)
	if err != nil {
		return nil, err
	}
	if mass != nil && mass.Held && !guarded {
		a.log.line(yellow, "Nothing is pruned, as %s. If the files are whole, apply again with --allow %s.", mass.Message, mass.Name)
		return results, nil
	}
	if err := a.follow(ctx, s.deployment, p, request.RequestID, state.VerbDelete, results); err != nil || mass != nil && mass.Held {
		return results, err
	}
	return results, a.offerApproval(ctx, s.deployment, p, results)
}
