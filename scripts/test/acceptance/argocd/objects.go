package argocd

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Stage is Servers with what the scenarios of the five kinds need besides.
type Stage struct {
	Servers
	// Kubeconfig, if set, has Muster write through the hub.
	Kubeconfig string
	// Repository is the URL of one that no other scenario uses. Its folders web and other hold a workload each.
	Repository string
	// Patch merges JSON into a Project, an Application or an ApplicationSet, behind Muster's back.
	Patch func(kind, name, patch string)
	// Passwords lists those that Argo CD holds for the repositories and the templates of a URL.
	Passwords func(url string) []string
	// Runs reports whether the workload web of an Application is in the namespace of its name. It is nil without controllers.
	Runs func(application string) bool
	// Down, if set, tells the controllers that a cluster has stopped answering.
	Down func(server string)
}

// RunObjects plays the scenarios of projects, repositories, Applications and ApplicationSets.
func RunObjects(t *testing.T, controllers bool, stageFor func(*testing.T, *sandboxtest.World) Stage, options ...sandboxtest.Option) {
	scenarios := declaring
	if controllers {
		scenarios = slices.Concat(declaring, deploying)
	}
	for _, s := range scenarios {
		t.Run(s.promise, func(t *testing.T) {
			t.Parallel()
			s.play(newObjectWorld(t, stageFor, options...))
		})
	}
}

// HubPath is where Kubernetes keeps a Project, an Application or an ApplicationSet.
func HubPath(kind, name string) string {
	return "/apis/argoproj.io/v1alpha1/namespaces/argocd/" + strings.ToLower(strings.Replace(kind, "Project", "AppProject", 1)) + "s/" + name
}

type objectScenario struct {
	promise string
	play    func(objectWorld)
}

type objectWorld struct {
	*world
	stage Stage
	// role, if set, is whom the CLI acts as.
	role string
}

func newObjectWorld(t *testing.T, stageFor func(*testing.T, *sandboxtest.World) Stage, options ...sandboxtest.Option) (w objectWorld) {
	w.world = newWorld(t, func(t *testing.T, in *sandboxtest.World) Servers {
		w.stage = stageFor(t, in)
		return w.stage.Servers
	}, options...)
	if w.stage.Kubeconfig != "" {
		w.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{Hub: &connection.Hub{}}}, connection.Credentials{Kubeconfig: w.stage.Kubeconfig})
	}
	w.EditConnection("argocd/default", func(c *connection.Settings) { c.Admin, c.Retries = true, new(10) })
	w.PutSecret("muster/inputs/git", "first-password\n")
	return w
}

// fill replaces $N with the scenario's name, $REPO with its repository, $PREFIX with a start of that, and $SERVER with its cluster.
func (w objectWorld) fill(text string) string {
	repository := w.stage.Repository
	return w.Local(strings.NewReplacer("$N", w.name, "$REPO", repository, "$PREFIX", repository[:len(repository)-1], "$SERVER", w.server).Replace(text))
}

// muster runs a command on some documents, if any, demands an exit code and some fragments, and gives its stdout.
func (w objectWorld) muster(command, documents string, code int, fragments ...string) string {
	w.t.Helper()
	var stdout, stderr strings.Builder
	args, credentials := strings.Fields(w.fill(command)), w.AWS()
	if documents != "" {
		args = append(args, "-f", "-")
	}
	if w.role != "" {
		credentials = w.AsRole(w.role)
	}
	env := cli.Environment{Stdin: strings.NewReader(w.fill(documents)), Stdout: &stdout, Stderr: &stderr, AWS: &credentials, Prefix: w.Prefix}
	if got := cli.Run(w.t.Context(), args, env); got != code {
		w.t.Fatalf("muster %s exited with %d, want %d\n%s%s", command, got, code, &stderr, &stdout)
	}
	for _, fragment := range fragments {
		w.says(strings.Join(strings.Fields(stdout.String()+stderr.String()), " "), w.fill(fragment))
	}
	return stdout.String()
}

// declare is a document named after the scenario.
func declare(kind, spec string, more ...string) string {
	return fmt.Sprintf("---\nkind: argocd.%s\nname: $N\nspec: {%s}\n%s\n", kind, spec, strings.Join(more, "\n"))
}

func (w objectWorld) addressOf(kind string) resource.Address {
	return resource.AddressOf("argocd."+kind, w.name)
}

func (w objectWorld) sweptStatus(kind string) state.Status {
	w.Sweep()
	w.Settle()
	return w.Record(w.addressOf(kind)).Status()
}

// objectWrites counts the steps that have written or deleted an object.
func (w objectWorld) objectWrites() (n int) {
	for _, c := range w.Faults.On("*", "*").Calls() {
		reads := slices.ContainsFunc([]string{"GET", "Get", "List", "CanI"}, func(verb string) bool { return strings.HasPrefix(c.Operation, verb) })
		if strings.HasSuffix(c.Function, "-object") && strings.HasPrefix(c.URL, "https://") && !reads {
			n++
		}
	}
	return n
}

// withCluster registers the scenario's cluster, and makes a project that may deploy there.
func (w objectWorld) withCluster() {
	w.ready(w.labelled("env: prod"))
	w.muster("apply", declare("Project", openProject), 0)
}

const (
	openProject = "sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}], clusterResourceWhitelist: [{group: '', kind: Namespace}]"
	password    = "username: ann, password: {fromSecret: muster/inputs/git}"
	automated   = "syncPolicy: {automated: {prune: true}, syncOptions: [CreateNamespace=true]}"
	webSource   = "project: $N, source: {repoURL: '$REPO', path: web}"
	webApp      = webSource + ", destination: {server: '$SERVER', namespace: $N}"
	finalizer   = "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}"
	healthy     = "waitFor: healthy"
)

// webSet deploys to the scenario's cluster, if that has the label env.
func webSet(env, more string) string {
	return "generators: [{clusters: {selector: {matchLabels: {scenario: $N, env: " + env + "}}}}], " + more +
		" template: {metadata: {name: '{{name}}-web'}, spec: {" + webSource + ", destination: {server: '{{server}}', namespace: '{{name}}-web'}, " + automated + "}}"
}
