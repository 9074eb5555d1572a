package apiv1

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// What a request can come to, besides a status of its resource.
const (
	StatusSent        state.Status = "Sent"
	StatusRejected    state.Status = "Rejected"
	StatusReleased    state.Status = "Released"
	StatusTransferred state.Status = "Transferred"
	StatusSkipped     state.Status = "Skipped"
	StatusPaused      state.Status = "Paused"
	StatusResumed     state.Status = "Resumed"
)

// Verdict is how a request ended for whoever follows it.
type Verdict string

// The verdicts.
const (
	Open      Verdict = ""
	Succeeded Verdict = "succeeded"
	// Blocked means that it gets no further without a person.
	Blocked Verdict = "blocked"
	Failed  Verdict = "failed"
)

// Worse lets a failure outrank a block, and that anything else.
func (v Verdict) Worse(than Verdict) bool {
	return v == Failed && than != Failed || v == Blocked && than != Failed && than != Blocked
}

// Result is what has come so far of one resource that a caller follows.
type Result struct {
	Kind       string          `json:"kind"`
	Name       string          `json:"name"`
	Status     state.Status    `json:"status"`
	Message    string          `json:"message,omitempty"`
	Generation int64           `json:"generation,omitempty"`
	Outputs    json.RawMessage `json:"outputs,omitempty"`
	Retained   string          `json:"retained,omitempty"`
	// Consequences are those that hold the change back.
	Consequences []events.Consequence `json:"consequences,omitempty"`

	Progress `json:"progress,omitzero"`
}

// Progress is how far following has come. The caller sends it back as it got it.
type Progress struct {
	// Taken says that the request is stored or refused, and Answered that the record alone tells the rest.
	Taken    bool    `json:"taken,omitempty"`
	Answered bool    `json:"answered,omitempty"`
	Running  bool    `json:"running,omitempty"`
	Verdict  Verdict `json:"verdict,omitempty"`
	// Stale says that the request's saved plan no longer holds.
	Stale bool `json:"stale,omitempty"`
}

// Address is the resource's kind/name.
func (r Result) Address() resource.Address { return resource.AddressOf(r.Kind, r.Name) }

// Sent is the result of a request that is on its way.
func Sent(address resource.Address) Result {
	return Result{Kind: address.Kind(), Name: address.Name(), Status: StatusSent}
}

// Watching is the result to follow for a resource whose request was someone else's.
func Watching(address resource.Address) Result {
	r := Sent(address)
	r.Taken, r.Answered = true, true
	return r
}

// MostFollowed bounds the results of one call, whose records must all fit in memory.
const MostFollowed = 200

// FollowRequest asks what has become of some results. The answer has them in the same order.
type FollowRequest struct {
	// RequestID is empty for a caller who only watches.
	RequestID string     `json:"requestId,omitempty"`
	Verb      state.Verb `json:"verb,omitempty"`
	// Open has each result after those that it depends on.
	Open []Result `json:"open"`
	// EarlierOpen says that results which come before these, in another call, are open too.
	EarlierOpen bool `json:"earlierOpen,omitempty"`
	// Rejected lists the addresses whose requests with this id were refused.
	Rejected []resource.Address `json:"rejected,omitempty"`
	// Elapsed and Timeout say how long an address that is not there has had to arrive.
	Elapsed time.Duration `json:"elapsed"`
	Timeout time.Duration `json:"timeout"`
	// Outputs asks for those of the results that are settled, and of all if this call is the Last.
	Outputs bool `json:"outputs,omitempty"`
	Last    bool `json:"last,omitempty"`
}

// Skipped is the result of a request that was not sent, as its saved plan had gone stale.
func Skipped(address resource.Address) Result {
	r := Sent(address)
	r.Status, r.Message, r.Verdict = StatusSkipped, "not sent, as the saved plan no longer holds", Failed
	return r
}
