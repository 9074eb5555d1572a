package argocd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
)

// addCluster does what `argocd cluster add` does. Rights are added before the
// entry is written and taken away after it, so Argo CD never lacks one that it uses.
func (k cluster) addCluster(ctx context.Context, s *subject, args writeArgs) error {
	want, i := k.desiredGrant(s, args.Server), indexOfGrant(s.Memory.Grants, args.Server)
	if i < 0 {
		return failure.Finalf("no access to %s was recorded before its step", args.Server)
	}
	had, target := s.Memory.Grants[i], targetFor(s, want.Access)

	var client *kube.Client
	var endpoint kube.Endpoint
	var err error
	if len(had.Accounts) == 0 {
		endpoint, err = k.reach.Locate(ctx, target)
	} else if client, err = k.reach.Open(ctx, target); err == nil {
		endpoint = client.Endpoint
	}
	if err != nil {
		return err
	}
	if !sameServer(endpoint.Server, want.Endpoint) {
		return errMoved(endpoint)
	}

	var source issuer
	switch {
	case args.Config && want.Access.Rancher != nil:
		source, err = k.openRancher(ctx, s, want)
	case len(want.Accounts) == 0:
	case args.Config:
		source = accountIssuer{accountIn(client, want.Accounts[0]), k.reach, want, true}
	default:
		err = accountIn(client, want.Accounts[0]).make(ctx, want.Scopes, s.Mark)
	}
	from := issued{ca: endpoint.CA}
	if err == nil && source != nil {
		from, err = source.issue(ctx, s, had.Token, had.Token.Revoked || s.Memory.Refused)
	}
	if err != nil {
		return err
	}
	var noEntry error
	for _, role := range want.Roles {
		// aws-auth may let the role in, but AWS's managed Argo CD needs the entry.
		if err := k.reach.Grant(ctx, target, role, s.Spec.Namespaces); errors.Is(err, kube.ErrConfigMapOnly) && !managed(s) {
			noEntry = err
		} else if err != nil {
			return err
		}
	}
	switch err := discardIfUnsent(ctx, source, from, k.write(ctx, s, args, from)); {
	case errors.Is(err, errTargetRefuses) && noEntry != nil:
		return failure.Finalf("%w: %w, or map it in the aws-auth ConfigMap", errTargetRefuses, noEntry)
	case errors.Is(err, errTargetRefuses) && !want.isEmpty():
		return failure.NoEffect(err) // a new access entry takes a moment to apply
	case err != nil:
		return err
	}

	if source != nil {
		s.Memory.Grants[i].noteSent(s, from.record)
	} else if args.Config {
		s.Memory.Grants[i].Token = token{}
	}
	if err := k.prune(ctx, s, client, had, want); err != nil {
		return err
	}
	if want.Applied = true; want.tokenOwner() != "" {
		want.Token = s.Memory.Grants[i].Token
	}
	s.Memory.Grants[i] = want
	return nil
}

// errMoved keeps one cluster's token from being registered for another.
func errMoved(to kube.Endpoint) error {
	return failure.NoEffect(fmt.Errorf("spec.access now leads to %s", to.Server))
}

// prune removes what had lists and want does not.
func (k cluster) prune(ctx context.Context, s *subject, client *kube.Client, had, want grant) error {
	if err := removeAccounts(ctx, client, without(had.Accounts, want.Accounts), had.Scopes); err != nil {
		return err
	}
	for _, id := range want.Accounts {
		if err := accountIn(client, id).removeRoles(ctx, without(had.Scopes, want.Scopes)); err != nil {
			return err
		}
	}
	if want.Access.EKS == nil {
		return k.reach.Release(ctx, targetFor(s, had.Access))
	}
	for _, role := range without(had.Roles, want.Roles) {
		if err := k.reach.Revoke(ctx, targetFor(s, want.Access), role); err != nil {
			return err
		}
	}
	return nil
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}

// revokeAccess removes a grant that no entry uses any more. A cluster that is
// dead, or will not let Muster in, holds up nothing: the outcome says what is left.
func (k cluster) revokeAccess(ctx context.Context, s *subject, server string) error {
	i := indexOfGrant(s.Memory.Grants, server)
	if i < 0 {
		return nil
	}
	g := &s.Memory.Grants[i]
	err := k.revoke(ctx, s, *g)
	switch g.Failures++; {
	case err == nil, errors.Is(err, kube.ErrGone), errors.Is(err, kube.ErrCreating):
	case failure.WaitOf(err) > 0, !failure.IsFinal(err) && g.Failures <= min(revokeRetries, s.Connection.RetryLimit()):
		return err
	case g.isEmpty():
	default:
		left := fmt.Sprintf("left behind: %s (%s)", g, k.services.Secrets.Scrub(err.Error()))
		s.Memory.Left = append(s.Memory.Left[max(0, len(s.Memory.Left)-maxAttempts):], left)
	}
	s.Memory.Grants = slices.Delete(s.Memory.Grants, i, i+1)
	return nil
}

// revokeRetries tells a dead cluster from a moment's trouble.
const revokeRetries = 2

func (k cluster) revoke(ctx context.Context, s *subject, g grant) error {
	if g.Access.Rancher != nil {
		tokens, err := k.openRancher(ctx, s, g)
		if err != nil {
			return err
		}
		return tokens.revokeAll(ctx)
	}
	target := g.target(s)
	endpoint, err := k.reach.Locate(ctx, target)
	switch moved := !sameServer(endpoint.Server, g.Endpoint); {
	case err != nil:
		return err
	case moved && g.Access.EKS != nil:
		return nil // rebuilt under its name: the access entries there are the new registration's
	case moved:
		return failure.Finalf("its kubeconfig now leads to %s", endpoint.Server)
	}
	if len(g.Accounts) > 0 {
		var client *kube.Client
		if client, err = k.reach.Open(ctx, target); err == nil {
			err = removeAccounts(ctx, client, g.Accounts, g.Scopes)
		}
		if failure.WaitOf(err) > 0 {
			return err // the step's own access entry is not in force yet
		}
	}
	if slices.ContainsFunc(s.Memory.Grants, func(other grant) bool {
		return other.Server != g.Server && other.Access.EKS != nil && other.Endpoint == g.Endpoint
	}) {
		return err // another spelling of this server uses the same access entries
	}
	return errors.Join(err, k.reach.Release(ctx, target))
}
