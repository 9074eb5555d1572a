// Package provider is what a kind implements, and what it is given. A kind says
// what is and which step would change it; the core decides what to do.
package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/team"
)

// Kind is what a system implements for each sort of resource. Spec and Memory
// are decoded from JSON, and Memory is stored; Seen never leaves the process.
// Errors are sorted with package failure.
type Kind[Spec, Memory, Seen any] interface {
	Describe() resource.Kind

	// Observe reads the remote object, writing nothing. It finds it by s.ID, or
	// else by s.Import, by s.Mark, or as someone else's object that stands in the
	// way. An error never means "gone".
	Observe(ctx context.Context, s *Subject[Spec, Memory]) (Seen, error)

	// List is Observe for many subjects of one connection, by list calls, for
	// plans and sweeps. It gives one Observation for each subject, in order, and
	// never uses spec.access. An error puts every subject in doubt.
	List(ctx context.Context, c connection.Connection, subjects []*Subject[Spec, Memory]) ([]Observation[Seen], error)

	// Next names what comes next, and calls nothing. It may change s.ID and
	// s.Memory: a run stores them before the step starts, while plans and sweeps
	// throw them away.
	Next(s *Subject[Spec, Memory], seen Seen) Decision

	// Do carries out one step, and is safe to run twice unless the decision was
	// marked Once. Changes to s.ID and s.Memory are stored, even with an error.
	Do(ctx context.Context, step Step, s *Subject[Spec, Memory]) error

	// Find lists existing objects, for imports, look-ups and readOnly documents.
	Find(ctx context.Context, c connection.Connection, q Query) ([]External, error)
}

// Observation is what a list showed of one subject, or why it could not tell.
type Observation[Seen any] struct {
	Seen Seen
	Err  error
}

// Query selects existing objects. An empty one asks for all but the built-in.
type Query struct {
	ID string `json:"id,omitempty"`
	// Spec is a part of a spec that an object must match.
	Spec json.RawMessage `json:"spec,omitempty"`
	// Name is a readOnly document's name, the default of spec.name.
	Name string `json:"name,omitempty"`
	// Tenant, if set, leaves out all that the team may not see.
	Tenant *Tenant `json:"-"`
	// BuiltIn, if set, counts the objects that a list of all leaves out, as the system makes them itself.
	BuiltIn *int `json:"-"`
}

// DecodeSpec reads the spec to match, and leaves the target alone if there is none.
func (q Query) DecodeSpec(target any) error {
	if len(q.Spec) == 0 {
		return nil
	}
	if err := json.Unmarshal(q.Spec, target); err != nil {
		return failure.Finalf("read what to look for: %w", err)
	}
	return nil
}

// PassOver counts a built-in object.
func (q Query) PassOver() {
	if q.BuiltIn != nil {
		*q.BuiltIn++
	}
}

// External is an existing object. It holds no secret's value.
type External struct {
	// ID is what a document's import takes.
	ID string `json:"id"`
	// Name is what people call the object; it need not be unique or a legal name.
	Name string `json:"name"`
	// Spec makes a document that, with import, changes nothing.
	Spec    json.RawMessage `json:"spec"`
	Outputs json.RawMessage `json:"outputs,omitempty"`
	// Holder is what the object's mark says, if it has one. See Mark.Holder.
	Holder string `json:"-"`
	// ManagedBy is filled in by the caller, for an object that an address holds.
	ManagedBy resource.Address `json:"managedBy,omitempty"`
}

// System is a set of kinds that share a state machine.
type System struct {
	// ConnectionSystem is the sort of connection that its kinds use.
	ConnectionSystem string
	Kinds            []Driver
	// Check tests a connection's reach and rights, writing nothing.
	Check func(context.Context, connection.Connection) []Check
	// Place, if set, says where a connection leads in place of Connection.Place.
	Place func(context.Context, connection.Connection) (connection.Place, error)
	// CheckForTeam, if set, applies the rules for teams that need no call. Fields whose
	// values are not known yet are left out of the spec.
	CheckForTeam func(t *team.Team, kind string, s *RawSubject) error
	// Upkeep, if set, is called for each connection in each sweep, to renew its token.
	Upkeep func(context.Context, connection.Connection) error
}

// Check is the result of one test of a connection.
type Check struct {
	OK bool `json:"ok"`
	// Warning goes with OK: nothing that is in use is broken, but the message needs reading.
	Warning bool   `json:"warning,omitempty"`
	Message string `json:"message"`
}

// NoneToFind is the error of a Find for a kind that has no objects, or none on this server.
type NoneToFind string

func (n NoneToFind) Error() string { return string(n) }

// ErrPartial is wrapped by the error of a Find that gives what it found elsewhere too.
var ErrPartial = errors.New("not every place could be looked in")

// OnlyOne refuses a look-up with no match or with several, listing them.
func OnlyOne(kind string, found []External) error {
	switch len(found) {
	case 0:
		return fmt.Errorf("no %s matches", kind)
	case 1:
		return nil
	}
	var candidates []string
	for _, f := range found[:min(len(found), 20)] {
		candidates = append(candidates, fmt.Sprintf("%s (%s)", f.ID, f.Name))
	}
	return fmt.Errorf("%d of kind %s match, so say more; among them: %s", len(found), kind, strings.Join(candidates, ", "))
}
