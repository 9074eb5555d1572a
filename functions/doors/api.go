package doors

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/identity"
	"github.com/muster/muster/shared/service"
)

// apiFunction serves one level. Its role can do no more than that level may.
func apiFunction(level apiv1.Level, description string, grants ...functions.Grant) functions.Function {
	return functions.Function{
		Name: level.Function(), Description: description,
		// Long enough for a sweep, or for a plan's last layer.
		Timeout: 10 * time.Minute, MemoryMB: 512,
		Grants: append(slices.Clip(grants), functions.InvokeInspects()),
		Handler: func(rt *functions.Runtime) lambda.Handler {
			s := &service.Service{Engine: withReplies(rt).Engine, Functions: newInvoker(rt), Config: rt.Table}
			callers := &identity.Verifier{
				AWS: rt.AWS, HTTP: rt.HTTPClient(connection.Connection{}), Function: rt.Deployment.Prefix + "-" + level.Function(), Account: rt.Deployment.Account,
			}
			return lambda.NewHandler(api{rt, callers, s.Calls(level)}.handle)
		},
	}
}

func apiFunctions() []functions.Function {
	applying := functions.UseEngine(functions.Invoke(functions.DriftSweep), functions.Secrets("inputs/", "CreateSecret", "GetSecretValue", "PutSecretValue"))
	return []functions.Function{
		apiFunction(apiv1.Team, "Serves what a team may ask, within its rules.", applying...),
		apiFunction(apiv1.Reader, "Serves what a reader may ask. Writes nothing.", functions.ReadRecords("BatchGetItem", "Query")),
		apiFunction(apiv1.Applier, "Serves what an applier may ask.", applying...),
		apiFunction(apiv1.Administrator, "Serves what an administrator may ask.", append(functions.WriteConfig(),
			functions.ReadRecords("BatchGetItem", "Query"), functions.Invoke(functions.Janitor),
			functions.Secrets("connections/", "CreateSecret", "PutSecretValue", "DeleteSecret"))...),
	}
}

type api struct {
	*functions.Runtime
	callers *identity.Verifier
	calls   map[string]service.Call
}

func (a api) handle(ctx context.Context, req apiv1.Request) (apiv1.Answer, error) {
	answer, err := a.serve(ctx, req)
	if err == nil {
		return apiv1.Answer{Body: apiv1.BodyOf(answer)}, nil
	}
	if !failure.IsFinal(err) && !errors.Is(err, failure.ErrWaking) {
		a.Log.Error("api call failed", "operation", req.Operation, "error", err)
	}
	return apiv1.Answer{Problem: a.Secrets.Scrub(err.Error()), Transient: !failure.IsFinal(err), Waking: errors.Is(err, failure.ErrWaking)}, nil
}

func (a api) serve(ctx context.Context, req apiv1.Request) (any, error) {
	call := a.calls[req.Operation]
	if call == nil {
		return nil, failure.Finalf("this function has no such operation; the CLI and the deployment must be of one release")
	}
	caller, err := a.callers.Caller(ctx, req.Identity)
	if err != nil {
		return nil, err
	}
	body, err := req.Open()
	if err != nil {
		return nil, failure.Finalf("read the request: %w", err)
	}
	return call(ctx, service.Caller{ARN: caller, Note: req.Note}, body)
}
