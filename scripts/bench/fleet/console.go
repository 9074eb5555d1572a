package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/scripts/bench/figure"
	"github.com/muster/muster/scripts/bench/user"
	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/state"
)

var (
	consoleSizes = figure.Sizes("shown", "console: how many resources, six to a cluster; at least 300", 1000, 10000)
	consoleRuns  = figure.Count("opens", 11, "console: how often to open each")
)

// firstPage times muster ui from its start until the fleet's page has its rows, and then until it has its totals.
func firstPage(ctx context.Context) error {
	var fleets []*enrolled
	for _, size := range *consoleSizes {
		e, err := newCopied(ctx, size)
		if err != nil {
			return err
		}
		defer e.Close()
		fleets = append(fleets, e)
	}
	for _, latency := range *latencies {
		var laps []figure.Lap
		for _, e := range fleets {
			e.SetLatency(bool(latency))
			laps = append(laps,
				func() (time.Duration, error) { return e.openConsole(ctx, "") },
				func() (time.Duration, error) { return e.openConsole(ctx, `id="totals"`) },
				func() (time.Duration, error) {
					return user.Command{Line: "status", Says: fmt.Sprint(e.clusters*eachCluster+2, " Ready")}.Time(ctx, e.Sandbox)
				})
		}
		times, err := figure.InTurns(*consoleRuns, laps...)
		if err != nil {
			return err
		}
		fmt.Printf("From the start of muster ui, %s\n", latency)
		for i, e := range fleets {
			fmt.Printf("  %5d resources: the first page %v; its totals %v; muster status %v\n", e.clusters*eachCluster+2, times[3*i], times[3*i+1], times[3*i+2])
			if ratio := times[3*i].Over(times[0]); i > 0 {
				fmt.Printf("    the first page takes %.2f times as long%s\n", ratio, latency.Judge("at most 2", ratio <= 2))
			}
		}
	}
	return nil
}

// newCopied enrols one cluster, and copies its records for the others. The console reads only the table.
func newCopied(ctx context.Context, size int) (*enrolled, error) {
	e, err := newEnrolled(ctx, 1, sandbox.Options{Prefix: fmt.Sprint("copied", size)})
	if err != nil {
		return nil, err
	}
	if _, err = e.converge(ctx); err == nil {
		err = e.copyTo(ctx, (size+eachCluster-3)/eachCluster)
	}
	if err != nil {
		e.Close()
	}
	return e, err
}

func (e *enrolled) copyTo(ctx context.Context, clusters int) error {
	var originals []string
	own := []string{"c0"}
	for r, err := range e.Store.Records(ctx, "") {
		if err != nil {
			return err
		}
		if r.IsRegistration() {
			own = append(own, r.Remote.ID, r.Remote.Mark.Nonce)
		}
		if r.Remote.Claims = nil; !r.Address().IsParent() {
			originals = append(originals, string(encode.JSON(r)))
		}
	}
	for ; e.clusters < clusters; e.clusters++ {
		var pairs []string
		for _, text := range own {
			pairs = append(pairs, `"`+text, fmt.Sprintf(`"%sx%d`, text, e.clusters), "."+text, fmt.Sprintf(".%sx%d", text, e.clusters), "/"+text, fmt.Sprintf("/%sx%d", text, e.clusters))
		}
		for _, original := range originals {
			var r state.Record
			if err := json.Unmarshal([]byte(strings.NewReplacer(pairs...).Replace(original)), &r); err != nil {
				return err
			}
			if err := e.Store.Write(ctx, nil, &r); err != nil {
				return err
			}
		}
	}
	return e.checkReady(ctx)
}

// openConsole loads the page as often as it takes to have 50 whole rows, and a text.
func (e *enrolled) openConsole(ctx context.Context, text string) (time.Duration, error) {
	const rows = 50
	e.Faults.Forget()
	began := time.Now()
	url, stop, err := user.Console(ctx, cli.Environment{AWS: new(e.AWS()), Prefix: e.Prefix}, "ui")
	defer stop()
	for refresh := ""; err == nil; refresh = "1" {
		var page string
		if page, err = load(ctx, url, refresh); strings.Count(page, `class="mark good" href`) == rows*(eachCluster-2) && strings.Contains(page, text) {
			return time.Since(began), nil
		}
		if time.Since(began) > time.Minute {
			err = fmt.Errorf("the page is not whole: %.2000s", page)
		}
	}
	return 0, err
}

func load(ctx context.Context, url, refresh string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Muster-Refresh", refresh)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	page, err := io.ReadAll(answer.Body)
	return string(page), err
}
