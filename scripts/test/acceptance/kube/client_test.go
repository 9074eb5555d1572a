package kube_test

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	simkube "github.com/muster/muster/scripts/internal/sim/kube"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
)

const adminToken = "admin-token"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func services() provider.Services {
	return provider.Services{
		Deployment: provider.Deployment{Prefix: "muster"}, Secrets: &secrets.Vault{}, Now: time.Now, Pool: &provider.Pool{},
		Wrap: func(next http.RoundTripper) http.RoundTripper { return next },
	}
}

func serveTLS(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func caOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: here
contexts: [{name: here, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {%s}}]
users: [{name: u, user: {%s}}]
`, cluster, user)
}

func clusterAt(server *httptest.Server) string {
	return fmt.Sprintf("server: %q, certificate-authority-data: %s", server.URL, base64.StdEncoding.EncodeToString(caOf(server)))
}

func open(text string) (*kube.Client, error) { return kube.NewReach(services()).OpenKubeconfig(text) }

func clientOf(server *httptest.Server, token string) *kube.Client {
	return must(open(kubeconfig(clusterAt(server), "token: "+token)))
}

func standIn(t *testing.T) (*simkube.Cluster, *httptest.Server) {
	cluster := simkube.New(simkube.Options{AdminToken: adminToken})
	return cluster, serveTLS(t, cluster)
}

func configMap(namespace, name string, labels map[string]string) kube.Object {
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	o.SetNamespace(namespace)
	o.SetName(name)
	o.SetLabels(labels)
	return o
}

var (
	configMaps = kube.Ref{APIVersion: "v1", Kind: "ConfigMap"}
	someObject = kube.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "default", Name: "some"}
)

func TestAKubeconfigThatIsNotPlainDataIsRefusedWithoutQuotingIt(t *testing.T) {
	const server, token = "server: 'https://127.0.0.1:1'", "token: hunter2"
	for _, c := range []struct{ text, want string }{
		{kubeconfig(server, "exec: {command: aws, args: [hunter2], apiVersion: client.authentication.k8s.io/v1}"), "exec plugin"},
		{kubeconfig(server, "auth-provider: {name: oidc, config: {id-token: hunter2}}"), "auth provider"},
		{kubeconfig(server, "tokenFile: token.txt"), "file path"},
		{kubeconfig(server, token+", client-certificate: user.crt"), "file path"},
		{kubeconfig(server, token+", client-key: user.key"), "file path"},
		{kubeconfig(server+", certificate-authority: ca.crt", token), "file path"},
		{kubeconfig("server: 'http://127.0.0.1:1'", token), "https URL"},
		{kubeconfig("server: 'https://me:hunter2@127.0.0.1:1'", token), "https URL"},
		{kubeconfig(server+", proxy-url: 'http://me:hunter2@127.0.0.1:1'", token), "proxy-url"},
		{kubeconfig(server, ""), "no credentials"},
		{strings.Replace(kubeconfig(server, token), "current-context: here", "current-context: there", 1), `"there"`},
		{strings.Replace(kubeconfig(server, token), "user: u}", "user: v}", 1), "not in the file"},
		{"hunter2", "not a kubeconfig"},
	} {
		_, err := open(c.text)
		if !failure.IsFinal(err) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("error = %v, want a final one about %s, for\n%s", err, c.want, c.text)
		}
	}
}

func TestAKubeconfigWorksAsPeopleSaveIt(t *testing.T) {
	_, server := standIn(t)
	text := kubeconfig(strings.Replace(clusterAt(server), server.URL, server.URL+"/", 1), `token: "`+adminToken+`\n"`)
	text = "\ufeff" + strings.ReplaceAll(strings.Replace(text, "current-context: here\n", "", 1), "\n", "\r\n")

	client := must(open(text))

	if _, err := client.List(t.Context(), configMaps, ""); err != nil || client.Server != server.URL {
		t.Errorf("server = %s, error = %v", client.Server, err)
	}
}

const scopedAccount = `
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, namespace: stray}
---
# nothing here
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: deployer, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: deployer, namespace: kube-system}]
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: deployer
  namespace: kube-system
  annotations: {kubernetes.io/service-account.name: deployer}
`

func TestAManifestsServiceAccountWorksInItsNamespaceUntilItIsDeleted(t *testing.T) {
	_, server := standIn(t)
	admin, ctx := clientOf(server, adminToken), t.Context()
	for range 2 {
		if err := admin.ApplyManifest(ctx, []byte(scopedAccount)); err != nil {
			t.Fatal(err)
		}
	}
	secret, found, err := admin.Get(ctx, kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: "kube-system", Name: "deployer"})
	if err != nil || !found {
		t.Fatalf("token Secret: found = %v, error = %v", found, err)
	}
	token, _, _ := unstructured.NestedString(secret.Object, "data", "token")
	deployer := clientOf(server, string(must(base64.StdEncoding.DecodeString(token))))

	if _, err := deployer.Apply(ctx, configMap("shop", "a", nil)); err != nil {
		t.Errorf("in its namespace: %v", err)
	}
	if _, err := deployer.Apply(ctx, configMap("default", "a", nil)); !errors.Is(err, kube.ErrRefused) || !failure.IsFinal(err) {
		t.Errorf("outside its namespace: %v, want a final refusal", err)
	}
	for range 2 {
		if err := admin.Delete(ctx, kube.Ref{APIVersion: "v1", Kind: "ServiceAccount", Namespace: "kube-system", Name: "deployer"}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := deployer.Apply(ctx, configMap("shop", "a", nil)); !errors.Is(err, kube.ErrRefused) {
		t.Errorf("after the delete: %v, want a refusal", err)
	}
}

func TestAManifestWithABadDocumentAppliesNothing(t *testing.T) {
	cluster, server := standIn(t)

	err := clientOf(server, adminToken).ApplyManifest(t.Context(), []byte(scopedAccount+"---\nhunter2\n"))

	if _, made := cluster.Get("Namespace", "", "shop"); made || !failure.IsFinal(err) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("namespace made = %v, error = %v", made, err)
	}
}

func TestApplyDropsItsOwnOldFieldsAndKeepsOthers(t *testing.T) {
	cluster, server := standIn(t)
	client := clientOf(server, adminToken)
	cluster.Put(configMap("default", "a", map[string]string{"theirs": "1"}))
	must(client.Apply(t.Context(), configMap("default", "a", map[string]string{"old": "1"})))

	got := must(client.Apply(t.Context(), configMap("default", "a", map[string]string{"new": "1"}))).GetLabels()

	if fmt.Sprint(got) != "map[new:1 theirs:1]" {
		t.Errorf("labels = %v", got)
	}
}

func TestApplyNamesAMissingNamespace(t *testing.T) {
	_, server := standIn(t)

	_, err := clientOf(server, adminToken).Apply(t.Context(), configMap("absent", "a", nil))

	if !failure.IsFinal(err) || !strings.Contains(err.Error(), `namespaces "absent" not found`) {
		t.Errorf("error = %v", err)
	}
}

func TestListReadsEveryPageThatMatches(t *testing.T) {
	cluster, server := standIn(t)
	for i := range 300 {
		cluster.Put(configMap("kube-system", fmt.Sprint("map-", i), map[string]string{"digit": fmt.Sprint(i % 10)}))
	}

	got := must(clientOf(server, adminToken).List(t.Context(), configMaps, "digit!=0"))

	if len(got) != 270 || got[269].GetKind() != "ConfigMap" {
		t.Errorf("%d objects, want 270 ConfigMaps", len(got))
	}
}

func TestADeadClusterIsToldFromARefusal(t *testing.T) {
	_, alive := standIn(t)
	dead := serveTLS(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	balancer := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	for name, c := range map[string]struct {
		client *kube.Client
		want   error
	}{
		"dead":             {clientOf(dead, adminToken), kube.ErrUnreachable},
		"an empty gateway": {clientOf(balancer, adminToken), kube.ErrUnreachable},
		"a wrong token":    {clientOf(alive, "wrong"), kube.ErrRefused},
		"an unknown CA":    {must(open(kubeconfig(fmt.Sprintf("server: %q", alive.URL), "token: "+adminToken))), kube.ErrRefused},
	} {
		_, _, err := c.client.Get(t.Context(), someObject)
		if !errors.Is(err, c.want) || failure.IsFinal(err) != errors.Is(c.want, kube.ErrRefused) {
			t.Errorf("%s: error = %v (final: %v), want %v", name, err, failure.IsFinal(err), c.want)
		}
	}
}

func TestASilentHubIsNotAClusterThatIsDown(t *testing.T) {
	dead := serveTLS(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	_, _, hub := clientOf(dead, adminToken).Get(t.Context(), someObject)
	downstream := kube.NewReach(services()).Try(t.Context(), kube.Endpoint{Server: dead.URL, CA: caOf(dead)}, adminToken)
	if errors.Is(hub, failure.ErrClusterDown) || !errors.Is(downstream, failure.ErrClusterDown) {
		t.Errorf("the hub gives %v and the cluster %v, want only the second to be down", hub, downstream)
	}
}

func TestAProxysNotFoundIsNotTakenForAbsence(t *testing.T) {
	cluster, _ := standIn(t)
	proxy := http.NewServeMux()
	proxy.Handle("/api/v1", cluster)
	client := clientOf(serveTLS(t, proxy), adminToken)

	if _, _, err := client.Get(t.Context(), someObject); err == nil {
		t.Error("get gave no error")
	}
	if err := client.Delete(t.Context(), someObject); err == nil {
		t.Error("delete gave no error")
	}
}

func TestATokenFollowsNoRedirect(t *testing.T) {
	var reached atomic.Bool
	elsewhere := serveTLS(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	server := serveTLS(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))

	_, _, err := clientOf(server, adminToken).Get(t.Context(), someObject)

	if reached.Load() || !failure.IsFinal(err) || !strings.Contains(err.Error(), "redirect") {
		t.Errorf("followed = %v, error = %v", reached.Load(), err)
	}
}
