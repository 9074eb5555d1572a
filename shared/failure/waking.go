package failure

import (
	"errors"
	"fmt"
)

// WakingCodes lists the errors with which Lambda turns a call away while it readies a function. One in
// a VPC goes inactive after 14 idle days, and its next call starts that.
func WakingCodes() []string {
	return []string{"ResourceNotReadyException", "ResourceConflictException", "ENINotReadyException", "CodeArtifactUserPendingException"}
}

// ErrWaking is wrapped by the error of Waking.
var ErrWaking = errors.New("waiting for Lambda to wake the function")

// Waking says why a function cannot be called yet.
func Waking(function string) error {
	return fmt.Errorf("%w %s, which can take a few minutes for one in a VPC that has been idle for 14 days", ErrWaking, function)
}
