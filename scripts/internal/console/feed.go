package console

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

// snapshot is one answer of the API, with its indexes. It never changes.
type snapshot struct {
	apiv1.Overview
	At         time.Time
	took       time.Duration
	byAddress  map[resource.Address]*apiv1.Summary
	byCluster  map[string][]*apiv1.Summary
	dependants map[resource.Address][]resource.Address
}

func newSnapshot(o apiv1.Overview, began time.Time) *snapshot {
	s := &snapshot{o, time.Now(), time.Since(began), map[resource.Address]*apiv1.Summary{}, map[string][]*apiv1.Summary{}, map[resource.Address][]resource.Address{}}
	for i := range o.Resources {
		r := &o.Resources[i]
		s.byAddress[r.Address], s.byCluster[r.Cluster] = r, append(s.byCluster[r.Cluster], r)
		for _, needed := range r.DependsOn {
			s.dependants[needed] = append(s.dependants[needed], r.Address)
		}
	}
	return s
}

// life grows with the fleet, so that an open tab reads at most 500 resources a second.
func (s *snapshot) life() time.Duration {
	return 2*time.Second + time.Duration(len(s.Resources))*2*time.Millisecond
}

// feed reads the fleet for all tabs at once, and only while one of them asks.
type feed struct {
	ctx context.Context
	api API

	mu  sync.Mutex
	now reading
	due time.Time
	// next is closed when the read under way has something, and is nil between reads.
	next chan struct{}
}

// reading is the last snapshot, which is nil before the first, and the last read's error.
type reading struct {
	*snapshot
	err error
	// behind says that a newer one is on its way.
	behind bool
}

// current waits for a read that is due only if that will be quick, or if the asker is a page that is already shown.
func (f *feed) current(ctx context.Context, isRefresh bool) reading {
	const quick, untilLoadingIsShown, longest = 300 * time.Millisecond, 2 * time.Second, 20 * time.Second
	f.mu.Lock()
	if f.next == nil && time.Now().After(f.due) {
		f.next = make(chan struct{})
		go f.read(f.now.snapshot == nil)
	}
	next, last := f.next, f.now.snapshot
	f.mu.Unlock()

	var patience time.Duration
	switch {
	case next == nil:
	case isRefresh:
		patience = longest
	case last == nil:
		patience = untilLoadingIsShown
	case !last.Partial && last.took < quick:
		patience = quick
	}
	select {
	case <-next:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return reading{f.now.snapshot, f.now.err, f.next != nil}
}

// read starts with one page of clusters, so that a large fleet shows as soon as a small one.
func (f *feed) read(isFirst bool) {
	const longestRead, afterFailure = 2 * time.Minute, 5 * time.Second
	ctx, cancel := context.WithTimeout(f.ctx, longestRead)
	defer cancel()
	request, began := apiv1.StatusRequest{Resources: true}, time.Now()
	if isFirst {
		request.First = clustersOnAPage
	}
	o, err := f.api.Status(ctx, request)
	s := newSnapshot(o, began)

	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.next)
	if f.next, f.now.err = nil, err; err != nil {
		f.due = time.Now().Add(afterFailure)
		return
	}
	if f.now.snapshot = s; !o.Partial {
		f.due = time.Now().Add(s.life())
	}
}
