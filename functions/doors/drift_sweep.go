package doors

import (
	"context"
	"fmt"
	"sync"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/telemetry"
)

type driftSweep struct {
	*functions.Runtime
	invoker invoker
}

// handle reports a system that fails, and goes on with the others.
func (d driftSweep) handle(ctx context.Context, req apiv1.SweepRequest) (apiv1.SweepReport, error) {
	systems := catalog.Workflows()
	reports := make([]apiv1.SweepReport, len(systems))
	var group sync.WaitGroup
	for i, system := range systems {
		group.Go(func() {
			var err error
			if reports[i], err = invoke[apiv1.SweepReport](ctx, d.invoker, functions.SweepOf(system.Name), req); err != nil {
				d.Log.Error("sweep failed", "system", system.Name, "error", err)
				reports[i].Errors = []string{fmt.Sprintf("sweep %s: %v", system.Name, err)}
			}
		})
	}
	group.Wait()
	var total apiv1.SweepReport
	for _, report := range reports {
		total.Add(report)
	}
	// A system's own sweep may write no record of another, so its wake-ups for those are sent here.
	if err := engine.InParallel(total.Unsent, func(_ int, address resource.Address) error { return d.Deliver(ctx, address) }); err != nil {
		d.Log.Warn("left to the janitor", "error", err)
	}
	if total.Unsent = nil; req.Team != "" {
		// The alarms are about the whole deployment.
		return total, nil
	}
	prefix := d.Deployment.Prefix
	telemetry.Count(d.Log, prefix, telemetry.ResourcesDrifted, len(total.Drifted))
	telemetry.Count(d.Log, prefix, telemetry.ResourcesUnknown, len(total.Unknown))
	if len(total.Rest) == 0 && len(total.Errors) == 0 {
		telemetry.Count(d.Log, prefix, telemetry.SweepsCompleted, 1)
	}
	return total, nil
}
