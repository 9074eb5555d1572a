package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/state"
)

func newTracking(set string, allow []string) apiv1.Tracking {
	return apiv1.Tracking{RequestID: "cli-" + uuid.NewString(), Set: set, Allow: allow}
}

// follow asks after results until each has a verdict. RequestID is empty for a command that only watches.
func (a *app) follow(ctx context.Context, d *deployment, p waiting, requestID string, verb state.Verb, results []apiv1.Result) error {
	following, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	err := a.poll(following, d, p, requestID, verb, results)
	if err != nil && following.Err() != nil && ctx.Err() == nil {
		a.log.line(yellow, "Stopped following. The work goes on: muster list shows it, and muster wait ADDRESS follows it again.")
		return exitInterrupted
	}
	return err
}

func (a *app) poll(ctx context.Context, d *deployment, p waiting, requestID string, verb state.Verb, results []apiv1.Result) error {
	started, progress := time.Now(), newProgress(a.log, results)
	defer progress.eraseIn(a.log)
	if p.noWait {
		leave(ctx, d, apiv1.FollowRequest{RequestID: requestID, Verb: verb, Timeout: p.timeout, Outputs: a.format != asText, Last: true}, results)
		progress.show(results)
		return nil
	}
	for failures, open, last := 0, countOpen(results), started; ; {
		began := time.Now()
		request := apiv1.FollowRequest{RequestID: requestID, Verb: verb, Elapsed: time.Since(started), Timeout: p.timeout, Outputs: a.format != asText}
		request.Last = request.Elapsed >= p.timeout
		// One lost call should not end an hour's wait.
		if err := d.askAfter(ctx, request, results); err == nil {
			failures = 0
		} else if failures++; failures == 3 {
			return fmt.Errorf("lost sight of the work, which goes on: %w", err)
		}
		if request.Last {
			p.giveUp(results)
		}
		progress.show(results)
		ended := open - countOpen(results)
		if open -= ended; open == 0 {
			return nil
		}
		// Quick work is seen quickly, and long or large work costs few reads.
		pause := max(min(10*time.Millisecond+time.Since(started)/10, time.Second), min(2*time.Since(began), 5*time.Second))
		if ended > 0 {
			// While results come in, the next look is timed for when most of the rest should be in too.
			rest := began.Sub(last) * time.Duration(open) / time.Duration(ended)
			pause = min(max(rest*2/3, 10*time.Millisecond), max(pause, 500*time.Millisecond))
		}
		last = began
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause, p.timeout-time.Since(started))):
		}
	}
}

// leave shows where requests stand, and counts each that was taken as a success whatever follows.
func leave(ctx context.Context, d *deployment, request apiv1.FollowRequest, results []apiv1.Result) {
	sent := slices.Clone(results)
	_ = d.askAfter(ctx, request, results) // they are stored all the same
	for i := range results {
		if isOpen(sent[i]) {
			results[i].Verdict = apiv1.Succeeded
		}
	}
}

func isOpen(r apiv1.Result) bool { return r.Verdict == apiv1.Open }

func countOpen(results []apiv1.Result) (open int) {
	for _, r := range results {
		if isOpen(r) {
			open++
		}
	}
	return open
}

func (d *deployment) askAfter(ctx context.Context, request apiv1.FollowRequest, results []apiv1.Result) error {
	var open []int
	for i, r := range results {
		if isOpen(r) {
			open = append(open, i)
		} else if r.Status == apiv1.StatusRejected {
			request.Rejected = append(request.Rejected, r.Address())
		}
	}
	for places := range slices.Chunk(open, apiv1.MostFollowed) {
		request.Open = nil
		for _, i := range places {
			request.Open = append(request.Open, results[i])
		}
		newer, err := call(ctx, d, apiv1.Follow, request)
		if err != nil {
			return err
		}
		for n, r := range newer {
			results[places[n]], request.EarlierOpen = r, request.EarlierOpen || isOpen(r)
		}
	}
	return nil
}

func (p waiting) giveUp(results []apiv1.Result) {
	for i := range results {
		switch r := &results[i]; {
		case !isOpen(*r):
		case !r.Taken:
			r.Message, r.Verdict = fmt.Sprintf("still in the queue after %s; see muster doctor", p.timeout), apiv1.Blocked
		default:
			r.Message, r.Verdict = fmt.Sprintf("not done after %s: %s", p.timeout, r.Message), apiv1.Blocked
		}
	}
}
