package service

import (
	"context"
	"slices"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// screenSeconds bounds the look that a team's requests get at the door.
const screenSeconds = 10

// screen marks the applies and deletes that a team's rules are already known to refuse, so that they
// take no address and leave no failed resource. Each run checks again, and that check is the one that counts.
func (s *session) screen(ctx context.Context, requests []state.Request) error {
	if s.team == nil || len(requests) == 0 {
		return nil
	}
	request := apiv1.PlanRequest{Owner: requests[0].Owner, Seconds: screenSeconds}
	var dependencies []resource.Address
	for _, req := range requests {
		if req.Verb == state.VerbApply {
			request.Documents, dependencies = append(request.Documents, req.Document), append(dependencies, req.Document.Dependencies()...)
		}
		if req.Verb == state.VerbDelete {
			request.Deletes = append(request.Deletes, req.Document.Address())
		}
	}
	plans, err := s.planBySystem(ctx, apiv1.PlanRequest{Owner: request.Owner, Seconds: screenSeconds, Deletes: request.Deletes})
	if err != nil {
		return err
	}
	request.Deletes = nil
	page, err := s.planInLayers(ctx, request)
	if err != nil {
		return err
	}
	for _, planned := range page.Plan {
		plans[planned.Address] = planned
	}
	seen, err := s.readWithoutSpecs(ctx, dependencies)
	if err != nil {
		return err
	}
	accepted := map[resource.Address]bool{}
	for i, req := range requests {
		address := req.Document.Address()
		missing := slices.IndexFunc(req.Document.Dependencies(), func(a resource.Address) bool { return !accepted[a] && !seen[a].Live() })
		switch {
		case plans[address].Denied:
			requests[i].Refusal = &state.Rejection{Message: plans[address].Message}
		case missing >= 0:
			requests[i].Refusal = &state.Rejection{Field: "dependsOn", Message: engine.Unseen(s.team, address, req.Document.Dependencies()[missing]).Error()}
		default:
			accepted[address] = true
		}
	}
	return nil
}
