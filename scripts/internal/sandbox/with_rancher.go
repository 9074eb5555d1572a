package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/scripts/internal/sim/kube"
	"github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/connection"
)

// RancherOptions adjusts the Rancher stand-in.
type RancherOptions = rancher.Options

// Rancher is the Rancher stand-in. Faults knows its calls by method and path, as in "POST /v3/projects".
type Rancher struct {
	*rancher.Server
	URL, Token string
	// agents maps the registration token of every agent that has been deployed to its cluster.
	agents sync.Map
	// unseen holds, by id, the Kubernetes of each cluster that is connected without a deployed agent.
	unseen sync.Map
}

func (s *Sandbox) startRancher(ctx context.Context) error {
	server, err := s.Listen(ctx, "rancher", nil)
	if err != nil {
		return err
	}
	options := s.options.Rancher
	options.URL, options.CA, options.Now = server.URL, []byte(CA()), s.Now
	options.AdminToken = cmp.Or(options.AdminToken, "token-sandbox:"+rand.Text())
	if options.AgentRuns == nil {
		options.AgentRuns = func(token string) bool {
			_, deployed := s.Rancher.agents.Load(token)
			return deployed
		}
	}
	options.Downstream = s.downstream
	s.Rancher.Server, s.Rancher.URL, s.Rancher.Token = rancher.New(options), server.URL, options.AdminToken
	server.Serve(s.Rancher.Server)
	s.env["RANCHER_URL"], s.env["RANCHER_TOKEN"] = server.URL, options.AdminToken
	return s.Connect(ctx,
		connection.Connection{System: connection.Rancher, Name: "default", Settings: connection.Settings{URL: server.URL, CA: CA(), Admin: true}},
		connection.Credentials{Token: options.AdminToken})
}

// agentToken stands for the service account of Rancher's agent, in every Kubernetes stand-in.
var agentToken = rand.Text()

func authenticateAgent(token string) (kube.User, bool) {
	return kube.User{Name: "system:serviceaccount:cattle-system:cattle", AdminOf: []string{"*"}}, token == agentToken
}

// downstream is what Rancher's proxy leads to.
func (s *Sandbox) downstream(clusterID string, agentTokens []string) http.Handler {
	found, _ := s.Rancher.unseen.LoadOrStore(clusterID, kube.New(s.kubeOptions()))
	for _, token := range agentTokens {
		if deployed, ok := s.Rancher.agents.Load(token); ok {
			found = deployed
		}
	}
	cluster, _ := found.(*kube.Cluster)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+agentToken)
		cluster.ServeHTTP(w, r)
	})
}

// noteAgent hears of every write to a Kubernetes stand-in. An agent runs once its Deployment and the Secret that it mounts are there.
func (s *Sandbox) noteAgent(cluster *kube.Cluster, written kube.Object) {
	const namespace = "cattle-system"
	if written.GetNamespace() != namespace {
		return
	}
	agent, deployed := cluster.Get("Deployment", namespace, "cattle-cluster-agent")
	if !deployed {
		return
	}
	volumes, _, _ := unstructured.NestedSlice(agent.Object, "spec", "template", "spec", "volumes")
	for _, volume := range volumes {
		fields, _ := volume.(map[string]any)
		name, _, _ := unstructured.NestedString(fields, "secret", "secretName")
		if secret, found := cluster.Get("Secret", namespace, name); found {
			encoded, _, _ := unstructured.NestedString(secret.Object, "data", "token")
			token, _ := base64.StdEncoding.DecodeString(encoded)
			s.Rancher.agents.Store(string(token), cluster)
		}
	}
}
