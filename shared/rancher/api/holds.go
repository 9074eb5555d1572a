package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/shared/failure"
)

const (
	// longestPause is how long a patient client sits out refusals with no answer between.
	longestPause = 30 * time.Second
	// longestRetryAfter keeps a wrong header from parking a run for days.
	longestRetryAfter = 15 * time.Minute

	wholeServer = ""
)

// holds remembers what is not to be read for now: a cluster that was silent, or
// whatever answered with Retry-After. All the clients of a sweep or a plan share it.
type holds struct {
	mu sync.Mutex
	// on is keyed by a cluster's id, or wholeServer.
	on map[string]hold
}

type hold struct {
	since, until time.Time
	cause        error
}

var clusterInPath = regexp.MustCompile(`^/(?:v3/cluster|v3/project|k8s/clusters)/([^/:]+)[^/]*/`)

// clusterAt names the cluster that a path leads into, or gives wholeServer.
func clusterAt(path string) string {
	if match := clusterInPath.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return wholeServer
}

// await returns once a cluster may be read, or says why it may not be.
func (h *holds) await(ctx context.Context, cluster string, patient bool) error {
	for {
		h.mu.Lock()
		held := h.on[cluster]
		if all := h.on[wholeServer]; all.until.After(held.until) {
			held = all
		}
		h.mu.Unlock()
		wait := time.Until(held.until)
		if wait <= 0 {
			return nil
		}
		if !patient || held.until.Sub(held.since) > longestPause {
			return held.cause
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return held.cause
		}
	}
}

// note learns from how a read ended, and reports whether the server asked for it again later.
func (h *holds) note(cluster string, err error) (again bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch refusal, refused := errors.AsType[*Error](err); {
	case refused && refusal.RetryAfter > 0:
		if refusal.Status == http.StatusTooManyRequests && !refusal.FromRancher {
			// A proxy counts all calls, wherever they lead.
			cluster = wholeServer
		}
		h.extend(cluster, refusal.RetryAfter, err)
		return true
	case cluster != wholeServer && isSilence(err):
		// This outlasts the invocation, and so the holds.
		h.extend(cluster, time.Hour, fmt.Errorf("cluster %s does not answer: %w", cluster, err))
	case err == nil:
		for _, key := range []string{cluster, wholeServer} {
			if time.Now().After(h.on[key].until) {
				delete(h.on, key)
			}
		}
	}
	return false
}

func (h *holds) extend(key string, by time.Duration, cause error) {
	now := time.Now()
	held, known := h.on[key]
	if !known {
		held.since = now
	}
	if until := now.Add(by); until.After(held.until) {
		held.until, held.cause = until, cause
	}
	if h.on == nil {
		h.on = map[string]hold{}
	}
	h.on[key] = held
}

// isSilence is true of a call that ran into its deadline, or into a proxy's.
func isSilence(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	// A dial that timed out says nothing of a cluster.
	return ok && timeout.Timeout() && failure.InDoubt(err) || Status(err) == http.StatusGatewayTimeout
}

// retryAfter reads the header, as seconds or as a date. It gives zero if no wait is asked for.
func retryAfter(response *http.Response) time.Duration {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	var wait time.Duration
	text := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(text); err == nil {
		wait = time.Until(date)
	} else {
		return 0
	}
	return min(max(wait, time.Second), longestRetryAfter)
}
