// Command argocd times registrations on a real Argo CD against bare POSTs to the
// same server. Functions run as warm processes, and waits at real speed.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/muster/muster/scripts/bench/figure"
	"github.com/muster/muster/scripts/internal/sandbox"
)

func main() {
	sandbox.ServeIfFunction()
	single := flag.Int("single", 21, "how often to time one cluster")
	fleet := flag.Int("fleet", 3, "how often to time 100 clusters")
	flag.Parse()
	if err := run(max(*single, 1), max(*fleet, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "argocd benchmark:", err)
		os.Exit(1)
	}
}

func run(single, fleet int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r := &rig{}
	defer r.close()
	if err := r.start(ctx); err != nil {
		return err
	}
	// Enough at once to start every process that the timed rounds use.
	if _, _, err := r.compare(ctx, 12, 1); err != nil {
		return err
	}
	for _, row := range []struct {
		work             string
		clusters, rounds int
		target           float64
	}{{"Event to Ready, one cluster", 1, single, 2}, {"100 clusters", 100, fleet, 1.1}} {
		muster, bare, err := r.compare(ctx, row.clusters, row.rounds)
		if err != nil {
			return err
		}
		ratio := muster.Over(bare)
		fmt.Printf("%s, real Argo CD %s\n  Muster      %v\n  bare POSTs  %v\n  %.2f times; at most %g: %s\n",
			row.work, r.version, muster, bare, ratio, row.target, figure.Verdict(ratio <= row.target))
	}
	return nil
}

// compare takes turns, so that both sides meet the same machine.
func (r *rig) compare(ctx context.Context, clusters, rounds int) (muster, bare figure.Times, err error) {
	for range rounds {
		for _, side := range []struct {
			times    *figure.Times
			register func(context.Context, []cluster) error
		}{{&bare, r.post}, {&muster, r.apply}} {
			took, err := r.time(ctx, clusters, side.register)
			if err != nil {
				return nil, nil, err
			}
			*side.times = append(*side.times, took)
		}
	}
	return muster, bare, nil
}

// time registers new clusters in an empty Argo CD, and checks that all are there.
func (r *rig) time(ctx context.Context, count int, register func(context.Context, []cluster) error) (time.Duration, error) {
	clusters, err := r.newClusters(count)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if err := register(ctx, clusters); err != nil {
		return 0, err
	}
	took := time.Since(start)
	if err := r.holds(ctx, count); err != nil {
		return 0, err
	}
	return took, r.empty(ctx)
}
