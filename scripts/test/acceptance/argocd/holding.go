package argocd

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/state"
)

var holding = []scenario{
	{"a label that would delete workloads is held until it is allowed, and a harmless one is not", func(w *world) {
		w.ready(w.labelled("env: prod"))
		app := w.generate("web", "env: prod", "")
		w.ready(w.labelled("env: prod, team: web"))

		edit := w.document(w.name, w.labelled("env: Prod, team: web"))
		w.equal("the plan's consequences", events.WithoutIDs(w.plan(edit).Consequences), []events.Consequence{
			{Name: "deleteWorkloads", Held: true, Message: "Argo CD would delete these Applications with their resources: " + app},
		})
		writes := w.writes().Count()
		w.held(edit, app, "--allow deleteWorkloads")
		w.equal("the event's consequence", w.AwaitOutcome(w.address, events.ActionNeeded).Consequences[0].Name, "deleteWorkloads")
		w.equal("status, writes and the Application", []any{w.swept().Status(), w.writes().Count(), w.hasApplication(app)}, []any{state.Waiting, writes, true})

		w.Request(events.RetryRequested, w.address, events.Tracking{AllowOnce: []string{"deleteWorkloads"}})
		w.Await(w.address, state.Ready)
		w.comesTo("the Application", func() any { return w.hasApplication(app) }, false)

		w.t.Log("that was allowed once; a document allows it while it says so")
		w.ready(w.labelled("env: prod"))
		w.comesTo("the Application", func() any { return w.hasApplication(app) }, true)
		w.held(w.document(w.name, w.labelled("env: dev")), app)
		w.ready(w.labelled("env: dev"), "allow: [deleteWorkloads]")
	}},

	{"a set that preserves resources is shown and holds nothing, and a rename is held", func(w *world) {
		w.ready(w.labelled("env: prod, kept: x"))
		kept := w.generate("kept", "kept: x", ", syncPolicy: {preserveResourcesOnDeletion: true}")
		w.equal("the plan's consequences", w.plan(w.document(w.name, w.labelled("env: prod"))).Consequences, []events.Consequence{
			{Name: "deleteWorkloads", Message: "Argo CD would delete these Applications, and preserve their resources: " + kept},
		})
		w.ready(w.labelled("env: prod"))
		app := w.generate("web", "env: prod", "")
		w.held(w.document(w.name, w.labelled("env: prod")+", name: new-"+w.name+", orphanApplications: true"), "deleteWorkloads", app)
	}},

	{"a repair that would delete workloads is held, and a secret rotates meanwhile", func(w *world) {
		w.ready(w.labelled("env: prod"), "onDrift: repair")
		w.tamper("labels", sim.Cluster{Labels: texts{"scenario": w.name, "env": "by-hand"}})
		app := w.generate("web", "env: by-hand", "")
		w.swept()
		w.waits(app)

		token := w.anotherToken()
		w.PutSecret("muster/inputs/token", token)
		w.equal("status, token and label", []any{w.swept().Status(), w.servers.Stored(w.server).BearerToken, w.entry(w.server).Labels["env"]}, []any{state.Waiting, token, "by-hand"})
		w.tamper("labels", sim.Cluster{Labels: texts{"scenario": w.name, "env": "prod"}})
		w.equal("status once the label is back", w.swept().Status(), state.Ready)
	}},

	{"doubt holds a change to labels, but no credentials, annotation of Muster's or repair", func(w *world) {
		const right = "p, ACCOUNT, applicationsets, get, */*, allow"
		w.actAs("setblind")
		w.says(string(encode.JSON(w.Inspect("argocd", apiv1.Inspection{Check: "argocd/default"}))), right)
		w.ready(w.labelled("env: dev"))
		w.servers.AddApplication("by-hand-"+w.name, sim.Destination{Server: w.server})
		w.ready(w.labelled("env: prod, team: web"))
		app := w.generate("web", "env: prod", "")
		w.held(w.document(w.name, w.labelled("env: prod, team: data")), "may delete", app, right)

		w.ready(w.labelled("env: prod, team: web"), "onDrift: repair")
		drift := func() {
			w.tamper("labels", sim.Cluster{Labels: texts{"scenario": w.name, "env": "prod", "team": "by-hand"}})
		}
		drift()
		w.equal("status and label after a repair", []any{w.swept().Status(), w.entry(w.server).Labels["team"]}, []any{state.Ready, "web"})

		drift()
		w.PutSecret("muster/inputs/other", w.anotherToken())
		spec := strings.Replace(w.labelled("env: prod, team: web"), "$CONFIG", "config: {bearerToken: {fromSecret: muster/inputs/other}, tlsClientConfig: {caData: $CA}}", 1)
		w.ready(strings.Replace(spec, "metadata: {", "metadata: {annotations: {muster.dev/eks-created: today}, ", 1))
	}},

	{"a list that leaves a cluster out does not make its delete succeed", func(w *world) {
		w.ready(w.labelled("env: prod"))
		empty := w.Faults.On("*", "*").Where(func(c faults.Call) bool {
			path, _, _ := strings.Cut(c.URL, "?")
			return path == w.servers.ArgoCD.URL+"/api/v1/clusters"
		}).Always().Serve(func(answer http.ResponseWriter, _ *http.Request) {
			answer.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(answer, `{"metadata": {}, "items": null}`)
		})
		w.equal("status after a sweep", w.swept().Status(), state.Unknown)
		w.Delete(w.address)
		w.failed(w.address, "which it still has")
		empty.Release()
		w.deleted()
		w.absent(w.server)
	}},
}

// labelled is a spec whose cluster only this scenario's sets select.
func (w *world) labelled(labels string) string {
	return fmt.Sprintf("server: $SERVER, $CONFIG, metadata: {labels: {scenario: %s, %s}}", w.name, labels)
}

// generate adds an ApplicationSet, and gives the Application that it makes for the main resource.
func (w *world) generate(name, matchLabels, more string) string {
	w.servers.AddApplicationSet(fmt.Sprintf(`{metadata: {name: %[1]s-%[2]s}, spec: {
  generators: [{clusters: {selector: {matchLabels: {scenario: %[1]s, %[3]s}}}}],
  template: {metadata: {name: "{{name}}-%[2]s"}, spec: {project: default, destination: {server: "{{server}}"}}}%[4]s}}`, w.name, name, matchLabels, more))
	app := w.name + "-" + name
	w.comesTo("the Application", func() any { return w.hasApplication(app) }, true)
	return app
}

func (w *world) hasApplication(name string) bool {
	var list struct{ Items []sim.Application }
	w.call(w.servers.ArgoCD, http.MethodGet, "/api/v1/applications", nil, &list)
	return slices.ContainsFunc(list.Items, func(app sim.Application) bool { return app.Metadata.Name == name })
}
