package argocd

import (
	"context"
	"errors"
	"hash/crc32"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
)

// No list shows a cluster's CA, or whether its token works. A call for each cluster in each
// sweep would cost more than the sweeps themselves, so a fleet's clusters take turns.
const (
	sweepPeriod = 10 * time.Minute
	// A fleet up to smallFleet takes no turns, and a larger one about callsEachSweep at a time.
	smallFleet     = 10
	callsEachSweep = 4

	// EKS allows each account about ten reads a second.
	eksReadsASecond = 8
	// turnsTimeout leaves the sweep its time, whatever hangs.
	turnsTimeout = 45 * time.Second
	trialTimeout = 3 * time.Second
)

// cycleFor gives the number of sweeps in which each cluster has one turn: under a day's worth.
// It is prime, so that a schedule of several periods does not meet the same few each time.
func cycleFor(clusters int) int64 {
	if clusters <= smallFleet {
		return 1
	}
	for _, cycle := range []int{7, 13, 29, 59} {
		if clusters <= cycle*callsEachSweep {
			return int64(cycle)
		}
	}
	return 139
}

// lotOf spreads resources evenly, and stays the same for each.
func lotOf(s *subject) int64 { return int64(crc32.ChecksumIEEE([]byte(s.Mark.Nonce))) }

func hasTurn(s *subject, cycle int64) bool {
	return (s.Now.Unix()/int64(sweepPeriod/time.Second)+lotOf(s))%cycle == 0
}

// takeTurns adds to a sweep's observations what takes a call for each cluster. A call
// that fails adds nothing, and its cluster has another turn.
func (k cluster) takeTurns(ctx context.Context, subjects []*subject, observations []provider.Observation[observation]) {
	var fleet []int
	for i, s := range subjects {
		if seen := observations[i]; s.Purpose == provider.ForSweep && seen.Err == nil && (followsCA(s, seen.Seen) || canTry(s, seen.Seen) || canAsk(s, seen.Seen)) {
			fleet = append(fleet, i)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, turnsTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(clustersAtOnce)
	for _, i := range fleet {
		s, seen := subjects[i], &observations[i].Seen
		if provider.IsThorough(ctx) || hasTurn(s, cycleFor(len(fleet))) || seen.current.failsWith("x509:") {
			group.Go(func() error {
				k.readCA(ctx, s, seen)
				k.tryToken(ctx, s, seen)
				k.askIssuer(ctx, s, seen)
				return nil
			})
		}
	}
	_ = group.Wait()
}

// followsCA reports whether an entry's CA is the one that EKS gives.
func followsCA(s *subject, seen observation) bool {
	tls := s.Spec.Config.TLS
	return usesEKS(s) && !managed(s) && seen.current != nil && valueOf(seen.at).Stamp == accessStamp(s) && tls.CAData == "" && !valueOf(tls.Insecure)
}

// eksPace is shared by a sweep's reads in one AWS connection.
type eksPace struct {
	once    sync.Once
	limiter flowcontrol.RateLimiter
}

// readCA takes the bundle, which holds a successor long before that signs. A cluster at
// a new endpoint is another cluster, and is left to a run or to its enrollment.
func (k cluster) readCA(ctx context.Context, s *subject, seen *observation) {
	if !followsCA(s, *seen) {
		return
	}
	pace := provider.Note[eksPace](ctx, s.Spec.Access.EKS.ConnectionName())
	pace.once.Do(func() { pace.limiter = flowcontrol.NewTokenBucketRateLimiter(eksReadsASecond, smallFleet) })
	if pace.limiter.Wait(ctx) != nil {
		return
	}
	endpoint, err := k.reach.Locate(ctx, targetFor(s, *s.Spec.Access))
	if err != nil {
		k.services.Log.Warn("could not read a cluster's CA", "address", s.Address, "error", k.services.Secrets.Scrub(err.Error()))
	} else if sameServer(endpoint.Server, seen.at.Server) {
		seen.at = locationOf(s, endpoint)
	}
}

// canTry is true only through a hub, which shows the token that Argo CD holds.
func canTry(s *subject, seen observation) bool {
	g := heldGrant(s, seen.current)
	return g != nil && !s.Deleting && !g.isElsewhere() && seen.current.secret != nil && seen.current.Config.BearerToken != ""
}

// tryToken calls the cluster as Argo CD would, at the address that the token was made through.
func (k cluster) tryToken(ctx context.Context, s *subject, seen *observation) {
	if !canTry(s, *seen) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	config := seen.current.Config
	endpoint := kube.Endpoint{Server: heldGrant(s, seen.current).Endpoint, CA: config.TLS.CAData, ServerName: config.TLS.ServerName, Insecure: config.TLS.Insecure}
	seen.tokenRefused = errors.Is(k.reach.Try(ctx, endpoint, config.BearerToken), kube.ErrTokenRefused)
}

// canAsk leaves out EKS, where the sweep's role would need an access entry in each cluster.
func canAsk(s *subject, seen observation) bool {
	g := heldGrant(s, seen.current)
	return g != nil && !s.Deleting && g.Access.EKS == nil && !canTry(s, seen)
}

// askIssuer finds a revoked token that Argo CD has not met yet, as it has no Application there.
func (k cluster) askIssuer(ctx context.Context, s *subject, seen *observation) {
	if !canAsk(s, *seen) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	// A kubeconfig may well have expired, which says nothing of Argo CD's token.
	g := heldGrant(s, seen.current)
	if from, err := k.issuerOf(ctx, s, *g); err == nil {
		seen.tokenRefused, _ = from.isRevoked(ctx, g.Token)
	}
}
