package argocd

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/events"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/scripts/internal/sim/eks"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

const (
	day          = 24 * time.Hour
	unauthorized = "the server has asked for the client to provide credentials"
)

// inEKS makes the main resource's cluster one of EKS.
func (w *world) inEKS() eks.Cluster {
	c := w.addEKS("shop")
	w.server = c.Endpoint
	return c
}

func (w *world) withKubeconfig() {
	w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, w.Kube.Token))
}

// rotatesAfter moves the clock on, sweeps, and reports whether Argo CD was given another token.
func (w *world) rotatesAfter(d time.Duration) bool {
	w.t.Helper()
	old := w.token()
	w.ShiftClock(d)
	w.swept()
	return w.token() != old
}

// restsInASweep checks that one more sweep starts nothing and writes nothing.
func (w *world) restsInASweep() {
	w.t.Helper()
	w.Faults.Forget()
	started := w.Sweep().Started
	// Rancher's clock does not shift, so its connection's token can look due for ever.
	writes := slices.DeleteFunc(w.Writes(), func(write string) bool { return !strings.HasPrefix(write, "argocd-") })
	w.equal("what another sweep starts, and writes", []any{started, strings.Join(writes, ", ")}, []any{nil, ""})
}

func (w *world) revokeToken() {
	w.Kube.Remove("Secret", "kube-system", w.tokenSecrets()[w.token()])
}

func TestATokenInEKSIsReplacedAfter90Days(t *testing.T) {
	w := standIn(t)
	c := w.inEKS()
	w.ready(throughEKS)
	w.equal("replaced after 89 days, and after 91", []bool{w.rotatesAfter(89 * day), w.rotatesAfter(2 * day)}, []bool{false, true})
	w.equal("Secrets and status", []any{len(c.API.List("Secret", "")), w.Record(w.address).Status()}, []any{1, state.Ready})
	w.restsInASweep()
	w.equal("calls of that sweep to the cluster", w.Faults.On("kube", "*").Count(), 0)

	w.ready(throughEKS + ", rotateAfterDays: 0")
	w.equal("replaced when that is turned off", w.rotatesAfter(200*day), false)
}

func TestATokenFromAKubeconfigIsReplacedOnlyIfTheDocumentSaysWhen(t *testing.T) {
	w := standIn(t)
	w.withKubeconfig()
	w.ready(access)
	w.equal("replaced by default", w.rotatesAfter(100*day), false)
	w.ready(access + ", rotateAfterDays: 110")
	w.equal("replaced at 109 days, and at 111", []bool{w.rotatesAfter(9 * day), w.rotatesAfter(2 * day)}, []bool{false, true})

	w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, "expired-token"))
	w.says(w.muster(1, "rotate", string(w.address)), "store a kubeconfig whose user is valid")
	old := w.token()
	w.equal("the old token works", w.tokenWorks(), true)
	w.withKubeconfig()
	w.equal("status, and a new token, with a fresh kubeconfig", []any{w.swept().Status(), w.token() != old}, []any{state.Ready, true})
}

func TestARotationRepairsNoDrift(t *testing.T) {
	w := standIn(t)
	w.withKubeconfig()
	w.ready(access + ", metadata: {labels: {env: prod}}")
	w.tamper("labels", sim.Cluster{Labels: texts{"env": "by-hand"}})
	binding := w.Kube.List("ClusterRoleBinding", "")[0].GetName()
	w.Kube.Remove("ClusterRoleBinding", "", binding)
	old := w.token()
	w.muster(0, "rotate", string(w.address))
	w.equal("a new token, Secrets, labels, bindings and status",
		[]any{w.token() != old, len(w.tokenSecrets()), w.entry(w.server).Labels, len(w.Kube.List("ClusterRoleBinding", "")), w.Record(w.address).Status()},
		[]any{true, 1, texts{"env": "by-hand"}, 0, state.Drifted})
	w.restsInASweep()
}

func TestAHeldChangeStopsNoRotationAndStaysHeld(t *testing.T) {
	for name, change := range map[string]string{
		"a new name":            access + ", name: renamed",
		"with other namespaces": access + ", name: renamed, namespaces: [default]",
		"a move":                "access: {kubeconfig: {fromSecret: muster/inputs/next}}",
	} {
		t.Run(name, func(t *testing.T) {
			w := standIn(t)
			w.withKubeconfig()
			w.PutSecret("muster/inputs/next", w.kubeconfig(w.newAlias().URL, w.Kube.Token))
			w.ready(access)
			w.ArgoCD.AddApplication("by-name", sim.Destination{Name: w.name})
			w.ArgoCD.AddApplication("by-url", sim.Destination{Server: w.server})
			w.held(w.document(w.name, change+", rotateAfterDays: 30"), "by-")

			old := w.token()
			w.muster(3, "rotate", string(w.address))
			w.equal("replaced on request, and for its age", []bool{w.token() != old, w.rotatesAfter(31 * day)}, []bool{true, true})
			e := w.entry(w.server)
			w.equal("the token works and is alone; the name, namespaces, Roles and status",
				[]any{w.tokenWorks(), len(w.tokenSecrets()), e.Name, e.Namespaces, len(w.Kube.List("Role", "")), w.Record(w.address).Status()},
				[]any{true, 1, w.name, nil, 0, state.Waiting})
			w.restsInASweep()
		})
	}
}

func TestATokenThatArgoCDRefusesDoesNotCostTheOldOne(t *testing.T) {
	w := standIn(t)
	w.withKubeconfig()
	w.ready(access)
	old := w.token()
	w.ArgoCD.SetProbe(func(sim.Cluster) error { return sim.ErrUnknownAuthority })
	w.says(w.muster(1, "rotate", string(w.address)), "send the new token")
	w.equal("the token is the old one, and works", []bool{w.token() == old, w.tokenWorks()}, []bool{true, true})

	w.ArgoCD.SetProbe(nil)
	w.muster(0, "retry", string(w.address))
	w.equal("the token is new, and Secrets", []any{w.token() != old, len(w.tokenSecrets())}, []any{true, 1})
}

func TestRotateTakesOnlyWhatMusterMakesCredentialsFor(t *testing.T) {
	w := standIn(t)
	w.Apply(w.document("given", `server: "https://given.example.com", $CONFIG`))
	w.addEKS("shop")
	w.Apply(w.document("iam", withRole))
	w.Settle()
	w.says(w.muster(1, "rotate", "--kind", "argocd.Cluster"), "for no argocd.Cluster")
	w.withKubeconfig()
	w.ready(access)
	old := w.token()
	for _, name := range []string{"given", "iam"} {
		w.says(w.muster(1, "rotate", string(w.address), "argocd.Cluster/"+name), "makes no credentials for argocd.Cluster/"+name)
	}
	w.says(w.muster(1, "rotate"), "give either addresses or --kind")
	w.equal("the token is kept after those refusals", w.token(), old)

	w.Faults.Forget()
	w.muster(0, "rotate", "--kind", "argocd.Cluster")
	w.equal("a new token, and writes to Argo CD", []any{w.token() != old, w.writes().Count()}, []any{true, 1})
	w.says(w.muster(0, "audit", string(w.address)), "rotate", "replacing Argo CD's token on request")
}

func TestASweepReplacesATokenThatArgoCDCallsRefusedButNotAgainAndAgain(t *testing.T) {
	w := standIn(t)
	w.withKubeconfig()
	w.ready(access)
	w.ArgoCD.AddApplication("web", sim.Destination{Server: w.server})
	w.revokeToken()
	refuses := func(after time.Duration) bool {
		w.ArgoCD.RunController(map[string]string{w.server: unauthorized})
		return w.rotatesAfter(after)
	}
	w.equal("replaced, and works", []bool{refuses(0), w.tokenWorks()}, []bool{true, true})
	w.equal("replaced after an hour, and after seven", []bool{refuses(time.Hour), refuses(6 * time.Hour)}, []bool{false, true})
}

func TestDriftReplacesARevokedTokenThroughAHub(t *testing.T) {
	w := standIn(t)
	w.useHub()
	w.withKubeconfig()
	w.ready(access)
	w.restsInASweep()
	w.Kube.Remove("ServiceAccount", "kube-system", w.tokenSecrets()[w.token()])
	w.muster(0, "drift")
	w.equal("the token works", w.tokenWorks(), true)
	w.restsInASweep()
}

func TestARetryReplacesARevokedTokenInEKS(t *testing.T) {
	w := standIn(t)
	c := w.inEKS()
	w.ready(throughEKS)
	old, entries := w.token(), w.accessEntries(c)
	c.API.Remove("Secret", "kube-system", c.API.List("Secret", "")[0].GetName())
	w.muster(0, "retry", string(w.address))
	w.equal("a new token, Secrets and access entries", []any{w.token() != old, len(c.API.List("Secret", "")), w.accessEntries(c)}, []any{true, 1, entries})
}

func TestAnImportAfterARotationBringsNoOldTokenBack(t *testing.T) {
	w := standIn(t)
	w.withKubeconfig()
	w.ready(access)
	first := w.tokenSecrets()[w.token()]
	w.muster(0, "rotate", string(w.address))
	w.Request(events.ReleaseRequested, w.address, events.Tracking{})
	w.Settle()
	w.ready(access, "import: "+w.server)
	w.equal("the token works, is alone, and has the first one's Secret", []any{w.tokenWorks(), len(w.tokenSecrets()), w.tokenSecrets()[w.token()] == first}, []any{true, 1, false})
}

func TestATokenOfTheLastReleaseIsKeptUntilItsDay(t *testing.T) {
	w := standIn(t)
	c := w.inEKS()
	w.ready(throughEKS)
	w.editMemory(func(memory map[string]any) {
		grants, _ := memory["grants"].([]any)
		grant, _ := grants[0].(map[string]any)
		delete(grant, "token")
	})
	secret := c.API.List("Secret", "")[0]
	secret.SetLabels(nil)
	c.API.Put(secret)

	replaced := 0
	for range 30 {
		if w.rotatesAfter(day) {
			replaced++
		}
	}
	w.equal("replacements in 30 days, Secrets and status", []any{replaced, len(c.API.List("Secret", "")), w.Record(w.address).Status()}, []any{1, 1, state.Ready})
}

// editMemory rewrites what the main resource remembers, as another release would have stored it.
func (w *world) editMemory(edit func(map[string]any)) {
	r := w.Record(w.address)
	var memory map[string]any
	w.check(json.Unmarshal(r.Remote.Memory, &memory))
	edit(memory)
	text, err := json.Marshal(memory)
	w.check(err)
	after := w.Record(w.address)
	after.Remote.Memory = text
	w.check(w.Store.Write(w.t.Context(), r, after))
}

func TestAnotherAddressIsHeldToTheConnectionsHosts(t *testing.T) {
	w := standIn(t)
	const inside = `, server: "https://inside.example.com:6443"`
	w.withKubeconfig()
	w.addEKS("shop")
	w.AddMember("member", "111111111111", "eu-west-1")
	w.EKS.Add("111111111111", "eu-west-1", "shop", nil)
	onlyLoopback := func(s *connection.Settings) { s.Hosts = []string{"127.0.0.1"} }
	w.EditConnection("aws/member", onlyLoopback)
	const member = "access: {eks: {clusterName: shop, connection: member}}"
	w.refused(w.document("member", member+inside), `aws/member does not allow the host "inside.example.com"`)
	w.refused(w.document("proxied", member+`, config: {proxyUrl: "http://proxy.example.com", tlsClientConfig: {insecure: true}}`), `aws/member does not allow the host "proxy.example.com"`)
	w.refused(w.document(w.name, access+inside+", config: {tlsClientConfig: {insecure: true}}"), "not insecure")
	w.EditConnection("argocd/default", onlyLoopback)
	w.refused(w.document(w.name, access+inside), `argocd/default does not allow the host "inside.example.com"`)
	w.equal("writes to Argo CD and to clusters", []int{w.writes().Count(), w.Faults.On("kube", http.MethodPatch).Count()}, []int{0, 0})
}

func TestAnotherClustersKubeconfigDoesNotReachAnEntry(t *testing.T) {
	w := standIn(t)
	w.withKubeconfig()
	w.ready(access + ", server: $SERVER")
	other, err := w.NewKube(t.Context())
	w.check(err)
	w.PutSecret("muster/inputs/kubeconfig", other.Kubeconfig)
	w.says(w.muster(1, "retry", string(w.address)), "may be another cluster")
	w.equal("the token works, and the other cluster's accounts", []any{w.tokenWorks(), len(other.List("ServiceAccount", ""))}, []any{true, 0})
}

func TestAMergedKubeconfigIsJudgedByItsCurrentContext(t *testing.T) {
	w := standIn(t)
	merged := strings.NewReplacer(
		"users: [", "users: [{name: plugin, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: 'false'}}}, ",
		"clusters: [", "clusters: [{name: far, cluster: {server: 'https://far.example.com', certificate-authority: ca.crt}}, ",
	).Replace(w.kubeconfig(w.server, w.Kube.Token))
	w.PutSecret("muster/inputs/kubeconfig", merged)
	w.ready(access)
	w.equal("the token works", w.tokenWorks(), true)
}

func TestAnImportKeepsNamespacesThatAreNoNames(t *testing.T) {
	w := standIn(t)
	for i, namespaces := range [][]string{{"*"}, {"team-*", "web"}} {
		server := fmt.Sprintf("https://c%d.example.com?tenant=red", i)
		w.register(sim.Cluster{Server: server, Name: fmt.Sprint("c", i), Namespaces: namespaces})
		printed := w.muster(0, "import", "argocd.Cluster", server)
		document := printed[strings.Index(printed, "kind: "):]
		w.says(document, namespaces...)
		w.Apply(document)
		w.Await(w.Documents(document)[0].Address(), state.Ready)
	}
	w.equal("writes", w.writes().Count(), 0)
}
