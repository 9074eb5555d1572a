package api

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/muster/muster/shared/failure"
)

const (
	longestMessage = 600
	largestRefusal = 4 << 20
	connectWait    = 10 * time.Second
)

// Error is an answer that is not a success.
type Error struct {
	Call    string
	Status  int
	Code    string
	Field   string
	Message string
	// FromRancher is false for the answer of a proxy in front of it.
	FromRancher bool
	// RetryAfter is the wait that the answer asks for, or zero.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("%s: Rancher answered %d %s", e.Call, e.Status, e.Code))
	if e.Field != "" {
		text += " for " + e.Field
	}
	if e.Message != "" {
		text += ": " + e.Message
	}
	switch {
	case e.Status == http.StatusUnauthorized:
		text += "; the token is missing, wrong, expired or confined to one cluster: store another with muster connect"
	case e.Status == http.StatusForbidden:
		text += "; check the roles of the connection's user"
	case e.Status < http.StatusBadRequest || e.Status == http.StatusNotFound && !e.FromRancher:
		text += "; check the connection's URL"
	}
	return text
}

func (c *Client) refusal(call string, response *http.Response) *Error {
	raw, _ := io.ReadAll(io.LimitReader(response.Body, largestRefusal))
	var body struct{ Type, Kind, Code, FieldName, Message string }
	_ = json.Unmarshal(raw, &body) // a proxy's HTML, or a Kubernetes status whose code is a number
	// Scrubbed before it is cut, as half a secret would not be recognised.
	message := c.scrub(body.Message)
	if len(message) > longestMessage {
		// Between words, as a document's hidden values are taken out only later.
		message = message[:strings.LastIndexAny(message[:longestMessage], ` ",`)+1] + "..."
	}
	return &Error{
		Call: call, Status: response.StatusCode, Code: body.Code, Field: body.FieldName, Message: message,
		FromRancher: body.Type == "error" || body.Kind == "Status", RetryAfter: retryAfter(response),
	}
}

// sorted is the one place that decides what an answer means for a run.
func (e *Error) sorted(method string) error {
	creating := method == http.MethodPost
	switch {
	case e.Code == "ClusterUnavailable":
		return failure.Busy(e, cmp.Or(e.RetryAfter, connectWait))
	// A write that a proxy answers with 503 may have landed all the same.
	case e.RetryAfter > 0 && (method == http.MethodGet || e.Status == http.StatusTooManyRequests):
		return failure.Busy(e, e.RetryAfter)
	case e.Status >= http.StatusInternalServerError, e.Status == http.StatusRequestTimeout:
		return e
	case e.Status == http.StatusTooManyRequests,
		// Roles, and the namespace of a new parent, take a moment to appear.
		e.Status == http.StatusForbidden,
		e.Status == http.StatusNotFound && creating && e.FromRancher && !e.unknownType(),
		e.Status == http.StatusConflict && !creating,
		// The next look tells whose the object is.
		e.Code == "AlreadyExists":
		return failure.NoEffect(e)
	}
	return failure.Final(e)
}

func (e *Error) unknownType() bool { return strings.Contains(e.Message, "failed to find schema") }

func sortTransport(call string, err error) error {
	// The wrapper quotes the URL, and a manifest's URL is a secret.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	err = fmt.Errorf("%s: %w", call, err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.Finalf("%w; give the server's CA with muster connect --ca-file", err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return failure.NoEffect(err)
	}
	return err
}

// Status is the HTTP status that err reports, or zero.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// IsNotFound reports whether Rancher itself said that an object is not there.
// The 404 of a proxy, or for a type that the server lacks, does not say that.
func IsNotFound(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == http.StatusNotFound && e.FromRancher && !e.unknownType()
}

// IsUnknownType reports whether the server lacks the type that was asked for.
func IsUnknownType(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == http.StatusNotFound && e.unknownType()
}

// LacksSchema recognises the bare 404 that /v1 gives for a type that it does not offer the caller.
func LacksSchema(err error) bool { return Status(err) == http.StatusNotFound && !IsNotFound(err) }
