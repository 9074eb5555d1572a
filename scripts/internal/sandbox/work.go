package sandbox

import (
	"context"
	"sync"
	"time"
)

// work is the sandbox's background activity.
type work struct {
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup

	mu      sync.Mutex
	active  int
	changed chan struct{}
}

func newWork() *work {
	ctx, cancel := context.WithCancel(context.Background())
	return &work{ctx: ctx, cancel: cancel}
}

// begin counts an activity until end is called. It is refused once the sandbox is closing.
func (w *work) begin() (end func(), ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return nil, false
	}
	w.active++
	w.group.Add(1)
	return func() {
		w.mu.Lock()
		w.active--
		w.mu.Unlock()
		w.signal()
		w.group.Done()
	}, true
}

func (w *work) run(f func(context.Context)) {
	if end, ok := w.begin(); ok {
		go func() {
			defer end()
			f(w.ctx)
		}()
	}
}

// every runs f at each interval until ctx ends. Only the runs count as activity.
func (w *work) every(ctx context.Context, interval time.Duration, f func(context.Context)) {
	go func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				if end, ok := w.begin(); ok {
					f(ctx)
					end()
				}
			case <-ctx.Done():
				return
			}
		}
	}()
}

func (w *work) signal() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

func (w *work) stop() {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.group.Wait()
}

// Changed is closed when the table is next written, an event is sent or an activity ends.
func (s *Sandbox) Changed() <-chan struct{} {
	w := s.work
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

// Idle tells that no function or workflow is running, and that no message is due.
func (s *Sandbox) Idle() bool {
	s.work.mu.Lock()
	defer s.work.mu.Unlock()
	return s.work.active == 0
}
