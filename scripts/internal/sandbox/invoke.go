package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/lambda"
	"github.com/muster/muster/scripts/internal/sandbox/stepfunctions"
)

// Lambda's limits on a payload.
const (
	maxSyncPayload  = 6 << 20
	maxAsyncPayload = 1 << 20
)

// Invoke calls a function, named without the prefix, and waits for it. If the
// function failed, the error is a *lambda.Error.
func (s *Sandbox) Invoke(function string, payload []byte) ([]byte, error) {
	return s.invoke(s.Prefix+"-"+function, payload, "")
}

func (s *Sandbox) function(name string) (*lambda.Function, error) {
	if f := s.deployment.Load().functions[name]; f != nil {
		return f, nil
	}
	return nil, &awsapi.Error{
		Status: http.StatusNotFound, Code: "ResourceNotFoundException", Message: "Function not found: " + awsapi.ARN("lambda", "function:"+name),
	}
}

// invoke takes no context: as on AWS, a function runs on when its caller gives up.
func (s *Sandbox) invoke(name string, payload []byte, trace string) ([]byte, error) {
	f, err := s.function(name)
	if err != nil {
		return nil, err
	}
	if refusal := s.wake(name); refusal != nil {
		return nil, refusal
	}
	end, open := s.work.begin()
	if !open {
		return nil, errors.New("the sandbox is closing")
	}
	defer end()
	out, err := f.Invoke(s.work.ctx, payload, s.traceFor(trace))
	s.countInvocation(name, err)
	if len(out) > maxSyncPayload {
		return nil, &lambda.Error{Type: "Function.ResponseSizeTooLarge", Message: "Response payload size exceeded maximum allowed payload size."}
	}
	return out, err
}

// traceFor goes on with the caller's trace or starts one, as active tracing does.
func (s *Sandbox) traceFor(caller string) string {
	if s.options.TraceDaemon == "" {
		return ""
	}
	var id [20]byte
	_, _ = rand.Read(id[:])
	root, _, _ := strings.Cut(caller, ";")
	return fmt.Sprintf("%s;Parent=%x;Sampled=1", cmp.Or(root, fmt.Sprintf("Root=1-%08x-%x", time.Now().Unix(), id[:12])), id[12:])
}

// invokeLater tries three times, as Lambda does with an event.
func (s *Sandbox) invokeLater(name string, payload []byte, trace string) {
	s.work.run(func(ctx context.Context) {
		for attempt := range time.Duration(3) {
			if s.sleep(ctx, attempt*time.Minute) != nil {
				return
			}
			if _, err := s.invoke(name, payload, trace); err == nil {
				return
			}
		}
	})
}

func (s *Sandbox) runTask(task stepfunctions.Task) ([]byte, error) {
	if refusal := s.authorize(task.RoleARN, invoking(task.FunctionARN)); refusal != nil {
		return nil, &stepfunctions.Failure{Name: "Lambda.AWSLambdaException", Cause: refusal.Message}
	}
	out, err := s.invoke(nameIn(task.FunctionARN), task.Input, task.TraceHeader)
	if failed, ok := errors.AsType[*lambda.Error](err); ok {
		return nil, &stepfunctions.Failure{Name: failed.Type, Cause: string(must(json.Marshal(failed)))}
	}
	if refusal, ok := errors.AsType[*awsapi.Error](err); ok {
		return nil, &stepfunctions.Failure{Name: "Lambda." + refusal.Code, Cause: refusal.Message}
	}
	return out, err
}

func (s *Sandbox) serveInvoke(w http.ResponseWriter, r *http.Request) {
	name, payload, trace := invokedName(r), awsapi.Body(r), awsapi.TraceOf(r.Context())
	async := r.Header.Get("X-Amz-Invocation-Type") == "Event"
	if len(payload) == 0 {
		payload = []byte("{}")
	}
	switch _, err := s.function(name); {
	case err != nil:
		awsapi.WriteError(w, err)
	case len(payload) > maxSyncPayload || async && len(payload) > maxAsyncPayload:
		awsapi.WriteError(w, &awsapi.Error{Status: http.StatusRequestEntityTooLarge, Code: "RequestTooLargeException", Message: "The payload is too large."})
	case !json.Valid(payload):
		awsapi.WriteError(w, awsapi.Refuse("InvalidRequestContentException", "Could not parse request body into json"))
	case r.Header.Get("X-Amz-Invocation-Type") == "DryRun":
		w.WriteHeader(http.StatusNoContent)
	case async:
		s.invokeLater(name, payload, trace)
		w.WriteHeader(http.StatusAccepted)
	default:
		out, err := s.invoke(name, payload, trace)
		if failed, ok := errors.AsType[*lambda.Error](err); ok {
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
			out = must(json.Marshal(failed))
		} else if err != nil {
			awsapi.WriteError(w, err)
			return
		}
		w.Header().Set("X-Amz-Executed-Version", "$LATEST")
		awsapi.WriteJSON(w, http.StatusOK, json.RawMessage(out))
	}
}
