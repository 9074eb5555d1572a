// Command migrate shows that the time and the memory of muster migrate grow in line with the state.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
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
	if len(os.Args) > 2 && os.Args[1] == launcher {
		launch(os.Args[2:])
		return
	}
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

// launcher, as the first argument, has this program run a command and print its peak of memory. A child
// of the benchmark itself would start with the peak of the process that made the states.
const launcher = "launch"

func launch(args []string) {
	command := exec.Command(args[0], args[1:]...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		log.Fatal(err)
	}
	// Linux counts in kilobytes, and macOS in bytes.
	megabytes := float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		megabytes /= 1024
	}
	fmt.Println(megabytes)
}

func migrate(ctx context.Context, program, state string, documents int) (took time.Duration, megabytes float64, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, 0, err
	}
	out := state + ".out"
	defer func() { _ = os.RemoveAll(out) }()
	var said strings.Builder
	command := exec.CommandContext(ctx, self, launcher, program, "migrate", state, "--out", out)
	command.Stderr = &said
	began := time.Now()
	peak, err := command.Output()
	if took = time.Since(began); err != nil || !strings.Contains(said.String(), fmt.Sprintf("\n%d documents written", documents)) {
		return 0, 0, errors.Join(err, fmt.Errorf("muster migrate did not write %d documents:\n%s", documents, &said))
	}
	_, err = fmt.Sscan(string(peak), &megabytes)
	return took, megabytes, err
}
