package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Reaffirm takes applies that need no run, many to a write, with one entry in the audit log and no event.
// It gives the addresses that it took. The records of the others have changed since they were read.
func (e *Engine) Reaffirm(ctx context.Context, records state.Records, requests []state.Request) (map[resource.Address]bool, error) {
	// A transaction takes 100 items and 4 MB. One that is refused falls back on single writes.
	const perWrite = 99
	var mu sync.Mutex
	taken := make(map[resource.Address]bool, len(requests))
	err := InParallel(slices.Collect(slices.Chunk(requests, perWrite)), func(n int, chunk []state.Request) (err error) {
		var rewrites []Rewrite
		for _, req := range chunk {
			before := records[req.Document.Address()]
			after, _, stale := e.apply(before, state.Reaffirmed{Request: req})
			rewrites, err = append(rewrites, Rewrite{Before: before, After: after}), cmp.Or(err, stale)
		}
		if n == 0 {
			rewrites[0].Entries = []state.Entry{e.entryOfUnchanged(requests)}
		}
		together := err == nil && e.Store.WriteAll(ctx, rewrites...) == nil
		if !together && n == 0 {
			if err := e.Store.Log(ctx, rewrites[0].Entries...); err != nil {
				return err
			}
		}
		for _, req := range chunk {
			if err = nil; !together {
				_, _, err = e.update(ctx, req.Document.Address(), nil, state.Reaffirmed{Request: req})
			}
			if err != nil && !errors.Is(err, state.ErrStale) {
				return err
			}
			mu.Lock()
			taken[req.Document.Address()] = err == nil
			mu.Unlock()
		}
		return nil
	})
	return taken, err
}

func (e *Engine) entryOfUnchanged(requests []state.Request) state.Entry {
	shared, what := requests[0], "the document is"
	if len(requests) > 1 {
		shared.Document, what = resource.Document{}, fmt.Sprint(len(requests), " documents are")
	}
	return shared.Entry(e.Now(), shared.Describe()+": "+what+" unchanged")
}
