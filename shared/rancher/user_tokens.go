package rancher

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

const tokenUserLabel = "authn.management.cattle.io/token-userId"

// userTokens is the kind CustomUserToken. Rancher makes a token only for its caller, so the user logs in
// for that. Looking and revoking are done as the connection's user, and need no password.
type userTokens struct{ engine }

func (k userTokens) observe(ctx context.Context, v *view, s *subject) (seen tokenObservation, err error) {
	switch seen.refusal = k.forbidden(s, s.Spec); {
	case seen.refusal != "", isRetained(s):
		return seen, nil
	case s.Imported:
		seen.tokens.current, err = api.AllUsersTokens.Get(ctx, v.client, s.Import)
		return seen, err
	}
	if username := s.Spec.Text("username"); !s.Deleting {
		users, err := v.search(ctx, managementPlace("user", ""), map[string]string{"username": username})
		switch {
		case err != nil:
			return seen, err
		case len(users) == 0 && !v.bulk:
			seen.refusal = fmt.Sprintf("there is no local user %q; take spec.username from the output of a rancher.User", username)
			return seen, nil
		case len(users) > 0 && !slices.Contains(s.Memory.TokenHolders, users[0].ID()):
			s.Memory.TokenHolders = append(s.Memory.TokenHolders, users[0].ID())
		}
	}
	if s.Memory.Token == (storedToken{}) || len(s.Memory.TokenHolders) == 0 {
		return seen, nil
	}
	held, err := api.AllUsersTokens.List(ctx, v.client, fmt.Sprintf("%s in (%s)", tokenUserLabel, strings.Join(s.Memory.TokenHolders, ",")))
	for _, token := range held {
		if _, nonce := splitMark(token); token.ID() == s.Memory.Token.ID {
			seen.tokens.current = token
			s.SawMark()
		} else if nonce == s.Mark.Nonce {
			seen.tokens.others = append(seen.tokens.others, token.ID())
		}
	}
	return seen, err
}

func (k userTokens) next(s *subject, seen tokenObservation) proposal {
	token := seen.tokens.current
	switch {
	case !s.Imported || seen.refusal != "":
		return tokens(k).next(s, seen)
	case s.Deleting && (s.OnDelete == resource.Retain || s.ID == ""):
		return propose(provider.Retain(s.Import + " is retained"))
	case s.Deleting:
		return propose(nextInCleanUp(s, seen.tokens, provider.Done("revoked")))
	case token == nil:
		return propose(provider.Refuse("there is no token %s to import; declare a new one, without import", s.Import))
	}
	s.ID = token.ID()
	asDeclared(token)
	p := propose(provider.Done("token " + s.ID + " is imported, so it has no secret outputs and is not renewed"))
	p.Outputs = k.outputs(allTokens.of(token), k.properties().Read(token))
	return p
}

func (k userTokens) do(ctx context.Context, client *api.Client, step provider.Step, s *subject) error {
	switch step.Name {
	case StepIssueToken:
		return k.issueAsUser(ctx, client, s)
	case StepRevokeTokens:
		return provider.WithArgs(step, func(ids []string) error {
			for _, id := range ids {
				if err := api.AllUsersTokens.Delete(ctx, client, id); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return k.engine.do(ctx, client, step, s)
}

// issueAsUser leaves its session open. That bears the mark, and goes with the old token.
func (k userTokens) issueAsUser(ctx context.Context, client *api.Client, s *subject) error {
	password, err := s.ReadSecret(ctx, property.RefOf(s.Spec["password"]))
	if err != nil {
		return hadNoEffect(err)
	}
	user, err := k.openSession(ctx, client, s, s.Spec.Text("username"), strings.TrimSpace(password))
	if status := api.Status(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return failure.Finalf("Rancher refused the login of %s; check spec.password, and that the user is enabled", s.Spec.Text("username"))
	}
	if err != nil {
		return err
	}
	return tokens(k).issueAsOutputs(ctx, user, s)
}
