package argocd

import (
	"strings"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

var deploying = []objectScenario{
	{"an Application's workload goes only when that is allowed", func(w objectWorld) {
		w.withCluster()
		spec := webApp + ", " + automated + ", " + healthy
		w.muster("apply", declare("Application", spec), 0)
		w.equal("the workload, once Ready", w.stage.Runs(w.name), true)
		moved := declare("Application", strings.Replace(spec, "path: web", "path: other", 1))
		w.muster("plan", moved, 2, "deleteWorkloads (held)", "automated prune")
		w.muster("apply", moved, 3)
		w.muster("delete argocd.Application/$N", "", 0)
		w.equal("the workload, after a delete without the finalizer", w.stage.Runs(w.name), true)

		w.muster("apply", declare("Application", spec+", "+finalizer), 0)
		w.muster("delete argocd.Application/$N", "", 3, "with its resources")
		w.equal("the workload, after a held delete", w.stage.Runs(w.name), true)
		w.muster("delete argocd.Application/$N --allow deleteWorkloads", "", 0)
		w.equal("the workload, once the Application is gone", w.stage.Runs(w.name), false)
	}},

	{"narrowing, moving or deleting an ApplicationSet is held", func(w objectWorld) {
		w.withCluster()
		app := w.name + "-web"
		runs := func() any { return w.stage.Runs(app) }
		w.muster("apply", declare("ApplicationSet", webSet("prod", "")), 0)
		w.comesTo("the workload", runs, true)
		w.muster("apply", declare("Application", "", "import: "+app), 1, "import that set instead")
		w.muster("delete argocd.Application/$N", "", 0)
		w.muster("apply", declare("ApplicationSet", strings.Replace(webSet("prod", ""), "generators: [", "generators: [{list: {elements: []}}, ", 1)), 0)

		narrower := declare("ApplicationSet", webSet("dev", ""))
		w.muster("plan", narrower, 2, "deleteWorkloads (held): Argo CD would delete these Applications with their resources: "+app)
		w.muster("apply", narrower, 3)
		w.muster("apply", declare("ApplicationSet", strings.Replace(webSet("prod", ""), "path: web", "path: other", 1)), 3, "new source or destination", app)
		w.muster("delete argocd.ApplicationSet/$N", "", 3, app)
		w.equal("the workload", runs(), true)
		w.muster("apply --allow deleteWorkloads", narrower, 0)
		w.comesTo("the workload", runs, false)
		// The workload goes first, and the next step needs a new Application, not one that is being deleted.
		w.comesTo("the Application", func() any { return w.hasApplication(app) }, false)

		w.muster("apply", declare("ApplicationSet", webSet("prod", "syncPolicy: {preserveResourcesOnDeletion: true},")), 0)
		w.comesTo("the workload", runs, true)
		w.muster("delete argocd.ApplicationSet/$N argocd.Project/$N", "", 0)
		w.equal("the Application and the workload", []any{w.hasApplication(app), runs()}, []bool{false, true})
	}},

	{"what Applications use is neither narrowed nor deleted under them", func(w objectWorld) {
		w.withCluster()
		w.muster("apply", declare("Repository", "repo: '$REPO', "+password)+declare("RepositoryCredentials", "url: '$PREFIX', "+password)+declare("Application", webApp), 0)
		for _, narrower := range []string{
			declare("Project", strings.Replace(openProject, "namespace: '*'", "namespace: 'other-*'", 1)),
			declare("Project", strings.Replace(openProject, "['*']", "['*', '!$REPO']", 1)),
			declare("Repository", "repo: '$REPO'"),
		} {
			w.muster("apply", narrower, 3, "orphanApplications", ": $N")
		}
		w.muster("apply", declare("Project", "sourceRepos: ['$REPO'], destinations: [{name: $N, namespace: 't*'}]"), 0)
		w.muster("delete argocd.Project/$N argocd.Repository/$N argocd.RepositoryCredentials/$N", "", 3, "3 Waiting")
		w.equal("the password", w.stage.Passwords(w.stage.Repository), []string{"first-password"})

		w.muster("delete argocd.Application/$N", "", 0)
		for _, kind := range []string{"Project", "Repository", "RepositoryCredentials"} {
			w.equal("the "+kind+" once it is unused", w.sweptStatus(kind), state.Deleted)
		}
	}},

	{"an Application that does not get healthy fails in its own time, and says why", func(w objectWorld) {
		w.withCluster()
		w.muster("apply", declare("Application", webApp), 0)
		w.comesTo("its sync status", func() any { w.sweptStatus("Application"); return w.Output(w.addressOf("Application"), "sync") }, "OutOfSync")
		w.muster("apply", declare("Application", webApp+", waitTimeoutSeconds: 4, "+healthy), 1, "OutOfSync and Missing", "someone must sync it")
	}},

	{"a cluster that does not answer is told from an Application that does not work", func(w objectWorld) {
		w.withCluster()
		if w.alias.Kill(); w.stage.Down != nil {
			w.stage.Down(w.server)
		}
		w.muster("apply", declare("Application", webApp+", "+automated), 0)
		w.comesTo("the warning", func() any {
			w.sweptStatus("Application")
			warnings := w.Record(w.addressOf("Application")).Warnings
			return len(warnings) == 1 && warnings[0].Reason == "ClusterDown"
		}, true)
	}},

	{"a template's Application does not wait for its finalizer on a dead cluster that leaves", func(w objectWorld) {
		w.withCluster()
		w.muster("apply", `{kind: fleet.Template, name: $N, spec: {matchLabels: {scenario: $N}, resources: [{kind: argocd.Application, name: web, allow: [deleteWorkloads], spec: {name: $N, `+
			webSource+`, destination: {server: {fromCluster: "{server}"}, namespace: $N}, `+automated+", "+healthy+", "+finalizer+"}}]}}", 0)
		w.equal("the workload", w.stage.Runs(w.name), true)
		if w.alias.Kill(); w.stage.Down != nil {
			w.stage.Down(w.server)
		}
		w.Delete(w.address)
		w.AwaitRecord(resource.AddressOf("argocd.Application", "web."+w.name), func(r *state.Record) bool { return r.ClusterDown || r.ClusterGone })
		w.comesTo("the cluster's status", func() any { w.Sweep(); return w.Record(w.address).Status() }, state.Deleted)
		w.comesTo("the Application", func() any { return w.hasApplication(w.name) }, false)
	}},
}
