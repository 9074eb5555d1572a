package rancher

import (
	"context"
	"crypto/rand"
	"errors"
	"github.com/muster/muster/shared/secrets"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

const adminUser = "admin"

// do runs the whole of Bootstrap, and can start again after a crash anywhere:
// each secret is stored before the server depends on it.
func (k bootstraps) do(ctx context.Context, client *api.Client, step provider.Step, s *subject) error {
	password, err := k.newPassword(ctx, s)
	if err != nil {
		return err
	}
	admin, err := k.becomeAdmin(ctx, client, s, password)
	if err != nil {
		return err
	}
	if err := (ownToken{k.services}).provide(ctx, client, admin, s.Connection); err != nil {
		return err
	}
	if !step.UpkeepOnly {
		if err := writeSettings(ctx, admin, s.Spec); err != nil {
			return err
		}
	}
	if passwordIsDue(s) {
		if err := setOwnPassword(ctx, admin, password); err != nil {
			return err
		}
		s.Memory.Stamps.Record("password", s.SecretStamp(secretIn(s.Spec, "password")))
	}
	// The login's token and those of earlier tries bear the mark too.
	marked, err := observeTokens(ctx, newView(admin, false), s)
	if err == nil {
		err = revoke(ctx, admin, marked.others)
	}
	s.Memory.Token.Issuing = err != nil
	return err
}

// newPassword gives the document's password, or one that is made once and kept.
func (k bootstraps) newPassword(ctx context.Context, s *subject) (string, error) {
	if ref := secretIn(s.Spec, "password"); ref != nil {
		password, err := s.ReadSecret(ctx, *ref)
		return strings.TrimSpace(password), err
	}
	if passwordIsDue(s) {
		if _, _, err := k.services.Secrets.Create(ctx, k.outputName(s, outputPassword), rand.Text()); err != nil {
			return "", err
		}
	}
	password, err := k.readOutput(ctx, s, outputPassword)
	if err == nil && password == "" && passwordIsDue(s) {
		err = secrets.NotYet(k.outputName(s, outputPassword))
	}
	return password, err
}

func (k bootstraps) readOutput(ctx context.Context, s *subject, output string) (string, error) {
	value, found, err := k.services.Secrets.Get(ctx, k.outputName(s, output))
	if found {
		conceal(k.services, value.Text)
		put(&s.Memory.SecretOutputs, output, value.ARN)
	}
	return value.Text, err
}

// becomeAdmin gives a client with the stored token, first making one if need be.
func (k bootstraps) becomeAdmin(ctx context.Context, client *api.Client, s *subject, password string) (*api.Client, error) {
	stored, err := k.readOutput(ctx, s, outputToken)
	if err != nil {
		return nil, err
	}
	admin := client.As(stored)
	switch works, err := tokenWorks(ctx, admin); {
	case err != nil:
		return nil, err
	case works && admin.TokenName() == s.Memory.Token.ID && !tokenIsDue(s):
		return admin, nil
	case !works:
		if admin, err = k.logIn(ctx, client, s, password); err != nil {
			return nil, err
		}
	}
	err = k.issue(ctx, admin, s, bootstrapTokenRequest(s.Spec), func(token string) error {
		admin = client.As(token)
		return k.storeOutput(ctx, s, outputToken, token)
	})
	s.Memory.Token.Issuing = true
	return admin, err
}

func tokenWorks(ctx context.Context, client *api.Client) (bool, error) {
	if client.TokenName() == "" {
		return false, nil
	}
	_, err := whoAmI(ctx, client)
	if api.Status(err) == http.StatusUnauthorized {
		return false, nil
	}
	return err == nil, err
}

func whoAmI(ctx context.Context, client *api.Client) (api.Object, error) {
	answer, err := client.Call(ctx, http.MethodGet, "/v3/users?me=true", nil)
	if err != nil {
		return nil, err
	}
	users := answer.Objects("data")
	if i := slices.IndexFunc(users, flagged("me")); i >= 0 {
		return users[i], nil
	}
	return nil, errors.New("the server does not say whose the token is; check the connection's URL")
}

// logIn tries the new password before the first, as a crash may have come after the change.
func (k bootstraps) logIn(ctx context.Context, client *api.Client, s *subject, password string) (*api.Client, error) {
	first := adminUser
	generated, err := k.readOutput(ctx, s, outputPassword)
	if ref := secretIn(s.Spec, "currentPassword"); ref != nil && err == nil {
		first, err = s.ReadSecret(ctx, *ref)
	}
	if err != nil {
		return nil, err
	}
	for _, candidate := range slices.Compact([]string{password, generated, strings.TrimSpace(first)}) {
		if candidate == "" {
			continue
		}
		login := api.Object{"type": "localProvider", "username": adminUser, "password": candidate, "description": tokenRequest{Description: "Login"}.marked(s).Description}
		session, err := client.As("").Call(ctx, http.MethodPost, "/v1-public/login", login)
		if api.Status(err) == http.StatusNotFound {
			session, err = client.As("").Call(ctx, http.MethodPost, "/v3-public/localProviders/local?action=login", login)
		}
		if api.Status(err) != http.StatusUnauthorized {
			conceal(k.services, session.Text("token"))
			return client.As(session.Text("token")), err
		}
	}
	// Not final: a server that is still starting refuses the right password too.
	return nil, failure.NoEffect(errors.New(
		"the admin's login was refused; give the present password as spec.currentPassword (a new server keeps it in the Secret cattle-system/bootstrap-secret)"))
}

func writeSettings(ctx context.Context, admin *api.Client, spec api.Object) error {
	_, changes, err := settingChanges(ctx, newView(admin, false), spec)
	for _, change := range changes {
		if err == nil {
			err = putValue(ctx, admin, managementPlace("setting", change.setting), change.want)
		}
	}
	return err
}

func setOwnPassword(ctx context.Context, admin *api.Client, password string) error {
	me, err := whoAmI(ctx, admin)
	if err != nil {
		return err
	}
	return admin.Act(ctx, managementPlace("user", me.ID()).path(), "setpassword", api.Object{"newPassword": password})
}
