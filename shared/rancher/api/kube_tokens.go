package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// KubeTokens is a collection of tokens in the Kubernetes API of Rancher's own cluster.
// Its methods give them in the form of /v3, without their secrets.
type KubeTokens struct{ path, idPrefix string }

var (
	// ExtTokens are the successors of /v3's tokens.
	ExtTokens = KubeTokens{"/k8s/clusters/local/apis/ext.cattle.io/v1/tokens", "ext/"}
	// AllUsersTokens are those of /v3, which itself shows a caller only their own.
	AllUsersTokens = KubeTokens{"/k8s/clusters/local/apis/management.cattle.io/v3/tokens", ""}
)

// IsExt tells a token of ExtTokens by its name.
func IsExt(name string) bool { return strings.HasPrefix(name, ExtTokens.idPrefix) }

func (k KubeTokens) pathOf(id string) string { return Path(k.path, strings.TrimPrefix(id, k.idPrefix)) }

func (k KubeTokens) asV3(stored Object) Object {
	id, fields := k.idPrefix+stored.Text("metadata", "name"), stored
	if k == ExtTokens {
		fields = stored.Object("spec")
	}
	return Object{
		"id": id, "name": id, "created": stored.Text("metadata", "creationTimestamp"), "clusterId": fields.Text("clusterName"),
		"description": fields.Text("description"), "ttl": fields.Number("ttl"), "enabled": fields["enabled"] != false,
		"userId": fields.Text("userId"), "expired": fields.Is("expired"), "expiresAt": fields.Text("expiresAt"),
	}
}

// Get gives nil for a token that is not there.
func (k KubeTokens) Get(ctx context.Context, c *Client, id string) (Object, error) {
	stored, err := c.Call(ctx, http.MethodGet, k.pathOf(id), nil)
	if err != nil {
		return nil, unlessMissing(err)
	}
	return k.asV3(stored), nil
}

// List gives the tokens that a label selector picks.
func (k KubeTokens) List(ctx context.Context, c *Client, selector string) (tokens []Object, err error) {
	answer, err := c.Call(ctx, http.MethodGet, k.path+"?"+url.Values{"labelSelector": {selector}}.Encode(), nil)
	for _, stored := range answer.Objects("items") {
		tokens = append(tokens, k.asV3(stored))
	}
	return tokens, err
}

// Delete revokes a token. One that is not there is no error.
func (k KubeTokens) Delete(ctx context.Context, c *Client, id string) error {
	_, err := c.Send(ctx, http.MethodDelete, k.pathOf(id), nil)
	return unlessMissing(err)
}

func unlessMissing(err error) error {
	if Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// CreateExtToken is CreateToken for ExtTokens.
func (c *Client) CreateExtToken(ctx context.Context, description string, life time.Duration) (Object, error) {
	stored, err := c.Call(ctx, http.MethodPost, ExtTokens.path, Object{
		"apiVersion": "ext.cattle.io/v1", "kind": "Token", "spec": Object{"description": description, "ttl": life.Milliseconds()},
	})
	if err != nil {
		return nil, err
	}
	token, secret := ExtTokens.asV3(stored), stored.Text("status", "value")
	if secret == "" {
		return nil, fmt.Errorf("the answer for the new token %s holds no secret", token.ID())
	}
	token["token"] = token.ID() + ":" + secret
	c.conceal(token.Text("token"), secret)
	return token, nil
}
