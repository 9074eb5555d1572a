// Package api calls Rancher over plain REST, and sorts its errors.
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rest"
)

const (
	callTimeout = 25 * time.Second
	// A page of 1,000 clusters with their status is some tens of megabytes.
	largestAnswer = 96 << 20
)

// Client calls one server as one user.
type Client struct {
	server   rest.Client
	token    string
	backoffs *backoffs
	conceal  func(...string)
	// patient clients sleep through a short Retry-After. A run leaves the wait to its workflow.
	patient bool
}

// Open makes a client with a connection's credentials, which may be empty.
func Open(ctx context.Context, services provider.Services, c connection.Connection) (*Client, error) {
	creds, err := services.Credentials(ctx, c)
	if err != nil {
		return nil, err
	}
	server := rest.Client{
		Name: "Rancher", URL: strings.TrimSuffix(strings.TrimRight(c.URL, "/"), "/v3"), HTTP: services.HTTPClient(c), Scrub: services.Secrets.Scrub,
		LargestAnswer: largestAnswer, UntrustedRemedy: "give the server's CA with muster connect --ca-file",
	}
	return &Client{server: server, token: tokenOf(creds), conceal: services.Secrets.Conceal, backoffs: provider.Note[backoffs](ctx, string(c.Key()))}, nil
}

func tokenOf(creds connection.Credentials) string {
	if creds.Token == "" && creds.AccessKey != "" {
		return strings.TrimSpace(creds.AccessKey) + ":" + strings.TrimSpace(creds.SecretKey)
	}
	return strings.TrimSpace(creds.Token)
}

// As gives a client for the same server with another token, or with none.
func (c *Client) As(token string) *Client {
	other := *c
	other.token = token
	return &other
}

// Patient gives a client whose reads sit out a short Retry-After, and are then made again.
func (c *Client) Patient() *Client {
	other := *c
	other.patient = true
	return &other
}

// URL is the server's address, without /v3.
func (c *Client) URL() string { return c.server.URL }

// HasToken is false for a connection that awaits Bootstrap.
func (c *Client) HasToken() bool { return c.token != "" }

// TokenName is the part of the client's token that is not secret.
func (c *Client) TokenName() string {
	name, _, whole := strings.Cut(c.token, ":")
	if !whole {
		return ""
	}
	return name
}

// Path joins segments under a fixed prefix, so that no id can lead elsewhere.
func Path(prefix string, segments ...string) string {
	escaped := []string{prefix}
	for _, segment := range segments {
		if segment == "" || segment == "." || segment == ".." {
			// A proxy would resolve these, and nothing in Rancher has such a name.
			segment = "(" + segment + ")"
		}
		escaped = append(escaped, url.PathEscape(segment))
	}
	return strings.Join(escaped, "/")
}

// Get reads one object, and gives nil for one that is certainly not there.
func (c *Client) Get(ctx context.Context, path string) (Object, error) {
	object, err := c.Call(ctx, http.MethodGet, path, nil)
	switch {
	case IsNotFound(err):
		return nil, nil
	case err == nil && object.ID() == "":
		return nil, fmt.Errorf("GET %s: the answer is not one of Rancher's objects; check the connection's URL", path)
	}
	return object, err
}

// Post creates an object.
func (c *Client) Post(ctx context.Context, path string, body Object) (Object, error) {
	object, err := c.Call(ctx, http.MethodPost, path, body)
	if err == nil && object.ID() == "" {
		return nil, fmt.Errorf("POST %s: the answer holds no id", path)
	}
	return object, err
}

// Put updates an object.
func (c *Client) Put(ctx context.Context, path string, body Object) (Object, error) {
	return c.Call(ctx, http.MethodPut, path, body)
}

// Act runs an action of an object or a collection.
func (c *Client) Act(ctx context.Context, path, action string, input Object) error {
	if input == nil {
		input = Object{}
	}
	_, err := c.Send(ctx, http.MethodPost, path+"?action="+action, input)
	return err
}

// Delete removes an object. One that is not there is no error.
func (c *Client) Delete(ctx context.Context, path string) error {
	if _, err := c.Send(ctx, http.MethodDelete, path, nil); !IsNotFound(err) {
		return err
	}
	return nil
}

// Call sends a request and decodes the answer, which may be empty.
func (c *Client) Call(ctx context.Context, method, path string, body Object) (Object, error) {
	raw, err := c.Send(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	var object Object
	if len(raw) > 0 && json.Unmarshal(raw, &object) != nil {
		return nil, fmt.Errorf("%s %s: the answer is not a JSON object; check the connection's URL", method, path)
	}
	return object, nil
}

// Send makes a request and gives the answer. It never repeats a write.
func (c *Client) Send(ctx context.Context, method, path string, body Object) (raw []byte, err error) {
	err = c.exchange(ctx, method, path, body, func(answer *rest.Answer) (err error) {
		raw, err = io.ReadAll(answer)
		return err
	})
	return raw, err
}

// exchange sends a request, and passes a successful answer to read. A GET first respects any backoff.
func (c *Client) exchange(ctx context.Context, method, path string, body Object, read func(*rest.Answer) error) error {
	if method != http.MethodGet {
		return c.once(ctx, method, path, body, read)
	}
	for cluster := clusterAt(path); ; {
		if err := c.backoffs.await(ctx, cluster, c.patient); err != nil {
			return err
		}
		// A call that the caller cut short says nothing of the server.
		if err := c.once(ctx, method, path, body, read); ctx.Err() != nil || !c.backoffs.record(cluster, err) {
			return err
		}
	}
}

func (c *Client) once(ctx context.Context, method, path string, body Object, read func(*rest.Answer) error) error {
	call := c.server.Scrub(method + " " + path)
	request := rest.Request{
		Doing: call, Method: method, Path: path, Token: c.token, Timeout: callTimeout, Read: read,
		Refused: func(r *rest.Refusal) error { return c.errorOf(call, r).sorted(r) },
	}
	if body != nil {
		request.Body = body
	}
	err := c.server.Do(ctx, request)
	if clusterAt(path) != wholeServer && ctx.Err() == nil && isTimeout(err) {
		return failure.ClusterDown(err)
	}
	return err
}
