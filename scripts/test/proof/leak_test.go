package proof_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
)

var withValues = subject{name: "cluster with values", address: "rancher.ClusterV2/lab", text: "spec: {kubernetesVersion: v1.33.1+rke2r1, " +
	"agentEnvVars: [{name: HTTPS_PROXY, value: 'http://ann:H1dd3n-VERSION@proxy'}], " +
	"rkeConfig: {chartValues: {cpi: {adminPassword: '" + unprinted + "VERSION'}}, additionalManifest: \"kind: Secret\\ntoken: " + unprinted + "\"}}"}

// secretive adds to the subjects those that take a password, make a secret or have hidden values.
func secretive() []subject {
	activated := hsmCluster
	activated.name = "activated HSM cluster"
	activated.text = "onDelete: destroy\nspec: {hsmType: hsm2m.medium, mode: FIPS, subnetIds: [" + cloudhsm.SubnetA + "], hsmCount: 1, activation: {instanceId: i-0a1b2c3d4e5f60718}}"
	return []subject{
		registration, registrationWithAccess, importedCluster, enrollment, activated, withValues, application, applicationSet,
		{name: "repository", address: "argocd.Repository/web", text: "spec: {repo: 'https://git.example.com/web', name: VERSION, username: u, password: {fromSecret: muster/inputs/planted}}"},
		{name: "SSH key", address: "argocd.RepositoryCredentials/all", text: "spec: {url: 'git@git.example.com:shop', username: VERSION, sshPrivateKey: {fromSecret: muster/inputs/planted}}"},
		{name: "token in a hub", address: "argocd.Repository/hub", prepare: connectHub, text: "spec: {repo: 'https://git.example.com/web', name: VERSION, bearerToken: {fromSecret: muster/inputs/planted}}"},
		{name: "app", address: "rancher.AppV2/web", text: "spec: {clusterId: local, namespace: web, repoName: rancher-charts, chartName: web, values: {admin: {adminPassword: '" + unprinted + "VERSION'}}}"},
		{name: "password", address: "argocd.Cluster/basic", text: "spec: {server: 'https://basic.example.com', project: VERSION, config: {username: u, password: {fromSecret: muster/inputs/planted}}}"},
		{name: "user", address: "rancher.User/jo", text: "spec: {username: jo, name: VERSION, password: {fromSecret: muster/inputs/planted}}"},
		{name: "token", address: "rancher.Token/ci", text: "spec: {description: VERSION}"},
		{name: "secret", address: "rancher.SecretV2/db", text: "spec: {clusterId: local, namespace: default, labels: {v: VERSION}, data: {password: {fromSecret: muster/inputs/planted}}}"},
	}
}

func connectHub(w world) {
	w.Kube.AddNamespace("argocd")
	w.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{Hub: &connection.Hub{}, Admin: true}}, connection.Credentials{Kubeconfig: w.Kube.Kubeconfig})
}

// A misdeed is how a server answers a call.
type misdeed struct {
	name   string
	answer func(w *watch) http.HandlerFunc
}

func echo(status int, contentType string, wrap func(string) string) misdeed {
	return misdeed{fmt.Sprint("echoed with ", status), func(*watch) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			request, _ := httputil.DumpRequest(r, true)
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(status)
			_, _ = w.Write([]byte(wrap(string(request))))
		}
	}}
}

// asError is a refusal that Argo CD's, Rancher's and Kubernetes's clients all read.
func asError(text string) string {
	return string(encode.JSON(map[string]string{"kind": "Status", "apiVersion": "v1", "type": "error", "error": text, "message": text}))
}

var echoes = []misdeed{
	echo(http.StatusBadGateway, "text/plain", strings.Clone),
	echo(http.StatusOK, "application/json", strings.Clone),
	echo(http.StatusUnprocessableEntity, "application/json", asError),
}

// elsewhere starts a server that nothing may call. The clients trust its certificate, and only its port differs.
func (w *watch) elsewhere() (url string) {
	server, err := w.Listen(w.t.Context(), "elsewhere", nil)
	if err != nil {
		w.t.Fatal(err)
	}
	server.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		w.t.Errorf("%s %s went to another origin", r.Method, r.URL.Path)
	}))
	return server.URL
}

var redirect = misdeed{"redirected", func(w *watch) http.HandlerFunc {
	elsewhere := w.elsewhere()
	return func(reply http.ResponseWriter, r *http.Request) {
		http.Redirect(reply, r, elsewhere+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}
}}

// operationOf leaves out the ids in a path, which differ from run to run.
func operationOf(c faults.Call) string {
	parts := strings.Split(c.Operation, "/")
	return fmt.Sprint(c.Service, " ", strings.Join(parts[:min(len(parts), 3)], "."), " ", len(parts))
}

func TestNoSecretLeaksWhateverAServerAnswers(t *testing.T) {
	run, wait := inParallel(t)
	try := func(s subject, d door, operation string, m misdeed) {
		run(fmt.Sprint(s.name, " ", operation, " ", m.name), func(t *testing.T) {
			w := newWatch(t, s)
			rule := w.Faults.On("*", "*").Where(func(c faults.Call) bool { return operationOf(c) == operation }).Always().Serve(m.answer(w))
			if w.exercise(s, d); len(rule.Hits()) == 0 {
				t.Error("the call was never made")
			}
			w.search()
		})
	}
	tried, turn := map[string]bool{}, 0
	once := func(what string) bool { defer func() { tried[what] = true }(); return !tried[what] }
	for _, s := range secretive() {
		w := newWatch(t, s)
		w.exercise(s, eventDoor)
		if w.search(); len(w.Outcomes(s.address, events.ResourceReady)) < 2 {
			t.Errorf("%s did not live its life: %s", s.name, encode.JSON(w.Outcomes(s.address, "")))
		}
		// An enrollment's calls are those of its registrations, and it waits hours for one that fails.
		for _, c := range w.Faults.On("*", "*").Where(func(c faults.Call) bool { return reachesServer(c) && s.name != enrollment.name }).Calls() {
			operation := operationOf(c)
			if once(c.Service + " " + c.Function) {
				try(s, eventDoor, operation, redirect)
			}
			// Reads carry only the connection's token, so each is tried with one subject.
			if once(operation) || writes(c) && once(s.name+operation) {
				tried[s.name+operation] = true
				turn++
				for i, m := range echoes {
					// A short run gives each operation the next kind of echo, and not all three.
					if *everyCall || i == turn%len(echoes) {
						try(s, eventDoor, operation, m)
					}
				}
			}
		}
	}
	for _, m := range echoes {
		try(registration, stackDoor, "argocd CreateCluster 1", m)
		try(registration, stackDoor, "cloudformation Respond 1", m)
		try(withValues, stackDoor, "rancher POST .v1.provisioning.cattle.io.cluster 3", m)
	}
	try(registration, stackDoor, "cloudformation Respond 1", redirect)
	wait()
	traces.search(t)
}

func TestTheSearchFindsASecretThatADocumentGivesAway(t *testing.T) {
	s := registration
	s.text = "spec: {server: 'https://prod.example.com', metadata: {annotations: {oops: '" + planted + "'}}, config: {username: u, password: {fromSecret: muster/inputs/planted}}}"
	w := newWatch(t, s)
	w.exercise(s, eventDoor)
	found := strings.Join(w.leaks(), "\n")
	for _, place := range []string{"the table", "an event", "the CLI's output"} {
		if !strings.Contains(found, "the planted input is in "+place) {
			t.Errorf("the search missed it in %s", place)
		}
	}
}

func TestTheSearchFindsAHiddenValueThatIsPrinted(t *testing.T) {
	w := newWatch(t, withValues)
	eventDoor.ask(t, w.world, withValues, first)
	settle(w.world)
	w.muster("export", "--show-hidden")
	if found := strings.Join(w.shownValues(), "\n"); !strings.Contains(found, "a hidden value is in the CLI's output") {
		t.Error("the search missed it")
	}
}

func TestNoTokenFollowsALinkToAnotherOrigin(t *testing.T) {
	for _, s := range secretive() {
		if s.address.System() != "rancher" {
			continue
		}
		w := newWatch(t, s)
		elsewhere, rewritten := w.elsewhere(), atomic.Int64{}
		w.Faults.On("rancher", "*").Always().Serve(func(reply http.ResponseWriter, r *http.Request) {
			honest := httptest.NewRecorder()
			w.Rancher.ServeHTTP(honest, r)
			maps.Copy(reply.Header(), honest.Header())
			reply.WriteHeader(honest.Code)
			rewritten.Add(int64(strings.Count(honest.Body.String(), w.Rancher.URL)))
			_, _ = io.WriteString(reply, strings.ReplaceAll(honest.Body.String(), w.Rancher.URL, elsewhere))
		})
		if w.exercise(s, eventDoor); rewritten.Load() == 0 {
			t.Errorf("no answer about the %s had a link", s.name)
		}
		w.search()
	}
}
