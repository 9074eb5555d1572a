// Command fleet measures templates and sweeps of large fleets, counts the table calls of a create,
// and prices a month and a registration from counted calls.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/bench/figure"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/shared/state"
)

var (
	runs      = figure.Count("runs", 3, "how often to time or measure each sweep")
	systems   = figure.Some("systems", "memory: the systems to sweep, each of which takes minutes to fill", []string{"rancher"}, "argocd", "rancher")
	latencies = figure.Latencies()
)

func main() {
	figure.Main(
		figure.Benchmark{Name: "calls", Run: tableCalls},
		figure.Benchmark{Name: "cost", Run: costs},
		figure.Benchmark{Name: "template", Run: templates},
		figure.Benchmark{Name: "tag", Run: tagToLastMember},
		figure.Benchmark{Name: "console", Run: firstPage},
		figure.Benchmark{Name: "clusters", Run: withSweepers(&[]string{"rancher"}, manyClusters)},
		figure.Benchmark{Name: "secrets", Run: withSweepers(&[]string{"rancher"}, othersSecrets)},
		figure.Benchmark{Name: "memory", Run: withSweepers(systems, scaleOf)},
		figure.Benchmark{Name: "large", Run: withSweepers(&[]string{"argocd", "rancher"}, largeSpecs)},
	)
}

// fleet is a sandbox that grows by documents of one sort.
type fleet struct {
	*sandbox.Sandbox
	document func(i int) string
	size     int
}

func newFleet(ctx context.Context, prefix string) (*fleet, error) {
	return newPagedFleet(ctx, prefix, 400)
}

// newPagedFleet is told how many of its records fill one of DynamoDB's pages of 1 MB.
func newPagedFleet(ctx context.Context, prefix string, pageSize int) (*fleet, error) {
	s, err := sandbox.Start(ctx, sandbox.Options{Prefix: prefix, InProcess: true, NoSchedules: true, PageSize: pageSize})
	if err != nil {
		return nil, err
	}
	return &fleet{Sandbox: s, document: func(i int) string { return registration(prefix, i) }}, s.Secrets.Put(prefix+"/inputs/fleet", "a-token")
}

func registration(prefix string, i int) string {
	return fmt.Sprintf(`{"kind":"argocd.Cluster","name":"c%d","spec":{"server":"https://c%[1]d.example.com","metadata":{"labels":{"env":"prod","team":"t%[1]d"}},
		"config":{"bearerToken":{"fromSecret":"%[2]s/inputs/fleet"}}}}`, i, prefix)
}

// projects has the fleet grow by projects in one cluster.
func (f *fleet) projects() {
	cluster := f.Rancher.AddCluster("fleet")
	f.document = func(i int) string {
		return fmt.Sprintf(`{"kind":"rancher.Project","name":"p%d","spec":{"clusterId":%q,"description":"Project %[1]d","labels":{"team":"t%[1]d"}}}`, i, cluster)
	}
}

func (f *fleet) growTo(ctx context.Context, size int) error {
	for f.size < size {
		f.Faults.Forget()
		for end := min(f.size+250, size); f.size < end; f.size++ {
			event := sim.Event{Source: "bench", DetailType: events.ApplyRequested, Time: time.Now(), Detail: []byte(f.document(f.size))}
			if err := f.PutEvent(ctx, f.Prefix, event); err != nil {
				return err
			}
		}
		for !f.Idle() {
			if err := ctx.Err(); err != nil {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	ready := 0
	for r, err := range f.Store.Records(ctx, "") {
		if err != nil {
			return err
		}
		if r.Status() == state.Ready {
			ready++
		}
	}
	if ready != size {
		return fmt.Errorf("%d of %d resources are Ready", ready, size)
	}
	return nil
}
