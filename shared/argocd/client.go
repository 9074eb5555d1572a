package argocd

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rest"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/shell"
)

// largestAnswer is high because Argo CD does not page, and its lists are read an item at a time.
const largestAnswer = 1 << 30

// sessions keeps login tokens from one invocation to the next, by server and
// credentials: Argo CD spends most of a second on each login.
var sessions sync.Map

// client makes authenticated calls to Argo CD's API.
type client struct {
	server      rest.Client
	via         connection.Connection
	credentials connection.Credentials
	vault       *secrets.Vault
}

type request struct {
	doing string
	// needs is the action that a write must be allowed.
	needs string
	// object is the right that a call needs, if it is about anything but a cluster.
	object       *right
	method, path string
	query        url.Values
	body         any
	read         func(*json.Decoder) error
}

func (k cluster) openAPI(ctx context.Context, c connection.Connection) (*api, error) {
	credentials, err := k.services.Credentials(ctx, c)
	if err != nil {
		return nil, err
	}
	if credentials.Token == "" && (credentials.Username == "" || credentials.Password == "") {
		return nil, failure.Finalf("connection %s has no token, nor a username and password; store a token with: muster connect argocd %s --token-file FILE", c.Key(), shell.Quote(c.Name))
	}
	server := rest.Client{
		Name: "Argo CD", URL: strings.TrimRight(c.URL, "/"), HTTP: k.services.HTTPClient(c), Scrub: k.services.Secrets.Scrub, LargestAnswer: largestAnswer,
		UntrustedRemedy: "give Argo CD's CA with: muster connect argocd " + shell.Quote(c.Name) + " --ca-file FILE",
	}
	return &api{&client{server, c, credentials, k.services.Secrets}, map[right]bool{}}, nil
}

func (c *client) call(ctx context.Context, r request) error {
	if c.credentials.Token != "" {
		return c.send(ctx, r, trimValue(c.credentials.Token))
	}
	key := sha256.Sum256(encode.JSON([]string{c.via.URL, c.credentials.Username, c.credentials.Password}))
	if kept, ok := sessions.Load(key); ok {
		token, _ := kept.(string)
		c.vault.Conceal(token)
		if err := c.send(ctx, r, token); !errors.Is(err, errNotLoggedIn) {
			return err
		}
		sessions.Delete(key)
	}
	var session struct{ Token string }
	login := map[string]string{"username": c.credentials.Username, "password": c.credentials.Password}
	if err := c.send(ctx, request{doing: "log in", method: http.MethodPost, path: "/api/v1/session", body: login, read: into(&session)}, ""); err != nil {
		return err
	}
	c.vault.Conceal(session.Token)
	sessions.Store(key, session.Token)
	return c.send(ctx, r, session.Token)
}

func (c *client) send(ctx context.Context, r request, token string) error {
	call := rest.Request{
		Doing: r.doing, Method: r.method, Path: r.path, Token: token, Body: r.body,
		Refused: func(refusal *rest.Refusal) error { return c.refused(r, refusal) },
		Read: func(answer *rest.Answer) error {
			switch {
			case !strings.HasPrefix(answer.ContentType, "application/json"):
				return c.notArgoCD(r, "a page that is not JSON")
			case r.read == nil:
				return nil
			}
			return r.read(json.NewDecoder(answer))
		},
	}
	if len(r.query) > 0 {
		call.Path += "?" + r.query.Encode()
	}
	if r.needs != "" {
		// A write has no timeout of its own: it can take a minute, while Argo CD probes the cluster.
		return c.server.Do(ctx, call)
	}
	call.Timeout = provider.CallTimeout
	err := c.server.Do(ctx, call)
	if failure.InDoubt(err) {
		return failure.NoEffect(err)
	}
	return err
}
