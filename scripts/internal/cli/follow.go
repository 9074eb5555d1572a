package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/shared/lifecycle"
	"github.com/muster/muster/shared/resource"
)

// doorPatience is how long a request may take to get from the queue to the table
// before a command stops counting on it.
const doorPatience = 10 * time.Second

// follower sends requests and follows them to their outcomes.
type follower struct {
	*deployment
	patience
	requestID string
	results   []*result
	byAddress map[resource.Address]*result
	started   time.Time
	requests  queue
}

func newRequestID() string { return "cli-" + uuid.NewString() }

// follow fills in results. Each is settled when it returns without an error.
func (a *app) follow(ctx context.Context, d *deployment, p patience, requestID string, results []*result) error {
	f := &follower{deployment: d, patience: p, requestID: requestID, results: results, byAddress: map[resource.Address]*result{}, started: time.Now()}
	for _, r := range results {
		f.byAddress[r.address()] = r
	}
	progress := newProgress(a.log, results)
	defer progress.eraseIn(a.log)
	for failures := 0; ; {
		if err := f.sendDue(ctx); err != nil {
			return err
		}
		began := time.Now()
		// One lost call should not end an hour's wait.
		if err := f.look(ctx); err == nil {
			failures = 0
		} else if failures++; failures == 3 {
			return fmt.Errorf("lost sight of the work, which goes on: %w", err)
		}
		if f.timeUp() {
			if err := f.giveUp(ctx); err != nil {
				return err
			}
		}
		progress.show(results)
		if !slices.ContainsFunc(results, func(r *result) bool { return !r.settled }) {
			return f.addOutputs(ctx, a.format)
		}
		// Quick work is seen quickly, and long or large work costs few reads.
		pause := max(min(10*time.Millisecond+time.Since(f.started)/10, time.Second), min(3*time.Since(began), 5*time.Second))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause, f.limit()-time.Since(f.started))):
		}
	}
}

func (f *follower) timeUp() bool { return time.Since(f.started) >= f.limit() }

// sendDue holds a request back until its dependencies' are stored. The queue
// keeps no order, and one that overtook them would run against their old state.
func (f *follower) sendDue(ctx context.Context) error {
	var due []*result
	var bodies []string
	for _, r := range f.results {
		early := slices.ContainsFunc(r.after, func(a resource.Address) bool { return !f.byAddress[a].taken && !f.byAddress[a].unchanged })
		if r.Status == statusUnsent && (!early || f.timeUp()) {
			due, bodies = append(due, r), append(bodies, r.requests...)
		}
	}
	if len(due) == 0 {
		return nil
	}
	if f.requests.url == nil {
		var err error
		if f.requests, err = f.queue(ctx, requestQueue); err != nil {
			return err
		}
	}
	for _, r := range due {
		r.Status, r.requests = statusSent, nil
	}
	return f.requests.send(ctx, bodies)
}

func (f *follower) giveUp(ctx context.Context) error {
	if err := f.sendDue(ctx); err != nil {
		return err
	}
	for _, r := range f.results {
		switch {
		case r.settled:
		case f.noWait:
			r.settle(exitOK)
		case !r.taken:
			r.Message = fmt.Sprintf("still in the queue after %s; see muster doctor", f.timeout)
			r.settle(exitWaiting)
		default:
			r.Message = fmt.Sprintf("not done after %s: %s", f.timeout, r.Message)
			r.settle(exitWaiting)
		}
	}
	return nil
}

func (f *follower) look(ctx context.Context) error {
	if err := f.readReceipts(ctx); err != nil {
		return err
	}
	var open []*result
	var addresses []resource.Address
	for _, r := range f.results {
		if !r.settled && r.Status != statusUnsent {
			open, addresses = append(open, r), append(addresses, r.address())
		}
	}
	if len(open) == 0 {
		return nil
	}
	view, err := f.view(ctx, addresses)
	if err != nil {
		return err
	}
	asked := func(asker lifecycle.Asker) bool { return asker.RequestID == f.requestID }
	for _, r := range open {
		record := view.records[r.address()]
		r.taken = r.taken || record.Live() && slices.ContainsFunc(record.Askers, asked)
		if r.taken && record.Live() {
			r.Status, r.Message, r.Generation, r.running = record.Status, record.Message, record.Generation, record.Lease != nil
		}
	}
	for _, r := range open {
		if r.taken {
			view.judge(r)
		}
	}
	return nil
}

func (f *follower) readReceipts(ctx context.Context) error {
	if f.requestID == "" {
		return nil
	}
	receipts, err := f.table.Receipts(ctx, f.requestID)
	for _, receipt := range receipts {
		if r := f.byAddress[resource.AddressOf(receipt.Outcome.Kind, receipt.Outcome.Name)]; r != nil && !r.answered && !r.settled {
			r.takeReceipt(receipt)
		}
	}
	return err
}

// view reads some records, and all that they wait for.
func (f *follower) view(ctx context.Context, addresses []resource.Address) (*view, error) {
	v := &view{follower: f, records: recordsByAddress{}, obstacles: map[resource.Address]obstacle{}}
	queued := false
	for len(addresses) > 0 {
		loaded, err := f.load(ctx, addresses)
		if err != nil {
			return nil, err
		}
		maps.Copy(v.records, loaded)
		addresses = nil
		for address, record := range loaded {
			if !record.Live() {
				continue
			}
			queued = queued || record.Queued != nil
			addresses = append(addresses, record.WaitingOn...)
			if r := f.byAddress[address]; r != nil && r.answered {
				addresses = append(addresses, r.after...)
			}
		}
		addresses = slices.DeleteFunc(addresses, v.records.has)
	}
	var err error
	if queued {
		v.allPaused, err = f.table.Paused(ctx)
	}
	return v, err
}

// addOutputs is for programs: receipts hold no outputs.
func (f *follower) addOutputs(ctx context.Context, format format) error {
	if format == asText {
		return nil
	}
	records, err := f.load(ctx, slices.Collect(maps.Keys(f.byAddress)))
	for address, record := range records {
		if r := f.byAddress[address]; record.Live() && r.Status != statusRejected {
			r.Outputs = record.Outputs
		}
	}
	return err
}
