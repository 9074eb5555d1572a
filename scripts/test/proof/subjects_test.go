// Package proof_test holds Muster to its promises under crashes, reordering,
// hostile servers and scale.
package proof_test

import (
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/shared/resource"
)

func TestMain(m *testing.M) {
	// Thousands of short lives make much garbage, and little that stays.
	debug.SetGCPercent(400)
	if err := traces.listen(); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

type world = *sandboxtest.World

// A subject is a resource whose remote object shows which version of the document it follows.
type subject struct {
	name    string
	address resource.Address
	// text is the document after kind and name, with VERSION where the version goes.
	text    string
	prepare func(world)
	// versions has an entry for each remote object.
	versions func(world) []string
	// traces lists whatever else Muster has made for it.
	traces func(world) []string
}

func (s subject) document(version string) string {
	return fmt.Sprintf("kind: %s\nname: %s\n%s\n", s.address.Kind(), s.address.Name(), strings.ReplaceAll(s.text, "VERSION", version))
}

const kubeconfig = "{kubeconfig: {fromSecret: muster/inputs/sandbox, key: kubeconfig}}"

var (
	registration = subject{
		name: "registration", address: "argocd.Cluster/prod", versions: argoCDProjects,
		text: "spec: {server: 'https://prod.example.com', project: VERSION, config: {bearerToken: {fromSecret: muster/inputs/sandbox, key: token}}}",
	}
	registrationWithAccess = subject{
		name: "registration with access", address: "argocd.Cluster/reached", versions: argoCDProjects, traces: serviceAccounts,
		text: "spec: {project: VERSION, access: " + kubeconfig + "}",
	}
	hsmCluster = subject{
		name: "HSM cluster", address: "cloudhsm.Cluster/payments", versions: hsmVersions,
		text: "onDelete: destroy\nspec: {hsmType: hsm2m.medium, mode: FIPS, subnetIds: [" + cloudhsm.SubnetA + "], hsmCount: 1, tags: {version: VERSION}}",
	}
	importedCluster = subject{
		name: "imported cluster", address: "rancher.Cluster/imported", versions: rancherDescriptions("cluster", "imported"),
		text: "spec: {description: VERSION, access: " + kubeconfig + "}",
	}
	project = subject{
		name: "project", address: "rancher.Project/checkout", versions: rancherDescriptions("project", "checkout"),
		text: "spec: {clusterId: local, description: VERSION}",
	}
	enrollment = subject{
		name: "enrollment", address: "eks.Enrollment/fleet", versions: argoCDProjects,
		text:    "onDelete: destroy\nspec: {argocd: {project: VERSION}}",
		prepare: func(w world) { w.EKS.Add(sandbox.Account, sandbox.Region, "enrolled", nil) },
		traces: func(w world) []string {
			c, _ := w.EKS.Cluster("arn:aws:eks:" + sandbox.Region + ":" + sandbox.Account + ":cluster/enrolled")
			return c.Entries
		},
	}
	argoCDProject = subject{
		name: "Argo CD project", address: "argocd.Project/shop", versions: argoCDLabels("Project", "shop"),
		text: "spec: {metadata: {labels: {version: VERSION}}, sourceRepos: ['*']}",
	}
	application = subject{
		name: "Application", address: "argocd.Application/web", versions: argoCDLabels("Application", "web"),
		text:   "allow: [deleteWorkloads]\nspec: {metadata: {labels: {version: VERSION}, finalizers: [resources-finalizer.argocd.argoproj.io]}, waitFor: healthy, " + applicationSpec + "}",
		traces: func(w world) []string { return w.ArgoCD.Workloads() },
	}
	applicationSet = subject{
		name: "ApplicationSet", address: "argocd.ApplicationSet/addons", versions: argoCDLabels("ApplicationSet", "addons"),
		text:   "allow: [deleteWorkloads]\nspec: {metadata: {labels: {version: VERSION}}, generators: [{clusters: {}}], template: {metadata: {name: '{{name}}'}, spec: {" + applicationSpec + "}}}",
		traces: func(w world) []string { return w.ArgoCD.Applications() },
	}
	// Argo CD's API does not show this one's version.
	repository = subject{
		name: "repository", address: "argocd.Repository/web", versions: func(w world) []string { return usernames(w.ArgoCD.Repositories()) },
		text: "spec: {repo: 'https://git.example.com/web', username: VERSION, password: {fromSecret: muster/inputs/sandbox, key: token}}",
	}
	credentials = subject{
		name: "repository credentials", address: "argocd.RepositoryCredentials/all", versions: func(w world) []string { return usernames(w.ArgoCD.CredentialTemplates()) },
		text: "spec: {url: 'https://git.example.com/', username: VERSION, password: {fromSecret: muster/inputs/sandbox, key: token}}",
	}
	template = subject{
		name: "template", address: "fleet.Template/checkout", versions: rancherDescriptions("project", "checkout"),
		text: `spec: {resources: [{kind: rancher.Project, name: checkout, spec: {description: VERSION, clusterId: {fromCluster: "{rancherId}"}}}]}`,
		prepare: func(w world) {
			w.Apply("{kind: rancher.Cluster, name: prod, import: " + w.Rancher.AddCluster("prod") + ", spec: {}}")
			w.Settle()
		},
	}
	subjects = []subject{
		registration, registrationWithAccess, hsmCluster, importedCluster, project, enrollment, template,
		argoCDProject, application, applicationSet, repository, credentials,
	}
)

const applicationSpec = "project: default, destination: {name: in-cluster}, syncPolicy: {automated: {}}, sources: [" +
	"{repoURL: 'https://git.example.com/web', path: chart, helm: {values: 'adminPassword: " + unprinted + "VERSION', valuesObject: {db: {adminPassword: '" + unprinted + "'}}, parameters: [{name: key, value: '" + unprinted + "'}]}}, " +
	"{repoURL: 'https://git.example.com/web', path: plain, plugin: {env: [{name: KEY, value: '" + unprinted + "VERSION'}]}}]"

func argoCDLabels(kind, name string) func(world) []string {
	return func(w world) []string {
		if o, exists := w.ArgoCD.Object(kind, name); exists {
			return []string{o.Metadata.Labels["version"]}
		}
		return nil
	}
}

func usernames(repositories []argocd.Repository) (names []string) {
	for _, r := range repositories {
		names = append(names, fmt.Sprint(r["username"]))
	}
	return names
}

func argoCDProjects(w world) (projects []string) {
	for _, c := range w.ArgoCD.Clusters() {
		projects = append(projects, c.Project)
	}
	return projects
}

func serviceAccounts(w world) (names []string) {
	for _, kind := range []string{"ServiceAccount", "Secret", "ClusterRole", "ClusterRoleBinding"} {
		for _, o := range w.Kube.List(kind, "") {
			names = append(names, kind+"/"+o.GetName())
		}
	}
	slices.Sort(names)
	return names
}

func hsmVersions(w world) (versions []string) {
	for _, c := range w.CloudHSM.Clusters() {
		version := "untagged"
		if i := slices.IndexFunc(c.TagList, func(t cloudhsm.Tag) bool { return t.Key == "version" }); i >= 0 {
			version = c.TagList[i].Value
		}
		if len(c.Hsms) != 1 || c.State != "INITIALIZED" {
			version += fmt.Sprintf(" (%s with %d HSMs)", c.State, len(c.Hsms))
		}
		versions = append(versions, version)
	}
	return versions
}

func rancherDescriptions(typeID, name string) func(world) []string {
	return func(w world) (descriptions []string) {
		for _, o := range w.Rancher.Objects(typeID) {
			if o["name"] == name {
				descriptions = append(descriptions, fmt.Sprint(o["description"]))
			}
		}
		return descriptions
	}
}

// newWorld leaves the janitor to the test, and has CloudHSM take no time, so
// that the Nth call is the same one in every run.
func newWorld(t *testing.T, s subject, options ...sandboxtest.Option) world {
	t.Helper()
	w := sandboxtest.New(t, append(options, sandboxtest.NoSchedules, func(o *sandbox.Options) { o.CloudHSM.Durations = cloudhsm.Uniform(1) })...)
	if s.prepare != nil {
		s.prepare(w)
	}
	return w
}

// inParallel runs more subtests at once than t.Parallel would, as they mostly wait.
func inParallel(t *testing.T) (run func(name string, test func(*testing.T)), wait func()) {
	var group errgroup.Group
	group.SetLimit(12)
	run = func(name string, test func(*testing.T)) {
		group.Go(func() error { t.Run(name, test); return nil })
	}
	return run, func() { _ = group.Wait() }
}
