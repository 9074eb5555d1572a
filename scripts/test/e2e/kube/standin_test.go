//go:build e2e

// Package kube_test holds the Kubernetes stand-in to a real API server.
package kube_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/sim/kube"
	"github.com/muster/muster/scripts/test/e2e/servers"
)

const (
	shop   = "/api/v1/namespaces/shop"
	rbac   = "/apis/rbac.authorization.k8s.io/v1"
	inRBAC = "apiVersion: rbac.authorization.k8s.io/v1, "
	as     = "?fieldManager="
)

// A call is made as the administrator, or with the token of shop/robot. It is
// repeated until the answer holds until.
type call struct{ method, path, body, user, until string }

func configMap(metadata string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}"
}

func role(name, rules string) string {
	return "{" + inRBAC + "kind: Role, metadata: {name: " + name + "}, rules: [" + rules + "]}"
}

func binding(role string) string {
	return "{" + inRBAC + "kind: RoleBinding, metadata: {name: robot}, subjects: [{kind: ServiceAccount, name: robot, namespace: shop}], " +
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: " + role + "}}"
}

func tokenSecret(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: %s, annotations: {kubernetes.io/service-account.name: %[1]s}}}", name)
}

var script = []call{
	{method: "GET", path: "/version", user: "stranger"},
	{method: "GET", path: "/apis/no.such.group/v1"},
	{method: "GET", path: "/apis/no.such.group/v1/things"},
	{method: "GET", path: "/api/v1/things"},
	{method: "PATCH", path: shop + "/configmaps/a" + as + "one", body: configMap("name: a")},
	{method: "PATCH", path: shop + as + "one", body: "{apiVersion: v1, kind: Namespace, metadata: {name: shop, namespace: stray}}"},
	{method: "PATCH", path: shop + "/configmaps/a", body: configMap("name: a")},
	{method: "PATCH", path: shop + "/configmaps/a" + as + "one", body: configMap("name: b")},
	{method: "PATCH", path: shop + "/configmaps/A_" + as + "one", body: configMap("name: A_")},
	{method: "PATCH", path: shop + "/configmaps/a" + as + "one", body: configMap("name: a, namespace: other")},
	{method: "PATCH", path: shop + "/configmaps/a" + as + "one", body: configMap("name: a, labels: {x: not a label}")},
	{method: "PATCH", path: shop + "/configmaps/a" + as + "one", body: configMap("name: a, labels: {shared: a, own: a}")},
	{method: "PATCH", path: shop + "/configmaps/a" + as + "two", body: configMap("name: a, labels: {shared: b}")},
	{method: "PATCH", path: shop + "/configmaps/a" + as + "two&force=true", body: configMap("name: a, labels: {shared: b}")},
	{method: "PATCH", path: shop + "/configmaps/a" + as + "one", body: configMap("name: a")},
	{method: "POST", path: shop + "/configmaps", body: configMap("name: a")},
	{method: "POST", path: shop + "/configmaps", body: configMap("name: b, labels: {shared: c}")},
	{method: "PUT", path: shop + "/configmaps/b", body: configMap("name: b, resourceVersion: '1'")},
	{method: "GET", path: shop + "/configmaps?labelSelector=shared+in+(b,d)"},
	{method: "GET", path: shop + "/configmaps?labelSelector=shared&limit=1"},
	{method: "GET", path: shop + "/configmaps?labelSelector=("},
	{method: "PATCH", path: shop + "/serviceaccounts/robot" + as + "one", body: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}"},
	{method: "PATCH", path: shop + "/secrets/robot" + as + "one", body: tokenSecret("robot")},
	{method: "PATCH", path: shop + "/secrets/nobody" + as + "one", body: tokenSecret("nobody")},
	{method: "GET", path: shop + "/secrets/nobody", until: "NotFound"},
	{method: "GET", path: shop + "/secrets/robot", until: `"token":`},
	{method: "PATCH", path: shop + "/secrets/robot" + as + "one", body: "{apiVersion: v1, kind: Secret, type: Opaque, metadata: {name: robot}}"},
	{method: "GET", path: shop + "/configmaps/a", user: "robot"},
	{method: "POST", path: rbac + "/namespaces/shop/roles", body: role("reader",
		"{apiGroups: [''], resources: [configmaps], verbs: [get]}, {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create]}")},
	{method: "PATCH", path: rbac + "/namespaces/shop/rolebindings/robot" + as + "one", body: binding("reader")},
	{method: "PATCH", path: rbac + "/namespaces/shop/rolebindings/robot" + as + "one", body: binding("another")},
	{method: "GET", path: shop + "/configmaps/a", user: "robot", until: "ConfigMap"},
	{method: "GET", path: "/api/v1/namespaces/default/configmaps/a", user: "robot"},
	{method: "DELETE", path: shop + "/configmaps/a", user: "robot"},
	{method: "DELETE", path: shop + "/configmaps/absent", user: "robot"},
	{method: "POST", path: rbac + "/namespaces/shop/roles", user: "robot", body: role("same", "{apiGroups: [''], resources: [configmaps], verbs: [get]}")},
	{method: "POST", path: rbac + "/namespaces/shop/roles", user: "robot", body: role("more", "{apiGroups: ['*'], resources: ['*'], verbs: ['*']}")},
	{method: "DELETE", path: shop + "/serviceaccounts/robot"},
	{method: "GET", path: shop + "/configmaps/a", user: "robot", until: "Unauthorized"},
	{method: "GET", path: shop + "/secrets/robot", until: "NotFound"},
	{method: "DELETE", path: shop + "/secrets/robot"},
}

type answer struct {
	Reason   string
	Metadata struct{ Labels map[string]string }
	Items    []struct{ Metadata struct{ Name string } }
	Data     struct{ Token []byte }
}

// play gives each call's status, and what a client reads of its answer.
func play(t *testing.T, api servers.API) (lines []string) {
	tokens := map[string]string{"": api.Token, "stranger": "unknown"}
	for _, c := range script {
		status, body := send(t, api, c, tokens[c.user])
		for deadline := time.Now().Add(30 * time.Second); !strings.Contains(body, c.until); status, body = send(t, api, c, tokens[c.user]) {
			if time.Now().After(deadline) {
				t.Fatalf("%s %s at %s never gave %s", c.method, c.path, api.URL, c.until)
			}
			time.Sleep(100 * time.Millisecond)
		}
		var a answer
		_ = json.Unmarshal([]byte(body), &a) // Some refusals are plain text.
		tokens["robot"] = cmp.Or(string(a.Data.Token), tokens["robot"])
		delete(a.Metadata.Labels, "kubernetes.io/metadata.name")
		lines = append(lines, fmt.Sprint(status, " ", a.Reason, " ", a.Metadata.Labels, a.Items))
	}
	return lines
}

func send(t *testing.T, api servers.API, c call, token string) (int, string) {
	request, _ := http.NewRequestWithContext(t.Context(), c.method, api.URL+c.path, strings.NewReader(c.body))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/yaml")
	if c.method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	response, err := api.Client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestTheStandInAnswersAsARealAPIServerDoes(t *testing.T) {
	group, err := servers.NewGroup()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(group.Close)
	actual, err := group.Kubernetes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	standIn := httptest.NewTLSServer(kube.New(kube.Options{AdminToken: "admin"}))
	t.Cleanup(standIn.Close)

	want, got := play(t, actual.API), play(t, servers.API{URL: standIn.URL, Token: "admin", Client: standIn.Client()})

	for i, c := range script {
		if got[i] != want[i] {
			t.Errorf("%s %s %s\n\tstand-in: %s\n\t    real: %s", c.method, c.path, c.body, got[i], want[i])
		}
	}
}
