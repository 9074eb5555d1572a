package fleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Member is what a parent needs of a stored resource, whoever owns it.
type Member struct {
	resource.Document
	state.Membership
	Owner             state.Owner
	Via               connection.Key
	RemoteID, Message string
	Cause             state.Cause
	// Settled says that this very document has been Ready.
	Settled        bool
	Deleting, Gone bool
	// Working and Stuck say that it will, and will not, move on by itself. Down says that its cluster does not answer.
	Working, Stuck, Down bool
	// FailedAt is zero unless it is Failed.
	FailedAt time.Time
	// Held lists the consequences that its change waits for, and AskedAt is when that was last requested.
	Held      []events.Consequence
	AskedAt   time.Time
	WaitingOn []resource.Address
}

// MemberOf takes a live record.
func MemberOf(r *state.Record) Member {
	m := Member{
		Document: r.Document, Membership: r.Member, Owner: r.Owner, Via: r.Via, RemoteID: r.Remote.ID, Cause: r.Result.Cause,
		Settled: r.Settled(), Deleting: r.Deleting, Gone: r.ClusterGone, Working: r.Busy() && !r.Paused,
		Held: r.Held(), AskedAt: r.RequestedAt, WaitingOn: r.WaitingOn(),
	}
	m.Stuck = !m.Working && (r.Busy() || r.Status() == state.Failed || r.Status() == state.Waiting)
	if m.Working || m.Stuck {
		m.Message, m.Down = r.Message(), r.ClusterDown
	}
	if r.Status() == state.Failed {
		m.FailedAt = r.Result.FailedAt
	}
	return m
}

// Addresses lists the keys of some members, in order.
func Addresses[T any](members map[resource.Address]T) []resource.Address {
	return slices.Sorted(maps.Keys(members))
}

// Some lists names once each, and counts those that do not fit a message.
func Some(names []string) string {
	const mostNamed = 10
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}

// Count gives a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Steady is a final error's text, which does not vary, or else otherwise. Text that
// varied from look to look would make every sweep write.
func Steady(err error, otherwise string) string {
	if failure.IsFinal(err) {
		return err.Error()
	}
	return otherwise
}

// ReadSpec decodes a stored spec, with the values that its references last had.
func ReadSpec[Spec any](kind resource.Kind, r *state.Record, into *Spec) error {
	kind.Check = nil
	doc, unknown, err := resource.Resolve(kind, r.Document, func(ref resource.Reference) (json.RawMessage, bool) {
		value, known := r.Inputs[ref.String()]
		return value, known
	})
	if err == nil && len(unknown) > 0 {
		err = fmt.Errorf("spec.%s has no value yet", unknown[0])
	}
	return cmp.Or(err, json.Unmarshal(doc.Spec, into))
}

// MemberAddress is where a template keeps one of its resources for a cluster.
func MemberAddress(of resource.Address, cluster string) resource.Address {
	return of + "." + resource.Address(cluster)
}
