package cli

import (
	"context"
	"github.com/muster/muster/shared/failure"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
)

func (a *app) reportChecks(checks []apiv1.Check) error {
	err := a.print(orEmpty(checks), func() {
		for _, c := range checks {
			switch {
			case c.Warning:
				a.out.line(yellow, "warn  %s: %s", c.Subject, oneLine(c.Message))
			case c.OK:
				a.out.line(green, "ok    %s: %s", c.Subject, c.Message)
			default:
				a.out.line(red, "FAIL  %s: %s", c.Subject, oneLine(c.Message))
			}
		}
	})
	if err == nil && slices.ContainsFunc(checks, func(c apiv1.Check) bool { return !c.OK }) {
		return exitFailed
	}
	return err
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check each part of a deployment, and each connection",
		Long:    "Checks a deployment and each connection's reach and rights, and writes nothing. Exits 1 if a check fails, and not for a warning.",
		Example: "  muster doctor", Args: arguments(0, 0),
		RunE: a.online(apiv1.Administrator, func(ctx context.Context, d *deployment, _ []string) error {
			checks, err := d.examine(ctx)
			if err != nil {
				return err
			}
			return a.reportChecks(checks)
		}),
	}
}

// examine asks AWS itself about the parts that the API cannot vouch for, and does so even if the API is down.
func (d *deployment) examine(ctx context.Context) ([]apiv1.Check, error) {
	health, err := call(ctx, d, apiv1.Examine, apiv1.None{})
	if isAccessDenied(err) || failure.AWSCode(err) == "ResourceNotFoundException" || ctx.Err() != nil {
		return nil, err
	} else if err != nil {
		health.Table = []apiv1.Check{checked("API", "", err, "its log has the cause")}
	}
	parts, err := inParallel(ctx, []func(context.Context) []apiv1.Check{
		d.checkBus, d.checkQueues, d.checkIntake, d.checkFunctions, d.checkConcurrency, d.checkWorkflows, d.checkSchedules, d.checkSigningKey, d.checkAlarmTopic,
	}, func(ctx context.Context, check func(context.Context) []apiv1.Check) ([]apiv1.Check, error) {
		return check(ctx), nil
	})
	return slices.Concat(health.Table, slices.Concat(parts...), health.Connections), err
}
