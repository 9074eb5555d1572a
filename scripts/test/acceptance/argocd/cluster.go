package argocd

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"time"

	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/encode"
)

type object struct {
	Metadata struct {
		Name   string
		Labels texts
	}
	Data map[string][]byte
}

func (w *world) kubeconfig(server, token string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Config\ncurrent-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n"+
		"clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}]\nusers: [{name: u, user: {token: %q}}]\n",
		server, base64.StdEncoding.EncodeToString(w.servers.Kube.CA), token)
}

func (w *world) addNamespace(name string) string {
	w.call(w.servers.Kube, http.MethodPost, "/api/v1/namespaces", map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": texts{"name": name}}, nil)
	return name
}

// mayList tries a token in the cluster itself.
func (w *world) mayList(token, namespace string) bool {
	api := w.servers.Kube
	api.Token = token
	_, err := api.Call(w.t.Context(), http.MethodGet, "/api/v1/namespaces/"+namespace+"/secrets", nil)
	return err == nil
}

// comesTo waits for a value, as a real API server caches tokens and roles.
func (w *world) comesTo(what string, got func() any, want any) {
	w.t.Helper()
	w.Eventually(fmt.Sprintf("%s is %v", what, want), func() bool { return bytes.Equal(encode.JSON(got()), encode.JSON(want)) })
}

// anotherToken makes a second token that the cluster accepts.
func (w *world) anotherToken() string {
	const namespace = "/api/v1/namespaces/default"
	w.call(w.servers.Kube, http.MethodPost, namespace+"/serviceaccounts", map[string]any{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": texts{"name": w.name}}, nil)
	w.call(w.servers.Kube, http.MethodPost, namespace+"/secrets", map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
		"metadata": map[string]any{"name": w.name, "annotations": texts{"kubernetes.io/service-account.name": w.name}},
	}, nil)
	var secret object
	w.Eventually("the token is filled in", func() bool {
		w.call(w.servers.Kube, http.MethodGet, namespace+"/secrets/"+w.name, nil, &secret)
		return len(secret.Data["token"]) > 0
	})
	return string(secret.Data["token"])
}

// madeInCluster names the kind of each object that is there for the main resource.
func (w *world) madeInCluster() (kinds []string) {
	const core, rbac = "/api/v1/", "/apis/rbac.authorization.k8s.io/v1/"
	for _, kind := range [][2]string{{core, "serviceaccounts"}, {core, "secrets"}, {rbac, "roles"}, {rbac, "rolebindings"}, {rbac, "clusterroles"}, {rbac, "clusterrolebindings"}} {
		var list struct{ Items []object }
		w.call(w.servers.Kube, http.MethodGet, kind[0]+kind[1], nil, &list)
		for _, o := range list.Items {
			if strings.HasPrefix(o.Metadata.Name, w.Prefix+"-argocd-") {
				kinds = append(kinds, kind[1])
			}
		}
	}
	return kinds
}

// clusterSecret finds the main resource's Secret in the hub. It is zero if there is none.
func (w *world) clusterSecret() object {
	var list struct{ Items []object }
	w.call(w.servers.Kube, http.MethodGet, "/api/v1/namespaces/argocd/secrets", nil, &list)
	for _, secret := range list.Items {
		if string(secret.Data["server"]) == w.server {
			return secret
		}
	}
	return object{}
}

// storedInHub is Servers.Stored for the main resource, where no Argo CD reads the hub.
func (w *world) storedInHub(string) (config sim.Config) {
	w.check(json.Unmarshal(w.clusterSecret().Data["config"], &config))
	return config
}

// clientCertificate makes a certificate that expires in a week, and its key.
func clientCertificate(w *world) (cert, key string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	w.check(err)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, 7)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	w.check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	w.check(err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}
