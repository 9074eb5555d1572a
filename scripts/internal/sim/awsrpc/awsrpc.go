// Package awsrpc serves AWS's JSON 1.1 protocol, and the CBOR one that newer
// SDKs use in its place for some services.
package awsrpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/muster/muster/scripts/internal/sim"
)

// Error is a refusal, under the exception name that AWS gives it.
type Error struct {
	Type    string `json:"__type"`
	Message string `json:"Message" cbor:"message"`
}

func (e *Error) Error() string { return e.Type + ": " + e.Message }

// Errorf makes a refusal.
func Errorf(exception, format string, args ...any) error {
	return &Error{Type: exception, Message: fmt.Sprintf(format, args...)}
}

// Operation answers one call.
type Operation func(*http.Request) (any, error)

const cborProtocol = "rpc-v2-cbor"

func isCBOR(r *http.Request) bool { return r.Header.Get("Smithy-Protocol") == cborProtocol }

// NameOf names the operation that a request calls.
func NameOf(r *http.Request) string {
	if isCBOR(r) {
		return path.Base(r.URL.Path)
	}
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return name
}

// Decode reads a call's input, and leaves the body to be read again.
func Decode(r *http.Request, into any) error {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case err != nil:
		return err
	case isCBOR(r):
		return cbor.Unmarshal(body, into)
	}
	return json.Unmarshal(body, into)
}

// Handle decodes a call's input for answer.
func Handle[In, Out any](answer func(sim.Caller, In) (Out, error)) Operation {
	return func(r *http.Request) (any, error) {
		var in In
		if err := Decode(r, &in); err != nil {
			return nil, Errorf("SerializationException", "%v", err)
		}
		return answer(sim.CallerOf(r.Context()), in)
	}
}

// Service routes calls by the name of their operation.
type Service map[string]Operation

func (s Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	contentType, encode := "application/x-amz-json-1.1", json.NewEncoder(w).Encode
	if isCBOR(r) {
		contentType, encode = "application/cbor", cbor.NewEncoder(w).Encode
		w.Header().Set("Smithy-Protocol", cborProtocol)
	}
	w.Header().Set("Content-Type", contentType)
	reply, err := s.call(r)
	if refusal, ok := errors.AsType[*Error](err); ok {
		w.WriteHeader(http.StatusBadRequest)
		reply = refusal
	} else if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		reply = Error{Type: "InternalFailure", Message: err.Error()}
	}
	_ = encode(reply) // the caller has gone
}

func (s Service) call(r *http.Request) (any, error) {
	name := NameOf(r)
	operation, ok := s[name]
	if !ok {
		return nil, Errorf("UnknownOperationException", "the simulator has no operation %q", name)
	}
	return operation(r)
}

// Timestamp is a time as the protocol writes it: fractional epoch seconds.
func Timestamp(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Paging is the part of a listing's input that picks the page.
type Paging struct {
	MaxResults *int
	NextToken  string
}

// Page cuts out the page that p asks for, of at most limit items, and gives
// the token of the next.
func Page[T any](items []T, p Paging, limit int) (page []T, next string, err error) {
	size, start := limit, 0
	if p.MaxResults != nil {
		size = *p.MaxResults
	}
	if size < 1 || size > limit {
		return nil, "", Errorf("ValidationException", "MaxResults must be between 1 and %d", limit)
	}
	if p.NextToken != "" {
		if start, err = strconv.Atoi(p.NextToken); err != nil || start < 0 {
			return nil, "", Errorf("ValidationException", "NextToken is not valid")
		}
	}
	start = min(start, len(items))
	end := min(start+size, len(items))
	if end < len(items) {
		next = strconv.Itoa(end)
	}
	return append([]T{}, items[start:end]...), next, nil
}
