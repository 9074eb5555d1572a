package apiv1

import (
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// AuditRequest selects entries of the audit log. An empty field selects all.
type AuditRequest struct {
	// Address also selects the entries of the addresses that the resource has moved from.
	Address resource.Address `json:"address,omitempty"`
	// Within is how old an entry may be.
	Within time.Duration `json:"within,omitempty"`
	Set    string        `json:"set,omitempty"`
	Team   string        `json:"team,omitempty"`
	// Caller is a caller as entries name it, or a pattern of a role or a user.
	Caller string `json:"caller,omitempty"`
	// Rest is that of the page before.
	Rest []AuditSpan `json:"rest,omitempty"`
}

// AuditSpan is how far a part of the log has been read.
type AuditSpan struct {
	Address resource.Address `json:"address,omitempty"`
	After   string           `json:"after,omitempty"`
	// Until is when the resource left the address.
	Until time.Time `json:"until,omitzero"`
	Done  bool      `json:"done,omitempty"`
}

// AuditPage is some entries. Their times give the order.
type AuditPage struct {
	Entries []Entry `json:"entries"`
	// Rest is empty on the last page.
	Rest []AuditSpan `json:"rest,omitempty"`
}

// Entry is an entry as muster audit prints it.
type Entry struct {
	At         time.Time           `json:"at"`
	Address    resource.Address    `json:"address"`
	What       state.What          `json:"what"`
	Caller     string              `json:"caller"`
	Verified   bool                `json:"verified"`
	Note       string              `json:"note"`
	Changes    []events.Difference `json:"changes"`
	Message    string              `json:"message"`
	Refused    bool                `json:"refused,omitempty"`
	Generation int64               `json:"generation,omitempty"`
	Connection connection.Key      `json:"connection,omitempty"`
	Set        string              `json:"set,omitempty"`
	Team       string              `json:"team,omitempty"`
}
