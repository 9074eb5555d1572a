package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/smithy-go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/muster/muster/shared/failure"
)

// What callers must tell apart, with errors.Is.
var (
	// ErrUnreachable means that nothing answered. The cluster may be dead or only cut off.
	ErrUnreachable = errors.New("the cluster does not answer")
	// ErrGone means that EKS says the cluster does not exist, or is being deleted.
	ErrGone = errors.New("is not there")
	// ErrRefused means that a server answered, and one side would not trust the other.
	ErrRefused = errors.New("access refused")
	// ErrCreating means that the cluster is new, so nothing made in an earlier one of its name is left.
	ErrCreating = errors.New("is CREATING")
	// ErrConfigMapOnly means that only the cluster's aws-auth ConfigMap can let a role in.
	ErrConfigMapOnly = errors.New("is in CONFIG_MAP mode and takes no access entries")
)

// sorted says what was being done, and what to do about err. Every call is safe
// to repeat, so none leaves a run in doubt.
func (c *Client) sorted(doing string, err error) error {
	if _, ok := errors.AsType[*credentialsError](err); ok {
		return err
	}
	doing += " at " + c.Server
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.Finalf("%s: %w: %w; check the server's address and its CA", doing, ErrRefused, err)
	}
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return c.unreachable(doing, err)
	}
	switch code := int(answer.ErrStatus.Code); {
	case code == http.StatusUnauthorized, code == http.StatusForbidden && !apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return c.refused(fmt.Errorf("%s: %w: %w", doing, ErrRefused, err))
	case code == http.StatusBadGateway, code == http.StatusServiceUnavailable, code == http.StatusGatewayTimeout:
		// A load balancer can outlive its cluster.
		return c.unreachable(doing, err)
	case code == http.StatusForbidden:
		return failure.Busy(fmt.Errorf("%s: %w", doing, err), shortWait)
	case code == http.StatusConflict, code == http.StatusGone, code == http.StatusTooManyRequests, code >= http.StatusInternalServerError:
		return failure.NoEffect(fmt.Errorf("%s: %w", doing, err))
	case code < http.StatusBadRequest:
		return failure.Finalf("%s: the server answers %d, and Muster follows no redirect; give the API server's own address", doing, code)
	}
	return failure.Finalf("%s: %w", doing, err)
}

func (c *Client) unreachable(doing string, err error) error {
	err = failure.NoEffect(fmt.Errorf("%s: %w: %w", doing, ErrUnreachable, err))
	if c.downstream {
		return failure.ClusterDown(err)
	}
	return err
}

// credentialsError is a failure to sign a call, which says nothing of the cluster.
type credentialsError struct{ error }

func (e *credentialsError) Unwrap() error { return e.error }

// SortAWSError says what was being done in EKS, and what to do about err.
func SortAWSError(doing string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		switch refusal.ErrorCode() {
		case "AccessDenied":
			return failure.Finalf("%s: %w: STS says: %s; check the role's trust policy, the connection's external id, and that the deployment's connectionRoleArns takes the role", doing, ErrRefused, refusal.ErrorMessage())
		case "AccessDeniedException":
			return failure.Finalf("%s: %w: EKS says: %s; allow this in the role's policy", doing, ErrRefused, refusal.ErrorMessage())
		case "InvalidParameterException", "InvalidRequestException", "BadRequestException", "ResourceLimitExceededException":
			return failure.Finalf("%s: EKS says: %s", doing, refusal.ErrorMessage())
		}
	}
	return failure.NoEffect(fmt.Errorf("%s: %w", doing, err))
}
