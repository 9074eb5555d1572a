package argocd

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

const systemSecrets = "/api/v1/namespaces/kube-system/secrets"

var rotating = []scenario{
	{"a rotation, crashed at each step, never leaves Argo CD without a working token", func(w *world) {
		w.rotatesThroughCrashes()
	}},

	{"nor does one through a hub", func(w *world) {
		w.useHub()
		w.rotatesThroughCrashes()
	}},

	{"a retry replaces a revoked token, and never with the same one", func(w *world) {
		w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, w.servers.Kube.Token))
		w.ready(access)
		for range 2 {
			revoked := w.token()
			w.call(w.servers.Kube, http.MethodDelete, systemSecrets+"/"+w.tokenSecrets()[revoked], nil, nil)
			w.muster(0, "retry", string(w.address))
			w.equal("the token is new, is the only one, and works", []any{w.token() != revoked, len(w.tokenSecrets()), w.tokenWorks()}, []any{true, 1, true})
		}
		writes := w.writes().Count()
		w.muster(0, "retry", string(w.address))
		w.equal("writes of a retry that finds the token good", w.writes().Count(), writes)
		w.deleted()
		w.comesTo("what is left", func() any { return w.madeInCluster() }, nil)
	}},

	{"Argo CD may reach a cluster at another address than Muster does", func(w *world) {
		w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.servers.Kube.URL, w.servers.Kube.Token))
		w.ready(access + ", server: $SERVER")
		first := w.token()
		w.muster(0, "rotate", string(w.address))
		w.equal("the id, and whether the token is new and works", []any{w.Output(w.address, "id"), w.token() != first, w.tokenWorks()}, []any{w.server, true, true})
		w.equal("the outcome", w.deleted(), "deleted")
		w.comesTo("what is left", func() any { return w.madeInCluster() }, nil)
	}},

	{"a query lets one cluster have an entry for each tenant", func(w *world) {
		w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, w.servers.Kube.Token))
		red, blue := w.server+"?tenant=red", w.server+"?tenant=blue"
		w.Apply(w.document(w.name+"-blue", fmt.Sprintf("server: %q, $CONFIG", blue)))
		other := w.Await(w.address+"-blue", state.Ready).Address()
		w.ready(fmt.Sprintf("server: %q, namespaces: [default], %s", red, access))
		w.ready(fmt.Sprintf("server: %q, namespaces: [default], shard: 1, %s", red, access))
		w.equal("shards and drift", []any{w.entry(red).Shard, w.entry(blue).Shard, w.swept().Drift}, []any{1, nil, nil})
		w.refused(w.document("twin", fmt.Sprintf("server: %q, $CONFIG", w.server+"/?tenant=red")), "is already held by")
		w.deleted()
		w.absent(red)
		w.keepsCredentials(blue)
		w.Delete(other)
		w.Await(other, state.Deleted)
	}},
}

// muster runs a command, demands its exit code, and gives all that it printed.
func (w *world) muster(want int, args ...string) string {
	w.t.Helper()
	var stdout, stderr strings.Builder
	env := cli.Environment{Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, AWS: new(w.AWS()), Prefix: w.Prefix}
	if got := cli.Run(w.t.Context(), args, env); got != want {
		w.t.Fatalf("muster %s exited with %d, want %d\n%s%s", args, got, want, &stderr, &stdout)
	}
	w.Settle()
	return stderr.String() + stdout.String()
}

// useHub has Muster write cluster Secrets.
func (w *world) useHub() {
	if !w.servers.Hub {
		w.addNamespace("argocd")
		w.servers.Stored = w.storedInHub
	}
	w.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{Hub: &connection.Hub{}}},
		connection.Credentials{Kubeconfig: w.kubeconfig(w.servers.Kube.URL, w.servers.Kube.Token)})
}

// token is the one that Argo CD holds for the main resource.
func (w *world) token() string { return w.servers.Stored(w.server).BearerToken }

// tokenSecrets maps each token that Muster has made in the cluster to its Secret.
func (w *world) tokenSecrets() map[string]string {
	var list struct{ Items []object }
	w.call(w.servers.Kube, http.MethodGet, systemSecrets, nil, &list)
	names := map[string]string{}
	for _, secret := range list.Items {
		if strings.HasPrefix(secret.Metadata.Name, w.Prefix+"-argocd-") {
			names[string(secret.Data["token"])] = secret.Metadata.Name
		}
	}
	return names
}

// tokenWorks also asks for the Secret, as a real API server goes on accepting a revoked token for some seconds.
func (w *world) tokenWorks() bool {
	token := w.token()
	return w.tokenSecrets()[token] != "" && w.mayList(token, "default")
}

func (w *world) rotatesThroughCrashes() {
	w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, w.servers.Kube.Token))
	w.ready(access)
	w.comesTo("the first token works", func() any { return w.tokenWorks() }, true)
	w.crashEachRotation(w.tokenWorks, func() int { return len(w.tokenSecrets()) })
	w.deleted()
}

// crashEachRotation rotates once for each state that a crash can leave: before each of the
// run's invocations, and after each of its writes. Argo CD's token must work whenever one starts.
func (w *world) crashEachRotation(works func() bool, tokens func() int) {
	watch := w.Faults.On("*", "*").From("argocd-*").Where(func(c faults.Call) bool {
		if c.First && !works() {
			w.t.Errorf("Argo CD has no working token as %s starts", c.Function)
		}
		return false
	}).Refuse()
	defer watch.Release()

	isWrite := func(c faults.Call) bool {
		return !slices.ContainsFunc([]string{"GET", "Get", "BatchGet", "Query", "List", "Describe"}, func(verb string) bool { return strings.HasPrefix(c.Operation, verb) })
	}
	crashes := 0
	for _, crash := range []func(n int) *faults.Rule{
		func(n int) *faults.Rule {
			return w.Faults.On("*", "*").From("argocd-*").Where(func(c faults.Call) bool { return c.First }).After(n).CrashBefore()
		},
		func(n int) *faults.Rule {
			return w.Faults.On("*", "*").From("argocd-*").Where(isWrite).After(n).CrashAfter()
		},
	} {
		for n, struck := 0, true; struck && !w.t.Failed(); n++ {
			old, rule := w.token(), crash(n)
			w.muster(0, "rotate", string(w.address), "--no-wait")
			w.Eventually("the rotation is over", func() bool {
				w.Janitor()
				w.Settle()
				return w.Record(w.address).Status() == state.Ready
			})
			rule.Release()
			struck, crashes = len(rule.Hits()) > 0, crashes+len(rule.Hits())
			w.equal(fmt.Sprintf("after crash %d, the token is new, works, and is the only one", crashes), []any{w.token() != old, works(), tokens()}, []any{true, true, 1})
		}
	}
	if w.t.Logf("%d crashes", crashes); crashes < 12 {
		w.t.Errorf("only %d crashes struck", crashes)
	}
}
