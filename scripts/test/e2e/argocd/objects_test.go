//go:build e2e

package argocd_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	scenarios "github.com/muster/muster/scripts/test/acceptance/argocd"
	"github.com/muster/muster/scripts/test/e2e/servers"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

// Muster's waits are for the real controllers.
func realTime(o *sandbox.Options) { o.RealTime = true }

func TestObjectsOnRealServers(t *testing.T) {
	r := newRig(t)
	r.awaitGarbageCollector(t)
	for name, kubeconfig := range map[string]string{"api": "", "hub": r.Hub.Kubeconfig} {
		t.Run(name, func(t *testing.T) {
			scenarios.RunObjects(t, true, func(t *testing.T, _ *sandboxtest.World) scenarios.Stage { return r.stage(t, kubeconfig) }, realTime)
		})
	}
}

// awaitGarbageCollector returns once Kubernetes deletes a set's Applications with it. It looks for new kinds only twice a minute.
func (r rig) awaitGarbageCollector(t *testing.T) {
	_, err := r.Hub.Call(t.Context(), http.MethodPost, argoObjects+"/applications", strings.NewReader(`{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "spec": {},
		"metadata": {"name": "orphan", "ownerReferences": [{"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": "none", "uid": "none"}]}}`))
	check(t, err)
	check(t, servers.Await(t.Context(), func(context.Context) error {
		if _, there := list(t, r.Hub.API, argoObjects+"/applications")["orphan"]; there {
			return errors.New("an Application without its owner is still there")
		}
		return nil
	}))
}

func (r rig) stage(t *testing.T, kubeconfig string) scenarios.Stage {
	configMap := func(name string) string { return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}" }
	repository, err := r.group.Repository(t.Context(), map[string]string{"web/all.yaml": configMap("web"), "other/all.yaml": configMap("other")})
	check(t, err)
	return scenarios.Stage{
		Servers:    scenarios.Servers{ArgoCD: r.API, Kube: r.Hub.API, Tokens: r.tokens, Hub: true},
		Kubeconfig: kubeconfig, Repository: repository,
		Patch: func(kind, name, patch string) {
			_, err := r.Hub.Call(t.Context(), http.MethodPatch, scenarios.HubPath(kind, name), strings.NewReader(patch))
			check(t, err)
		},
		Passwords: func(url string) (all []string) {
			answer, err := r.Hub.Call(t.Context(), http.MethodGet, "/api/v1/namespaces/"+servers.ArgoCDNamespace+"/secrets", nil)
			check(t, err)
			var secrets struct {
				Items []struct{ Data map[string][]byte }
			}
			check(t, json.Unmarshal(answer, &secrets))
			for _, secret := range secrets.Items {
				if string(secret.Data["url"]) == url {
					all = append(all, string(secret.Data["password"]))
				}
			}
			return all
		},
		Runs: func(app string) bool {
			_, there := list(t, r.Hub.API, "/api/v1/namespaces/"+app+"/configmaps")["web"]
			return there
		},
	}
}

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {replicas: 1, selector: {matchLabels: {app: NAME}},
  template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: main, image: example.com/NAME}]}}}}`

func TestOneFolderEndsWithAWorkloadAndReadyWaitsForItsHealth(t *testing.T) {
	r := newRig(t)
	u := r.newUser(t, realTime)
	u.EditConnection("argocd/default", func(c *connection.Settings) { c.Admin = true })
	repository, err := r.group.Repository(t.Context(), map[string]string{
		"addon/all.yaml": strings.ReplaceAll(deployment, "NAME", "addon"), "web/all.yaml": strings.ReplaceAll(deployment, "NAME", "web"),
	})
	check(t, err)
	shop := u.newCluster("shop")
	shop.labels["env"] = "prod"
	const rest = "syncPolicy: {automated: {prune: true}}, project: {fromResource: argocd.Project/shop, output: name}"
	folder := t.TempDir()
	for name, text := range map[string]string{
		"cluster":    u.document(shop),
		"project":    "{kind: argocd.Project, name: shop, spec: {destinations: [{name: shop, namespace: default}]}}",
		"repository": fmt.Sprintf("{kind: argocd.Repository, name: shop, spec: {repo: %q, project: shop}}", repository),
		"addons": fmt.Sprintf(`{kind: argocd.ApplicationSet, name: addons, dependsOn: [argocd.Repository/shop], spec: {generators: [{clusters: {selector: {matchLabels: {env: prod}}}}],
  template: {metadata: {name: "addon-{{name}}"}, spec: {source: {repoURL: %q, path: addon}, destination: {server: "{{server}}", namespace: default}, %s}}}}`, repository, rest),
		"web": fmt.Sprintf(`{kind: argocd.Application, name: web, spec: {waitFor: healthy, source: {repoURL: %q, path: web}, destination: {name: shop, namespace: default}, %s}}`, repository, rest),
	} {
		check(t, os.WriteFile(filepath.Join(folder, name+".yaml"), []byte(u.Local(text)), 0o600))
	}
	var output strings.Builder
	exit, began := make(chan int, 1), time.Now()
	go func() {
		exit <- cli.Run(t.Context(), []string{"apply", "-f", folder}, cli.Environment{Stdin: strings.NewReader(""), Stdout: &output, Stderr: &output, AWS: new(u.AWS()), Prefix: u.Prefix})
	}()

	const deployments = "/apis/apps/v1/namespaces/default/deployments"
	check(t, servers.Await(t.Context(), func(context.Context) error {
		if all := list(t, r.Hub.API, deployments); len(all) != 2 {
			return fmt.Errorf("%d of 2 Deployments exist", len(all))
		}
		return nil
	}))
	t.Logf("both Deployments exist after %s", time.Since(began).Round(time.Second))
	u.AwaitRecord("argocd.Application/web", func(r *state.Record) bool { return strings.Contains(r.Message(), "Synced and Progressing") })
	if ready := u.Outcomes("argocd.Application/web", "Resource Ready"); len(ready) > 0 || len(exit) > 0 {
		t.Fatal("the Application was Ready, or apply ended, before the Deployment was available")
	}

	// The cluster has no nodes, so the test reports the rollout as their controllers would.
	_, err = r.Hub.Call(t.Context(), http.MethodPatch, deployments+"/web/status", strings.NewReader(
		`{"status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`))
	check(t, err)
	if code := <-exit; code != 0 || u.Output("argocd.Application/web", "health") != "Healthy" {
		t.Fatalf("apply exited with %d:\n%s", code, &output)
	}
	t.Logf("Ready after %s", time.Since(began).Round(time.Second))

	u.run(fmt.Sprintf("{kind: argocd.Repository, name: typo, spec: {repo: %q}}", repository+"-typo"), "apply", 1)
	if message := u.Record("argocd.Repository/typo").Message(); !strings.Contains(message, "check the URL and the credentials") {
		t.Errorf("a repository that does not exist failed with: %s", message)
	}
}
