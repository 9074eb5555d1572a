// Command muster is Muster's command line.
package main

import (
	"context"
	"os"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
)

func main() {
	sandbox.ServeIfFunction()
	os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Environment{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
}
