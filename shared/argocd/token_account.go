package argocd

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
)

// accountLabel is on each of an account's token Secrets, so that one that a crash left can be found.
const accountLabel = "muster.dev/account"

// accountIssuer makes the tokens of a service account, each in a Secret of its own.
type accountIssuer struct {
	account
	reach kube.Reach
	grant grant
	// setsRoles is false in a rotation, which leaves an account's roles as they are.
	setsRoles bool
}

func (a accountIssuer) secret(t token) kube.Ref {
	ref := a.ref("Secret")
	ref.Name = cmp.Or(t.Name, a.name)
	return ref
}

func (a accountIssuer) issue(ctx context.Context, s *subject, held token, replace bool) (issued, error) {
	_, exists, err := a.client.Get(ctx, a.ref("ServiceAccount"))
	if err != nil {
		return issued{}, err
	}
	t, err := a.choose(ctx, s, held, replace, exists)
	if err != nil {
		return issued{}, err
	}
	secret := object(a.secret(t), map[string]any{"type": "kubernetes.io/service-account-token"})
	secret.SetAnnotations(map[string]string{"kubernetes.io/service-account.name": a.name})
	secret.SetLabels(map[string]string{accountLabel: a.name})
	var scopes []string
	if a.setsRoles || !exists {
		scopes = a.grant.Scopes
	}
	if err := a.make(ctx, scopes, s.Mark, secret); err != nil {
		return issued{}, err
	}
	text, _, err := a.read(ctx, t)
	if err != nil {
		return issued{}, err
	}
	if text == "" {
		return issued{}, failure.Busy(fmt.Errorf("waiting for Kubernetes to put a token in %s", a.secret(t)), time.Second)
	}
	return issued{token: text, ca: a.client.CA, record: t}, a.prove(ctx, s, held, text)
}

// choose never makes a Secret again under the name of one that has gone. Kubernetes signs
// no date into these tokens, so that could bring back the very token that was revoked.
func (a accountIssuer) choose(ctx context.Context, s *subject, held token, replace, accountExists bool) (token, error) {
	next := held.successor(s, a.id())
	if held.Owner != a.id() {
		if held, replace = next, false; !accountExists {
			return next, nil
		}
	}
	if !replace {
		if _, found, err := a.read(ctx, held); err != nil || found {
			return held, err
		}
	}
	next.Serial, next.Spent = next.Serial+1, true
	next.Name = a.name + "-" + encode.Digest(fmt.Sprint(s.Mark.Nonce, next.Serial))[:6]
	return next, nil
}

func (a accountIssuer) read(ctx context.Context, t token) (text string, found bool, err error) {
	secret, found, err := a.client.Get(ctx, a.secret(t))
	if !found {
		return "", false, err
	}
	encoded, _, _ := unstructured.NestedString(secret.Object, "data", "token")
	decoded, _ := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), true, nil
}

func (a accountIssuer) prove(ctx context.Context, s *subject, held token, text string) error {
	err := a.reach.Try(ctx, a.client.Endpoint, text)
	id := kube.RancherIDOf(a.client.Server)
	switch {
	case a.grant.isElsewhere() && (s.Connection.Hub == nil || held.Owner == ""):
		// Muster's own way in may be a gateway that knows no service account. Argo CD's
		// API tries the token where it counts, and a first token puts nothing at stake.
		return nil
	case id == "" || !errors.Is(err, kube.ErrTokenRefused):
		return err
	case held.Owner == "":
		if err := removeAccounts(ctx, a.client, []string{a.id()}, a.grant.Scopes); err != nil {
			return err
		}
		if err := a.turnToProxy(ctx, s, id); err != nil {
			return err
		}
	}
	return failure.Finalf("the kubeconfig leads through Rancher, which refuses a service account's token, and Muster does not give Argo CD the kubeconfig's own; "+
		"write access: {rancher: {clusterId: %s}}, or give the cluster's own address as spec.server, with its CA", id)
}

// The next try takes the same Secret.
func (accountIssuer) discard(context.Context, token) {}

func (a accountIssuer) isRevoked(ctx context.Context, t token) (bool, error) {
	text, found, err := a.read(ctx, t)
	if err != nil || !found || text == "" || a.grant.isElsewhere() {
		return err == nil && text == "", err
	}
	if err = a.reach.Try(ctx, a.client.Endpoint, text); errors.Is(err, kube.ErrTokenRefused) {
		return true, nil
	}
	return false, err
}

func (a accountIssuer) revokeAllBut(ctx context.Context, keep token) error {
	secrets, err := a.client.List(ctx, a.ref("Secret"), accountLabel+"="+a.name)
	if err != nil {
		return err
	}
	// An earlier release put no label on the first.
	names := []string{a.name}
	for _, secret := range secrets {
		names = append(names, secret.GetName())
	}
	for _, name := range without(sortedSet(names), []string{a.secret(keep).Name}) {
		if err := a.delete(ctx, a.secret(token{Name: name})); err != nil {
			return err
		}
	}
	return nil
}
