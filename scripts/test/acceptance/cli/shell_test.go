// Package cli_test drives the muster command against the sandbox.
package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/internal/sim/argocd"
)

func TestMain(m *testing.M) {
	sandbox.ServeIfFunction()
	// Scripts find this binary on their PATH as muster.
	if filepath.Base(os.Args[0]) == "muster" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Environment{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
	}
	os.Exit(m.Run())
}

// shell runs commands against a deployment of its own, or against none.
type shell struct {
	*sandboxtest.World
	t *testing.T
	// role, if set, is who runs them. The end of its name picks its policy.
	role string
}

func newShell(t *testing.T) shell {
	t.Helper()
	t.Parallel()
	sh := shell{World: sandboxtest.New(t, sandboxtest.NoSchedules), t: t}
	sh.PutSecret("muster/inputs/token", "cluster-token")
	return sh
}

type output struct {
	t              *testing.T
	stdout, stderr string
}

func (sh shell) as(role string) shell {
	sh.role = role
	return sh
}

func (sh shell) environment(stdin io.Reader, stdout, stderr io.Writer) cli.Environment {
	env := cli.Environment{Stdin: stdin, Stdout: stdout, Stderr: stderr}
	if sh.World != nil {
		if env.AWS, env.Prefix = new(sh.AWS()), sh.Prefix; sh.role != "" {
			env.AWS = new(sh.AsRole(sh.role))
		}
	}
	return env
}

// try runs a command with stdin, and gives its exit code.
func (sh shell) try(stdin string, args ...string) (output, int) {
	var stdout, stderr strings.Builder
	if sh.World != nil {
		stdin = sh.Local(stdin)
	}
	code := cli.Run(sh.t.Context(), args, sh.environment(strings.NewReader(stdin), &stdout, &stderr))
	return output{sh.t, stdout.String(), stderr.String()}, code
}

// pipe is try for a command whose exit code is known.
func (sh shell) pipe(stdin string, want int, args ...string) output {
	sh.t.Helper()
	o, got := sh.try(stdin, args...)
	if got != want {
		sh.t.Fatalf("%s muster %s exited with %d, want %d\n%s%s", sh.role, strings.Join(args, " "), got, want, o.stderr, o.stdout)
	}
	return o
}

func (sh shell) run(want int, args ...string) output {
	sh.t.Helper()
	return sh.pipe("", want, args...)
}

// with runs a command that takes -f on some documents.
func (sh shell) with(documents string, want int, args ...string) output {
	sh.t.Helper()
	return sh.pipe(documents, want, append(args, "-f", "-")...)
}

func (sh shell) file(name, text string) string {
	sh.t.Helper()
	path := filepath.Join(sh.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		sh.t.Fatal(err)
	}
	return path
}

func (o output) says(parts ...string) output {
	o.t.Helper()
	for _, part := range parts {
		if !strings.Contains(o.stdout+o.stderr, part) {
			o.t.Errorf("the output lacks %q:\n%s%s", part, o.stderr, o.stdout)
		}
	}
	return o
}

func (o output) omits(parts ...string) output {
	o.t.Helper()
	for _, part := range parts {
		if strings.Contains(o.stdout+o.stderr, part) {
			o.t.Errorf("the output has %q:\n%s%s", part, o.stderr, o.stdout)
		}
	}
	return o
}

func decoded[T any](o output) (value T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &value); err != nil {
		o.t.Fatalf("stdout is not the JSON expected: %v\n%s", err, o.stdout)
	}
	return value
}

func serverOf(name string) string { return "https://" + name + ".example.com" }

// cluster is an Argo CD registration, with more top-level fields if given.
func cluster(name string, more ...string) string {
	return fmt.Sprintf(`---
kind: argocd.Cluster
name: %s
spec:
  server: %s
  metadata: {labels: {env: prod}}
  config: {bearerToken: {fromSecret: muster/inputs/token}}
%s
`, name, serverOf(name), strings.Join(more, "\n"))
}

func (sh shell) relabel(name, env string) {
	sh.ArgoCD.Edit(serverOf(name), func(c *argocd.Cluster) { c.Labels["env"] = env })
}

func (sh shell) wantLabel(name, want string) {
	sh.t.Helper()
	if c, _ := sh.ArgoCD.Cluster(serverOf(name)); c.Labels["env"] != want {
		sh.t.Errorf("%s has the labels %v, want env=%s", name, c.Labels, want)
	}
}

func (sh shell) wantRegistered(name string, want bool) {
	sh.t.Helper()
	if _, got := sh.ArgoCD.Cluster(serverOf(name)); got != want {
		sh.t.Errorf("%s is registered: %t, want %t", name, got, want)
	}
}

func (sh shell) writesToArgoCD() (n int) {
	for _, operation := range []string{"CreateCluster", "UpdateCluster", "DeleteCluster"} {
		n += sh.Faults.On("argocd", operation).Count()
	}
	return n
}
