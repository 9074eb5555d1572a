package argocd

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
	rancher "github.com/muster/muster/shared/rancher/api"
)

// rancherIssuer makes tokens of a Rancher connection's user that work on one cluster alone.
type rancherIssuer struct {
	client *rancher.Client
	reach  kube.Reach
	grant  grant
	// mark ends the description of each of the grant's tokens, as Rancher drops a token's labels.
	mark string
}

func (k cluster) openRancher(ctx context.Context, s *subject, g grant) (rancherIssuer, error) {
	via, err := k.services.Connection(ctx, connection.Rancher, g.Access.Rancher.ConnectionName())
	if err != nil {
		return rancherIssuer{}, err
	}
	client, err := rancher.Open(ctx, k.services, via)
	mark := "[muster " + s.Mark.Nonce + "-" + encode.Digest(g.entryServer() + " " + g.tokenOwner())[:8] + "]"
	return rancherIssuer{client, k.reach, g, mark}, err
}

// Rancher shows a token's secret once, so every write of the config needs a new one.
func (r rancherIssuer) issue(ctx context.Context, s *subject, held token, _ bool) (issued, error) {
	id := r.grant.Access.Rancher.ClusterID
	endpoint, err := r.reach.Locate(ctx, targetFor(s, r.grant.Access))
	if err == nil {
		err = r.findCluster(ctx)
	}
	if err == nil {
		_, err = r.client.Send(ctx, http.MethodGet, rancher.Path("/k8s/clusters", id, "version"), nil)
	}
	if failure.WaitOf(err) > 0 && held.Owner != "" {
		// A registered cluster can be down for days, and sweeps try again at less cost than a wait.
		err = failure.NoEffect(err)
	}
	if err != nil {
		return issued{}, err
	}

	life := rotationPeriod(s.Spec, r.grant.Access) * 3 / 2
	made, err := r.client.CreateToken(ctx, "Argo CD, for "+s.Mark.Holder()+" "+r.mark, id, life)
	if failure.InDoubt(err) {
		err = failure.NoEffect(err) // Argo CD has not been written to, and a token that was made is found by its mark
	}
	if err != nil {
		return issued{}, fmt.Errorf("make a token for Rancher cluster %s: %w", id, err)
	}
	t := held.successor(s, r.grant.tokenOwner())
	t.Name, t.Spent = made.ID(), held.Spent || held.Owner != ""
	if ttl := made.Number("ttl"); ttl > 0 {
		t.Expires = s.Now.Add(time.Duration(ttl) * time.Millisecond)
	}
	if err := r.reach.Try(ctx, endpoint, made.Text("token")); err != nil {
		r.discard(ctx, t)
		return issued{}, err
	}
	return issued{token: made.Text("token"), ca: endpoint.CA, record: t}, nil
}

func (r rancherIssuer) findCluster(ctx context.Context) error {
	access := r.grant.Access.Rancher
	name := fmt.Sprintf("Rancher cluster %s (connection %s)", access.ClusterID, access.ConnectionName())
	switch found, err := r.client.Get(ctx, rancher.Path("/v3/clusters", access.ClusterID)); {
	case rancher.Status(err) == http.StatusForbidden:
		// Rancher takes the rights away with the cluster, and is a moment late in giving them.
		return fmt.Errorf("%s is gone, or the connection's user is no member of it: %w", name, err)
	case err != nil:
		return fmt.Errorf("read %s: %w", name, err)
	case found == nil || found.Removing():
		return failure.Finalf("%s %w; check the id, or delete this resource", name, kube.ErrGone)
	}
	return nil
}

// One that stays is revoked after the next write that works.
func (r rancherIssuer) discard(ctx context.Context, t token) {
	_ = r.client.Delete(ctx, rancher.Path(rancher.Tokens, t.Name))
}

func (r rancherIssuer) isRevoked(ctx context.Context, t token) (bool, error) {
	if err := r.findCluster(ctx); err != nil {
		return false, err
	}
	found, err := r.client.Get(ctx, rancher.Path(rancher.Tokens, t.Name))
	return err == nil && (found == nil || found.Removing() || found.Is("expired") || found["enabled"] == false), err
}

func (r rancherIssuer) revokeAllBut(ctx context.Context, keep token) error {
	tokens, err := r.client.List(ctx, rancher.Tokens, nil)
	if err != nil {
		return err
	}
	for _, t := range tokens {
		if t.ID() != keep.Name && strings.HasSuffix(t.Text("description"), r.mark) {
			if err := r.client.Delete(ctx, rancher.Path(rancher.Tokens, t.ID())); err != nil {
				return err
			}
		}
	}
	return nil
}

// revokeAll takes the known token by name, as the list can lag.
func (r rancherIssuer) revokeAll(ctx context.Context) error {
	if name := r.grant.Token.Name; name != "" {
		if err := r.client.Delete(ctx, rancher.Path(rancher.Tokens, name)); err != nil {
			return err
		}
	}
	return r.revokeAllBut(ctx, r.grant.Token)
}
