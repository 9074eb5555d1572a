// Package events holds the events that Muster takes and sends. It imports only
// the standard library, so that any program can use it.
package events

import (
	"encoding/json"
	"time"
)

// Source is the source of every event that Muster sends.
const Source = "muster"

// Detail-types that Muster takes, from any source. The detail of
// ApplyRequested is a document with the fields of Tracking beside it; that of
// the others is a Target.
const (
	ApplyRequested   = "Apply Requested"
	DeleteRequested  = "Delete Requested"
	ReleaseRequested = "Release Requested"
	RetryRequested   = "Retry Requested"
	PauseRequested   = "Pause Requested"
	ResumeRequested  = "Resume Requested"
)

// Detail-types that Muster sends. The detail is an Outcome.
const (
	RequestRejected = "Request Rejected"
	ResourceReady   = "Resource Ready"
	ResourceFailed  = "Resource Failed"
	ResourceDeleted = "Resource Deleted"
	ActionNeeded    = "Action Needed"
	DriftDetected   = "Drift Detected"
	DriftResolved   = "Drift Resolved"
)

// Requests lists the detail-types that Muster takes.
func Requests() []string {
	return []string{ApplyRequested, DeleteRequested, ReleaseRequested, RetryRequested, PauseRequested, ResumeRequested}
}

// Envelope is an EventBridge event. It may also go straight to the request
// queue.
type Envelope struct {
	ID         string          `json:"id,omitempty"`
	Source     string          `json:"source,omitempty"`
	DetailType string          `json:"detail-type"`
	Time       time.Time       `json:"time,omitzero"`
	Detail     json.RawMessage `json:"detail"`
}

// Tracking is what any request may carry in its detail.
type Tracking struct {
	// RequestID comes back in the outcome.
	RequestID string `json:"requestId,omitempty"`
	// RequestedAt orders requests for one address. The default is the event's time.
	RequestedAt time.Time `json:"requestedAt,omitzero"`
	// Set names the set that owns the address.
	Set string `json:"set,omitempty"`
	// AllowOnce names consequences that are not held for this request alone.
	AllowOnce []string `json:"allowOnce,omitempty"`
	// Note goes into the audit log.
	Note string `json:"note,omitempty"`
}

// Target is the detail of a request that carries no document.
type Target struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Tracking
}

// Removal is the detail of DeleteRequested.
type Removal struct {
	Target
	// Retain leaves the remote object in place, whatever onDelete says.
	Retain bool `json:"retain,omitempty"`
	// UnchangedSince has the delete rejected if a later request has declared the resource.
	UnchangedSince time.Time `json:"unchangedSince,omitzero"`
}

// Release is the detail of ReleaseRequested.
type Release struct {
	Target
	// Force is needed for a team's resource.
	Force bool `json:"force,omitempty"`
}

// Outcome is the detail of an event that Muster sends. An event can arrive
// twice; its copies share an OutcomeID.
type Outcome struct {
	OutcomeID  string `json:"outcomeId"`
	Kind       string `json:"kind,omitempty"`
	Name       string `json:"name,omitempty"`
	Connection string `json:"connection,omitempty"`
	// Owner is as muster get prints it, and Set and Team are the names in it.
	Owner      string          `json:"owner,omitempty"`
	Set        string          `json:"set,omitempty"`
	Team       string          `json:"team,omitempty"`
	RequestID  string          `json:"requestId,omitempty"`
	Generation int64           `json:"generation,omitempty"`
	Status     string          `json:"status,omitempty"`
	Message    string          `json:"message,omitempty"`
	Outputs    json.RawMessage `json:"outputs,omitempty"`
	Drift      []Difference    `json:"drift,omitempty"`
	// Consequences, in ActionNeeded, are those that hold the change back.
	Consequences []Consequence `json:"consequences,omitempty"`
	// Field is the property whose value was refused.
	Field string `json:"field,omitempty"`
	// Retained is the remote id of an object that a delete left in place.
	Retained string `json:"retained,omitempty"`
}

// Difference is one field whose remote value is not the declared one. An
// absent value is null, and a secret's value is never shown.
type Difference struct {
	Path    string          `json:"path"`
	Desired json.RawMessage `json:"desired"`
	Actual  json.RawMessage `json:"actual"`
}
