package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/muster/muster/shared/resource"
)

// CheckPlanned refuses a request whose saved plan saw another generation. The record may be nil.
func (r *Record) CheckPlanned(req Request) error {
	if req.IfGeneration == nil || *req.IfGeneration == r.LiveGeneration() {
		return nil
	}
	return &Rejection{Stale: true, Message: fmt.Sprintf("%s has been changed by another request since the plan was made; plan again", req.Document.Address())}
}

// LiveGeneration is zero for nil and for a tombstone.
func (r *Record) LiveGeneration() int64 {
	if !r.Live() {
		return 0
	}
	return r.Generation
}

// olderThan orders by time. At equal times a delete wins, then the later arrival.
func (req Request) olderThan(r *Record) bool {
	stored := r.RequestedAt
	if req.WholeSeconds {
		stored = stored.Truncate(time.Second)
	}
	return req.At.Before(stored) || req.At.Equal(stored) && r.Deleting && req.Verb == VerbApply
}

func (t *transition) superseded() *Rejection {
	return &Rejection{Field: "requestedAt", Message: fmt.Sprintf("superseded by a newer request for %s, made at %s", t.Address(), t.RequestedAt.UTC().Format(time.RFC3339Nano))}
}

// CheckFixed refuses a document that would lose track of the remote object. The record may be nil.
func (r *Record) CheckFixed(doc resource.Document) error {
	const remedy = "; delete or release it first"
	switch {
	case !r.Live() || !r.Remote.MayExist():
		return nil
	case doc.Connection != r.Document.Connection:
		return &Rejection{Field: "connection", Message: fmt.Sprintf("connection: %s exists in %q and cannot move to %q"+remedy, r.Address(), r.Document.Connection, doc.Connection)}
	case doc.ReadOnly:
		return &Rejection{Field: "readOnly", Message: fmt.Sprintf("readOnly: %s is managed by Muster"+remedy, r.Address())}
	case doc.Import != "" && r.Remote.ID != "" && doc.Import != r.Remote.ID && doc.Import != r.Remote.Import:
		return &Rejection{Field: "import", Message: fmt.Sprintf("import: %s already stands for %s"+remedy, r.Address(), r.Remote.ID)}
	}
	return nil
}

// checkOnDelete keeps a delete that says retain from destroying.
func (r *Record) checkOnDelete(expected resource.OnDelete) error {
	if !r.Live() || expected == "" || expected == r.Document.OnDelete {
		return nil
	}
	return &Rejection{Field: "onDelete", Message: fmt.Sprintf("onDelete: is %s in the request but %s as stored; apply the document first, then delete",
		expected, cmp.Or(r.Document.OnDelete, "unset"))}
}
