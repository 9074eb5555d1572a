package cli

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/shared/lifecycle"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
)

// view is one look at the records that a command follows.
type view struct {
	*follower
	records   recordsByAddress
	allPaused bool
	obstacles map[resource.Address]obstacle
}

// obstacle is why a resource will get no further by itself. The zero value is none.
type obstacle struct {
	code exitCode
	why  string
}

// judge settles a result that no receipt is going to settle.
func (v *view) judge(r *result) {
	record := v.records[r.address()]
	switch {
	case v.noWait:
		r.settle(exitOK)
	case !record.Live():
		v.judgeAbsent(r, record)
	case record.Busy() || record.Status == lifecycle.Waiting:
		found := v.obstacleOf(r.address())
		if found.code != exitOK && found.why == r.suspected {
			r.Message = found.why
			r.settle(found.code)
		}
		r.suspected = found.why
	case !r.answered || v.awaitsDependencies(r, record):
	case record.Status == lifecycle.Ready:
		r.settle(exitOK)
	case record.Status == lifecycle.Failed || record.Status == lifecycle.Unknown:
		r.settle(exitFailed)
	default:
		r.settle(exitWaiting)
	}
}

// judgeAbsent allows for an event that was sent just before and is still on its way.
func (v *view) judgeAbsent(r *result, tombstone *lifecycle.Record) {
	wasSeen, elapsed := r.Status != statusSent, time.Since(v.started)
	switch {
	case !r.answered:
	case wasSeen || tombstone != nil && elapsed > min(v.timeout/2, time.Second):
		r.Status, r.Message = lifecycle.Deleted, ""
		if tombstone != nil {
			r.Message = tombstone.Message
		}
		r.settle(exitOK)
	case tombstone == nil && (elapsed >= doorPatience || v.timeUp()):
		r.Status, r.Message = lifecycle.Failed, "there is no such resource; if it was sent as an event, look for a Request Rejected event"
		r.settle(exitFailed)
	}
}

// awaitsDependencies reports whether a dependency in the same command may yet
// change an output that the record uses, or just has.
func (v *view) awaitsDependencies(r *result, record *lifecycle.Record) bool {
	return slices.ContainsFunc(record.Document.References(), func(ref resource.Reference) bool {
		if !slices.Contains(r.after, ref.FromResource) {
			return false
		}
		if !v.byAddress[ref.FromResource].settled {
			return true
		}
		dependency := v.records[ref.FromResource]
		if !dependency.Usable() || record.Status != lifecycle.Ready {
			return false
		}
		value, _ := resource.Output(dependency.Outputs, ref.Output)
		return !bytes.Equal(value, record.Inputs[ref.String()])
	})
}

func (v *view) obstacleOf(address resource.Address) obstacle {
	found, known := v.obstacles[address]
	if !known {
		v.obstacles[address] = obstacle{} // ends a cycle
		found = v.findObstacle(v.records[address])
		v.obstacles[address] = found
	}
	return found
}

func (v *view) findObstacle(r *lifecycle.Record) obstacle {
	switch held := r.Queued != nil && r.Lease == nil; {
	case held && r.Paused:
		return obstacle{exitWaiting, "paused; the request is kept for: muster resume " + shell.Quote(r.Address())}
	case held && v.allPaused:
		return obstacle{exitWaiting, "all of Muster is paused; the request is kept for: muster resume"}
	case r.Busy():
		return obstacle{}
	case r.Status == lifecycle.Failed:
		return obstacle{exitFailed, "failed: " + r.Message}
	case r.Status == lifecycle.Waiting && len(r.WaitingOn) == 0:
		return obstacle{exitWaiting, r.Message}
	}
	var worst obstacle
	for _, address := range r.WaitingOn {
		if found := v.obstacleBetween(r, address); worst.code.worse(found.code) != worst.code {
			worst = found
		}
	}
	return worst
}

// obstacleBetween is what keeps a waiting record from getting past another.
func (v *view) obstacleBetween(r *lifecycle.Record, address resource.Address) obstacle {
	other, requested := v.records[address], v.byAddress[address]
	switch {
	case requested != nil && !requested.taken:
		return obstacle{}
	case requested != nil && requested.Status == statusRejected:
		return obstacle{exitFailed, fmt.Sprintf("waits for %s, whose request was rejected", address)}
	case !other.Live() && (r.Deleting || v.requestID == ""):
		// A dependant has gone, or someone who only watches expects the dependency to be sent.
		return obstacle{}
	case !other.Live():
		return obstacle{exitWaiting, fmt.Sprintf("waits for %s, which has not been applied", address)}
	case r.Deleting && !other.Deleting && slices.Contains(other.Document.Dependencies(), r.Address()):
		return obstacle{exitWaiting, r.Message + "; it goes on once they are deleted"}
	}
	found := v.obstacleOf(address)
	// In a long chain, the cause at its far end is what matters.
	if found.code != exitOK && len(other.WaitingOn) == 0 {
		found.why = fmt.Sprintf("waits for %s (%s)", address, found.why)
	}
	return found
}
