package rancher

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

// replacing joins the description of a connection's token to the name of the one before.
const replacing = ", replacing "

// ownToken looks after the token in a connection. It keeps no state: a token's
// description says whose it is and which it replaces.
type ownToken struct{ services provider.Services }

func (o ownToken) description(c connection.Connection) string {
	d := o.services.Deployment
	return fmt.Sprintf("Muster connection %s (%s in %s %s)", c.Name, d.Prefix, d.Account, d.Region)
}

// The newer tokens are not in the /v3 API.
func isRenewable(client *api.Client) bool {
	return client.TokenName() != "" && !strings.HasPrefix(client.TokenName(), "ext/")
}

// renew stores a new token when the old one is due. The old one goes only in the
// next sweep, so that a step which has just read it is not refused.
func (o ownToken) renew(ctx context.Context, c connection.Connection) error {
	client, err := api.Open(ctx, o.services, c)
	if err != nil || !isRenewable(client) {
		return err
	}
	token, err := client.Get(ctx, managementPlace("token", client.TokenName()).path())
	switch {
	case err != nil:
		return fmt.Errorf("check Muster's own token: %w", err)
	case token == nil:
		return nil
	case !datesOf(token).due(o.services.Now()):
		return o.retire(ctx, client, c, token)
	}
	// The token that this one replaced may still be there, and is named nowhere else.
	if _, before, ok := strings.Cut(token.Text("description"), o.description(c)+replacing); ok {
		if err := revoke(ctx, client, []string{before}); err != nil {
			return err
		}
	}
	next := tokenRequest{Description: o.description(c) + replacing + token.ID(), TTL: token.Number("ttl") / 1000}
	if _, err := o.replace(ctx, client, client, c, next); err != nil {
		return fmt.Errorf("renew Muster's own token: %w", err)
	}
	return nil
}

// replace stores a token made by maker, unless the connection's has changed from
// old's meanwhile.
func (o ownToken) replace(ctx context.Context, old, maker *api.Client, c connection.Connection, next tokenRequest) (api.Object, error) {
	token, err := createToken(ctx, maker, next)
	if err != nil {
		return nil, err
	}
	if _, err := whoAmI(ctx, old.As(token.Text("token"))); err != nil {
		return nil, fmt.Errorf("try the new token: %w", err)
	}
	now, err := api.Open(ctx, o.services, c)
	if err != nil {
		return nil, err
	}
	if now.TokenName() != old.TokenName() {
		return nil, revoke(ctx, maker, []string{token.ID()})
	}
	credentials := encode.JSON(connection.StoredCredentials{Credentials: connection.Credentials{Token: token.Text("token")}, URL: c.URL})
	if err = o.services.Audit(ctx, c.Key(), "replacing its token"); err == nil {
		_, err = o.services.Secrets.Put(ctx, c.SecretName(o.services.Deployment.Prefix), string(credentials))
	}
	return token, err
}

// retire revokes the token that the connection's replaced, and any that a crash
// left unstored. One made to replace the present token may be about to be stored.
func (o ownToken) retire(ctx context.Context, client *api.Client, c connection.Connection, current api.Object) error {
	rest, ours := strings.CutPrefix(current.Text("description"), o.description(c))
	if !ours {
		return nil
	}
	tokens, err := client.List(ctx, allTokens.collection(), nil)
	if err != nil {
		return err
	}
	var spent []string
	for _, token := range tokens {
		itsRest, isOurs := strings.CutPrefix(token.Text("description"), o.description(c))
		if token.ID() != current.ID() && (rest == replacing+token.ID() || isOurs && itsRest != replacing+current.ID()) {
			spent = append(spent, token.ID())
		}
	}
	return revoke(ctx, client, spent)
}

// provide gives a connection a token of the admin's, unless it has one that works.
func (o ownToken) provide(ctx context.Context, client, admin *api.Client, c connection.Connection) error {
	works, err := tokenWorks(ctx, client)
	if err != nil || works {
		return err
	}
	token, err := o.replace(ctx, client, admin, c, tokenRequest{Description: o.description(c)})
	if err != nil || token == nil {
		return err
	}
	return o.retire(ctx, admin, c, token)
}

func (o ownToken) check(ctx context.Context, c connection.Connection) []provider.Check {
	failed := func(err error) []provider.Check { return []provider.Check{{Message: err.Error()}} }
	client, err := api.Open(ctx, o.services, c)
	if err != nil {
		return failed(err)
	}
	if _, err := client.As("").Send(ctx, http.MethodGet, "/ping", nil); err != nil {
		return failed(err)
	}
	if !client.HasToken() && c.Admin {
		return []provider.Check{{OK: true, Message: "the server answers; the connection has no token, and rancher.Bootstrap will give it one"}}
	}
	me, err := whoAmI(ctx, client)
	if err != nil {
		return failed(err)
	}
	v := newView(client, false)
	version, _, err := v.setting(ctx, "server-version")
	if err != nil {
		return failed(err)
	}
	findings := []provider.Check{{OK: true, Message: fmt.Sprintf("Rancher %s knows the token as that of %s (%s)", version, me.Text("username"), me.ID())}}
	if !isRenewable(client) {
		return append(findings, provider.Check{OK: true, Message: "Muster cannot renew an ext/ token: store another before it expires"})
	}
	token, err := v.read(ctx, managementPlace("token", client.TokenName()).path())
	if err != nil {
		return append(findings, failed(err)...)
	}
	if expires := datesOf(token).Expires; !expires.IsZero() {
		findings = append(findings, provider.Check{OK: true, Message: "the token expires on " + expires.Format(time.DateOnly) + ", and Muster renews it before then"})
	}
	return findings
}
