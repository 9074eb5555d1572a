package apiv1

import (
	"encoding/json"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Resource is a resource as get and list print it.
type Resource struct {
	resource.Document
	Status     state.Status        `json:"status"`
	Message    string              `json:"message"`
	Generation int64               `json:"generation"`
	Outputs    json.RawMessage     `json:"outputs"`
	Drift      []events.Difference `json:"drift"`
	Unchecked  []string            `json:"unchecked,omitempty"`
	Warning    string              `json:"warning,omitempty"`
	WaitingOn  []resource.Address  `json:"waitingOn,omitempty"`
	Owner      state.Owner         `json:"owner,omitempty"`
	Paused     bool                `json:"paused,omitempty"`
}

// Detail is a resource with what other commands need of it.
type Detail struct {
	Resource `json:"resource"`
	// ID is that of the remote object which the resource holds.
	ID string `json:"id,omitempty"`
	// Hidden lists the paths whose values are left out of the spec.
	Hidden     []string `json:"hidden,omitempty"`
	Deleting   bool     `json:"deleting,omitempty"`
	Busy       bool     `json:"busy,omitempty"`
	Unreadable bool     `json:"unreadable,omitempty"`
	// Held lists the consequences that its change is held for.
	Held []events.Consequence `json:"held,omitempty"`
	// Foreign marks another owner's resource, of which a team sees only the status and the outputs.
	Foreign bool `json:"foreign,omitempty"`
}

// GetRequest names a resource that must exist.
type GetRequest struct {
	Address resource.Address `json:"address"`
}

// ListRequest selects resources. An empty field selects all.
type ListRequest struct {
	// Prefix starts the address.
	Prefix   string         `json:"prefix,omitempty"`
	Statuses []state.Status `json:"statuses,omitempty"`
	// Connection is a name, or SYSTEM/NAME.
	Connection string `json:"connection,omitempty"`
	Set        string `json:"set,omitempty"`
	Team       string `json:"team,omitempty"`
	// Labels are matched against a resource's own labels or tags, and then its cluster's.
	Labels resource.Selector `json:"labels,omitempty"`
	// Troubled leaves out what is Ready, idle and without drift.
	Troubled bool `json:"troubled,omitempty"`
	// After is the Next of the page before.
	After resource.Address `json:"after,omitempty"`
}

// Page is some resources in order of address.
type Page struct {
	Resources []Detail `json:"resources"`
	// Next is empty on the last page.
	Next      resource.Address `json:"next,omitempty"`
	AllPaused bool             `json:"allPaused,omitempty"`
}
