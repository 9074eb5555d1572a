package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/bench/figure"
	"github.com/muster/muster/scripts/bench/function"
)

func scale(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "muster-fleet")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	argocd, err := buildSweeper("argocd", dir)
	if err != nil {
		return err
	}
	rancher, err := buildSweeper("rancher", dir)
	if err != nil {
		return err
	}
	return errors.Join(manyClusters(ctx, rancher), othersSecrets(ctx, rancher), scaleOf(ctx, argocd), scaleOf(ctx, rancher))
}

// swept is a fleet of one system, and what its sweeps have taken.
type swept struct {
	*fleet
	calls, writes int
	cpu           figure.Times
	residentMB    int
}

func scaleOf(ctx context.Context, sweeper sweeper) error {
	var fleets []*swept
	for _, size := range []int{1000, 10000} {
		f, err := newFleet(ctx, fmt.Sprint("fleet", size))
		if err != nil {
			return err
		}
		defer f.Close()
		s := &swept{fleet: f}
		if err := s.fill(ctx, sweeper.system, size); err != nil {
			return err
		}
		fleets = append(fleets, s)
	}
	// The sizes take turns, so that a change in the machine's speed bears on both.
	for range 15 {
		for _, s := range fleets {
			if err := s.timeSweep(sweeper); err != nil {
				return err
			}
		}
	}
	fmt.Printf("No-change sweeps of %s: CPU time of the real binary, less its start-up\n", sweeper.system)
	for _, s := range fleets {
		fmt.Printf("  %5d resources: %v; %d calls to the server, %d table writes; %d MB resident, %s\n", s.size, s.cpu, s.calls, s.writes, s.residentMB, figure.Verdict(s.residentMB < 256))
	}
	ratio := fleets[1].cpu.Over(fleets[0].cpu)
	fmt.Printf("  10,000 against 1,000: %.1f times (target 12), %s\n", ratio, figure.Verdict(ratio <= 12))
	return nil
}

// fill grows the fleet, and counts the calls of one sweep.
func (s *swept) fill(ctx context.Context, system string, size int) error {
	if system == "rancher" {
		cluster := s.Rancher.AddCluster("fleet")
		s.document = func(i int) string {
			return fmt.Sprintf(`{"kind":"rancher.Project","name":"p%d","spec":{"clusterId":%q,"description":"Project %[1]d","labels":{"team":"t%[1]d"}}}`, i, cluster)
		}
	}
	if err := s.growTo(ctx, size); err != nil {
		return err
	}
	s.Faults.Forget()
	_, err := s.Invoke(functions.SweepOf(system), []byte("{}"))
	s.calls = s.Faults.On(system, "*").Count()
	s.writes = s.Faults.On("dynamodb", "PutItem").Count() + s.Faults.On("dynamodb", "TransactWriteItems").Count()
	return err
}

func (s *swept) timeSweep(sweeper sweeper) error {
	idle, err := function.Run(sweeper.binary, sweeper.row, nil)
	if err != nil {
		return err
	}
	sweep, err := sweeper.sweep(s.fleet)
	if err != nil {
		return err
	}
	s.cpu, s.residentMB = append(s.cpu, sweep.CPU-idle.CPU), max(s.residentMB, sweep.ResidentMB)
	return nil
}
