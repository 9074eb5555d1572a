package apiv1

import (
	"encoding/json"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/team"
)

// Inspection is the input of a system's inspect function, which writes nothing.
// One of its fields is set.
type Inspection struct {
	Plan  *PlanRequest   `json:"plan,omitempty"`
	Find  *FindRequest   `json:"find,omitempty"`
	Check connection.Key `json:"check,omitempty"`
	// Moved asks whether a connection's objects are found through this candidate.
	Moved connection.Key `json:"moved,omitempty"`
}

// FindRequest asks for existing objects.
type FindRequest struct {
	Kind       string         `json:"kind"`
	Connection string         `json:"connection,omitempty"`
	Query      provider.Query `json:"query"`
	// After is the last id of the answer before, when that had More.
	After string `json:"after,omitempty"`
	// Partial takes what was found, if some places could not be looked in.
	Partial bool `json:"partial,omitempty"`
	// EveryKind says that this is one of the requests for all kinds. A kind that the server or the
	// caller's team lacks then has no objects, and each object comes with its outputs.
	EveryKind bool `json:"everyKind,omitempty"`
	// Team is set by the API, whatever its caller sends.
	Team *team.Team `json:"team,omitempty"`
}

// Stocktaking says where to look for objects that nobody declared.
type Stocktaking struct {
	Searches []FindRequest `json:"searches"`
	// Twins gives, by kind, the ids of the objects that come with declared ones of another kind.
	Twins map[string][]string `json:"twins,omitempty"`
}

// Inspected answers an Inspection.
type Inspected struct {
	Plan []Planned `json:"plan,omitempty"`
	// Found is in order of id.
	Found  []provider.External `json:"found,omitempty"`
	More   bool                `json:"more,omitempty"`
	Checks []provider.Check    `json:"checks,omitempty"`
	Error  string              `json:"error,omitempty"`
	// Missed says what Found leaves out, in answer to Partial.
	Missed string `json:"missed,omitempty"`
	// BuiltIn counts the objects that are left out as the system's own. A team is not told.
	BuiltIn int `json:"builtIn,omitempty"`
}

// ImportPage is some existing objects, in order of id.
type ImportPage struct {
	Objects []Importable `json:"objects"`
	More    bool         `json:"more,omitempty"`
	// Missed says which places could not be looked in.
	Missed string `json:"missed,omitempty"`
	// BuiltIn counts the system's own objects, over all pages.
	BuiltIn int `json:"builtIn,omitempty"`
}

// Importable is an existing object, with the document that takes it up.
type Importable struct {
	ID        string           `json:"id"`
	Name      string           `json:"name"`
	ManagedBy resource.Address `json:"managedBy,omitempty"`
	// Document has a name made from the object's, which others may share.
	Document resource.Document `json:"document"`
	// Hidden lists the paths whose values are left out of it.
	Hidden []string `json:"hidden,omitempty"`
	// Outputs are given in answer to EveryKind.
	Outputs json.RawMessage `json:"outputs,omitempty"`
	// Invalid says why no valid document describes the object.
	Invalid string `json:"invalid,omitempty"`
}
