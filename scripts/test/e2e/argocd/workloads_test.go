//go:build e2e

package argocd_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/test/e2e/servers"
)

func TestRealWorkloadsOutliveAHeldChange(t *testing.T) {
	r := newRig(t)
	u := r.newUser(t)
	configMap := func(name string) string { return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}" }
	repository, err := r.group.Repository(t.Context(), map[string]string{"web/all.yaml": configMap("web"), "kept/all.yaml": configMap("kept")})
	check(t, err)
	for name, preserve := range map[string]bool{"web": false, "kept": true} {
		r.add(t, "ApplicationSet", fmt.Sprintf(`{metadata: {name: %[1]s}, spec: {syncPolicy: {preserveResourcesOnDeletion: %[2]t},
  generators: [{clusters: {selector: {matchLabels: {env: prod}}}}],
  template: {metadata: {name: "{{name}}-%[1]s"}, spec: {project: default, syncPolicy: {automated: {}},
    source: {repoURL: %[3]q, path: %[1]s}, destination: {server: "{{server}}", namespace: default}}}}}`, name, preserve, repository))
	}
	runs := func(name string) bool {
		_, there := list(t, r.Hub.API, "/api/v1/namespaces/default/configmaps")[name]
		return there
	}
	shop := u.newCluster("shop")
	shop.labels["env"] = "prod"
	u.run(u.document(shop), "apply", 0)
	u.Eventually("both ConfigMaps are deployed", func() bool { return runs("web") && runs("kept") })

	shop.labels["env"] = "Prod"
	t.Log(u.run(u.document(shop), "plan", 2))
	u.run(u.document(shop), "apply", 3)
	r.settle(t)
	if apps := list(t, r.Hub.API, argoObjects+"/applications"); len(apps) != 2 || !runs("web") {
		t.Fatalf("after a held change, %d of 2 Applications are left, and web runs: %t", len(apps), runs("web"))
	}

	u.run(u.document(shop), "apply --allow deleteWorkloads", 0)
	u.Eventually("the Applications and web are gone", func() bool { return len(list(t, r.Hub.API, argoObjects+"/applications")) == 0 && !runs("web") })
	if !runs("kept") {
		t.Error("the resources of a set that preserves them were deleted")
	}
}

// settle has the controller go over every ApplicationSet, and waits until
// Argo CD's API shows the result. The controller takes the annotation off when it is done.
func (r rig) settle(t *testing.T) {
	t.Helper()
	const refresh, sets = "argocd.argoproj.io/application-set-refresh", argoObjects + "/applicationsets"
	for name := range list(t, r.Hub.API, sets) {
		_, err := r.Hub.Call(t.Context(), http.MethodPatch, sets+"/"+name, strings.NewReader(`{"metadata": {"annotations": {"`+refresh+`": "true"}}}`))
		check(t, err)
	}
	check(t, servers.Await(t.Context(), func(context.Context) error {
		for name, set := range list(t, r.Hub.API, sets) {
			if set.Annotations[refresh] != "" {
				return fmt.Errorf("set %s is not reconciled: %v", name, set.Status.Conditions)
			}
		}
		for _, plural := range []string{"/applications", "/applicationsets"} {
			sameUID := func(a, b object) bool { return a.UID == b.UID }
			if !maps.EqualFunc(list(t, r.Hub.API, argoObjects+plural), list(t, r.API, "/api/v1"+plural), sameUID) {
				return fmt.Errorf("the API's list of %s lags behind", plural)
			}
		}
		return nil
	}))
}
