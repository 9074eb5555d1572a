package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/connection"
)

const everyArgoCDKind = `
{kind: argocd.Cluster, name: prod, spec: {server: "https://prod.example.com", config: {bearerToken: {fromSecret: muster/inputs/token}}}}
---
{kind: argocd.Project, name: shop, spec: {sourceRepos: ["*"], destinations: [{name: "*", namespace: "*"}]}}
---
{kind: argocd.Repository, name: shop, spec: {repo: "https://git.example.com/shop.git", username: u, password: {fromSecret: muster/inputs/token}}}
---
{kind: argocd.RepositoryCredentials, name: all, spec: {url: "https://git.example.com/all", username: u, password: {fromSecret: muster/inputs/token}}}
---
kind: argocd.Application
name: web
spec:
  project: {fromResource: argocd.Project/shop, output: name}
  source: {repoURL: {fromResource: argocd.Repository/shop, output: repo}, path: web}
  destination: {name: in-cluster, namespace: web}
---
kind: argocd.ApplicationSet
name: each
spec:
  generators: [{list: {elements: [{env: dev}]}}]
  template:
    metadata: {name: "each-{{env}}"}
    spec:
      project: {fromResource: argocd.Project/shop, output: name}
      source: {repoURL: {fromResource: argocd.Repository/shop, output: repo}, path: each}
      destination: {name: in-cluster, namespace: each}
`

// Rancher's kinds have this test among their own.
func TestAnExportOfArgoCDAppliesToASecondDeploymentWithNoChange(t *testing.T) {
	first := newShell(t)
	first.with(everyArgoCDKind, 0, "apply")

	second := shell{World: sandboxtest.New(t, sandboxtest.NoSchedules), t: t}
	second.PutSecret("muster/inputs/token", "cluster-token")
	second.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{URL: first.ArgoCD.URL, CA: sandbox.CA(), Admin: true}},
		connection.Credentials{Token: first.ArgoCD.Token})
	exported := strings.ReplaceAll(first.run(0, "export", "--show-hidden").stdout, first.Prefix+"/inputs/", second.Prefix+"/inputs/")

	second.with(exported, 2, "plan").says("Plan: 6 import.")
	second.with(exported, 0, "apply")
	second.with(exported, 0, "plan")
	calls := second.Faults.On("*", "*").Where(func(c faults.Call) bool { return strings.HasPrefix(c.URL, first.ArgoCD.URL) }).Calls()
	if writes := slices.DeleteFunc(slices.Clone(calls), func(c faults.Call) bool { return strings.HasPrefix(c.Operation, "GET ") }); len(calls) == 0 || len(writes) > 0 {
		t.Errorf("of %d calls to Argo CD, these were writes: %v", len(calls), writes)
	}
}

// Two sandboxes share no CloudHSM, so one that has forgotten the cluster stands for the second.
func TestAnExportOfAnHSMClusterAppliesWithNoChange(t *testing.T) {
	sh := newShell(t)
	sh.with(strings.Replace(sh.hsm(), "connection: eu, ", "", 1), 0, "apply")
	exported := sh.run(0, "export").stdout
	sh.run(0, "release", "--all")

	sh.with(exported, 2, "plan").says("Plan: 1 import.", "writes nothing")
	sh.with(exported, 0, "apply")
	sh.with(exported, 0, "plan")
}
