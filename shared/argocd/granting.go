package argocd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
)

// EKS throttles each account at about ten reads a second.
const clustersAtOnce = 4

// withGrant wraps the kind with what spec.access gives away inside a cluster:
// whether that is allowed, whether it would work, and what follows from it.
type withGrant struct{ cluster }

// grantObservation is an observation, and what is known of the grant that the document needs.
type grantObservation struct {
	observation
	kube.EntryStatus
	// roleRefused is the AWS connection's refusal of the role.
	roleRefused error
	// modeChange is read only for plans.
	modeChange []provider.Consequence
}

func (k withGrant) Observe(ctx context.Context, s *subject) (grantObservation, error) {
	seen, err := k.cluster.Observe(ctx, s)
	if err != nil {
		return grantObservation{}, err
	}
	p, err := k.checkGrant(ctx, s, seen)
	if err == nil {
		p.EntryStatus, err = k.entryStatus(ctx, s, seen)
	}
	return p, err
}

func (k withGrant) List(ctx context.Context, c connection.Connection, subjects []*subject) ([]provider.Observation[grantObservation], error) {
	observations, err := k.cluster.List(ctx, c, subjects)
	withGrants := make([]provider.Observation[grantObservation], len(observations))
	var group errgroup.Group
	group.SetLimit(clustersAtOnce)
	for i, listed := range observations {
		group.Go(func() error {
			if withGrants[i].Err = listed.Err; listed.Err == nil {
				withGrants[i].Seen, withGrants[i].Err = k.listGrant(ctx, subjects[i], listed.Seen)
			}
			return nil
		})
	}
	return withGrants, cmp.Or(err, group.Wait())
}

// neededGrant is desiredGrant for the location that was just observed.
func (k withGrant) neededGrant(s *subject, seen observation) grant {
	want := k.desiredGrant(s, seen.target)
	want.Endpoint = valueOf(seen.at).Server
	return want
}

func usesEKS(s *subject) bool { return !s.Deleting && valueOf(s.Spec.Access).EKS != nil }

// listGrant calls EKS only for a grant that is yet to be made, so a sweep of a healthy fleet never does.
func (k withGrant) listGrant(ctx context.Context, s *subject, seen observation) (grantObservation, error) {
	p, err := k.checkGrant(ctx, s, seen)
	want := k.neededGrant(s, seen)
	if err != nil || !usesEKS(s) || want.isEmpty() || want.isApplied(s.Memory.Grants) {
		return p, err
	}
	if s.NeedsForecast(events.ChangeAuthMode, false) {
		p.modeChange = k.reach.ChangeOfMode(ctx, targetFor(s, *s.Spec.Access))
	}
	// A plan may come before its cluster exists, and a sweep leaves the cause to a run.
	p.EntryStatus, _ = k.entryStatus(ctx, s, seen)
	return p, nil
}

// checkGrant asks whether the AWS connection allows the role that the grant is for.
func (k withGrant) checkGrant(ctx context.Context, s *subject, seen observation) (p grantObservation, err error) {
	p.observation = seen
	want := k.neededGrant(s, seen)
	if !usesEKS(s) || len(want.Roles) == 0 {
		return p, nil
	}
	role := want.Roles[0]
	if inOwnAccount := strings.Contains(valueOf(seen.at).ARN, ":"+connection.AccountOf(role)+":"); !inOwnAccount || !want.isApplied(s.Memory.Grants) {
		p.roleRefused, err = k.reach.CheckGrant(ctx, *s.Spec.Access.EKS, role)
	}
	return p, err
}

// entryStatus reads the access entry of the grant's role, unless a write is still to show.
func (k withGrant) entryStatus(ctx context.Context, s *subject, seen observation) (kube.EntryStatus, error) {
	roles := k.neededGrant(s, seen).Roles
	if !usesEKS(s) || len(roles) == 0 || s.Unconfirmed != "" {
		return kube.EntryStatus{}, nil
	}
	return k.reach.EntryStatusOf(ctx, targetFor(s, *s.Spec.Access), roles[0])
}

func (k withGrant) Next(s *subject, p grantObservation) provider.Decision {
	if s.Deleting || s.Spec.Access == nil {
		return k.cluster.Next(s, p.observation)
	}
	want := k.neededGrant(s, p.observation)
	applied := want.isApplied(s.Memory.Grants)
	if p.roleRefused != nil && (!applied || p.NoPolicy) {
		return provider.Refuse("%v", p.roleRefused)
	}
	if p.Obstacle != nil {
		return provider.Refuse("%v", p.Obstacle)
	}
	if applied && p.NoPolicy {
		s.Memory.Grants[indexOfGrant(s.Memory.Grants, want.Server)].Applied = false
	}
	consequences := append(newAdministrators(s, want, p.Foreign), p.modeChange...)
	d := k.cluster.Next(s, p.observation).Causing(consequences...)
	if p.roleRefused != nil {
		d = d.Warn("RoleUnlisted:"+want.Roles[0], fmt.Sprintf("%v. It keeps the rights that it was given earlier, until the document drops it", p.roleRefused))
	}
	return d
}

// newAdministrators names who gets rights that no earlier grant gave them.
func newAdministrators(s *subject, want grant, entryIsForeign bool) (all []provider.Consequence) {
	var had grant
	if i := indexOfGrant(s.Memory.Grants, want.Server); i >= 0 && s.Memory.Grants[i].Applied && s.Memory.Grants[i].Access.SameCluster(want.Access) {
		had = s.Memory.Grants[i]
	}
	if !slices.Contains(had.Scopes, clusterWide) && len(without(want.Scopes, had.Scopes)) > 0 {
		had.Accounts, had.Roles = nil, nil
	}
	if via := want.Access.Rancher; via != nil && len(had.Scopes) == 0 {
		message := fmt.Sprintf("Argo CD gets a token with all the rights that the user of connection rancher/%s has in cluster %s", via.ConnectionName(), via.ClusterID)
		if len(s.Spec.Namespaces) > 0 {
			message += ", which spec.namespaces does not narrow"
		}
		return append(all, provider.Showing(events.GrantAdmin, "%s", message))
	}
	where, access := "the cluster", want.Access.EKS
	if access != nil {
		where = "EKS cluster " + access.ClusterName
	}
	scope := where
	if len(s.Spec.Namespaces) > 0 {
		scope = "the namespaces " + strings.Join(want.Scopes, ", ") + " of " + where
	}
	makesEntries := access != nil && access.CreatesEntries()
	if len(without(want.Accounts, had.Accounts)) > 0 {
		all = append(all, provider.Showing(events.GrantAdmin, "a service account for Argo CD becomes administrator of %s", scope))
		if makesEntries && len(had.Scopes) == 0 {
			all = append(all, provider.Showing(events.GrantAdmin, "Muster's own role becomes administrator of %s, to make that account", where))
		}
	}
	for _, role := range without(want.Roles, had.Roles) {
		if makesEntries && !entryIsForeign {
			all = append(all, provider.Showing(events.GrantAdmin, "the role %s becomes administrator of %s", role, scope))
		}
	}
	return all
}
