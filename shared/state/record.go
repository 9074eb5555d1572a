package state

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// Record is all that Muster stores about one address.
type Record struct {
	Desired  `json:"desired"`
	Remote   Remote `json:"remote"`
	Observed `json:"observed,omitzero"`
	Result   Result `json:"result,omitzero"`
	Run      `json:"run,omitzero"`
	Mailbox  `json:"mail,omitzero"`
	// Unlogged holds the entries that the store has yet to move to the audit log. It does so
	// in the record's next write. Format 1 kept a resource's whole history here.
	Unlogged []Entry `json:"history,omitempty"`

	Stored `json:"-"`
}

// Stored is the store's own note of how it holds a record. Apply passes it through.
type Stored struct {
	// Version counts writes; each is conditional on it. It is zero before the first.
	Version int64
	Format  int
}

// Desired is what requests have asked for.
type Desired struct {
	Document    resource.Document `json:"document"`
	Via         connection.Key    `json:"via,omitempty"`
	Owner       Owner             `json:"owner,omitempty"`
	Member      Membership        `json:"member,omitzero"`
	Generation  int64             `json:"generation"`
	RequestedAt time.Time         `json:"requestedAt"`
	Deleting    bool              `json:"deleting,omitempty"`
	// Releasing, with Deleting, has the run forget the resource once it knows the object's id.
	Releasing bool `json:"releasing,omitempty"`
	// ClusterGone, with Deleting, says that the resource's cluster no longer exists. Its tombstone keeps it.
	ClusterGone bool `json:"clusterGone,omitempty"`
	// Rotations counts the requests to rotate. RotateOnly says that nobody has asked for more, such as a repair.
	Rotations  int64 `json:"rotations,omitempty"`
	RotateOnly bool  `json:"rotateOnly,omitempty"`
	Paused     bool  `json:"paused,omitempty"`
	// PausedAt orders pauses and resumes.
	PausedAt time.Time `json:"pausedAt,omitzero"`
	provider.Allowances
	// Imposed is a consequence of a delete that only its request could see: that of a whole prune.
	Imposed *events.Consequence `json:"imposed,omitempty"`
	// Origin is that of the request under way, for the entries of its steps and its outcome.
	Origin Origin `json:"origin,omitzero"`
	// AskedBy lists the roles that have asked for a change since the resource was Ready. None of them may be its approver.
	AskedBy []string `json:"askedBy,omitempty"`
	// Rollback is true until a stack's rollback has had its outcome.
	Rollback bool `json:"rollback,omitempty"`
	// UndoneAt is when the Update that is rolled back was asked for, if that is known.
	UndoneAt time.Time `json:"undoneAt,omitzero"`
	// Recent holds digests of the last requests, to tell a redelivery.
	Recent []string `json:"recent,omitempty"`
	// Predecessor is the name that a stack's resource had before a rename, and
	// Successor the name that has taken this one's object over.
	Predecessor resource.Address `json:"predecessor,omitempty"`
	Successor   resource.Address `json:"successor,omitempty"`
	// MovedFrom is the document's movedFrom, once that has taken effect.
	MovedFrom resource.Address `json:"movedFrom,omitempty"`
}

// Remote is what Muster remembers of the remote object.
type Remote struct {
	Mark provider.Mark `json:"mark"`
	ID   string        `json:"id,omitempty"`
	// Place is where the object lives.
	Place connection.Place `json:"place,omitempty"`
	// Name is what spec.name defaults to, where a move has kept it.
	Name string `json:"name,omitempty"`
	// Parent is the address that owns the object's members, if not that in Mark.
	Parent resource.Address `json:"parent,omitempty"`
	// Import is the id that was adopted.
	Import string          `json:"import,omitempty"`
	Memory json.RawMessage `json:"memory,omitempty"`
	Claims []string        `json:"claims,omitempty"`
	// Touched is set before the first step: from then on something may exist.
	Touched bool    `json:"touched,omitempty"`
	Intent  *Intent `json:"intent,omitempty"`
}

// MayExist reports whether there is an object, or a step may have made one.
func (r Remote) MayExist() bool { return r.Touched || r.ID != "" }

// Intent is a step that must not be repeated blind, stored before its call.
type Intent struct {
	Step string `json:"step"`
	// Seconds is how much longer its effect may take to show.
	Seconds int `json:"seconds"`
}

// Observed is what the last look saw, of the object and of the dependencies.
type Observed struct {
	Outputs   json.RawMessage      `json:"outputs,omitempty"`
	Drift     []events.Difference  `json:"drift,omitempty"`
	Unchecked []string             `json:"unchecked,omitempty"`
	Warnings  []provider.Condition `json:"warnings,omitempty"`
	// ClusterDown says that the last run got no further because its cluster did not answer.
	ClusterDown bool `json:"clusterDown,omitempty"`
	// Inputs holds the value that each reference had when last resolved.
	Inputs map[string]json.RawMessage `json:"inputs,omitempty"`
	// ReadyGeneration is the last generation that was Ready, and ReadyInputs the digest of its Inputs.
	ReadyGeneration int64  `json:"readyGeneration,omitempty"`
	ReadyInputs     string `json:"readyInputs,omitempty"`
}

// Unused is the record of an address that no request has named.
func Unused(address resource.Address) Record {
	return Record{Desired: Desired{Document: resource.Document{Kind: address.Kind(), Name: address.Name()}}, Result: Result{Phase: Deleted}}
}

// Corrupt stands in for an item that could not be decoded, so that it fails only its own address.
func Corrupt(address resource.Address, cause error) *Record {
	r := Unused(address)
	r.Generation, r.Result = 1, Result{Phase: Unknown, Cause: Cause{Reason: ItemUnreadable, Detail: cause.Error()}}
	return &r
}

// Unreadable reports whether the record is one that Corrupt made.
func (r *Record) Unreadable() bool { return r.Result.Reason == ItemUnreadable }

// Address is the record's kind/name.
func (r *Record) Address() resource.Address { return r.Document.Address() }

// Live reports whether r is a resource, and not nil or a tombstone.
func (r *Record) Live() bool { return r != nil && r.Result.Phase != Deleted }

// Usable reports whether dependants may rely on the record's outputs.
func (r *Record) Usable() bool {
	return r.Live() && r.Settled() && r.Status() != Failed && r.Status() != Waiting
}

// Settled reports whether this very document has been Ready with these inputs, so
// that a difference is drift and not a request.
func (r *Record) Settled() bool {
	return !r.Deleting && r.ReadyGeneration == r.Generation && r.ReadyInputs == r.inputsDigest()
}

// KeepsDrift is true of a run that nobody asked for, and of a rotation, unless the document lets Muster repair.
func (r *Record) KeepsDrift() bool {
	return r.Settled() && (len(r.Askers) == 0 || r.RotateOnly) && r.Document.OnDrift != resource.Repair
}

// HoldsObject reports whether the record has a remote object, or one on its way.
func (r *Record) HoldsObject() bool { return r.Live() && (r.Remote.ID != "" || r.Remote.Intent != nil) }

// Declares reports whether doc is what the record already asks for.
func (r *Record) Declares(doc resource.Document) bool {
	return r.Live() && !r.Deleting && r.Successor == "" && doc.Equal(r.Document)
}

// IsReadyAs reports whether the record, which may be nil, is Ready with this very document.
func (r *Record) IsReadyAs(doc resource.Document) bool { return r.Declares(doc) && r.Status() == Ready }

func (r *Record) inputsDigest() string {
	if len(r.Inputs) == 0 {
		return ""
	}
	return encode.Digest(string(encode.JSON(r.Inputs)))
}

// Context is what a kind is told of the record. The engine adds the connection and the secrets.
func (r *Record) Context() *provider.Context {
	adopt := r.Remote.Import
	if r.Remote.ID == "" {
		adopt = r.Document.Import
	}
	c := &provider.Context{
		Address: r.Address(), DefaultName: cmp.Or(r.Remote.Name, r.Document.Name), InStack: r.Owner.isStack(),
		Mark: r.Remote.Mark, ID: r.Remote.ID, Import: adopt, Imported: adopt != "",
		Deleting: r.Deleting, OnDelete: r.Document.OnDelete, Settled: r.Settled(), Generation: r.Generation,
		Allow: r.Document.Allow, Allowances: r.Allowances, Rollback: r.Rollback, UndoneAt: r.UndoneAt,
		ShareWith: r.Document.ShareWith, AskedBy: r.AskedBy, Rotations: r.Rotations, ClusterGone: r.ClusterGone,
		OnDrift: r.Document.OnDrift, Team: r.Owner.Team(), Focus: r.Focus(),
	}
	c.StoredAs, c.AlreadySent = c.Address, r.Document.AlreadySent && c.Imported && r.Remote.ID == ""
	if intent := r.Remote.Intent; intent != nil && intent.Seconds > 0 {
		c.Unconfirmed = intent.Step
	}
	return c
}
