package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/muster/muster/scripts/internal/sim/kube"
)

// KubeOptions adjusts the Kubernetes stand-in, and those behind EKS's endpoints.
type KubeOptions struct {
	// TokenLag is for how many requests a service account's token Secret stays empty.
	TokenLag int
}

// Kube is the Kubernetes stand-in. Faults knows it as kube, by HTTP method.
type Kube struct {
	*kube.Cluster
	URL string
	// Token has every right, and is the one in Kubeconfig.
	Token      string
	Kubeconfig string
}

func (s *Sandbox) kubeOptions() kube.Options {
	return kube.Options{CA: []byte(CA()), TokenLag: s.options.Kube.TokenLag, OnWrite: s.noteAgent, Authenticate: authenticateAgent}
}

func (s *Sandbox) listenAsKube(ctx context.Context) (*Server, error) {
	return s.Listen(ctx, "kube", func(r *http.Request) string { return r.Method })
}

// NewKube starts one more Kubernetes stand-in.
func (s *Sandbox) NewKube(ctx context.Context) (Kube, error) {
	server, err := s.listenAsKube(ctx)
	if err != nil {
		return Kube{}, err
	}
	options := s.kubeOptions()
	options.AdminToken = "kube-" + rand.Text()
	k := Kube{Cluster: kube.New(options), URL: server.URL, Token: options.AdminToken}
	k.Kubeconfig = fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: sandbox
contexts:
- name: sandbox
  context: {cluster: sandbox, user: admin}
clusters:
- name: sandbox
  cluster:
    server: %s
    certificate-authority-data: %s
users:
- name: admin
  user:
    token: %s
`, k.URL, base64.StdEncoding.EncodeToString(options.CA), k.Token)
	server.Serve(k.Cluster)
	return k, nil
}

func (s *Sandbox) startKube(ctx context.Context) (err error) {
	if s.Kube, err = s.NewKube(ctx); err != nil {
		return err
	}
	s.env["KUBE_URL"], s.env["KUBE_TOKEN"] = s.Kube.URL, s.Kube.Token
	secret := must(json.Marshal(map[string]string{"token": s.Kube.Token, "kubeconfig": s.Kube.Kubeconfig}))
	return s.Secrets.Put(s.Prefix+"/inputs/sandbox", string(secret))
}
