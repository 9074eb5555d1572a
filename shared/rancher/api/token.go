package api

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/shared/failure"
)

// Tokens is the collection of the caller's own tokens.
const Tokens = "/v3/tokens"

// CreateToken makes a token, which a clusterID confines to that cluster. Rancher cuts a life of
// zero, or one too long, to its limit. The secret is in the answer, and nowhere ever after.
func (c *Client) CreateToken(ctx context.Context, description, clusterID string, life time.Duration) (Object, error) {
	body := Object{"type": "token", "description": description}
	if clusterID != "" {
		body["clusterId"] = clusterID
	}
	if life > 0 {
		body["ttl"] = life.Milliseconds()
	}
	token, err := c.Post(ctx, Tokens, body)
	if err != nil {
		return nil, err
	}
	_, secret, _ := strings.Cut(token.Text("token"), ":")
	if c.conceal(token.Text("token"), secret); secret == "" {
		return nil, fmt.Errorf("the answer for the new token %s holds no secret", token.ID())
	}
	if token.Text("clusterId") != clusterID {
		_ = c.Delete(ctx, Path(Tokens, token.ID())) // if this fails, nobody has its secret
		return nil, failure.Finalf("Rancher did not confine the new token to cluster %s, so it is not used", clusterID)
	}
	return token, nil
}
