package state

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// Verb is what a request asks for.
type Verb string

// The verbs.
const (
	VerbApply  Verb = "apply"
	VerbDelete Verb = "delete"
	// VerbRelease forgets a resource and leaves its object alone.
	VerbRelease Verb = "release"
	VerbRetry   Verb = "retry"
	VerbPause   Verb = "pause"
	VerbResume  Verb = "resume"
	// VerbApprove accepts the consequences that a change is held for.
	VerbApprove Verb = "approve"
	// VerbRotate replaces the credentials that Muster made.
	VerbRotate Verb = "rotate"
	// VerbTransfer gives a resource the request's owner.
	VerbTransfer Verb = "transfer"
)

func (v Verb) what() What {
	if v == VerbApprove {
		return WhatApproval
	}
	return WhatRequest
}

// Request is what every door hands to the engine.
type Request struct {
	Verb Verb
	// Document is checked and normalised. Verbs other than apply need only its
	// kind and name.
	Document resource.Document
	Owner    Owner
	At       time.Time
	// WholeSeconds says that At is an event's time, which EventBridge rounds down.
	WholeSeconds bool
	// Delivery is the same for each copy of one message, if the door can tell.
	Delivery string
	// Timeless says that each delivery has a time of its own, so that At does not tell requests apart.
	Timeless bool
	Asker
	Origin Origin
	// AskedBy names the roles behind the request, as far as AWS has vouched for them.
	AskedBy []string
	provider.Allowances
	// Imposed is a consequence that a delete is to be held for.
	Imposed *events.Consequence
	// Refusal, if set, is why the door has turned the request down. It is answered and logged like any other.
	Refusal *Rejection
	// IfGeneration, if set, has the request refused unless the resource has this generation, or is absent and it is zero.
	IfGeneration *int64
	// Force has a release go ahead whoever the owner is. It takes no team beyond its own resources.
	Force bool
	// FromPlatform marks a sender on the bus, who needs Force only for a team's resource.
	FromPlatform bool
	// To is the owner that a transfer gives.
	To Owner
	// Member is what the parent that sends an apply keeps with the resource.
	Member Membership
	// Inherits is an owner that no longer exists, whose resource the request may take.
	Inherits Owner
	// Rollback marks a stack's Update back to what stood before its last one.
	Rollback bool
	// UndoneAt is when that last Update was asked for.
	UndoneAt time.Time
	// OnDelete, if set, is the ending that a delete's sender counts on.
	OnDelete resource.OnDelete
	// Retain has a delete leave the object in place, whatever onDelete says.
	Retain bool
	// ClusterGone says of a delete that its cluster no longer exists.
	ClusterGone bool
	// UnchangedSince, if set, has a delete refused if a later request has declared the resource.
	UnchangedSince time.Time
	// Predecessor is the same owner's address before a rename. If the document
	// means the same remote object it takes that over, and deleting the
	// predecessor then leaves the object alone.
	Predecessor resource.Address
	// Resume is shown the tombstone of an address whose object was retained, and
	// says whether to take that object up again.
	Resume func(tombstone *Record) bool
}

// Digest is the same for each delivery of one request. Digests are stored, so it must never change.
func (req Request) Digest() string {
	if req.Timeless {
		req.At = time.Unix(0, 0)
	}
	return encode.Digest(fmt.Sprintf("%s %q %q %d %s", req.Verb, cmp.Or(req.RequestID, req.Delivery), req.ReplyTo, req.At.UnixNano(), encode.JSON(req.Document)))
}

// Describe is the message of the request's entry.
func (req Request) Describe() string {
	text := string(req.Verb) + " requested"
	if req.Owner != "" {
		text += " by " + req.Owner.String()
	}
	if req.Force {
		text += ", by force"
	}
	if len(req.AllowOnce) > 0 {
		text += ", allowing " + strings.Join(req.AllowOnce, ", ")
	}
	if req.IfGeneration != nil {
		text += ", from a saved plan"
	}
	if req.RequestID != "" {
		text += " (" + req.RequestID + ")"
	}
	return text
}

// Rejection is a request that was refused for good.
type Rejection struct {
	Field   string
	Message string
	// Stale says that the request's saved plan no longer holds.
	Stale bool
}

func (r *Rejection) Error() string { return r.Message }
