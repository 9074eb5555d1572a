package doors

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
)

// invoker calls the deployment's other functions. It implements service.Functions.
type invoker struct {
	prefix string
	api    *lambda.Client
}

func newInvoker(rt *functions.Runtime) invoker {
	return invoker{rt.Deployment.Prefix, lambda.NewFromConfig(rt.AWS)}
}

func invoke[Out any](ctx context.Context, i invoker, function string, input any) (answer Out, err error) {
	name := i.prefix + "-" + function
	out, err := i.api.Invoke(ctx, &lambda.InvokeInput{FunctionName: &name, Payload: encode.JSON(input)})
	switch {
	case slices.Contains(failure.WakingCodes(), failure.AWSCode(err)):
		return answer, failure.Waking(name)
	case err != nil:
		return answer, fmt.Errorf("call the function %s: %w", name, err)
	case out.FunctionError != nil:
		return answer, failure.Finalf("the function %s failed: %s", name, out.Payload)
	}
	if err := json.Unmarshal(out.Payload, &answer); err != nil {
		return answer, failure.Finalf("read the answer of %s: %w", name, err)
	}
	return answer, nil
}

func (i invoker) Inspect(ctx context.Context, system string, in apiv1.Inspection) (apiv1.Inspected, error) {
	return invoke[apiv1.Inspected](ctx, i, functions.InspectOf(system), in)
}

func (i invoker) Sweep(ctx context.Context, req apiv1.SweepRequest) (apiv1.SweepReport, error) {
	return invoke[apiv1.SweepReport](ctx, i, functions.DriftSweep, req)
}

func (i invoker) Janitor(ctx context.Context) error {
	_, err := invoke[json.RawMessage](ctx, i, functions.Janitor, apiv1.None{})
	return err
}
