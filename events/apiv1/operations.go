// Package apiv1 holds the requests and views of the API that the CLI talks to. A call is
// Lambda's Invoke of a level's function, with a Request.
package apiv1

import (
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/team"
)

// Level is one of the offered policies. Each has a function of its own, so IAM holds it.
type Level string

// The levels. Each function serves a reader's operations too, and a team's serves an applier's, within the team's rules.
const (
	Team          Level = "team"
	Reader        Level = "reader"
	Applier       Level = "applier"
	Administrator Level = "administrator"
)

// Function names the level's function, without the deployment's prefix.
func (l Level) Function() string { return "api-" + string(l) }

// Serves reports whether the level's function has the operations of another level.
func (l Level) Serves(other Level) bool {
	return other == l || other == Reader || l == Team && other == Applier
}

// Operation is one call, with the types of its request and its answer.
type Operation[In, Out any] struct {
	Name  string
	Level Level
}

// None is an empty request.
type None struct{}

// The operations.
var (
	WhoAmI      = Operation[None, Identity]{"whoami", Reader}
	Audit       = Operation[AuditRequest, AuditPage]{"audit", Reader}
	Inventory   = Operation[None, Stocktaking]{"inventory", Reader}
	Get         = Operation[GetRequest, Detail]{"get", Reader}
	List        = Operation[ListRequest, Page]{"list", Reader}
	Status      = Operation[StatusRequest, Overview]{"status", Reader}
	Connections = Operation[None, []connection.Connection]{"connections", Reader}
	Prepare     = Operation[PrepareRequest, Prepared]{"prepare", Reader}
	Plan        = Operation[PlanRequest, PlanPage]{"plan", Reader}
	Follow      = Operation[FollowRequest, []Result]{"follow", Reader}
	Import      = Operation[FindRequest, ImportPage]{"import", Reader}
	Lookup      = Operation[FindRequest, provider.External]{"lookup", Reader}

	// Export is List with the hidden values left in.
	Export     = Operation[ListRequest, Page]{"export", Applier}
	Apply      = Operation[ApplyRequest, Applied]{"apply", Applier}
	Prune      = Operation[PruneRequest, []Result]{"prune", Applier}
	Submit     = Operation[SubmitRequest, []Result]{"submit", Applier}
	ReleaseAll = Operation[ReleaseAllRequest, Released]{"release-all", Applier}
	Drift      = Operation[SweepRequest, SweepReport]{"drift", Applier}
	SetSecret  = Operation[SecretRequest, None]{"set-secret", Applier}

	Connect    = Operation[ConnectRequest, Connected]{"connect", Administrator}
	Disconnect = Operation[connection.Key, None]{"disconnect", Administrator}
	SetTeam    = Operation[team.Team, []string]{"set-team", Administrator}
	Teams      = Operation[None, []team.Team]{"teams", Administrator}
	RemoveTeam = Operation[string, TeamRemoved]{"remove-team", Administrator}
	PauseAll   = Operation[PauseRequest, Paused]{"pause-all", Administrator}
	Examine    = Operation[None, Health]{"examine", Administrator}
)
