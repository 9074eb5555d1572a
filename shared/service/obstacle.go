package service

import (
	"fmt"
	"slices"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
	"github.com/muster/muster/shared/state"
)

// obstacle is why a resource will get no further by itself. The zero value is none.
type obstacle struct {
	verdict apiv1.Verdict
	cause   obstacleCause
	why     string
}

// obstacleCause is the record that stands in the way, as it was when it was read.
type obstacleCause struct {
	address resource.Address
	version int64
}

func obstacleAt(r *state.Record, verdict apiv1.Verdict, why string) obstacle {
	return obstacle{verdict, obstacleCause{r.Address(), r.Version}, why}
}

func (v *glance) obstacleOf(address resource.Address) obstacle {
	found, known := v.obstacles[address]
	if !known {
		v.obstacles[address] = obstacle{} // ends a cycle
		found = v.findObstacle(v.Records[address])
		v.obstacles[address] = found
	}
	return found
}

func (v *glance) findObstacle(r *state.Record) obstacle {
	switch queued := r.Queued != nil && r.Lease == nil; {
	case queued && r.Paused:
		return obstacleAt(r, apiv1.Blocked, "paused; the request is kept for: muster resume "+shell.Quote(r.Address()))
	case queued && v.Paused:
		return obstacleAt(r, apiv1.Blocked, "all of Muster is paused; the request is kept for: muster resume")
	case r.Busy():
		return obstacle{}
	case r.Status() == state.Failed:
		return obstacleAt(r, apiv1.Failed, "failed: "+r.Message())
	case r.Status() == state.Waiting && len(r.WaitingOn()) == 0:
		return obstacleAt(r, apiv1.Blocked, r.Message())
	}
	var worst obstacle
	for _, address := range r.WaitingOn() {
		if found := v.obstacleBetween(r, address); found.verdict.Worse(worst.verdict) {
			worst = found
		}
	}
	return worst
}

// obstacleBetween is what keeps a waiting record from getting past another.
func (v *glance) obstacleBetween(r *state.Record, address resource.Address) obstacle {
	other, followed := v.Records[address], v.results[address]
	switch {
	case followed != nil && !followed.Taken:
		return obstacle{}
	case followed != nil && followed.Status == apiv1.StatusRejected, slices.Contains(v.Rejected, address):
		return obstacleAt(r, apiv1.Failed, fmt.Sprintf("waits for %s, whose request was rejected", address))
	case !other.Live() && (r.Deleting || v.RequestID == ""):
		// A dependant has gone, or someone who only watches expects the dependency to be sent.
		return obstacle{}
	case !other.Live():
		return obstacleAt(r, apiv1.Blocked, fmt.Sprintf("waits for %s, which has not been applied", address))
	case r.Deleting && !other.Deleting && slices.Contains(other.Document.Dependencies(), r.Address()):
		return obstacleAt(r, apiv1.Blocked, r.Message()+"; it goes on once they are deleted")
	}
	found := v.obstacleOf(address)
	// In a long chain, the cause at its far end is what matters.
	if found.verdict != apiv1.Open && len(other.WaitingOn()) == 0 {
		found.why = fmt.Sprintf("waits for %s (%s)", address, found.why)
	}
	return found
}
