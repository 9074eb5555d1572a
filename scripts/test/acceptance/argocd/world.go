// Package argocd holds the scenarios that Muster passes both on the Argo CD
// stand-in and, in the end-to-end suite, on real servers.
package argocd

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/scripts/test/e2e/servers"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Servers is an Argo CD, under Policy, and a Kubernetes cluster that it can reach.
// Scenarios may share them.
type Servers struct {
	ArgoCD, Kube  servers.API // as an administrator
	AdminPassword string
	// Tokens has one for each of Accounts.
	Tokens map[string]string
	// Stored gives what Argo CD keeps for a server, credentials included.
	Stored func(server string) sim.Config
	// AddApplication returns once Argo CD lists the Application.
	AddApplication func(name string, to sim.Destination)
	// AddApplicationSet takes a manifest as YAML, and returns once Argo CD lists the set.
	AddApplicationSet func(manifest string)
	// Hub says that Argo CD reads its clusters from Kube's namespace argocd.
	Hub bool
}

// Accounts are those that Policy names, and one that it does not.
var Accounts = []string{"muster", "appblind", "setblind", "reader", "confined", "nobody"}

// Policy is Argo CD's policy.csv. The lines for muster are read from the manual.
func Policy(t testing.TB) string {
	var manual []byte
	for _, page := range []string{"argocd.md", "argocd-objects.md"} {
		text, err := os.ReadFile(filepath.Join("../../../../docs", filepath.Clean(page)))
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	return strings.Join(regexp.MustCompile(`(?m)^p, muster, .*$`).FindAllString(string(manual), -1), "\n") + `
p, appblind, clusters, *, *, allow
p, setblind, clusters, *, *, allow
p, setblind, applications, get, */*, allow
p, reader, clusters, get, *, allow
p, confined, clusters, *, team-a/*, allow
p, confined, applications, get, team-a/*, allow
`
}

// Run plays every scenario, each in a deployment of its own.
func Run(t *testing.T, serversFor func(*testing.T, *sandboxtest.World) Servers) {
	play(t, slices.Concat(registering, importing, guarding, holding, accessing, rotating), serversFor)
}

func play(t *testing.T, scenarios []scenario, serversFor func(*testing.T, *sandboxtest.World) Servers) {
	for _, s := range scenarios {
		t.Run(s.promise, func(t *testing.T) {
			t.Parallel()
			s.play(newWorld(t, serversFor))
		})
	}
}

type scenario struct {
	promise string
	play    func(*world)
}

type world struct {
	*sandboxtest.World
	t       *testing.T
	servers Servers
	// name is the name of the scenario's main resource, and server its URL.
	name, server string
	address      resource.Address
	alias        *servers.Alias
}

func newWorld(t *testing.T, serversFor func(*testing.T, *sandboxtest.World) Servers, options ...sandboxtest.Option) *world {
	w := &world{World: sandboxtest.New(t, append(options, sandboxtest.NoSchedules)...), t: t}
	w.servers, w.name = serversFor(t, w.World), w.Prefix
	w.alias = w.newAlias()
	w.server, w.address = w.alias.URL, resource.AddressOf("argocd.Cluster", w.name)
	w.connectWith(connection.Credentials{Token: w.servers.Tokens["muster"]})
	w.PutSecret("muster/inputs/token", w.servers.Kube.Token+"\n")
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) connectWith(credentials connection.Credentials) {
	settings := connection.Settings{URL: w.servers.ArgoCD.URL, CA: string(w.servers.ArgoCD.CA), Retries: new(2)}
	w.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: settings}, credentials)
}

func (w *world) actAs(account string) {
	w.connectWith(connection.Credentials{Token: w.servers.Tokens[account]})
}

// newAlias gives the cluster another URL, which is deregistered when the test ends.
func (w *world) newAlias() *servers.Alias {
	alias, err := servers.NewAlias(w.servers.Kube.URL)
	w.check(err)
	w.t.Cleanup(func() {
		_, _ = w.servers.ArgoCD.Call(context.WithoutCancel(w.t.Context()), http.MethodDelete, clusterPath(alias.URL), nil)
		alias.Close()
	})
	return alias
}

// document fills in a spec's $SERVER, $CA, and $CONFIG, which is a bearer token with the CA.
func (w *world) document(name, spec string, more ...string) string {
	spec = strings.ReplaceAll(spec, "$CONFIG", "config: {bearerToken: {fromSecret: muster/inputs/token}, tlsClientConfig: {caData: $CA}}")
	spec = strings.NewReplacer("$SERVER", fmt.Sprintf("%q", w.server), "$CA", base64.StdEncoding.EncodeToString(w.servers.Kube.CA)).Replace(spec)
	return fmt.Sprintf("kind: argocd.Cluster\nname: %s\nspec: {%s}\n%s\n", name, spec, strings.Join(more, "\n"))
}

// ready applies the main resource and waits for it.
func (w *world) ready(spec string, more ...string) *state.Record {
	w.t.Helper()
	w.Apply(w.document(w.name, spec, more...))
	return w.Await(w.address, state.Ready)
}

// refused applies the main resource, which must fail with every fragment in its message.
func (w *world) refused(document string, fragments ...string) {
	w.t.Helper()
	w.Apply(document)
	w.failed(w.Documents(document)[0].Address(), fragments...)
}

func (w *world) failed(address resource.Address, fragments ...string) {
	w.t.Helper()
	w.says(w.Await(address, state.Failed).Message(), fragments...)
}

// held applies the main resource, whose change must be held with every fragment in its message.
func (w *world) held(document string, fragments ...string) {
	w.t.Helper()
	w.Apply(document)
	w.waits(fragments...)
}

func (w *world) waits(fragments ...string) {
	w.t.Helper()
	w.says(w.Await(w.address, state.Waiting).Message(), fragments...)
}

func (w *world) says(message string, fragments ...string) {
	w.t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(message, fragment) {
			w.t.Errorf("the message lacks %q: %s", fragment, message)
		}
	}
}

// deleted deletes the main resource and returns the outcome's message.
func (w *world) deleted() string {
	w.t.Helper()
	w.Delete(w.address)
	w.Await(w.address, state.Deleted)
	outcomes := w.Outcomes(w.address, "Resource Deleted")
	return outcomes[len(outcomes)-1].Message
}

// swept sweeps, waits for what that starts, and returns the main resource.
func (w *world) swept() *state.Record {
	w.Sweep()
	w.Settle()
	return w.Record(w.address)
}

func (w *world) plan(document string) apiv1.Planned {
	w.t.Helper()
	return w.Inspect("argocd", apiv1.Inspection{Plan: &apiv1.PlanRequest{Documents: w.Documents(document)}}).Plan[0]
}

func clusterPath(server string) string { return "/api/v1/clusters/" + url.QueryEscape(server) }

// call makes an administrator's call that must succeed.
func (w *world) call(api servers.API, method, path string, body, answer any) {
	w.t.Helper()
	var sent []byte
	if body != nil {
		sent = encode.JSON(body)
	}
	text, err := api.Call(w.t.Context(), method, path, bytes.NewReader(sent))
	w.check(err)
	if answer != nil {
		w.check(json.Unmarshal(text, answer))
	}
}

// register adds a cluster as someone other than Muster would.
func (w *world) register(c sim.Cluster) {
	w.t.Helper()
	c.Config.BearerToken, c.Config.TLS.CAData = w.servers.Kube.Token, w.servers.Kube.CA
	w.call(w.servers.ArgoCD, http.MethodPost, "/api/v1/clusters", c, nil)
}

// tamper replaces one field of the main entry behind Muster's back.
func (w *world) tamper(field string, c sim.Cluster) {
	w.t.Helper()
	w.call(w.servers.ArgoCD, http.MethodPut, clusterPath(w.server)+"?updatedFields="+field, c, nil)
}

// entries lists what Argo CD shows for a server.
func (w *world) entries(server string) []sim.Cluster {
	w.t.Helper()
	var list struct{ Items []sim.Cluster }
	w.call(w.servers.ArgoCD, http.MethodGet, "/api/v1/clusters", nil, &list)
	return slices.DeleteFunc(list.Items, func(c sim.Cluster) bool { return c.Server != server })
}

func (w *world) entry(server string) sim.Cluster {
	w.t.Helper()
	entries := w.entries(server)
	if len(entries) != 1 {
		w.t.Fatalf("Argo CD has %d entries for %s, want 1", len(entries), server)
	}
	return entries[0]
}

func (w *world) absent(server string) {
	w.t.Helper()
	if entries := w.entries(server); len(entries) > 0 {
		w.t.Errorf("Argo CD still has %s", server)
	}
}

// keepsCredentials checks that Argo CD holds the cluster's token and CA.
func (w *world) keepsCredentials(server string) {
	w.t.Helper()
	if c := w.servers.Stored(server); c.BearerToken != w.servers.Kube.Token || !bytes.Equal(c.TLS.CAData, w.servers.Kube.CA) {
		w.t.Errorf("Argo CD holds token %q and a CA of %d bytes, not the cluster's", c.BearerToken, len(c.TLS.CAData))
	}
}

var writeOperation = regexp.MustCompile(`^(Create|Update|Delete)Cluster$|^(POST|PUT|DELETE) /api/v1/clusters`)

// writes selects Muster's writes to Argo CD.
func (w *world) writes() faults.Selection {
	return w.Faults.On("*", "*").Where(func(c faults.Call) bool {
		return strings.HasPrefix(c.URL, w.servers.ArgoCD.URL+"/") && writeOperation.MatchString(c.Operation)
	})
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if g, e := encode.JSON(got), encode.JSON(want); !bytes.Equal(g, e) {
		w.t.Errorf("%s = %s, want %s", what, g, e)
	}
}
