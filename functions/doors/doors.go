// Package doors holds the functions that belong to no system.
package doors

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/notice"
	"github.com/muster/muster/shared/sweep"
)

// Package lists the functions.
func Package() functions.Package {
	return functions.Package{Main: "functions/doors/main", Functions: append([]functions.Function{{
		Name: functions.Intake, Description: "Checks and stores requests from the queue, and starts their runs.",
		Timeout: time.Minute, Grants: functions.UseEngine(),
		Handler: func(rt *functions.Runtime) lambda.Handler { return lambda.NewHandler(intake{withReplies(rt)}.handle) },
	}, {
		Name: functions.Finish, Description: "Sends the outcome that a run could not, and starts the next run.",
		Timeout: 5 * time.Minute, Grants: functions.UseEngine(),
		Handler: func(rt *functions.Runtime) lambda.Handler {
			withReplies(rt)
			return lambda.NewHandler(func(ctx context.Context, p engine.Payload) (engine.Payload, error) {
				if p.PollWaking != nil || p.StepWaking != nil {
					return rt.AwaitFunction(ctx, p)
				}
				return p, rt.Finish(ctx, p)
			})
		},
	}, {
		Name: functions.Janitor, Description: "Sends notices and what a crash left unsent, and restarts dead runs.",
		Timeout: 5 * time.Minute, Grants: functions.UseEngine(functions.DescribeRuns(), functions.SendNotices()),
		Handler: func(rt *functions.Runtime) lambda.Handler {
			notices := notice.Sender{Prefix: rt.Deployment.Prefix, Queue: rt.Table, Publish: newTopic(rt).publish, Now: rt.Now}
			withReplies(rt)
			return lambda.NewHandler(func(ctx context.Context) error { return errors.Join(rt.Recover(ctx), notices.Send(ctx)) })
		},
	}, {
		Name: functions.DriftSweep, Description: "Has each system sweep for drift, and sums up.",
		Timeout: sweep.Timeout + 30*time.Second, Grants: functions.UseEngine(functions.InvokeSweeps()),
		Handler: func(rt *functions.Runtime) lambda.Handler {
			return lambda.NewHandler(driftSweep{withReplies(rt), newInvoker(rt)}.handle)
		},
	}}, apiFunctions()...)}
}
