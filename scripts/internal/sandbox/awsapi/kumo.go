package awsapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync"

	"github.com/sivchari/kumo"
)

// Kumo is one service of the embedded emulator, named by its target prefix.
// Its state is shared by the whole process.
type Kumo string

// The services that kumo provides.
const (
	DynamoDB    Kumo = "DynamoDB_20120810"
	SQS         Kumo = "AmazonSQS"
	KMS         Kumo = "TrentService"
	EventBridge Kumo = "AWSEvents"
)

// kumo exports only a listening server. Taking the handler out of it saves a
// socket hop on every call, and leaves no way round the front door.
var emulator = sync.OnceValue(func() http.Handler {
	server := kumo.NewServer()
	defer server.Close()
	inner := reflect.ValueOf(server).Elem().FieldByName("httpServer")
	return (*httptest.Server)(inner.UnsafePointer()).Config.Handler
})

func (Kumo) ServeHTTP(w http.ResponseWriter, r *http.Request) { emulator().ServeHTTP(w, r) }

// Send makes a call with an encoded body, and returns the reply whatever its status.
func (k Kumo) Send(ctx context.Context, operation string, body []byte) *httptest.ResponseRecorder {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(body))
	r.Header.Set("Content-Type", "application/x-amz-json-1.0")
	r.Header.Set("X-Amz-Target", string(k)+"."+operation)
	reply := httptest.NewRecorder()
	emulator().ServeHTTP(reply, r)
	return reply
}

// Call encodes in, and decodes the reply into out unless that is nil.
func (k Kumo) Call(ctx context.Context, operation string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return fmt.Errorf("encode %s: %w", operation, err)
	}
	reply := k.Send(ctx, operation, body)
	if reply.Code != http.StatusOK {
		return ErrorOf(reply)
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(reply.Body.Bytes(), out)
}

// ErrorOf reads the refusal in a reply.
func ErrorOf(reply *httptest.ResponseRecorder) *Error {
	refusal := &Error{Status: reply.Code}
	if json.Unmarshal(reply.Body.Bytes(), refusal) != nil {
		refusal.Message = reply.Body.String()
	}
	return refusal
}
