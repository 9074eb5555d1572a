package lifecycle

import "context"

// A run holds one of its connection's slots only while it works. Otherwise a few
// resources in a cluster that is down would keep every other waiting for hours.

// briefWait is the longest that a run keeps its slot while it waits for a write to show.
const briefWait = 4

// sleep gives the slot up for a wait that is long, or that follows a failure.
func (l *Lease) sleep() {
	l.Sleeping = l.Sleeping || l.Waited > briefWait || l.Failures+l.FailedLooks > 0
}

// wake takes a slot again, and reports whether there was one.
func (o *round) wake(ctx context.Context) (bool, error) {
	lease := o.r.Lease
	if !lease.Sleeping {
		return true, nil
	}
	free, err := o.Desk.freeSlots(ctx, lease.Via)
	if len(free) > 0 {
		lease.Sleeping, lease.Slot = false, free[0]
	}
	return len(free) > 0, err
}

// handOver ends the run, and queues another that goes on where it stopped.
func (o *round) handOver() {
	r, progress, message := o.r, o.r.Lease.Progress, o.r.Message
	r.Lease = nil
	o.Desk.enqueue(r, message)
	r.Queued.Progress = &progress
}
