package argocd

import (
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

const helmValues = "{replicas: 0, tls: false, name: ''}"

var fiveKinds = []string{"Application", "ApplicationSet", "Repository", "RepositoryCredentials", "Project"}

// pasted is as people write manifests: with blanks and defaults that Argo CD drops, and spellings that it changes.
var pasted = declare("Project", openProject+`, description: '', orphanedResources: {}, metadata: {labels: {team: shop}},
    roles: [{name: ci, policies: ['p,proj:$N:ci,applications,sync,$N/*,allow'], groups: []}]`) +
	declare("Repository", "repo: '$REPO', type: git, insecure: false, depth: 1, "+password) +
	declare("RepositoryCredentials", "url: '$PREFIX', type: git, noProxy: example.com, "+password) +
	declare("Application", `project: $N, destination: {name: $N, namespace: $N}, revisionHistoryLimit: 3, syncPolicy: {syncOptions: []}, info: [{name: a, value: b}],
    sources: [{repoURL: '$REPO', path: web, targetRevision: HEAD, directory: {recurse: false}}, {repoURL: '$REPO', ref: values}]`) +
	declare("ApplicationSet", `goTemplate: true, goTemplateOptions: [missingkey=error], syncPolicy: {preserveResourcesOnDeletion: false},
    generators: [{merge: {mergeKeys: [server], generators: [{clusters: {selector: {matchLabels: {scenario: none}}, values: {v: ''}}}, {clusters: {}}]}}, {list: {elements: []}}],
    template: {metadata: {name: '{{.name}}-$N'}, spec: {project: $N, destination: {server: '{{.server}}'}, syncPolicy: {automated: {}},
      source: {repoURL: '$REPO', path: web, helm: {valuesObject: `+helmValues+"}}}}")

var declaring = []objectScenario{
	{"pasted manifests go in in any order, are no drift, are imported without a write, and go", func(w objectWorld) {
		w.ready(w.labelled("env: prod"))
		w.muster("doctor", "", 0, "may write projects")
		w.muster("plan", pasted, 2, "5 create")
		w.muster("apply", pasted, 0)
		writes := w.objectWrites()
		w.muster("plan", pasted, 0)
		for _, kind := range fiveKinds {
			w.equal("the status of the "+kind+" after a sweep", w.sweptStatus(kind), state.Ready)
		}
		w.equal("the password", w.stage.Passwords(w.stage.Repository), []string{"first-password"})
		w.muster("lookup argocd.Repository repo=$REPO.git", "", 0, "$REPO")
		w.muster("apply", "{kind: argocd.Project, name: found, readOnly: true, spec: {name: $N}}", 0)
		w.equal("the look-up", w.Output("argocd.Project/found", "name"), w.name)

		for _, kind := range fiveKinds {
			id := w.Output(w.addressOf(kind), "id")
			w.muster("release "+string(w.addressOf(kind)), "", 0)
			w.muster("apply", documentOf(kind), 1, "import: "+id)
			imported := w.muster("import argocd."+kind+" "+id, "", 0)
			if strings.Contains(imported, "first-password") || strings.Contains(imported, "muster.dev") {
				w.t.Errorf("the import shows a password or a mark:\n%s", imported)
			}
			imported = strings.Replace(imported, "(hidden)", helmValues, 1)
			w.muster("apply", strings.Replace(imported, "\nname: ", "\nonDelete: destroy\nname: $N\n#", 1), 0)
		}
		w.equal("writes since the first apply", w.objectWrites(), writes)

		w.muster("delete argocd."+strings.Join(fiveKinds, "/$N argocd.")+"/$N", "", 0)
		w.equal("the passwords", append(w.stage.Passwords(w.stage.Repository), w.stage.Passwords(w.fill("$PREFIX"))...), nil)
		for _, kind := range []string{"Application", "ApplicationSet", "Project"} {
			w.muster("lookup argocd."+kind+" name=$N", "", 1)
		}
	}},

	{"a write touches only what the document sets or once set", func(w objectWorld) {
		w.withCluster()
		w.muster("apply", declare("Application", webApp+", metadata: {labels: {a: b}}, syncPolicy: {retry: {limit: 2}}", "onDrift: repair"), 0)
		w.stage.Patch("Application", w.name, `{"metadata": {"labels": {"theirs": "x"}}, "spec": {"source": {"targetRevision": "main"}}}`)
		const lookUp = "lookup argocd.Application name=$N -o json"
		w.comesTo("their label", func() any { return strings.Contains(w.muster(lookUp, "", 0), "theirs") }, true)
		w.equal("the status beside another's fields", w.sweptStatus("Application"), state.Ready)

		w.stage.Patch("Application", w.name, `{"metadata": {"labels": {"a": "tampered"}}}`)
		w.comesTo("the tampering", func() any { return strings.Contains(w.muster(lookUp, "", 0), "tampered") }, true)
		w.comesTo("the label, once repaired", func() any {
			w.sweptStatus("Application")
			return strings.Contains(w.muster(lookUp, "", 0), `"a": "b"`)
		}, true)

		w.muster("apply", declare("Application", webApp), 0)
		left := w.muster(lookUp, "", 0, `"theirs": "x"`, `"targetRevision": "main"`)
		if strings.Contains(left, `"a": "b"`) || strings.Contains(left, "retry") {
			w.t.Errorf("dropped fields are still there:\n%s", left)
		}

		w.muster("apply", declare("ApplicationSet", webSet("dev", "metadata: {labels: {a: b}},")), 0)
		w.muster("apply", declare("ApplicationSet", webSet("dev", "")), 0)
		w.stage.Patch("ApplicationSet", w.name, `{"spec": {"generators": [{"clusters": {"selector": {"matchLabels": {"scenario": "`+w.name+`", "env": "dev", "more": "x"}}}}]}}`)
		w.comesTo("the status of a set with a narrower selector", func() any { return w.sweptStatus("ApplicationSet") }, state.Drifted)
	}},

	{"a role's tokens outlive a change to the role", func(w objectWorld) {
		w.muster("apply", declare("Project", "roles: [{name: ci}]"), 0)
		w.stage.Patch("Project", w.name, `{"spec": {"roles": [{"name": "ci", "jwtTokens": [{"iat": 1700000000, "id": "issued"}]}]}}`)
		w.equal("the status", w.sweptStatus("Project"), state.Ready)
		w.Faults.Forget()
		w.muster("apply", declare("Project", "roles: [{name: ci, description: builds}]"), 0)
		if w.Faults.On("*", "*").From("argocd-write-object").Containing(`"id":"issued"`).Count() == 0 {
			w.t.Error("the update left the token out")
		}
	}},

	{"a secret that changes is sent on, and an import's credentials are never erased", func(w objectWorld) {
		documents := declare("Repository", "repo: '$REPO', "+password) + declare("RepositoryCredentials", "url: '$PREFIX', "+password)
		w.muster("apply", documents, 0)
		w.PutSecret("muster/inputs/git", "second-password")
		w.equal("the status", w.sweptStatus("Repository"), state.Ready)
		w.equal("the passwords", append(w.stage.Passwords(w.stage.Repository), w.stage.Passwords(w.fill("$PREFIX"))...), []string{"second-password", "second-password"})

		w.muster("release argocd.Repository/$N", "", 0)
		if renamed := declare("Repository", "name: renamed", "import: '$REPO'"); w.stage.Kubeconfig == "" {
			w.muster("apply", renamed, 1, "would erase credentials")
		} else {
			w.muster("apply", renamed, 0)
		}
		w.equal("the password", w.stage.Passwords(w.stage.Repository), []string{"second-password"})
	}},

	{"a new name or project makes the new object before the old one goes", func(w objectWorld) {
		w.muster("apply", declare("Project", "")+declare("Repository", "repo: '$REPO', "+password), 0)
		moved := declare("Project", "name: $N-new") + declare("Repository", "repo: '$REPO', project: $N-new, "+password)
		w.muster("plan", moved, 2, "2 replace")
		w.muster("apply", moved, 0)
		w.equal("the id", w.Output(w.addressOf("Repository"), "id"), w.fill("$REPO|$N-new"))
		w.equal("the passwords", w.stage.Passwords(w.stage.Repository), []string{"first-password"})
		w.muster("lookup argocd.Project name=$N", "", 1)
		w.muster("lookup argocd.Project name=$N-new", "", 0)
	}},

	{"a connection that is not marked admin writes nothing", func(w objectWorld) {
		w.muster("apply", declare("Project", "description: first"), 0)
		w.EditConnection("argocd/default", func(c *connection.Settings) { c.Admin = false })
		writes := w.objectWrites()
		w.muster("apply", pasted, 1, "5 Failed", "--admin")
		w.muster("delete argocd.Project/$N", "", 1, "--admin")
		w.equal("writes", w.objectWrites(), writes)
	}},
}

func documentOf(kind string) string {
	for document := range strings.SplitSeq(pasted, "---\n") {
		if strings.HasPrefix(document, "kind: argocd."+kind+"\n") {
			return document
		}
	}
	return ""
}
