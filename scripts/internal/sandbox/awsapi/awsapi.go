// Package awsapi holds what the sandbox's AWS services share: the wire
// protocol, and the embedded kumo emulator.
package awsapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// The account and region that Muster is deployed to. kumo fixes both.
const (
	Account = "000000000000"
	Region  = "us-east-1"
)

// ARN names a resource in Muster's own account and region.
func ARN(service, resource string) string {
	return "arn:aws:" + service + ":" + Region + ":" + Account + ":" + resource
}

// Error is a refusal as AWS words it.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"__type"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Refuse makes an error with status 400.
func Refuse(code, format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Operation answers one call of a JSON protocol.
type Operation func(ctx context.Context, body []byte) (any, error)

// Typed makes an Operation of a function that takes the decoded request.
func Typed[In any](f func(context.Context, In) (any, error)) Operation {
	return func(ctx context.Context, body []byte) (any, error) {
		var in In
		if err := json.Unmarshal(body, &in); err != nil {
			return nil, Refuse("SerializationException", "%v", err)
		}
		return f(ctx, in)
	}
}

// Operations serves a JSON protocol, by operation name.
type Operations map[string]Operation

func (o Operations) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := Target(r)
	operation, ok := o[name]
	if !ok {
		WriteError(w, Refuse("UnknownOperationException", "the sandbox does not serve %s", name))
		return
	}
	out, err := operation(r.Context(), Body(r))
	if err != nil {
		WriteError(w, err)
		return
	}
	WriteJSON(w, http.StatusOK, out)
}

// Object is a reply that is only ever encoded.
type Object map[string]any

// WriteJSON sends v as the reply.
func WriteJSON(w http.ResponseWriter, status int, v any) {
	body, encoded := v.(json.RawMessage)
	if !encoded {
		var err error
		if body, err = json.Marshal(v); err != nil {
			WriteError(w, err)
			return
		}
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// WriteError sends err in the form that the JSON and REST protocols read.
func WriteError(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = &Error{Status: http.StatusInternalServerError, Code: "InternalFailure", Message: err.Error()}
	}
	w.Header().Set("X-Amzn-Errortype", refusal.Code)
	WriteJSON(w, refusal.Status, refusal)
}

// WriteQueryError sends e in the XML form that STS uses.
func WriteQueryError(w http.ResponseWriter, e *Error) {
	type reason struct{ Type, Code, Message string }
	WriteXML(w, e.Status, "ErrorResponse", struct{ Error reason }{reason{"Sender", e.Code, e.Message}})
}

// Epoch is a time as the JSON protocols write it.
func Epoch(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Page cuts one page from items. A token is an offset, and empty at the end.
func Page[T any](items []T, token string, size int) ([]T, *string) {
	start, _ := strconv.Atoi(token)
	items = items[min(max(start, 0), len(items)):]
	if len(items) <= size {
		return items, nil
	}
	return items[:size], new(strconv.Itoa(start + size))
}
