//go:build e2e

package argocd_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	scenarios "github.com/muster/muster/scripts/test/acceptance/argocd"
	"github.com/muster/muster/scripts/test/e2e/servers"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
)

const argoObjects = "/apis/argoproj.io/v1alpha1/namespaces/" + servers.ArgoCDNamespace

// rig is a real Argo CD with its controllers, on a Kubernetes API server of its own.
type rig struct {
	*servers.ArgoCD
	group  *servers.Group
	tokens map[string]string
}

func newRig(t *testing.T) rig {
	group, err := servers.NewGroup()
	check(t, err)
	t.Cleanup(group.Close)
	kube, err := group.Kubernetes(t.Context())
	check(t, err)
	argo, err := group.ArgoCD(t.Context(), kube, scenarios.Policy(t), scenarios.Accounts...)
	check(t, err)
	check(t, argo.StartControllers(t.Context()))
	t.Logf("Argo CD %s, Kubernetes %s", versionOf(t, argo.API, "/api/version"), versionOf(t, kube.API, "/version"))
	r := rig{argo, group, map[string]string{}}
	for _, account := range scenarios.Accounts {
		r.tokens[account], err = argo.IssueToken(t.Context(), account)
		check(t, err)
	}
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// versionOf says what really ran, as a program on PATH can be any version.
func versionOf(t *testing.T, api servers.API, path string) string {
	answer, err := api.Call(t.Context(), http.MethodGet, path, nil)
	check(t, err)
	var said struct{ Version, GitVersion string }
	check(t, json.Unmarshal(answer, &said))
	return cmp.Or(said.Version, said.GitVersion)
}

// add makes an Application or an ApplicationSet, and waits until Argo CD lists it.
// It goes through Kubernetes, as Argo CD's API would want a repository.
func (r rig) add(t *testing.T, kind, manifest string) {
	t.Helper()
	var object unstructured.Unstructured
	check(t, yaml.Unmarshal([]byte(manifest), &object.Object))
	object.SetAPIVersion("argoproj.io/v1alpha1")
	object.SetKind(kind)
	plural := "/" + strings.ToLower(kind) + "s"
	_, err := r.Hub.Call(t.Context(), http.MethodPost, argoObjects+plural, bytes.NewReader(encode.JSON(object.Object)))
	check(t, err)
	check(t, servers.Await(t.Context(), func(context.Context) error {
		if _, listed := list(t, r.API, "/api/v1"+plural)[object.GetName()]; !listed {
			return fmt.Errorf("the %s %s is not listed", kind, object.GetName())
		}
		return nil
	}))
}

type object struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Conditions []struct{ Type, Status, Message string }
	}
}

// list gives objects by name, without those that are being deleted.
func list(t *testing.T, api servers.API, path string) map[string]object {
	t.Helper()
	text, err := api.Call(t.Context(), http.MethodGet, path, nil)
	check(t, err)
	var answer struct{ Items []object }
	check(t, json.Unmarshal(text, &answer))
	objects := map[string]object{}
	for _, o := range answer.Items {
		if o.DeletionTimestamp == nil {
			objects[o.Name] = o
		}
	}
	return objects
}

// user works with the CLI, in a sandbox that is connected to the rig.
type user struct {
	*sandboxtest.World
	rig rig
	t   *testing.T
}

func (r rig) newUser(t *testing.T, options ...sandboxtest.Option) user {
	u := user{sandboxtest.New(t, append(options, sandboxtest.NoSchedules)...), r, t}
	u.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{URL: r.URL, CA: string(r.CA)}}, connection.Credentials{Token: r.tokens["muster"]})
	u.PutSecret("muster/inputs/token", r.Hub.Token)
	return u
}

// run gives a command's stdout, and demands one of some exit codes.
func (u user) run(documents, command string, codes ...int) string {
	u.t.Helper()
	var stdout, stderr strings.Builder
	env := cli.Environment{Stdin: strings.NewReader(u.Local(documents)), Stdout: &stdout, Stderr: &stderr, AWS: new(u.AWS()), Prefix: u.Prefix}
	if got := cli.Run(u.t.Context(), strings.Fields(command+" -f -"), env); !slices.Contains(codes, got) {
		u.t.Fatalf("muster %s exited with %d, want %v\n%s%s", command, got, codes, &stderr, &stdout)
	}
	return stdout.String()
}

// cluster is the rig's Kubernetes under another URL.
type cluster struct {
	address, name, server string
	labels, annotations   map[string]string
}

func (u user) newCluster(name string) *cluster {
	alias, err := servers.NewAlias(u.rig.Hub.URL)
	check(u.t, err)
	u.t.Cleanup(alias.Close)
	return &cluster{name, name, alias.URL, map[string]string{}, map[string]string{}}
}

func (u user) document(c *cluster) string {
	return fmt.Sprintf(`{kind: argocd.Cluster, name: %s, spec: {name: %s, server: %q, metadata: {labels: %s, annotations: %s},
  config: {bearerToken: {fromSecret: muster/inputs/token}, tlsClientConfig: {caData: %s}}}}`,
		c.address, c.name, c.server, encode.JSON(c.labels), encode.JSON(c.annotations), encode.JSON(u.rig.Hub.CA))
}
