package provider

import (
	"context"

	"github.com/muster/muster/shared/team"
)

// Tenant is a team on one connection.
type Tenant struct {
	*team.Team
	// Owns reports whether one of the team's resources holds an object.
	Owns func(ctx context.Context, kind, id string) (bool, error)
}
