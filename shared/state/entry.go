package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
)

// Entry is one entry of the audit log. It holds no secret and no hidden value.
type Entry struct {
	At   time.Time `json:"at"`
	What What      `json:"what"`
	// Address is empty if the entry is about no one resource.
	Address    resource.Address `json:"address,omitempty"`
	Via        connection.Key   `json:"via,omitempty"`
	Generation int64            `json:"generation"`
	// Owner is the resource's or, if a request was refused, the one that it named. A team sees only its own entries.
	Owner Owner `json:"owner,omitempty"`
	Origin
	Message string              `json:"message"`
	Changes []events.Difference `json:"changes,omitempty"`
	Refused bool                `json:"refused,omitempty"`
	// MovedFrom is the address under which the resource's earlier entries are.
	MovedFrom resource.Address `json:"movedFrom,omitempty"`
	// Notice, if set, is the sort of notice that people are sent about the entry.
	Notice string `json:"notice,omitempty"`
}

// What is the sort of an entry.
type What string

// The sorts.
const (
	WhatRequest    What = "request"
	WhatApproval   What = "approval"
	WhatStep       What = "step"
	WhatDrift      What = "drift"
	WhatOutcome    What = "outcome"
	WhatConnection What = "connection"
	WhatTeam       What = "team"
	WhatSecret     What = "secret"
)

// Unreachable is the notice of a resource that a sweep could no longer look at. The others are named as their events are.
const Unreachable = "Connection Unreachable"

// Origin is who sent a request, and why.
type Origin struct {
	Caller string `json:"caller,omitempty"`
	// Verified is false where the request alone says who its caller is.
	Verified bool   `json:"verified,omitempty"`
	Note     string `json:"note,omitempty"`
}

// CheckNote gives a note as the log may keep it, or a final error.
func CheckNote(note string) (string, error) {
	const longest = 1000
	if len(note) > longest {
		return "", failure.Finalf("note: may be %d bytes at most", longest)
	}
	for _, password := range resource.PasswordsIn(note) {
		note = strings.ReplaceAll(note, password, resource.Placeholder)
	}
	return Printable(note), nil
}

// Muster is the origin of what nobody asked for, such as a repair.
var Muster = Origin{Caller: "muster", Verified: true}

// Fitted bounds an entry's size.
func (e Entry) Fitted() Entry {
	e.At, e.Message, e.Changes = e.At.UTC().Truncate(time.Millisecond), Printable(e.Message), fitDrift(ShortenValues(e.Changes, longestValue))
	return e
}

// Entry is that of a request which changes no record.
func (req Request) Entry(now time.Time, message string) Entry {
	e := Entry{At: now, What: req.Verb.what(), Owner: req.Owner, Origin: req.Origin, Message: message}
	if req.Document.Kind != "" && req.Document.Name != "" {
		e.Address = req.Document.Address()
	}
	return e.Fitted()
}

// log adds an entry about the record as it stands.
func (t *transition) log(e Entry) {
	e.At, e.Address, e.Via, e.Generation, e.Owner = t.now, t.Address(), t.Via, t.Generation, t.Owner
	e.Origin = cmp.Or(e.Origin, t.Origin, Muster)
	t.Unlogged = append(t.Unlogged, e.Fitted())
}

func (t *transition) logRequest(req Request, changes []events.Difference) {
	t.log(Entry{What: req.Verb.what(), Origin: req.Origin, Message: req.Describe(), Changes: changes})
}

// Entries gives the unlogged entries in full. Those of format 1 name neither their address nor an owner.
func (r *Record) Entries() []Entry {
	entries := slices.Clone(r.Unlogged)
	for i := range entries {
		if e := &entries[i]; e.Address == "" {
			e.Address, e.Via, e.Owner = r.Address(), r.Via, r.Owner.In("")
		}
	}
	return entries
}
