// Package sim holds what the simulators share. Each simulator is a plain
// http.Handler in a package below this one.
package sim

import "context"

// Caller is who signed a call to an AWS simulator.
type Caller struct {
	Account string
	Region  string
	// ARN is the IAM role or user, without a session name.
	ARN string
}

type callerKey struct{}

// WithCaller records who signed the request that ctx belongs to.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf tells who signed the request that ctx belongs to.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}
