package argocd

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
)

// tokenTask is work on a grant's token alone. StepAddCluster does it, as in EKS the
// role of any other step would have to become the cluster's administrator too.
type tokenTask string

const (
	checkToken   tokenTask = "check"
	replaceToken tokenTask = "replace"
	// replaceSuspect is for a refusal that the token's issuer has not confirmed.
	replaceSuspect tokenTask = "replace-suspect"
	revokeOld      tokenTask = "revoke-old"
)

func (k cluster) tendToken(ctx context.Context, s *subject, args writeArgs) error {
	i := indexOfGrant(s.Memory.Grants, args.Server)
	if i < 0 {
		return failure.Finalf("no access to %s was recorded before its step", args.Server)
	}
	g := &s.Memory.Grants[i]
	from, err := k.issuerOf(ctx, s, *g)
	switch {
	case args.Token == checkToken:
		if err == nil {
			g.Token.Revoked, err = from.isRevoked(ctx, g.Token)
		}
		return k.endCheck(s, err)
	case err != nil:
		return err
	case args.Token == revokeOld:
		err = from.revokeAllBut(ctx, g.Token)
		g.Token.Spent = err != nil
		return err
	}
	if err := s.Connection.AllowsHost(hostOf(g.Server)); err != nil && g.isElsewhere() {
		return err
	}
	next, err := from.issue(ctx, s, g.Token, true)
	if err != nil {
		return err
	}
	if err := k.sendToken(ctx, s, g.Server, next); err != nil {
		return discardIfUnsent(ctx, from, next, err)
	}
	g.noteSent(s, next.record)
	g.Token.OnSuspicion = args.Token == replaceSuspect
	return nil
}

// keepTrying has sweeps come back to a refusal that nobody asked for. Otherwise the token
// would run out although the cause, such as the connection's own credentials, was put right.
func keepTrying(s *subject, args writeArgs, err error) error {
	i := indexOfGrant(s.Memory.Grants, args.Server)
	if failure.IsFinal(err) && args.Token != checkToken && i >= 0 && s.Memory.Grants[i].Token.Rotations >= s.Rotations {
		return failure.NoEffect(err)
	}
	return err
}

// endCheck lets a run go on past a cluster that is down or a kubeconfig that has expired, as Argo CD may well be working.
func (k cluster) endCheck(s *subject, err error) error {
	if errors.Is(err, kube.ErrGone) {
		return err
	}
	if err != nil {
		k.services.Log.Warn("could not check Argo CD's token", "address", s.Address, "error", k.services.Secrets.Scrub(err.Error()))
	}
	s.Memory.Checked = s.Now
	return nil
}

// issuerOf opens the issuer of the token that a grant holds.
func (k cluster) issuerOf(ctx context.Context, s *subject, g grant) (issuer, error) {
	if g.Access.Rancher != nil {
		return k.openRancher(ctx, s, g)
	}
	client, err := k.reach.Open(ctx, g.target(s))
	if err != nil {
		return nil, err
	}
	if !sameServer(client.Server, g.Endpoint) {
		return nil, errMoved(client.Endpoint)
	}
	return accountIssuer{account: accountIn(client, g.Token.Owner), reach: k.reach, grant: g}, nil
}

// sendToken changes an entry's token and none of its readable fields.
func (k cluster) sendToken(ctx context.Context, s *subject, server string, next issued) error {
	r, err := k.registry(ctx, s.Connection)
	if err != nil {
		return err
	}
	e, err := startingPoint(ctx, r, s, writeArgs{Server: server})
	if err != nil {
		return err
	}
	e.Config.BearerToken = next.token
	if e.secret == nil {
		// The API hides the CA, and replaces it with the token.
		writeCA(s, &e.Config.TLS, next.ca)
	}
	sent := provider.Stamps{tokenField: next.record.stamp()}
	if ca := stampOf(pemOf(string(e.Config.TLS.CAData))); ca != "" && caStamp(s.Spec, valueOf(s.Memory.Location)) != "" {
		sent[caField] = ca
	}
	e.Annotations[sentAnnotation] = sent.Digest()
	if err := unlessMissing(ctx, r, e, r.update(ctx, e, []string{"annotations", "config"})); err != nil {
		return fmt.Errorf("send the new token: %w", err)
	}
	s.Memory.Sent, s.Memory.Refused = sent, false
	return nil
}

// noteSent records the token that a write has just given to Argo CD.
func (g *grant) noteSent(s *subject, t token) {
	t.Digest = s.Memory.Sent.Digest()
	g.Token, s.Memory.Checked = t, s.Now
}

// discardIfUnsent gives err back. That a hub's write had no effect is not certain enough, as it is said of any that can be repeated.
func discardIfUnsent(ctx context.Context, from issuer, next issued, err error) error {
	if from != nil && (failure.IsFinal(err) || errors.Is(err, failure.ErrClusterDown)) {
		from.discard(ctx, next.record)
	}
	return err
}
