package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// claimKey names the server and not the connection, as two connections can lead to one server.
func (n *Runner) claimKey(c connection.Connection, claim provider.Claim) string {
	server := cmp.Or(strings.ToLower(strings.TrimRight(c.URL, "/")), string(c.Key()))
	if c.System == connection.AWS {
		server = cmp.Or(c.Account(), n.Deployment.Account) + "/" + cmp.Or(c.Region, n.Deployment.Region)
	}
	return encode.Digest(n.Name + "\n" + server + "\n" + claim.Key)
}

func objectClaim(kind, id string) provider.Claim {
	return provider.Claim{Key: kind + " " + id, Label: kind + " " + id}
}

// claimsOf maps each stored key to the claim as people read it.
func (n *Runner) claimsOf(s *provider.RawSubject, decision provider.Decision) map[string]string {
	claims := map[string]string{}
	add := func(claim provider.Claim) { claims[n.claimKey(s.Connection, claim)] = claim.Label }
	for _, claim := range decision.Claims {
		add(claim)
	}
	if s.ID != "" {
		add(objectClaim(s.Address.Kind(), s.ID))
	}
	return claims
}

// Rival finds another address that holds one of a sighting's claims.
func (n *Runner) Rival(ctx context.Context, s *Sighting) (holder resource.Address, claim string, err error) {
	for _, key := range slices.Sorted(maps.Keys(s.Claims)) {
		if slices.Contains(s.Record.Remote.Claims, key) {
			continue
		}
		if holder, err := n.Store.ClaimHolder(ctx, key); err != nil || holder != "" && holder != s.Record.Address() {
			return holder, s.Claims[key], err
		}
	}
	return "", "", nil
}

// CheckClaims turns a sighting into the refusal that its run would meet.
func (n *Runner) CheckClaims(ctx context.Context, s *Sighting) error {
	holder, claim, err := n.Rival(ctx, s)
	if holder == "" {
		return err
	}
	other, err := n.Store.Record(ctx, holder)
	s.Decision = heldBy(nameFor(s.Record, orUnused(other, holder)), claim)
	return err
}

// nameFor tells a team of no resource but its own.
func nameFor(r, other *state.Record) string {
	if team := r.Owner.Team(); team != "" && team != other.Owner.Team() {
		return "another owner's resource"
	}
	return string(other.Address())
}

func heldBy(holder, claim string) provider.Decision {
	return provider.Refuse("%s is already held by %s; delete or release that first", claim, holder)
}

// contest decides what becomes of a claim that another address holds.
func (o *round) contest(ctx context.Context, holder resource.Address, claim string) (*provider.Decision, error) {
	other, err := o.Store.Record(ctx, holder)
	switch {
	case err != nil:
		return nil, err
	case o.r.IsRenameOf(other) && other.Lease == nil:
		return nil, o.takeOver(ctx, other)
	case o.r.IsRenameOf(other), !other.Live():
	case !other.Deleting || !other.Busy():
		return new(heldBy(nameFor(o.r, other), claim)), nil
	}
	return new(provider.Wait(2*time.Second, "waiting for "+nameFor(o.r, orUnused(other, holder))+" to give up "+claim).UpTo(10 * time.Minute)), nil
}
