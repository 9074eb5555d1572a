package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const furthestAhead = 5 * time.Minute

// ErrSkipped is the error of a request from a saved plan that an earlier one has shown to be stale.
var ErrSkipped = errors.New("not sent, as the plan no longer holds")

// Submit stores a request and starts its run if there is room. It is safe to repeat.
// A *state.Rejection is final, and its outcome has been sent. Any other error is worth trying again.
func (e *Engine) Submit(ctx context.Context, req state.Request) error {
	return e.SubmitAll(ctx, []state.Request{req})[0]
}

// SubmitAll is Submit for each request. A request is stored after the earlier ones for
// its address and its dependencies, as it would otherwise run against their old state.
func (e *Engine) SubmitAll(ctx context.Context, requests []state.Request) []error {
	errs := make([]error, len(requests))
	last := map[resource.Address]*state.Request{}
	for i, req := range requests {
		last[req.Document.Address()] = &requests[i]
	}
	var queued []state.Command
	var stale atomic.Bool
	for from := 0; from < len(requests); from += InHand {
		to := min(from+InHand, len(requests))
		queued = append(queued, e.submitBatch(ctx, requests[from:to], errs[from:to], last, &stale)...)
	}
	e.dispatchAll(ctx, queued)
	return errs
}

// submitBatch fills in errs, and gives the Dispatch commands of the requests that found no slot.
func (e *Engine) submitBatch(ctx context.Context, requests []state.Request, errs []error, last map[resource.Address]*state.Request, stale *atomic.Bool) []state.Command {
	b, err := e.newBatch(ctx, requests)
	if err != nil {
		copy(errs, slices.Repeat([]error{fmt.Errorf("read the records: %w", err)}, len(requests)))
		return nil
	}
	type turn struct {
		known *state.Record
		after []chan struct{}
		done  chan struct{}
	}
	turns, latest := make([]turn, len(requests)), map[resource.Address]chan struct{}{}
	for i, req := range requests {
		address := req.Document.Address()
		if turns[i].done = make(chan struct{}); latest[address] == nil {
			turns[i].known = orUnused(b.read.Records[address], address)
		}
		for _, other := range append(req.Document.Dependencies(), address) {
			if done := latest[other]; done != nil {
				turns[i].after = append(turns[i].after, done)
			}
		}
		latest[address] = turns[i].done
	}
	queued := make([][]state.Command, len(requests))
	_ = InParallel(requests, func(i int, req state.Request) error {
		defer close(turns[i].done)
		for _, done := range turns[i].after {
			<-done
		}
		if req.IfGeneration != nil && stale.Load() {
			errs[i] = ErrSkipped
			return nil
		}
		// A run that started now would act on what a later request is about to replace.
		mayLease := last[req.Document.Address()] == &requests[i]
		queued[i], errs[i] = b.take(ctx, req, turns[i].known, mayLease)
		if rejection, ok := errors.AsType[*state.Rejection](errs[i]); ok && rejection.Stale {
			stale.Store(true)
		}
		return nil
	})
	return slices.Concat(queued...)
}

// batch is what the requests of one read share.
type batch struct {
	*Engine
	read  Snapshot
	want  Want
	mu    sync.Mutex
	slots map[connection.Key][]int
}

func (e *Engine) newBatch(ctx context.Context, requests []state.Request) (b *batch, err error) {
	b = &batch{Engine: e, want: Want{MayBeNew: true, Paused: true}, slots: map[connection.Key][]int{}}
	for _, req := range requests {
		b.want.Addresses = append(b.want.Addresses, req.Document.Address())
		if via := e.ViaOf(req.Document); req.Verb == state.VerbApply && !slices.Contains(b.want.Connections, via) {
			b.want.Connections = append(b.want.Connections, via)
		}
	}
	b.read, err = e.Store.Read(ctx, b.want)
	return b, err
}

// ViaOf names a document's connection.
func (e *Engine) ViaOf(doc resource.Document) connection.Key {
	kind, _ := e.Kinds.Kind(doc.Kind)
	return connection.KeyOf(kind.ConnectionSystem, doc.Connection)
}

// take gives the Dispatch command of a request that found no slot.
func (b *batch) take(ctx context.Context, req state.Request, known *state.Record, mayLease bool) ([]state.Command, error) {
	address := req.Document.Address()
	var r *state.Record
	var commands []state.Command
	err := b.screen(ctx, &req, known)
	if err == nil {
		event := state.Submitted{Request: req, Via: b.ViaOf(req.Document), Mark: b.NewMark(address)}
		err = b.withNewest(ctx, address, known, func(before *state.Record) (err error) {
			r, commands, err = b.store(ctx, before, event, mayLease)
			return err
		})
	}
	if rejection, ok := errors.AsType[*state.Rejection](err); ok {
		return nil, cmp.Or(b.Reject(ctx, req, rejection), err)
	}
	if err != nil {
		return nil, fmt.Errorf("store the request for %s: %w", address, err)
	}
	b.Log.Info("request taken", "address", address, "verb", req.Verb, "generation", r.Generation, "requestId", req.RequestID)
	queued := slices.DeleteFunc(slices.Clone(commands), func(c state.Command) bool { return !isDispatch(c) })
	_, err = b.carryOut(ctx, r, slices.DeleteFunc(commands, isDispatch))
	b.leaveToJanitor(err)
	return queued, nil
}

func isDispatch(c state.Command) bool {
	_, is := c.(state.Dispatch)
	return is
}

// store writes a request and, if a slot is free, the lease of its run with it.
func (b *batch) store(ctx context.Context, before *state.Record, event state.Submitted, mayLease bool) (*state.Record, []state.Command, error) {
	if event.Verb == state.VerbApply && !before.Declares(event.Document) {
		event.Changes = b.changesOf(before, event.Document)
	}
	after, commands, err := b.apply(before, event)
	if err != nil || after.Same(before) {
		return after, commands, err
	}
	if mayLease && slices.ContainsFunc(commands, isDispatch) {
		if slot, ok := b.slot(ctx, after.Via); ok {
			leased, start, _ := b.apply(after, state.Leased{Run: randomID(), Via: after.Via, Slot: slot})
			if err := b.Store.WriteAll(ctx, Rewrite{Before: before, After: leased}); err == nil {
				return leased, append(slices.DeleteFunc(commands, isDispatch), start...), nil
			} else if !errors.Is(err, ErrTaken) {
				return nil, nil, err
			}
		}
	}
	return after, commands, b.Store.WriteAll(ctx, Rewrite{Before: before, After: after})
}

// slot gives one that is probably free. A lone request guesses, as the write will tell.
func (b *batch) slot(ctx context.Context, via connection.Key) (slot int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	free, asked := b.slots[via]
	switch {
	case asked || b.read.Paused:
	case len(b.want.Addresses) == 1 && slices.Contains(b.want.Connections, via):
		free = []int{rand.IntN(b.read.Connections[via].RunLimit())}
	default:
		// While others wait, a slot that is free is on its way to one of them. After an error, Dispatch tries again.
		if waiting, err := b.Store.Queue(ctx, via, 1); err == nil && len(waiting) == 0 {
			free, _ = b.freeSlots(ctx, via, nil)
		}
	}
	if b.slots[via] = free[min(1, len(free)):]; len(free) == 0 {
		return 0, false
	}
	return free[0], true
}

// screen refuses what no record need be changed to judge, and lets a request take a removed team's resource. Known may be nil.
func (e *Engine) screen(ctx context.Context, req *state.Request, known *state.Record) error {
	doc := req.Document
	if req.Refusal != nil {
		return req.Refusal
	}
	if slices.Contains([]state.Verb{state.VerbApply, state.VerbDelete, state.VerbRelease}, req.Verb) {
		if inherits, err := e.Inherits(ctx, req.Owner, known); err != nil {
			return err
		} else if inherits {
			req.Inherits = known.Owner
		}
	}
	if req.At.After(e.Now().Add(furthestAhead)) {
		return &state.Rejection{Field: "requestedAt", Message: "requestedAt: " + req.At.Format(time.RFC3339) + " is over five minutes ahead; check the sender's clock"}
	}
	if req.Verb != state.VerbApply {
		return nil
	}
	if _, ok := e.Kinds.Kind(doc.Kind); !ok {
		return &state.Rejection{Field: "kind", Message: fmt.Sprintf("kind: unknown kind %q", doc.Kind)}
	}
	if size := len(doc.Spec); size > state.LargestSpec {
		return &state.Rejection{Field: "spec", Message: fmt.Sprintf("spec: takes %d KB as JSON, and the limit is %d KB", size>>10, state.LargestSpec>>10)}
	}
	// The same dependencies make no new cycle, and a walk for each link of a long chain would take minutes.
	if known.Live() && known.Status() != state.Failed && slices.Equal(known.Document.Dependencies(), doc.Dependencies()) {
		return nil
	}
	cycle, err := e.findCycle(ctx, doc)
	if len(cycle) > 0 {
		return &state.Rejection{Field: "dependsOn", Message: state.CycleMessage(cycle)}
	}
	return err
}

// Reject logs and sends the outcome of a request that is not stored. Its document may be empty.
func (e *Engine) Reject(ctx context.Context, req state.Request, why *state.Rejection) error {
	outcome := req.Owner.Outcome(req.Document)
	outcome.Field, outcome.Message = e.Printable(why.Field), e.Printable(why.Message)
	entry := req.Entry(e.Now(), fmt.Sprintf("%s refused: %s", cmp.Or(req.Verb, "request"), outcome.Message))
	entry.Refused = true
	notLogged := e.Store.Log(ctx, entry)
	e.Log.Info("request rejected", "address", req.Document.Address(), "requestId", req.RequestID, "cause", outcome.Message)
	message := []state.Message{{ID: req.Digest(), Type: events.RequestRejected, Outcome: &outcome, Askers: []state.Asker{req.Asker}}}
	notPublished := e.publish(ctx, message)
	receipts, err := e.reply(ctx, message)
	for _, receipt := range receipts {
		err = errors.Join(err, e.Store.PutReceipt(ctx, receipt, e.Now().Add(receiptLife)))
	}
	return errors.Join(notLogged, notPublished, err)
}

// Checked gives a caller's document checked and normalised, as no caller is trusted to have
// done that. One that equals the stored record's, which may be nil, has been checked before.
func (e *Engine) Checked(doc resource.Document, stored *state.Record) (resource.Document, error) {
	if stored.Declares(doc) {
		return stored.Document, nil
	}
	return e.Reader().ReadJSON(encode.JSON(doc))
}
