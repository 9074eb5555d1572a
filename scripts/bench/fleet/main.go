// Command fleet measures sweeps of large fleets, and prices a month and a
// registration from counted calls.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/shared/lifecycle"
)

func main() {
	ctx := context.Background()
	if err := errors.Join(costs(ctx), scale(ctx)); err != nil {
		log.Fatal(err)
	}
}

// fleet is a sandbox that grows by documents of one sort.
type fleet struct {
	*sandbox.Sandbox
	document func(i int) string
	size     int
}

func newFleet(ctx context.Context, prefix string) (*fleet, error) {
	s, err := sandbox.Start(ctx, sandbox.Options{Prefix: prefix, InProcess: true, NoSchedules: true, PageSize: 400})
	if err != nil {
		return nil, err
	}
	return &fleet{Sandbox: s, document: func(i int) string { return registration(prefix, i) }}, s.Secrets.Put(prefix+"/inputs/fleet", "a-token")
}

func registration(prefix string, i int) string {
	return fmt.Sprintf(`{"kind":"argocd.Cluster","name":"c%d","spec":{"server":"https://c%[1]d.example.com","metadata":{"labels":{"env":"prod","team":"t%[1]d"}},
		"config":{"bearerToken":{"fromSecret":"%[2]s/inputs/fleet"}}}}`, i, prefix)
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
			time.Sleep(10 * time.Millisecond)
		}
	}
	ready := 0
	for r, err := range f.Store.Records(ctx, "") {
		if err != nil {
			return err
		}
		if r.Status == lifecycle.Ready {
			ready++
		}
	}
	if ready != size {
		return fmt.Errorf("%d of %d resources are Ready", ready, size)
	}
	return nil
}
