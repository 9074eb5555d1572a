// Package faults stands between the functions and everything that they call.
// It records each call, and on demand fails it, holds it or loses its reply.
//
//	layer.On("cloudhsm", "CreateCluster").DropReply()
//	layer.On("argocd", "GET /api/v1/clusters*").Times(3).Fail(503, "")
//	held := layer.On("rancher", "POST /v3/project*").Hold()
//	<-held.Reached()
//	held.Release()
package faults

import (
	"cmp"
	"crypto/tls"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
)

// Call is one outgoing request of a function.
type Call struct {
	// Function is the caller's name, without the deployment's prefix.
	Function string
	// Service is an AWS signing name, a stand-in's name, or else the host.
	Service string
	// Operation is AWS's name for it, or else the method and the escaped path.
	Operation string
	URL       string
	Header    http.Header
	Body      string
	// First marks the first call of an invocation.
	First bool
}

// Layer holds the rules and the record of calls. Its zero value is ready.
type Layer struct {
	// Name gives a request's service and operation. Empty results get the defaults.
	Name func(*http.Request) (service, operation string)

	mu    sync.Mutex
	rules []*Rule
	calls []Call
}

// Selection picks calls. A rule made from it acts on the next one only, unless told otherwise.
type Selection struct {
	layer                        *Layer
	service, operation, function string
	text                         string
	where                        func(Call) bool
	skip, times                  int
}

// On selects calls by service and operation. In both, * matches any text.
func (l *Layer) On(service, operation string) Selection {
	return Selection{layer: l, service: service, operation: operation, function: "*", times: 1}
}

// From keeps the calls of the functions that match the pattern.
func (s Selection) From(function string) Selection { s.function = function; return s }

// Containing keeps the calls whose body or URL holds the text.
func (s Selection) Containing(text string) Selection { s.text = text; return s }

// Where keeps the calls that keep accepts.
func (s Selection) Where(keep func(Call) bool) Selection { s.where = keep; return s }

// After lets the first n calls pass.
func (s Selection) After(n int) Selection { s.skip = n; return s }

// Times makes the rule act on n calls.
func (s Selection) Times(n int) Selection { s.times = n; return s }

// Always makes the rule act until it is released.
func (s Selection) Always() Selection { return s.Times(math.MaxInt) }

func (s Selection) matches(c Call) bool {
	return iam.Like(s.service, c.Service) && iam.Like(s.operation, c.Operation) && iam.Like(s.function, c.Function) &&
		(strings.Contains(c.Body, s.text) || strings.Contains(c.URL, s.text)) && (s.where == nil || s.where(c))
}

// Calls lists the selected calls so far, failed ones included.
func (s Selection) Calls() []Call {
	s.layer.mu.Lock()
	calls := s.layer.calls
	s.layer.mu.Unlock()
	var selected []Call
	for _, c := range calls {
		if s.matches(c) {
			selected = append(selected, c)
		}
	}
	return selected
}

// Count is the number of Calls.
func (s Selection) Count() int { return len(s.Calls()) }

// Forget empties the record of calls, and keeps the rules.
func (l *Layer) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = nil
}

// Transport puts the layer between a function and next.
func (l *Layer) Transport(function string, next http.RoundTripper) http.RoundTripper {
	return RoundTripper(func(r *http.Request) (*http.Response, error) {
		if crashed(r.Context()) {
			return nil, ErrCrashed
		}
		r = r.WithContext(r.Context())
		if rule := l.record(l.describe(function, r)); rule != nil {
			return rule.act(r, next)
		}
		return next.RoundTrip(r)
	})
}

func (l *Layer) describe(function string, r *http.Request) Call {
	c := Call{Function: function, URL: r.URL.String(), Header: r.Header, Body: string(awsapi.Body(r)), First: first(r.Context())}
	if l.Name != nil {
		c.Service, c.Operation = l.Name(r)
	}
	if c.Service == "" {
		c.Service = r.URL.Host
	}
	if c.Operation == "" {
		c.Operation = r.Method + " " + r.URL.EscapedPath()
	}
	return c
}

// record notes a call, and returns the oldest rule that wants it.
func (l *Layer) record(c Call) *Rule {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, c)
	for _, rule := range l.rules {
		switch {
		case len(rule.hits) >= rule.on.times || !rule.on.matches(c):
		case rule.on.skip > 0:
			rule.on.skip--
		default:
			rule.hits = append(rule.hits, c)
			return rule
		}
	}
	return nil
}

func (l *Layer) remove(rule *Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rules = slices.DeleteFunc(l.rules, func(r *Rule) bool { return r == rule })
}

// RoundTripper adapts a function to http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Direct is a transport that calls a handler, with no socket between.
func Direct(h http.Handler) http.RoundTripper {
	return RoundTripper(func(r *http.Request) (*http.Response, error) {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		served := r.WithContext(r.Context())
		served.RequestURI, served.Host = r.URL.RequestURI(), cmp.Or(r.Host, r.URL.Host)
		if r.URL.Scheme == "https" {
			served.TLS = &tls.ConnectionState{HandshakeComplete: true}
		}
		if served.Body == nil {
			served.Body = http.NoBody
		}
		reply := httptest.NewRecorder()
		h.ServeHTTP(reply, served)
		response := reply.Result()
		response.ContentLength = int64(reply.Body.Len())
		response.Request = r
		return response, nil
	})
}
