// Package failure sorts errors by what to do about them. An error with no sort
// is tried again, a bounded number of times, and a call that ended in one may
// or may not have taken effect.
package failure

import (
	"errors"
	"fmt"
	"time"

	"github.com/aws/smithy-go"
)

// ErrClusterDown is wrapped by an error that says nothing of the request: the cluster that it is for does
// not answer. A rollout passes over such a cluster.
var ErrClusterDown = errors.New("the cluster does not answer")

type sorted struct {
	error
	final bool
	wait  time.Duration
}

func (s *sorted) Unwrap() error { return s.error }

// Final marks a refusal that trying again cannot cure. Its text should give the
// cause and the remedy. Nothing took effect.
func Final(err error) error { return &sorted{error: err, final: true} }

// Finalf is Final with a formatted message.
func Finalf(format string, args ...any) error { return Final(fmt.Errorf(format, args...)) }

// Busy marks a refusal that time should cure, such as a cluster that is not
// connected yet. Nothing took effect. The run looks again after wait, for as
// long as its patience lasts.
func Busy(err error, wait time.Duration) error {
	return &sorted{error: err, wait: max(wait, time.Second)}
}

// NoEffect marks an error that is worth trying again and is known to have
// changed nothing, so that a create need not wait for its object to show up.
func NoEffect(err error) error { return &sorted{error: err} }

// IsFinal reports whether err is marked Final. The outermost mark counts.
func IsFinal(err error) bool {
	s, ok := errors.AsType[*sorted](err)
	return ok && s.final
}

// WaitOf gives the wait of an error marked Busy, and zero for any other.
func WaitOf(err error) time.Duration {
	if s, ok := errors.AsType[*sorted](err); ok {
		return s.wait
	}
	return 0
}

// InDoubt reports whether the call that ended in err may have taken effect.
func InDoubt(err error) bool {
	_, ok := errors.AsType[*sorted](err)
	return err != nil && !ok
}

// AWSCode gives the error code of an AWS API error, and "" for any other.
func AWSCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}
