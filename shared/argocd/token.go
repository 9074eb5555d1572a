package argocd

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/resource"
)

const (
	day             = 24 * time.Hour
	defaultRotation = 90
)

// token is the last one of Muster's making that Argo CD is known to have taken. It holds no secret.
type token struct {
	// Owner is the service account or the Rancher cluster that it is for. It is empty until one is sent.
	Owner string `json:"owner,omitempty"`
	// Name is its Secret's or, in Rancher, its own. An account's first Secret has the account's name, and none here.
	Name string `json:"name,omitempty"`
	// Serial counts the replacements, so that no Secret's name comes twice.
	Serial int `json:"serial,omitempty"`
	// Made is zero for a token of a release that kept no date.
	Made    time.Time `json:"made,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Rotations is the count of requests that it was made at.
	Rotations int64 `json:"rotations,omitempty"`
	// Digest is the sentAnnotation that went with it.
	Digest string `json:"digest,omitempty"`
	// Spent says that others may exist, which are to be revoked once Argo CD shows this one.
	Spent bool `json:"spent,omitempty"`
	// Revoked says that its issuer no longer knows it.
	Revoked bool `json:"revoked,omitempty"`
	// OnSuspicion says that it replaced one that only seemed to be refused.
	OnSuspicion bool `json:"onSuspicion,omitempty"`
}

// stamp stands for the token among the hidden fields.
func (t token) stamp() string {
	if t.Name == "" {
		return t.Owner
	}
	return t.Owner + "#" + t.Name
}

// successor is the record of a token that is made now.
func (t token) successor(s *subject, owner string) token {
	return token{Owner: owner, Serial: t.Serial, Made: s.Now, Rotations: s.Rotations, Spent: t.Spent}
}

// issuer is where one grant's tokens come from.
type issuer interface {
	// issue gives a token that has been tried. It may be held itself, unless replace is set.
	issue(ctx context.Context, s *subject, held token, replace bool) (issued, error)
	// discard takes back an issued token that Argo CD has certainly not stored.
	discard(context.Context, token)
	isRevoked(context.Context, token) (bool, error)
	revokeAllBut(context.Context, token) error
}

// tokenOwner is empty for a grant that needs no token. Of a document's grant, there is one at most.
func (g grant) tokenOwner() string {
	switch {
	case g.Access.Rancher != nil:
		return "rancher " + g.Access.Rancher.ConnectionName() + "/" + g.Access.Rancher.ClusterID
	case len(g.Accounts) > 0:
		return g.Accounts[0]
	}
	return ""
}

// tokenStamp is the stamp of the token that a document's grant asks for.
func (g grant) tokenStamp(grants []grant) string {
	if i := indexOfGrant(grants, g.Server); i >= 0 && grants[i].Token.Owner == g.tokenOwner() {
		return grants[i].Token.stamp()
	}
	return g.tokenOwner()
}

// recogniseTokens gives a record to an account's first token where only its stamp tells
// of it: an earlier release sent it, or the reply to its write was lost.
func (m *memory) recogniseTokens() {
	sent := m.Sent[tokenField]
	for i, g := range m.Grants {
		if g.Token.Owner != sent && slices.Contains(g.Accounts, sent) {
			m.Grants[i].Token = token{Owner: sent, Serial: g.Token.Serial, Made: g.Token.Made, Rotations: g.Token.Rotations}
		}
	}
}

// rotationPeriod is zero where age is no reason to replace a token.
func rotationPeriod(spec Spec, access kube.Access) time.Duration {
	switch {
	case spec.RotateAfterDays != nil:
		return time.Duration(*spec.RotateAfterDays) * day
	case access.Kubeconfig != nil:
		return 0 // by then the kubeconfig itself has often expired
	}
	return defaultRotation * day
}

// isOld reports whether a token has had its time.
func (t token) isOld(s *subject, period time.Duration) bool {
	// As with Rancher's own kinds, a short-lived token gets two sweeps, or half its life.
	if life := t.Expires.Sub(t.Made); !t.Expires.IsZero() && t.Expires.Sub(s.Now) <= max(life/3, min(life/2, 2*sweepPeriod)) {
		return true
	}
	switch {
	case period == 0:
		return false
	case t.Made.IsZero():
		// A sweep stores nothing, so each token of unknown age has its own 24 hours in a cycle.
		hours := int64(min(max(period, 7*day), 30*day) / time.Hour)
		return (s.Now.Unix()/3600+lotOf(s))%hours < 24
	}
	return s.Now.Sub(t.Made) >= period
}

// makesToken is Spec.makesAccount for a document that may hold references.
func makesToken(doc resource.Document) bool {
	var spec struct {
		Access json.RawMessage
		Config struct{ AWSAuthConfig, ExecProviderConfig json.RawMessage }
	}
	_ = json.Unmarshal(doc.Spec, &spec) // the reader has checked it
	return spec.Access != nil && spec.Config.AWSAuthConfig == nil && spec.Config.ExecProviderConfig == nil
}
