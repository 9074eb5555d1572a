package provider

import "context"

type thoroughKey struct{}

// WithThorough marks the looks of a sweep that a person asked for.
func WithThorough(ctx context.Context) context.Context {
	return context.WithValue(ctx, thoroughKey{}, true)
}

// IsThorough tells List to make, for every subject, the calls that scheduled sweeps spread over a day.
func IsThorough(ctx context.Context) bool { return ctx.Value(thoroughKey{}) != nil }
