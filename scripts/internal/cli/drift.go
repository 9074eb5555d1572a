package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

type driftReport struct {
	Checked  int              `json:"checked"`
	Repaired []repair         `json:"repaired"`
	Drifted  []apiv1.Resource `json:"drifted"`
	Unknown  []apiv1.Resource `json:"unknown"`
	// Missed counts the resources that --timeout left unchecked.
	Missed int      `json:"missed,omitempty"`
	Errors []string `json:"errors"`
	// Unmanaged is there only if it was asked for.
	Unmanaged []unmanaged `json:"unmanaged,omitzero"`
}

type repair struct {
	Address resource.Address    `json:"address"`
	Drift   []events.Difference `json:"drift,omitempty"`
}

func (a *app) driftCommand() *cobra.Command {
	var request apiv1.SweepRequest
	var p waiting
	var takeStock bool
	cmd := &cobra.Command{
		Use:   "drift",
		Short: "Sweep for drift now, and wait for any repairs",
		Long: `Checks every resource against its system, as the scheduled sweep does. Exits 2 if
drift remains, and 1 if something could not be checked.`,
		Example: `  muster drift
  muster drift --unmanaged       # and what exists that nobody declared
  muster drift --allow-repairs   # after a sweep has stopped to ask`,
		Args: arguments(0, 0),
		RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, _ []string) error {
			sweep, err := a.sweep(ctx, d, p, request)
			if err != nil {
				return err
			}
			report, err := a.awaitRepairs(ctx, d, p, sweep)
			if err == nil && takeStock {
				err = d.findUnmanaged(ctx, &report)
			}
			if err != nil {
				return err
			}
			if err := a.print(report, func() { a.showDrift(report) }); err != nil {
				return err
			}
			switch {
			case len(report.Unknown)+len(report.Errors) > 0:
				return exitFailed
			case len(report.Drifted) > 0:
				return exitDiffers
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&request.AllowRepairs, "allow-repairs", false, "repair however large a share of a connection has drifted")
	cmd.Flags().BoolVar(&takeStock, "unmanaged", false, "also list the clusters, projects, namespaces, users, roles and bindings that nobody declared")
	p.timeoutFlag(cmd)
	return cmd
}

// sweep checks every resource once, in as many invocations as that takes.
func (a *app) sweep(ctx context.Context, d *deployment, p waiting, request apiv1.SweepRequest) (total apiv1.SweepReport, err error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	for request.Whole = true; ; {
		// The sweep stops looking in time to answer with what it has seen.
		deadline, _ := ctx.Deadline()
		left := time.Until(deadline)
		request.Seconds = max(1, int((left-min(left/4, 15*time.Second))/time.Second))
		part, err := call(ctx, d, apiv1.Drift, request)
		if errors.Is(err, context.DeadlineExceeded) {
			total.Errors = append(total.Errors, fmt.Sprintf("the sweep did not finish in %s; give a longer --timeout", p.timeout))
			return total, nil
		} else if err != nil {
			return total, err
		}
		if total.Add(part); len(part.Rest) == 0 {
			return total, nil
		}
		if part.Checked == 0 {
			total.Errors = append(total.Errors, "the sweep gets no further; muster doctor tests each connection")
			return total, nil
		}
		request.Rest = part.Rest
		a.log.line(plain, "%s checked so far", count(total.Checked, "resource"))
	}
}

func (a *app) awaitRepairs(ctx context.Context, d *deployment, p waiting, sweep apiv1.SweepReport) (driftReport, error) {
	report := driftReport{Checked: sweep.Checked, Missed: sweep.Missed, Repaired: []repair{}, Errors: orEmpty(sweep.Errors)}
	troubled := apiv1.ListRequest{Troubled: true}
	page, err := d.list(ctx, apiv1.List, troubled)
	if err != nil {
		return report, err
	}
	found := map[resource.Address][]events.Difference{}
	for _, address := range sweep.Drifted {
		found[address] = nil
	}
	started, unseen := setOf(sweep.Started), setOf(sweep.Unknown)
	var running []resource.Address
	for _, r := range page.Resources {
		// A scheduled sweep may have started a repair just before this one.
		if r.Busy && (started[r.Address()] || len(r.Drift) > 0) {
			running = append(running, r.Address())
		}
		if len(r.Drift) > 0 {
			found[r.Address()] = r.Drift
		}
	}
	if len(running) > 0 {
		if _, err := a.watch(ctx, d, p, running); err != nil {
			return report, err
		}
		if page, err = d.list(ctx, apiv1.List, troubled); err != nil {
			return report, err
		}
	}
	var drifted, unknown []apiv1.Detail
	for _, r := range page.Resources {
		_, wasDrifted := found[r.Address()]
		switch {
		case r.Status == state.Unknown || unseen[r.Address()]:
			unknown = append(unknown, r)
			delete(found, r.Address())
		case len(r.Drift) > 0:
			drifted = append(drifted, r)
			delete(found, r.Address())
		case !wasDrifted && started[r.Address()] && r.Status == state.Failed:
			a.log.wrapped(yellow, "", fmt.Sprintf("%s was run and failed: %s", r.Address(), r.Message))
		}
	}
	for _, address := range slices.Sorted(maps.Keys(found)) {
		report.Repaired = append(report.Repaired, repair{address, found[address]})
	}
	report.Drifted, report.Unknown = shownAll(drifted), shownAll(unknown)
	return report, nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func (a *app) showDrift(report driftReport) {
	for _, r := range report.Repaired {
		a.out.line(green, "%s had drifted, and is repaired", r.Address)
		showDifferences(a.out, r.Drift)
	}
	for _, r := range slices.Concat(report.Drifted, report.Unknown) {
		a.out.line(statusColour(r.Status), "%s  %s  %s", r.Address(), r.Status, r.Message)
		showDifferences(a.out, r.Drift)
	}
	if report.Unmanaged != nil {
		a.showUnmanaged(report.Unmanaged)
	}
	for _, message := range report.Errors {
		a.out.line(red, "%s", message)
	}
	a.out.line(bold, "%s checked: %d drifted, %d repaired, %d could not be checked.",
		count(report.Checked, "resource"), len(report.Drifted), len(report.Repaired), len(report.Unknown)+report.Missed)
}
