package eks

import (
	"maps"
	"slices"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/kube"
)

// Cluster is what a test can see of one cluster.
type Cluster struct {
	ARN, Status, Endpoint, AuthenticationMode string
	Version, VPCID, OIDCIssuer                string
	// SigningCA is the PEM of the CA that a client must trust.
	SigningCA []byte
	// Entries lists the principals that have an access entry.
	Entries []string
	// API is nil until the cluster is active.
	API *kube.Cluster
}

// Add makes an active cluster that takes access entries, and sends no event.
func (s *Simulator) Add(account, region, name string, tags map[string]string) Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.add(sim.Caller{Account: account, Region: region}, request{Name: name, Tags: tags, AccessConfig: accessConfig{AuthenticationMode: apiOnly}})
	s.activate(c)
	return c.view()
}

// Remove makes a cluster vanish, and sends no event.
func (s *Simulator) Remove(arn string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.serving, s.clusters[arn].id)
	delete(s.clusters, arn)
}

// SetTags replaces a cluster's tags, and sends no event.
func (s *Simulator) SetTags(arn string, tags map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.clusters[arn].Tags)
	maps.Copy(s.clusters[arn].Tags, tags)
}

// Cluster looks at one cluster.
func (s *Simulator) Cluster(arn string) (Cluster, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, ok := s.clusters[arn]
	if !ok {
		return Cluster{}, false
	}
	return c.view(), true
}

func (c *cluster) view() Cluster {
	return Cluster{
		ARN: c.ARN, Status: c.Status, Endpoint: c.Endpoint, AuthenticationMode: c.AccessConfig.AuthenticationMode,
		Version: c.Version, VPCID: c.Network.VPCID, OIDCIssuer: c.Identity.OIDC.Issuer,
		Entries: slices.Sorted(maps.Keys(c.entries)), API: c.api, SigningCA: c.signingCA,
	}
}
