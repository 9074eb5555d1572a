// Package core_test holds what every kind is promised, shown on argocd.Cluster.
package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/resource"
)

const (
	a = resource.Address("argocd.Cluster/a")
	b = resource.Address("argocd.Cluster/b")
	c = resource.Address("argocd.Cluster/c")
)

type world struct {
	*sandboxtest.World
	t *testing.T
}

func newWorld(t *testing.T, options ...sandboxtest.Option) world {
	t.Helper()
	t.Parallel()
	w := world{sandboxtest.New(t, options...), t}
	w.PutSecret("muster/inputs/token", "first-token")
	return w
}

func server(name string) string { return "https://" + name + ".example.com" }

// cluster is a document whose label env is the given YAML, with more top-level lines.
func cluster(name, env string, more ...string) string {
	return fmt.Sprintf(`---
kind: argocd.Cluster
name: %s
spec:
  server: %s
  metadata: {labels: {env: %s}}
  config: {bearerToken: {fromSecret: muster/inputs/token}}
%s
`, name, server(name), env, strings.Join(more, "\n"))
}

func (w world) wantEnv(name, want string) {
	w.t.Helper()
	got, found := w.ArgoCD.Cluster(server(name))
	if !found || got.Labels["env"] != want {
		w.t.Errorf("cluster %s: found %v with env %q, want env %q", name, found, got.Labels["env"], want)
	}
}

func (w world) want(what string, got, want int) {
	w.t.Helper()
	if got != want {
		w.t.Errorf("%s = %d, want %d", what, got, want)
	}
}

func (w world) wantText(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("%q does not hold %q", text, part)
		}
	}
}

func (w world) writes() int {
	return w.Faults.On("argocd", "CreateCluster").Count() + w.Faults.On("argocd", "UpdateCluster").Count() + w.Faults.On("argocd", "DeleteCluster").Count()
}
