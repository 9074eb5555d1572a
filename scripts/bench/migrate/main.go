// Command migrate shows that the time and the memory of muster migrate grow in line with the state.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/scripts/bench/figure"
)

var (
	sizes = figure.Sizes("resources", "how many resources the states have", 1000, 2500, 5000, 10_000)
	runs  = figure.Count("runs", 5, "how often to time each")
)

func main() {
	figure.Main(
		figure.Benchmark{Name: "terraform", Run: func(ctx context.Context) error { return measure(ctx, "A Terraform state", terraformState) }},
		figure.Benchmark{Name: "pulumi", Run: func(ctx context.Context) error { return measure(ctx, "A Pulumi stack", pulumiStack) }},
	)
}

// measure runs the real program, so that the memory is its own.
func measure(ctx context.Context, title string, state func([]object) any) error {
	dir, err := os.MkdirTemp("", "muster-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program := filepath.Join(dir, "muster")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", program, "github.com/muster/muster/scripts/muster").CombinedOutput(); err != nil {
		return fmt.Errorf("build the CLI: %w\n%s", err, out)
	}

	laps, megabytes, peaks := make([]figure.Lap, len(*sizes)), make([]float64, len(*sizes)), make([]float64, len(*sizes))
	for i, n := range *sizes {
		path := filepath.Join(dir, fmt.Sprint(n, ".json"))
		if megabytes[i], err = writeState(path, state(fleet(n))); err != nil {
			return err
		}
		laps[i] = func() (time.Duration, error) {
			took, peak, err := migrate(ctx, program, path, n)
			peaks[i] = max(peaks[i], peak)
			return took, err
		}
	}
	times, err := figure.InTurns(*runs, laps...)
	if err != nil {
		return err
	}
	fmt.Println(title + ", into documents")
	for i, n := range *sizes {
		fmt.Printf("  %6d resources, %5.1f MB: %v, at most %.0f MB of memory\n", n, megabytes[i], times[i], peaks[i])
	}
	last := len(*sizes) - 1
	growth := float64((*sizes)[last]) / float64((*sizes)[0])
	longer, larger := times[last].Over(times[0]), peaks[last]/peaks[0]
	fmt.Printf("  %.0f times the resources: %.1f times the time, %.1f times the memory; at most %.0f: %s\n",
		growth, longer, larger, 1.2*growth, figure.Verdict(max(longer, larger) <= 1.2*growth))
	return nil
}

func migrate(ctx context.Context, program, state string, documents int) (took time.Duration, megabytes float64, err error) {
	out := state + ".out"
	defer func() { _ = os.RemoveAll(out) }()
	command := exec.CommandContext(ctx, program, "migrate", state, "--out", out)
	began := time.Now()
	said, err := command.CombinedOutput()
	took = time.Since(began)
	if err != nil || !strings.Contains(string(said), fmt.Sprintf("\n%d documents written", documents)) {
		return 0, 0, fmt.Errorf("muster migrate did not write %d documents (%v):\n%s", documents, err, said) //nolint:errorlint // err may be nil
	}
	// Linux counts in kilobytes, and macOS in bytes.
	megabytes = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		megabytes /= 1024
	}
	return took, megabytes, nil
}
