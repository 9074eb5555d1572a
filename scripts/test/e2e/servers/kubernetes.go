package servers

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Kubernetes is a real API server with RBAC, no nodes, and the controllers that
// fill in token Secrets, finish deleting namespaces and collect garbage.
type Kubernetes struct {
	API
	Kubeconfig     string // an administrator's, with everything inline
	KubeconfigFile string
}

// Kubernetes starts etcd, kube-apiserver and kube-controller-manager. The API
// server's certificate is good for 127.0.0.1 and localhost.
func (g *Group) Kubernetes(ctx context.Context) (*Kubernetes, error) {
	dir, err := os.MkdirTemp(g.Dir, "kubernetes-")
	if err != nil {
		return nil, err
	}
	file := func(name string) string { return filepath.Join(dir, name) }
	etcdURL, err := g.etcd(ctx, file("etcd"))
	if err != nil {
		return nil, err
	}

	port := FreePort()
	api, key, err := newAPI(port)
	if err != nil {
		return nil, err
	}
	api.Token = rand.Text()
	k := &Kubernetes{API: api, KubeconfigFile: file("kubeconfig")}
	k.Kubeconfig = fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "e2e",
 "clusters": [{"name": "e2e", "cluster": {"server": %q, "certificate-authority-data": %q}}],
 "users": [{"name": "admin", "user": {"token": %q}}],
 "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "admin"}}]}`, k.URL, base64.StdEncoding.EncodeToString(k.CA), k.Token)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(err,
		os.WriteFile(file("tls.crt"), k.CA, 0o600),
		os.WriteFile(file("tls.key"), key, 0o600),
		os.WriteFile(file("sa.key"), signingKey, 0o600),
		os.WriteFile(file("tokens.csv"), []byte(k.Token+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(k.KubeconfigFile, []byte(k.Kubeconfig), 0o600),
	); err != nil {
		return nil, err
	}

	apiServer, err := Program(ctx, "kube-apiserver", "kubernetes-server")
	if err != nil {
		return nil, err
	}
	if err := g.Start(ctx, apiServer, []string{
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port, "--endpoint-reconciler-type=none",
		"--etcd-servers=" + etcdURL, "--service-cluster-ip-range=10.96.0.0/16", "--authorization-mode=RBAC",
		"--tls-cert-file=" + file("tls.crt"), "--tls-private-key-file=" + file("tls.key"), "--token-auth-file=" + file("tokens.csv"),
		"--service-account-issuer=" + k.URL, "--service-account-key-file=" + file("sa.key"), "--service-account-signing-key-file=" + file("sa.key"),
	}, nil, k.answers("/readyz")); err != nil {
		return nil, err
	}

	manager, err := Program(ctx, "kube-controller-manager", "kubernetes-server")
	if err != nil {
		return nil, err
	}
	return k, g.Start(ctx, manager, []string{
		"--kubeconfig=" + k.KubeconfigFile, "--secure-port=0", "--leader-elect=false",
		"--controllers=serviceaccount-token,serviceaccount,namespace,garbagecollector,clusterrole-aggregation",
		"--service-account-private-key-file=" + file("sa.key"), "--root-ca-file=" + file("tls.crt"),
	}, nil, k.answers("/api/v1/namespaces/default/serviceaccounts/default"))
}

func (g *Group) etcd(ctx context.Context, dir string) (url string, err error) {
	etcd, err := Program(ctx, "etcd", "etcd")
	if err != nil {
		return "", err
	}
	port := FreePort()
	url, peer := "http://127.0.0.1:"+port, "http://127.0.0.1:"+FreePort()
	return url, g.Start(ctx, etcd, []string{
		"--data-dir=" + dir, "--listen-client-urls=" + url, "--advertise-client-urls=" + url,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}, nil, Listening(port))
}

// newAPI makes a certificate for a server on a loopback port, and returns its key too.
func newAPI(port string) (api API, key []byte, err error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		return API{}, nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	return API{URL: "https://127.0.0.1:" + port, CA: chain, Client: &http.Client{Transport: transport}}, key, nil
}

func (a API) answers(path string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := a.Call(ctx, http.MethodGet, path, nil)
		return err
	}
}
