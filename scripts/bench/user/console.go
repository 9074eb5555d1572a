package user

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/muster/muster/scripts/internal/cli"
)

// Console runs a command that serves the console, and gives its URL. Stop ends it.
func Console(ctx context.Context, env cli.Environment, args ...string) (url string, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	printed, stdout := io.Pipe()
	var stderr strings.Builder
	var running sync.WaitGroup
	env.Stdout, env.Stderr = stdout, &stderr
	running.Go(func() {
		cli.Run(ctx, append(args, "--no-open"), env)
		_ = stdout.CloseWithError(errors.New("no URL was printed: " + stderr.String())) // it never fails
	})
	url, err = bufio.NewReader(printed).ReadString('\n')
	return strings.TrimSpace(url), func() { cancel(); running.Wait() }, err
}
