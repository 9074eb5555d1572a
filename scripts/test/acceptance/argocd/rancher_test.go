package argocd

import (
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

// inRancher makes the main resource's cluster one of Rancher's.
func (w *world) inRancher() (id, spec string) {
	id = w.Rancher.AddCluster("edge")
	w.server = w.Rancher.URL + "/k8s/clusters/" + id
	return id, "access: {rancher: {clusterId: " + id + "}}"
}

func (w *world) rancherTakes(token, path string) bool {
	api := w.servers.Kube
	api.URL, api.Token = w.Rancher.URL, token
	_, err := api.Call(w.t.Context(), http.MethodGet, path, nil)
	return err == nil
}

func (w *world) rancherTokenWorks() bool {
	return w.rancherTakes(w.token(), strings.TrimPrefix(w.server, w.Rancher.URL)+"/api/v1/namespaces")
}

// rancherTokens names the tokens that were made for Argo CD.
func (w *world) rancherTokens() (names []string) {
	for _, token := range w.Rancher.Objects("token") {
		if description, _ := token["description"].(string); strings.HasPrefix(description, "Argo CD, for ") {
			name, _ := token["name"].(string)
			names = append(names, name)
		}
	}
	return names
}

func TestThroughRancherArgoCDGetsATokenForThatClusterAlone(t *testing.T) {
	w := standIn(t)
	other := w.Rancher.AddCluster("other")
	_, spec := w.inRancher()
	planned := w.plan(w.document(w.name, spec+", namespaces: [web]")).Consequences
	w.equal("consequences", len(planned), 1)
	w.says(planned[0].Name+" "+planned[0].Message, events.GrantAdmin, "all the rights", "does not narrow")

	w.ready(spec)
	token := w.token()
	w.equal("the id and the CA", []string{w.Output(w.address, "id"), string(w.servers.Stored(w.server).TLS.CAData)}, []string{w.server, sandbox.CA()})
	w.equal("the token works there, on another cluster, and in Rancher's own API",
		[]bool{w.rancherTokenWorks(), w.rancherTakes(token, "/k8s/clusters/"+other+"/api/v1/namespaces"), w.rancherTakes(token, "/v3/users")}, []bool{true, false, false})
	w.equal("the token is in the table or the logs", strings.Contains(w.Logs()+w.muster(0, "get", string(w.address), "-o", "json"), token), false)

	w.ready(spec + ", namespaces: [web], metadata: {labels: {site: ams}}")
	w.equal("the token after a change", w.token(), token)
	w.restsInASweep()
	w.equal("the sweep's reads of Rancher's credentials", w.Faults.On("secretsmanager", "*").From("argocd-sweep").Containing("connections/rancher").Count(), 1)
	w.equal("the outcome, and tokens", []any{w.deleted(), w.rancherTokens()}, []any{"deleted", nil})
}

func TestARancherTokenIsReplacedAtTwoThirdsOfTheLifeThatRancherGivesIt(t *testing.T) {
	w := standIn(t)
	_, spec := w.inRancher()
	w.Rancher.SetSetting("auth-token-max-ttl-minutes", "43200")
	w.ready(spec + ", rotateAfterDays: 0")
	w.equal("replaced after 19 of 30 days, and after 21", []bool{w.rotatesAfter(19 * day), w.rotatesAfter(2 * day)}, []bool{false, true})
	w.equal("the token works, and is alone", []any{w.rancherTokenWorks(), len(w.rancherTokens())}, []any{true, 1})
	w.restsInASweep()
}

func TestARenewalThatRancherRefusesIsTriedAgainBySweeps(t *testing.T) {
	w := standIn(t)
	_, spec := w.inRancher()
	w.ready(spec)
	refusal := w.Faults.On("rancher", "*").From("argocd-*").Always().Fail(http.StatusUnauthorized, "Unauthorized")
	w.equal("replaced, and status", []any{w.rotatesAfter(61 * day), w.Record(w.address).Status()}, []any{false, state.Failed})
	refusal.Release()
	w.equal("replaced once the cause has gone, and status", []any{w.rotatesAfter(day), w.Record(w.address).Status()}, []any{true, state.Ready})
}

func TestARotationThroughRancherSurvivesEachCrash(t *testing.T) {
	w := standIn(t)
	_, spec := w.inRancher()
	w.ready(spec)
	w.crashEachRotation(w.rancherTokenWorks, func() int { return len(w.rancherTokens()) })
}

func TestACrashInARegistrationLeavesNoRancherToken(t *testing.T) {
	for name, call := range map[string]func(*world) faults.Selection{
		"after the token is made": func(w *world) faults.Selection { return w.Faults.On("rancher", "POST /v3/tokens") },
		"after it is sent":        (*world).writes,
	} {
		t.Run(name, func(t *testing.T) {
			w := standIn(t)
			_, spec := w.inRancher()
			crash := call(w).CrashAfter()
			w.ready(spec)
			w.equal("crashes, tokens, and whether Argo CD's works", []any{len(crash.Hits()), len(w.rancherTokens()), w.rancherTokenWorks()}, []any{1, 1, true})
		})
	}
}

func TestARetryReplacesARancherTokenThatIsDeletedOrDisabled(t *testing.T) {
	w := standIn(t)
	_, spec := w.inRancher()
	w.ready(spec)
	for _, revoke := range []func(name string){
		func(name string) { w.Rancher.Remove("token", name) },
		func(name string) { w.Rancher.Edit("token", name, func(o map[string]any) { o["enabled"] = false }) },
	} {
		revoke(w.rancherTokens()[0])
		w.muster(0, "retry", string(w.address))
		w.equal("the token works, and is alone", []any{w.rancherTokenWorks(), len(w.rancherTokens())}, []any{true, 1})
	}
}

func TestARancherClusterThatIsDownOrGoneGetsNoToken(t *testing.T) {
	w := standIn(t)
	id, spec := w.inRancher()
	w.refused(w.document("absent", "access: {rancher: {clusterId: c-absent}}"), "Rancher cluster c-absent", "is not there")
	w.ArgoCD.SetProbe(func(sim.Cluster) error { return sim.ErrUnknownAuthority })
	w.refused(w.document(w.name, spec), "does not trust")
	w.equal("tokens after Argo CD's refusal", w.rancherTokens(), nil)

	w.ArgoCD.SetProbe(nil)
	w.muster(0, "retry", string(w.address))
	old := w.token()
	w.Rancher.DisconnectAgent(id)
	w.says(w.muster(1, "rotate", string(w.address)), "ClusterUnavailable")
	w.equal("the token, and tokens, while the cluster is down", []any{w.token(), len(w.rancherTokens())}, []any{old, 1})
	w.Rancher.ConnectAgent(id)
	w.equal("status, and a new token, once it is back", []any{w.swept().Status(), w.token() != old}, []any{state.Ready, true})

	w.Rancher.Remove("cluster", id)
	w.says(w.muster(1, "retry", string(w.address)), "is not there")
	w.equal("the outcome, and tokens", []any{w.deleted(), w.rancherTokens()}, []any{"deleted", nil})
}

func TestADeleteNamesTheTokenThatRancherWouldNotRevoke(t *testing.T) {
	w := standIn(t)
	_, spec := w.inRancher()
	w.ready(spec)
	w.Faults.On("rancher", "*").Always().Refuse()
	w.says(w.deleted(), "left behind: the token "+w.rancherTokens()[0])
}

func TestTheRancherConnectionLimitsWhoGetsItsTokens(t *testing.T) {
	w := standIn(t)
	_, spec := w.inRancher()
	for _, c := range []struct {
		spec, says string
		settings   connection.Settings
	}{
		{"access: {rancher: {clusterId: local}}", "not marked admin", connection.Settings{}},
		{spec, "does not allow argocd.Cluster", connection.Settings{Kinds: []string{"rancher.Project"}}},
		{spec + `, server: "https://inside.example.com"`, `rancher/default does not allow the host "inside.example.com"`, connection.Settings{Hosts: []string{"127.0.0.1"}}},
		{spec + `, server: "` + w.Rancher.URL + `/k8s/clusters/c-other"`, "must match", connection.Settings{}},
		{"access: {rancher: {clusterId: local, connection: absent}}", `no rancher connection named "absent"`, connection.Settings{}},
	} {
		w.EditConnection("rancher/default", func(s *connection.Settings) { s.Admin, s.Kinds, s.Hosts = false, c.settings.Kinds, c.settings.Hosts })
		w.refused(w.document(w.name, c.spec), c.says)
	}
	w.equal("calls to Rancher", w.Faults.On("rancher", "*").Count(), 0)
	w.ready(spec)
}

func TestANarrowedKubeconfigThroughRancherIsRefusedWithTheWayThatWorks(t *testing.T) {
	w := standIn(t)
	w.server = w.Rancher.URL + "/k8s/clusters/local"
	w.Apply("{kind: rancher.ClusterSync, name: up, spec: {clusterId: local, generateKubeconfig: true}}")
	w.refused(w.document(w.name, "access: {kubeconfig: {fromResource: rancher.ClusterSync/up, output: kubeConfig}}, namespaces: [kube-system]"), "access: {rancher: {clusterId: local}}")
	w.absent(w.server)
	direct := w.servers.Kube
	w.servers.Kube.URL, w.servers.Kube.Token = w.server, w.Rancher.Token
	w.equal("what is left in the cluster", w.madeInCluster(), nil)

	w.servers.Kube = direct
	w.ready("access: {rancher: {clusterId: local}}")
	w.equal("the token works", w.rancherTokenWorks(), true)

	w.ready(`server: $SERVER, $CONFIG`)
	w.equal("tokens once the document has its own", w.rancherTokens(), nil)
}

func TestRanchersOwnTokensAndKubeconfigsRotateOnRequest(t *testing.T) {
	w := standIn(t)
	w.Apply("{kind: rancher.Token, name: ci, spec: {}}\n---\n{kind: rancher.ClusterSync, name: up, spec: {clusterId: local, generateKubeconfig: true}}\n---\n" +
		"{kind: rancher.ClusterSync, name: plain, spec: {clusterId: local}}")
	w.Settle()
	stored := func() []string {
		return []string{w.Secret(w.Output("rancher.Token/ci", "token")), w.Secret(w.Output("rancher.ClusterSync/up", "kubeConfig"))}
	}
	before, tokens := stored(), len(w.Rancher.Objects("token"))
	w.muster(0, "rotate", "rancher.Token/ci", "rancher.ClusterSync/up")
	after := stored()
	w.equal("the new token works, the old one works, the kubeconfig is new; tokens",
		[]any{w.rancherTakes(after[0], "/v3/users"), w.rancherTakes(before[0], "/v3/users"), after[1] != before[1], len(w.Rancher.Objects("token"))}, []any{true, false, true, tokens})
	w.restsInASweep()
	w.says(w.muster(1, "rotate", "rancher.ClusterSync/plain"), "makes no credentials")
}
