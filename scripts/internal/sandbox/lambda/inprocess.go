package lambda

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
)

// InProcess is an instance that calls a handler directly.
type InProcess struct {
	Handler lambda.Handler
	// Panicked is told of a handler's panic, which loses the instance.
	Panicked func(error)
}

// traceKey is the plain string under which aws-lambda-go passes the trace to X-Ray.
const traceKey = "x-amzn-trace-id"

// Invoke calls the handler as aws-lambda-go would.
func (p InProcess) Invoke(ctx context.Context, in Invocation) (out []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v\n%s", in.FunctionARN, cause, debug.Stack())
			p.Panicked(err)
		}
	}()
	ctx = lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{AwsRequestID: in.ID, InvokedFunctionArn: in.FunctionARN})
	if in.Trace != "" {
		ctx = context.WithValue(ctx, traceKey, in.Trace) //nolint:staticcheck // The X-Ray SDK looks for this very key.
	}
	if out, err = p.Handler.Invoke(ctx, in.Payload); err != nil {
		return nil, &Error{reflect.Indirect(reflect.ValueOf(err)).Type().Name(), err.Error()}
	}
	return out, nil
}

// Stop leaves the handler to the garbage collector.
func (InProcess) Stop() {}
