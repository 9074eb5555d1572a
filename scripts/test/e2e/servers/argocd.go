package servers

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// ArgoCDNamespace is where Argo CD keeps its settings and cluster Secrets.
const ArgoCDNamespace = "argocd"

// ArgoCD is a real argocd-server. Its Token is a session of the account admin.
type ArgoCD struct {
	API
	Password string // of admin
	Hub      *Kubernetes

	group                        *Group
	program, redisPort, repoPort string
}

// ArgoCD installs Argo CD in hub and starts Redis and argocd-server. policy is
// its policy.csv, and each of accounts can be given API tokens.
func (g *Group) ArgoCD(ctx context.Context, hub *Kubernetes, policy string, accounts ...string) (*ArgoCD, error) {
	// The one binary is the CLI and every server.
	program, err := Program(ctx, "argocd", "argocd-cli=3.4.3")
	if err != nil {
		return nil, err
	}
	port, redisPort := FreePort(), FreePort()
	api, key, err := newAPI(port)
	if err != nil {
		return nil, err
	}
	a := &ArgoCD{API: api, Hub: hub, group: g, program: program, redisPort: redisPort, repoPort: FreePort()}
	if err := a.install(ctx, key, policy, accounts); err != nil {
		return nil, fmt.Errorf("install Argo CD: %w", err)
	}

	redis, err := Program(ctx, "redis-server", "redis-server")
	if err != nil {
		return nil, err
	}
	if err := g.Start(ctx, redis, []string{"--bind", "127.0.0.1", "--port", redisPort, "--save", ""}, nil, Listening(redisPort)); err != nil {
		return nil, err
	}

	// Cluster calls need no repository server and no Dex.
	return a, a.start(ctx, "argocd-server", nil, a.logIn,
		"--address=127.0.0.1", "--port="+port, "--metrics-address=127.0.0.1", "--metrics-port="+FreePort(),
		"--namespace="+ArgoCDNamespace, "--redis=127.0.0.1:"+redisPort, "--repo-server=127.0.0.1:"+a.repoPort, "--dex-server=127.0.0.1:"+FreePort())
}

func (a *ArgoCD) start(ctx context.Context, name string, env []string, ready func(context.Context) error, args ...string) error {
	env = append([]string{"ARGOCD_BINARY_NAME=" + name, "ARGOCD_FAKE_IN_CLUSTER=true", "KUBECONFIG=" + a.Hub.KubeconfigFile}, env...)
	return a.group.Start(ctx, a.program, append(args, "--loglevel=warn"), env, ready)
}

// IssueToken returns a new API token of an account.
func (a *ArgoCD) IssueToken(ctx context.Context, account string) (string, error) {
	return a.token(ctx, "/api/v1/account/"+account+"/token", "{}")
}

func (a *ArgoCD) token(ctx context.Context, path, body string) (string, error) {
	answer, err := a.Call(ctx, http.MethodPost, path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	var issued struct{ Token string }
	err = json.Unmarshal(answer, &issued)
	return issued.Token, err
}

func (a *ArgoCD) logIn(ctx context.Context) error {
	answer, err := a.Hub.Call(ctx, http.MethodGet, "/api/v1/namespaces/"+ArgoCDNamespace+"/secrets/argocd-initial-admin-secret", nil)
	if err != nil {
		return err
	}
	var secret struct{ Data struct{ Password []byte } }
	if err := json.Unmarshal(answer, &secret); err != nil {
		return err
	}
	a.Password = string(secret.Data.Password)
	a.Token, err = a.token(ctx, "/api/v1/session", fmt.Sprintf(`{"username": "admin", "password": %q}`, a.Password))
	return err
}

func (a *ArgoCD) install(ctx context.Context, key []byte, policy string, accounts []string) error {
	settings := map[string]string{}
	for _, account := range accounts {
		settings["accounts."+account] = "apiKey"
	}
	part := func(name string, data map[string]string) string {
		text, _ := json.Marshal(data)
		return fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"app.kubernetes.io/part-of": "argocd"}}, "data": %s}`, name, text)
	}
	// The server needs its three kinds to exist; it checks their contents itself.
	definition := func(kind, subresources string) string {
		return fmt.Sprintf(`{"metadata": {"name": "%[2]ss.argoproj.io"}, "spec": {"group": "argoproj.io", "scope": "Namespaced",
			"names": {"kind": %[1]q, "plural": "%[2]ss"}, "versions": [{"name": "v1alpha1", "served": true, "storage": true, "subresources": {%[3]s},
			"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, kind, strings.ToLower(kind), subresources)
	}
	const definitions, namespace = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "/api/v1/namespaces/" + ArgoCDNamespace
	encode := base64.StdEncoding.EncodeToString
	for _, object := range [][2]string{
		{definitions, definition("Application", "")},
		{definitions, definition("ApplicationSet", `"status": {}`)},
		{definitions, definition("AppProject", "")},
		{"/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q}}`, ArgoCDNamespace)},
		{namespace + "/configmaps", part("argocd-cm", settings)},
		{namespace + "/configmaps", part("argocd-rbac-cm", map[string]string{"policy.csv": policy})},
		{namespace + "/secrets", part("argocd-secret", map[string]string{"tls.crt": encode(a.CA), "tls.key": encode(key)})},
	} {
		if _, err := a.Hub.Call(ctx, http.MethodPost, object[0], strings.NewReader(object[1])); err != nil {
			return err
		}
	}
	return Await(ctx, a.Hub.answers("/apis/argoproj.io/v1alpha1/appprojects"))
}
