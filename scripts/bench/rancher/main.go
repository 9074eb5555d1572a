// Command rancher races Muster against OpenTofu's rancher2 provider, on one Rancher stand-in and with waits at real speed.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"

	"github.com/muster/muster/scripts/bench/figure"
	"github.com/muster/muster/scripts/internal/sandbox"
)

const (
	applyTarget = 5
	sweepTarget = 20
)

func main() {
	sandbox.ServeIfFunction()
	projects := flag.Int("projects", 100, "how many projects to create")
	fleet := flag.Int("fleet", 1000, "how many projects to check")
	runs := flag.Int("runs", 5, "how often to time each, after one round to warm up")
	flag.Parse()
	if min(*projects, *fleet, *runs) < 1 {
		fmt.Fprintln(os.Stderr, "-projects, -fleet and -runs must be at least 1")
		os.Exit(1)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := race(ctx, fmt.Sprintf("Create %d Rancher projects", *projects), "tofu apply", applyTarget, *runs, creating(*projects))
	if err == nil {
		err = race(ctx, fmt.Sprintf("Check %d unchanged Rancher projects", *fleet), "tofu plan", sweepTarget, *runs, checking(*fleet))
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// race takes turns, so that a busy moment on the machine falls on both sides.
func race(ctx context.Context, title, rival string, target float64, runs int, prepare contest) error {
	t, err := openTrack(ctx)
	if err != nil {
		return err
	}
	defer t.close()
	ours, theirs, err := prepare(ctx, t)
	if err != nil {
		return err
	}
	var times [2]figure.Times
	for round := range runs + 1 {
		for side, lap := range []lap{ours, theirs} {
			took, err := lap(round)
			if err != nil {
				return err
			}
			if round > 0 {
				times[side] = append(times[side], took)
			}
		}
	}
	ratio := times[1].Over(times[0])
	fmt.Printf("%s\n  %-11s %s\n  %-11s %s\n  %.1f times faster; the target of %.0f is %s\n",
		title, "Muster", times[0], rival, times[1], ratio, target, figure.Verdict(ratio >= target))
	return nil
}
