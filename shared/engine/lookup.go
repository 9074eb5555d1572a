package engine

import (
	"context"
	"strings"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// lookUp decides for a readOnly document. It passes over what a team has made and not shared, as
// the team could otherwise take a name first and be sent what is meant for another.
func (n *Runner) lookUp(ctx context.Context, to Route, r *state.Record, s *provider.RawSubject) (provider.Decision, error) {
	matches, err := to.Driver.Find(ctx, s.Connection, provider.Query{ID: s.Import, Spec: s.Spec, Name: s.Address.Name(), Tenant: s.Tenant})
	if err != nil {
		return provider.Decision{}, err
	}
	var found []provider.External
	var unshared *state.Record
	for _, match := range matches {
		var holder *state.Record
		if to.Kind.Teams == resource.TeamsWrite && s.Import == "" && s.Tenant == nil {
			if holder, err = n.lastHolder(ctx, to, match); err != nil {
				return provider.Decision{}, err
			}
		}
		if holder == nil || holder.Admits(r.Owner) {
			found = append(found, match)
		} else {
			unshared = holder
		}
	}
	if len(found) == 0 && unshared != nil {
		return provider.Refuse("only what team %s made as %s matches, and that is not shared; if it is the one that is meant, name its id with import",
			unshared.Owner.Team(), unshared.Address()), nil
	}
	if err := provider.OnlyOne(s.Address.Kind(), found); err != nil {
		return provider.Refuse("%s", err), nil
	}
	s.ID = found[0].ID
	done := provider.Done("found " + s.ID)
	done.Outputs = found[0].Outputs
	return done, nil
}

// lastHolder gives the record that holds an object or, if it was released, the one that made it. It may be nil.
func (n *Runner) lastHolder(ctx context.Context, to Route, object provider.External) (*state.Record, error) {
	holder, err := n.Store.ClaimHolder(ctx, n.claimKey(to.Connection, objectClaim(to.Kind.Name, object.ID)))
	if maker, isOwn := strings.CutPrefix(object.Holder, n.Deployment.Prefix+":"+to.Kind.Name+"/"); holder == "" && isOwn && resource.CheckName(maker) == nil {
		holder = resource.AddressOf(to.Kind.Name, maker)
	}
	if err != nil || holder == "" {
		return nil, err
	}
	return n.Store.Record(ctx, holder)
}
