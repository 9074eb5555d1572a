package faults

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

// Rule is a fault that is in force.
type Rule struct {
	on                Selection
	act               action
	hits              []Call
	reached, released chan struct{}
	reach, release    func()
}

type action func(r *http.Request, next http.RoundTripper) (*http.Response, error)

// Reached is closed once the rule has acted on a call, or is holding one.
func (r *Rule) Reached() <-chan struct{} { return r.reached }

// Hits lists the calls that the rule acted on.
func (r *Rule) Hits() []Call {
	r.on.layer.mu.Lock()
	defer r.on.layer.mu.Unlock()
	return slices.Clone(r.hits)
}

// Release ends the rule, and lets the calls that it holds go on.
func (r *Rule) Release() {
	r.on.layer.remove(r)
	r.release()
}

func (s Selection) add(act func(*Rule, *http.Request, http.RoundTripper) (*http.Response, error)) *Rule {
	rule := &Rule{on: s, reached: make(chan struct{}), released: make(chan struct{})}
	rule.reach = sync.OnceFunc(func() { close(rule.reached) })
	rule.release = sync.OnceFunc(func() { close(rule.released) })
	rule.act = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		defer rule.reach()
		return act(rule, r, next)
	}
	s.layer.mu.Lock()
	defer s.layer.mu.Unlock()
	s.layer.rules = append(s.layer.rules, rule)
	return rule
}

// Serve answers in the server's place: the call does not land.
func (s Selection) Serve(h http.HandlerFunc) *Rule {
	return s.add(func(_ *Rule, r *http.Request, _ http.RoundTripper) (*http.Response, error) {
		return Direct(h).RoundTrip(r)
	})
}

// Fail answers with an error: the call does not land. code is AWS's error
// code, and the message for other servers.
func (s Selection) Fail(status int, code string) *Rule {
	return s.Serve(func(w http.ResponseWriter, r *http.Request) {
		code := cmp.Or(code, http.StatusText(status))
		refusal := &awsapi.Error{Status: status, Code: code, Message: code + " (injected)"}
		if scope, _ := awsapi.ScopeOf(r); scope.Service == "sts" {
			awsapi.WriteQueryError(w, refusal)
			return
		}
		awsapi.WriteError(w, refusal)
	})
}

// Refuse acts as a server that is down.
func (s Selection) Refuse() *Rule {
	return s.add(func(*Rule, *http.Request, http.RoundTripper) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	})
}

// TimeOut ends the call as its deadline would, without the wait.
func (s Selection) TimeOut() *Rule {
	return s.add(func(*Rule, *http.Request, http.RoundTripper) (*http.Response, error) {
		return nil, context.DeadlineExceeded
	})
}

// DropReply lets the call land, then breaks the connection.
func (s Selection) DropReply() *Rule {
	return s.add(func(_ *Rule, r *http.Request, next http.RoundTripper) (*http.Response, error) {
		land(r, next)
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	})
}

// Hold keeps the call from landing until the rule is released.
func (s Selection) Hold() *Rule {
	return s.add(func(rule *Rule, r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if err := rule.wait(r.Context()); err != nil {
			return nil, err
		}
		return next.RoundTrip(r)
	})
}

// HoldReply lets the call land, and keeps its reply until the rule is released.
func (s Selection) HoldReply() *Rule {
	return s.add(func(rule *Rule, r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		if err := rule.wait(r.Context()); err != nil {
			return nil, errors.Join(err, response.Body.Close())
		}
		return response, nil
	})
}

func (r *Rule) wait(ctx context.Context) error {
	r.reach()
	select {
	case <-r.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// CrashBefore kills the calling function just before the call lands.
func (s Selection) CrashBefore() *Rule {
	return s.add(func(_ *Rule, r *http.Request, _ http.RoundTripper) (*http.Response, error) {
		return nil, crash(r.Context())
	})
}

// CrashAfter kills the calling function just after the call lands.
func (s Selection) CrashAfter() *Rule {
	return s.add(func(_ *Rule, r *http.Request, next http.RoundTripper) (*http.Response, error) {
		land(r, next)
		return nil, crash(r.Context())
	})
}

func land(r *http.Request, next http.RoundTripper) {
	if response, err := next.RoundTrip(r); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}
}

// ErrCrashed is the cause with which a killed invocation's context ends.
var ErrCrashed = errors.New("the function crashed")

type mortalKey struct{}

type mortal struct {
	ended  func() error
	kill   context.CancelCauseFunc
	called *atomic.Bool
}

// Mortal returns a context for one invocation, which a rule can crash. Once it
// has crashed, no call made with it gets out, not even under context.WithoutCancel.
func Mortal(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, kill := context.WithCancelCause(ctx)
	return context.WithValue(ctx, mortalKey{}, mortal{func() error { return context.Cause(ctx) }, kill, &atomic.Bool{}}), kill
}

func crash(ctx context.Context) error {
	if m, ok := ctx.Value(mortalKey{}).(mortal); ok {
		m.kill(ErrCrashed)
	}
	return ErrCrashed
}

func first(ctx context.Context) bool {
	m, ok := ctx.Value(mortalKey{}).(mortal)
	return ok && !m.called.Swap(true)
}

func crashed(ctx context.Context) bool {
	m, ok := ctx.Value(mortalKey{}).(mortal)
	return ok && errors.Is(m.ended(), ErrCrashed)
}
