package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/rest"
)

// connectWait is how long to wait for a cluster whose agent is not connected.
const connectWait = 10 * time.Second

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

func (c *Client) errorOf(call string, r *rest.Refusal) *Error {
	var body struct{ Type, Kind, Code, FieldName, Message string }
	r.Decode(&body)
	return &Error{
		Call: call, Status: r.Status, Code: body.Code, Field: body.FieldName, Message: c.server.Quote(body.Message),
		FromRancher: body.Type == "error" || body.Kind == "Status", RetryAfter: r.RetryAfter,
	}
}

// sorted knows the answers that mean something else in Rancher than on other servers.
func (e *Error) sorted(r *rest.Refusal) error {
	creating := r.Method == http.MethodPost
	switch {
	case e.Code == "ClusterUnavailable":
		return failure.ClusterDown(failure.Busy(e, cmp.Or(e.RetryAfter, connectWait)))
	case r.Transient() && strings.Contains(e.Message, "cluster agent disconnected"):
		return failure.ClusterDown(r.Sort(e))
	case r.Transient():
	// Roles, and the namespace of a new parent, take a moment to appear.
	case e.Status == http.StatusForbidden,
		e.Status == http.StatusNotFound && creating && e.FromRancher && !e.unknownType(),
		e.Status == http.StatusConflict && !creating,
		// The next look tells whose the object is.
		e.Code == "AlreadyExists":
		return failure.NoEffect(e)
	}
	return r.Sort(e)
}

func (e *Error) unknownType() bool { return strings.Contains(e.Message, "failed to find schema") }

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
