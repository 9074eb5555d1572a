package apiv1

import (
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Tracking is what every request that writes carries.
type Tracking struct {
	// RequestID is the caller's own, and what it follows the outcomes by.
	RequestID string `json:"requestId"`
	Set       string `json:"set,omitempty"`
	// Allow names the consequences that are not held, this once.
	Allow []string `json:"allow,omitempty"`
}

// Outline is what ordering needs of a document. Every outline of an apply fits one call; its documents may not.
type Outline struct {
	Address      resource.Address   `json:"address"`
	Dependencies []resource.Address `json:"dependencies,omitempty"`
	MovedFrom    resource.Address   `json:"movedFrom,omitempty"`
	Imports      bool               `json:"imports,omitempty"`
}

// PrepareRequest comes before a plan or an apply.
type PrepareRequest struct {
	Outlines []Outline `json:"outlines"`
	Set      string    `json:"set,omitempty"`
	Allow    []string  `json:"allow,omitempty"`
	Prune    bool      `json:"prune,omitempty"`
	// Applying has a refusal logged, and NoWait lets a dependency be missing.
	Applying bool `json:"applying,omitempty"`
	NoWait   bool `json:"noWait,omitempty"`
	// Reviewed, if set, is a saved plan that must have these very addresses and deletes.
	Reviewed Reviews `json:"reviewed,omitempty"`
}

// Prepared is what the documents mean together, beside what is stored.
type Prepared struct {
	// Order is that in which to send the documents: each after its dependencies.
	Order []resource.Address `json:"order"`
	// Early lists the imports that are sent once ahead of that order, so that no other of the
	// documents removes their objects as undeclared.
	Early []resource.Address `json:"early,omitempty"`
	// Unresolved describes the dependencies that are neither among them nor applied.
	Unresolved string `json:"unresolved,omitempty"`
	// Strays are the members of the set that are not among them.
	Strays  []resource.Address `json:"strays,omitempty"`
	Pruning Pruning            `json:"pruning,omitzero"`
}

// Pruning is what a prune would do, judged before anything is applied. Applying
// the documents may empty an object that the plan retained for what it held.
type Pruning struct {
	Removals []Removal `json:"removals,omitempty"`
	// MassDelete is set if the prune destroys an unusual share of the set.
	MassDelete *events.Consequence `json:"massDelete,omitempty"`
}

// Removal is the plan of one stray.
type Removal struct {
	Planned `json:"planned"`
	// Retain keeps the delete from destroying more than the plan did.
	Retain bool `json:"retain,omitempty"`
	// Imposed is the prune's massDelete, if the member is stored as held for it until an approver agrees.
	Imposed *events.Consequence `json:"imposed,omitempty"`
	// UnchangedSince spares a member that is applied again meanwhile.
	UnchangedSince time.Time `json:"unchangedSince"`
}

// PruneRequest carries out what Prepare planned.
type PruneRequest struct {
	Tracking
	Pruning Pruning `json:"pruning"`
	// Reviewed has each delete depend on its Review.
	Reviewed bool `json:"reviewed,omitempty"`
}

// ApplyRequest holds some documents, in the prepared order.
type ApplyRequest struct {
	Tracking
	Documents []resource.Document `json:"documents"`
	// Seconds bounds the comparison of unchanged documents with their objects. Zero is no
	// bound, and less leaves no time.
	Seconds int `json:"seconds,omitempty"`
	// Outputs asks for those of the resources that are Ready already.
	Outputs bool `json:"outputs,omitempty"`
	// Reviewed, if set, lets each document through only as a saved plan has it.
	Reviewed  Reviews  `json:"reviewed,omitempty"`
	Importing []string `json:"importing,omitempty"`
}

// Applied has a result for each document.
type Applied struct {
	Results []Result `json:"results"`
	// Doubts says why some unchanged documents could not be compared with their objects.
	Doubts []string `json:"doubts,omitempty"`
}

// SubmitRequest asks the same of some addresses: anything but an apply.
type SubmitRequest struct {
	Tracking
	Verb      state.Verb         `json:"verb"`
	Addresses []resource.Address `json:"addresses"`
	// Expected holds documents, without their specs, that a delete's sender takes to be the stored ones.
	Expected []resource.Document `json:"expected,omitempty"`
	// Kind has a rotation take every resource of that kind for which Muster makes credentials.
	Kind string `json:"kind,omitempty"`
	// Force has a release go ahead whoever the owner is.
	Force bool `json:"force,omitempty"`
	// Team, with Set, is the owner that a transfer gives.
	Team string `json:"team,omitempty"`
	// Approved holds the ids of the consequences that an approval's sender was shown.
	Approved map[resource.Address][]string `json:"approved,omitempty"`
}

// ReleaseAllRequest releases all that its set owns or, without one, everything.
type ReleaseAllRequest struct {
	Tracking
	Force bool `json:"force,omitempty"`
}

// Released is one round of releasing everything. The next is asked for once this one's results are in.
type Released struct {
	Results []Result `json:"results"`
	Last    bool     `json:"last,omitempty"`
}
