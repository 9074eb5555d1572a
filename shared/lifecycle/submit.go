package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
)

const furthestAhead = 5 * time.Minute

// Submit stores a request and starts its run if there is room. It is safe to
// repeat. A *Rejection is final, and any other error is worth trying again.
func (d *Desk) Submit(ctx context.Context, req Request) error {
	return d.SubmitAll(ctx, []Request{req})[0]
}

// SubmitAll is Submit for each request. Those for one address keep their order.
func (d *Desk) SubmitAll(ctx context.Context, requests []Request) []error {
	places := map[resource.Address][]int{}
	for i, req := range requests {
		places[req.Document.Address()] = append(places[req.Document.Address()], i)
	}
	errs := make([]error, len(requests))
	records := make([]*Record, len(requests))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, ofAddress := range places {
		group.Go(func() error {
			for _, i := range ofAddress {
				records[i], errs[i] = d.take(ctx, requests[i])
			}
			return nil
		})
	}
	_ = group.Wait()

	queues := map[connection.Key]bool{}
	for _, r := range records {
		if r != nil && r.Queued != nil && r.Lease == nil {
			queues[r.Via] = true
		}
	}
	for via := range queues {
		d.leaveToJanitor(d.Dispatch(ctx, via))
	}
	return errs
}

// Nudge has a resource looked at again, as a sweep would. Nudges coalesce.
func (d *Desk) Nudge(ctx context.Context, address resource.Address, why string) error {
	r, err := d.update(ctx, address, nil, func(r *Record) error {
		d.nudge(r, why)
		return nil
	})
	if err == nil && r.Queued != nil && r.Lease == nil {
		d.leaveToJanitor(d.Dispatch(ctx, r.Via))
	}
	return err
}

func (d *Desk) nudge(r *Record, why string) {
	if r.Live() && r.Successor == "" {
		d.enqueue(r, why)
	}
}

// leaveToJanitor is for work that a stored record already calls for.
func (d *Desk) leaveToJanitor(err error) {
	if err != nil {
		d.Log.Warn("left to the janitor", "error", err)
	}
}

func (d *Desk) take(ctx context.Context, req Request) (*Record, error) {
	address := req.Document.Address()
	var r *Record
	err := d.screen(ctx, req)
	if err == nil {
		r, err = d.update(ctx, address, nil, func(r *Record) error { return d.accept(r, req) })
	}
	if errors.Is(err, ErrUnreadable) {
		err = &Rejection{Message: err.Error()}
	}
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		if err := d.Reject(ctx, req, rejection); err != nil {
			return nil, err
		}
		return nil, rejection
	}
	if err != nil {
		return nil, fmt.Errorf("store the request for %s: %w", address, err)
	}
	d.Log.Info("request taken", "address", address, "verb", req.Verb, "generation", r.Generation, "requestId", req.RequestID)
	d.leaveToJanitor(d.deliver(ctx, r, d.Now()))
	return r, nil
}

func (d *Desk) screen(ctx context.Context, req Request) error {
	if req.At.After(d.Now().Add(furthestAhead)) {
		return &Rejection{Field: "requestedAt", Message: "requestedAt: " + req.At.Format(time.RFC3339) + " is over five minutes ahead; check the sender's clock"}
	}
	if req.Verb != VerbApply {
		return nil
	}
	if size := len(req.Document.Spec); size > largestSpec {
		return &Rejection{Field: "spec", Message: fmt.Sprintf("spec: takes %d KB as JSON, and the limit is %d KB", size>>10, largestSpec>>10)}
	}
	cycle, err := d.findCycle(ctx, req.Document)
	if cycle != "" {
		return &Rejection{Field: "dependsOn", Message: cycle}
	}
	return err
}

// Reject sends the outcome of a request that is not stored. Its document may
// be empty.
func (d *Desk) Reject(ctx context.Context, req Request, why *Rejection) error {
	outcome := events.Outcome{Kind: req.Document.Kind, Name: req.Document.Name, Field: d.tidy(why.Field), Message: d.tidy(why.Message)}
	d.Log.Info("request rejected", "address", req.Document.Address(), "requestId", req.RequestID, "cause", outcome.Message)
	return d.send(ctx, []Message{{ID: req.digest(), Type: events.RequestRejected, Outcome: &outcome, Askers: []Asker{req.Asker}}})
}
