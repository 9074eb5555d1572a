package argocd

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/scripts/test/e2e/servers"
)

func TestOnTheStandIn(t *testing.T) {
	t.Parallel()
	Run(t, probingStandIns)
}

// Version 2 shows more of a cluster's config, which bears on imports alone.
func TestImportsOnTheStandInAsVersion2(t *testing.T) {
	t.Parallel()
	play(t, importing, func(t *testing.T, w *sandboxtest.World) Servers {
		w.ArgoCD.SetVersion(sim.V2)
		return probingStandIns(t, w)
	})
}

func probingStandIns(t *testing.T, w *sandboxtest.World) Servers {
	w.ArgoCD.SetProbe(func(c sim.Cluster) error { return probe(w, c) })
	return standIns(t, w)
}

func standIns(t *testing.T, w *sandboxtest.World) Servers {
	w.ArgoCD.SetPolicy(Policy(t))
	w.ArgoCD.SetPassword("admin", "admin-password")
	tokens := map[string]string{}
	for _, account := range Accounts {
		tokens[account] = w.ArgoCD.IssueToken(account)
	}
	return Servers{
		ArgoCD:         servers.API{URL: w.ArgoCD.URL, Token: w.ArgoCD.Token, CA: []byte(sandbox.CA()), Client: sandbox.Client()},
		Kube:           servers.API{URL: w.Kube.URL, Token: w.Kube.Token, CA: []byte(sandbox.CA()), Client: sandbox.Client()},
		AdminPassword:  "admin-password",
		Tokens:         tokens,
		AddApplication: w.ArgoCD.AddApplication,
		AddApplicationSet: func(manifest string) {
			if err := w.ArgoCD.AddApplicationSet(manifest); err != nil {
				t.Fatal(err)
			}
		},
		Stored: func(server string) sim.Config {
			c, _ := w.ArgoCD.Cluster(server)
			return c.Config
		},
	}
}

// probe gives the stand-in what a real Argo CD would meet at one of the test's own loopback ports.
func probe(w *sandboxtest.World, c sim.Cluster) error {
	u, err := url.Parse(c.Server)
	if err != nil {
		return err
	}
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:"+u.Port())))
	if err != nil {
		return err
	}
	_ = conn.Close()
	if !c.Config.TLS.Insecure && string(c.Config.TLS.CAData) != sandbox.CA() {
		return sim.ErrUnknownAuthority
	}
	if c.Config.BearerToken == "" {
		return nil
	}
	request, answer := httptest.NewRequest(http.MethodGet, "/version", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+c.Config.BearerToken)
	if w.Kube.ServeHTTP(answer, request); answer.Code == http.StatusUnauthorized {
		return sim.ErrTargetRefuses
	}
	return nil
}
