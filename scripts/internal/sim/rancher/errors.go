package rancher

import (
	"errors"
	"fmt"
	"net/http"
)

type apiError struct {
	status  int
	code    string
	field   string
	message string
}

func (e *apiError) Error() string { return e.message }

var errUnauthenticated = errors.New("must authenticate")

func refuse(status int, code, format string, args ...any) error {
	return &apiError{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

func invalid(code, field, format string, args ...any) error {
	return &apiError{http.StatusUnprocessableEntity, code, field, fmt.Sprintf(format, args...)}
}

func notFound(resource, name string) error {
	return refuse(http.StatusNotFound, "NotFound", "%s %q not found", resource, name)
}

func alreadyExists(resource, name string) error {
	return refuse(http.StatusConflict, "AlreadyExists", "%s %q already exists", resource, name)
}

func forbidden(c *call, verb, resource, name string) error {
	return refuse(http.StatusForbidden, "Forbidden", "%s %q is forbidden: User %q cannot %s resource %q", resource, name, c.userID, verb, resource)
}

func webhookDenies(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "BadRequest", `admission webhook "rancher.cattle.io" denied the request: `+format, args...)
}

func notAllowed(format string, args ...any) error {
	return refuse(http.StatusMethodNotAllowed, "MethodNotAllow", format, args...)
}

func errorReply(err error) reply {
	if errors.Is(err, errUnauthenticated) {
		// The auth layer is not Norman: its status is a string, and it has no code.
		return reply{http.StatusUnauthorized, Object{"type": "error", "status": "401", "message": "Unauthorized 401: must authenticate"}}
	}
	e, ok := errors.AsType[*apiError](err)
	if !ok {
		e = &apiError{status: http.StatusInternalServerError, code: "ServerError", message: err.Error()}
	}
	body := Object{"type": "error", "baseType": "error", "status": e.status, "code": e.code, "message": e.message}
	if e.field != "" {
		body["fieldName"] = e.field
	}
	return reply{e.status, body}
}
