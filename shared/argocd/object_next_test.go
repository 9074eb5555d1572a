package argocd

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/muster/muster/shared/argocd/appset"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

func fromYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// told is a decision in a few words.
func told(d provider.Decision) string {
	words := []string{string(d.Action), d.Step.Name, string(as[objectArgs](d.Step.Args).How), d.Reason}
	for _, difference := range d.Diff {
		words = append(words, "~"+difference.Path)
	}
	for _, c := range d.Consequences {
		words = append(words, map[bool]string{true: "holds", false: "shows"}[c.Holds], c.Name)
	}
	for _, w := range d.Warnings {
		words = append(words, "warns", w.Reason)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestNextOfAnObject(t *testing.T) {
	const (
		placed   = "project: p, destination: {name: a}, source: {repoURL: r, path: web}"
		pruning  = placed + ", syncPolicy: {automated: {prune: true}}"
		compared = "comparedTo: {destination: {name: a}, source: {repoURL: r, path: web}}"
		well     = "status: {sync: {status: Synced, " + compared + "}, health: {status: Healthy}}"
		refused  = `{type: ComparisonError, message: 'failed to get cluster info for "a": dial tcp: connection refused'}`
		final    = "finalizers: [resources-finalizer.argocd.argoproj.io]"
		going    = "deletionTimestamp: '2030-01-01T00:00:00Z'"

		template  = "template: {metadata: {name: '{{name}}-web'}, spec: {project: p, destination: {server: '{{server}}'}, source: {repoURL: r, path: '{{path}}'}, syncPolicy: {automated: {prune: true}}}}"
		listed    = "generators: [{list: {elements: [{name: a, server: s, path: web}]}}], " + template
		fromGit   = "generators: [{git: {repoURL: r, revision: main, directories: [{path: '*'}]}}], " + template
		generated = "[{metadata: {name: a-web, " + final + ", ownerReferences: [{kind: ApplicationSet, name: web}]}}]"
		member    = "[{metadata: {name: shop}, spec: {project: web, destination: {name: a, namespace: shop}, source: {repoURL: 'https://git.example.com/shop/web.git'}}}]"
		open      = "sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}]"
	)
	edit := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	deleting := func(c *provider.Context) { c.Deleting = true }
	gone := func(c *provider.Context) { c.Deleting, c.ClusterGone = true, true }
	for _, c := range []struct {
		name, kind string
		// was is the last document's spec. The object has that, unless has is given.
		was, has, metadata, rest string
		spec, apps               string
		context                  func(*provider.Context)
		want                     string
	}{
		{name: "a value is no reason to hold", was: pruning, spec: edit(pruning, "web}", "web, targetRevision: v2}"), want: "step write-object ~source.targetRevision"},
		{name: "a new path under prune", was: pruning, spec: edit(pruning, "web", "api"), want: "step write-object ~source.path holds deleteWorkloads"},
		{name: "a new path without prune", was: placed, spec: edit(placed, "web", "api"), want: "step write-object ~source.path"},
		{name: "a new path where nothing was deployed", was: pruning, rest: "status: {reconciledAt: now}", spec: edit(pruning, "web", "api"), want: "step write-object ~source.path"},
		{name: "a new path with automation off", was: pruning, spec: edit(pruning, "web", "api", "true", "true, enabled: false"), want: "step write-object ~source.path ~syncPolicy.automated.enabled"},
		{name: "one more source", was: pruning, spec: edit(pruning, "source: {repoURL: r, path: web}", "sources: [{repoURL: r, path: api}, {repoURL: r.git, path: web}]"), want: "step write-object ~source ~sources"},
		{name: "prune meets leftovers", was: placed, rest: "status: {resources: [{requiresPruning: true}]}", spec: pruning, want: "step write-object ~syncPolicy.automated holds deleteWorkloads"},
		{name: "a dropped block goes whole", was: pruning, spec: placed, want: "step write-object ~syncPolicy.automated"},
		{name: "a field dropped inside a list", was: "sources: [{repoURL: r, helm: {values: x}}]", spec: "sources: [{repoURL: r}]", want: "step write-object ~sources"},
		{name: "an empty Helm value counts", was: "source: {helm: {valuesObject: {a: 1}}}", spec: "source: {helm: {valuesObject: {a: 1, b: ''}}}", want: "step write-object ~source.helm.valuesObject"},
		{name: "a controller's finalizer", was: placed + ", metadata: {" + final + "}", has: placed, metadata: edit(final, "]", ", post-delete-finalizer.argocd.argoproj.io]"), want: "done"},

		{name: "healthy", was: placed + ", waitFor: healthy", rest: well, want: "done"},
		{name: "healthy as it was before the edit", was: edit(placed, "web", "api") + ", waitFor: healthy", rest: well, want: "wait ~(status)"},
		{name: "healthy while a hook runs", was: placed + ", waitFor: healthy", rest: edit(well, "health:", "operationState: {phase: Running}, health:"), want: "wait ~(status)"},
		{name: "its cluster is down", was: placed + ", waitFor: healthy", rest: "status: {sync: {" + compared + "}, conditions: [" + refused + "]}", want: "wait ClusterDown ~(status)"},
		{name: "its cluster answers, and refuses", was: placed + ", waitFor: healthy", want: "wait ~(status)",
			rest: "status: {sync: {" + compared + "}, conditions: [" + edit(refused, "dial tcp: connection refused", "Get /version?timeout=32s: Unauthorized") + "]}"},
		{name: "its cluster dies during a sync", was: placed + ", waitFor: healthy", want: "wait ClusterDown ~(status)",
			rest: "status: {sync: {" + compared + "}, operationState: {phase: Running, message: 'failed to discover server resources for group version v1: dial tcp: connection refused'}}"},
		{name: "its git server is down too", was: placed + ", waitFor: healthy", want: "wait ~(status)",
			rest: "status: {sync: {" + compared + "}, conditions: [" + refused + ", {type: ComparisonError, message: 'failed to list refs: dial tcp: connection refused'}]}"},
		{name: "broken, and nobody waits", was: placed, rest: "status: {conditions: [{type: InvalidSpecError, message: no}]}", want: "done warns InvalidSpecError"},

		{name: "delete", was: placed, context: deleting, want: "step delete-object shows deleteWorkloads"},
		{name: "delete with the finalizer", was: placed, metadata: final, context: deleting, want: "step delete-object cascade holds deleteWorkloads"},
		{name: "delete on a cluster that is down", was: placed, metadata: final + ", " + going, rest: "status: {conditions: [" + refused + "]}", context: deleting, want: "wait ClusterDown"},
		{name: "delete on a cluster that is gone", was: placed, metadata: final, context: gone, want: "step delete-object abandon"},
		{name: "the cluster goes during a delete", was: placed, metadata: final + ", " + going, context: gone, want: "step delete-object abandon"},
		{name: "delete of an import", was: placed, metadata: final, context: func(c *provider.Context) { c.Deleting, c.Imported = true, true }, want: "done"},

		{name: "an element goes", kind: kindSet, was: listed, spec: edit(listed, "name: a", "name: b"), apps: generated, want: "step write-object ~generators holds deleteWorkloads"},
		{name: "an element comes", kind: kindSet, was: listed, spec: edit(listed, "web}]", "web}, {name: b}]"), apps: generated, want: "step write-object ~generators"},
		{name: "an element moves its source", kind: kindSet, was: listed, spec: edit(listed, "path: web", "path: api"), apps: generated, want: "step write-object ~generators holds deleteWorkloads"},
		{name: "a set that deletes nothing", kind: kindSet, was: listed, spec: edit(listed, "name: a", "name: b") + ", syncPolicy: {applicationsSync: create-update}", apps: generated,
			want: "step write-object ~generators ~syncPolicy.applicationsSync"},
		{name: "and starts to again", kind: kindSet, was: fromGit + ", syncPolicy: {applicationsSync: create-update}", spec: fromGit, apps: generated, want: "step write-object ~syncPolicy.applicationsSync holds deleteWorkloads"},
		{name: "preserving comes too late for what goes with the same edit", kind: kindSet, was: listed, spec: edit(listed, "name: a", "name: b") + ", syncPolicy: {preserveResourcesOnDeletion: true}", apps: generated,
			want: "step write-object ~generators ~syncPolicy.preserveResourcesOnDeletion holds deleteWorkloads"},
		{name: "git is asked as before", kind: kindSet, was: fromGit, spec: edit(fromGit, "project: p", "project: q"), apps: generated, want: "step write-object ~template.spec.project"},
		{name: "git is asked otherwise", kind: kindSet, was: fromGit, spec: edit(fromGit, "main", "next"), apps: generated, want: "step write-object ~generators holds deleteWorkloads"},
		{name: "git's Applications are renamed", kind: kindSet, was: fromGit, spec: edit(fromGit, "-web", "-www"), apps: generated, want: "step write-object ~template.metadata.name holds deleteWorkloads"},
		{name: "a set of a cluster that is gone", kind: kindSet, was: listed, apps: generated, context: gone, want: "step delete-object"},

		{name: "a narrower project that still permits", kind: kindProject, was: open, apps: member,
			spec: "sourceRepos: ['https://git.example.com/{shop,lab}/*'], destinations: [{server: 'https://a.*', namespace: 'sh?p'}]", want: "step write-object ~destinations ~sourceRepos"},
		{name: "a star stops at a slash", kind: kindProject, was: open, spec: edit(open, "['*']", "['https://git.example.com/*']"), apps: member, want: "step write-object ~sourceRepos holds orphanApplications"},
		{name: "a denied namespace", kind: kindProject, was: open, spec: edit(open, "}]", "}, {server: '*', namespace: '!shop'}]"), apps: member, want: "step write-object ~destinations holds orphanApplications"},
		{name: "fewer kinds", kind: kindProject, was: open, spec: open + ", namespaceResourceBlacklist: [{kind: Secret}]", apps: member, want: "step write-object ~namespaceResourceBlacklist shows orphanApplications"},
		{name: "a project outlasts its Applications", kind: kindProject, was: open, apps: edit(member, "name: shop}", "name: shop, "+going+"}"), context: deleting, want: "wait"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := rowNamed(cmp.Or(c.kind, kindApplication))
			s := &objectSubject{Context: &provider.Context{ID: "web", DefaultName: "web", Purpose: provider.ForPlan, Connection: connection.Connection{Settings: connection.Settings{Admin: true}}}}
			s.Spec, s.Memory.Set = fromYAML[tree](t, "{"+cmp.Or(c.spec, c.was)+"}"), r.rules().outline(r.desired(fromYAML[tree](t, "{"+c.was+"}")))
			o := fromYAML[manifest](t, fmt.Sprintf("{metadata: {name: web, %s}, spec: {%s}, %s}", c.metadata, cmp.Or(c.has, c.was), c.rest)).live()
			seen := objectSeen{target: "web", current: o, delta: r.deltaOf(s, o)}
			if c.context != nil {
				c.context(s.Context)
				seen = objectSeen{leaving: []*live{o}}
			}
			seen.apps, seen.fleet = fromYAML[[]application](t, c.apps), []appset.Cluster{{Name: "a", Server: "https://a.example.com"}}
			if d := r.Next(s, seen); told(d) != c.want {
				t.Errorf("got %q (%s), want %q", told(d), d.Message, c.want)
			}
		})
	}
}

func TestAnUnmarkedRepositoryIsOwnedOnlyAfterACreateThatMayHaveLanded(t *testing.T) {
	r := rowNamed(kindRepository)
	o := &live{id: "https://git.example.com/web.git", shown: r.shown}
	s := &objectSubject{Context: &provider.Context{}, Memory: objectMemory{Creating: "https://git.example.com/web"}}
	if r.owns(s, o) {
		t.Error("it is owned although the create was refused, or never made")
	}
	if s.Unconfirmed = StepWriteObject; !r.owns(s, o) {
		t.Error("it is not owned although the create's reply may have been lost")
	}
}

func TestObjectsAreCheckedOffline(t *testing.T) {
	const app = "project: p, destination: {name: a}, source: {repoURL: r, path: .}"
	const template = "template: {metadata: {name: x}, spec: {" + app + "}}"
	for _, c := range []struct{ kind, spec, says string }{
		{kindApplication, app, ""},
		{kindApplication, "name: Web, " + app, "lower-case"},
		{kindApplication, "destination: {name: a}, source: {repoURL: r, path: .}", "spec.project: is required"},
		{kindApplication, "project: p, destination: {name: a, server: b}, source: {repoURL: r, path: .}", "contradict"},
		{kindApplication, "project: p, destination: {name: a}, source: {repoURL: r}", "path or chart"},
		{kindApplication, "project: p, destination: {name: a}, sources: [{repoURL: r, chart: c}]", "needs a version"},
		{kindApplication, app + ", sources: [{repoURL: r}]", "ignores it"},
		{kindApplication, app + ", waitTimeoutSeconds: 5", "goes with waitFor"},
		{kindApplication, app + ", metadata: {annotations: {muster.dev/mark: x}}", "itself"},
		{kindSet, "generators: [{clusters: {}}], " + template, ""},
		{kindSet, template, "at least one"},
		{kindSet, "generators: [{clusters: {}, list: {}}], " + template, "one generator"},
		{kindSet, "generators: [{matrix: {generators: [{clusters: {}}]}}], " + template, "two generators"},
		{kindSet, "generators: [{clusters: {}}], goTemplateOptions: [missingkey=fail], " + template, "not an option"},
		{kindProject, "roles: [{name: ci, policies: ['p, proj:web:ci, applications, sync, web/*, allow']}]", ""},
		{kindProject, "roles: [{name: ci, policies: ['p, proj:web:ci, applications, sync, */*, allow']}]", "must have the form"},
		{kindProject, "sourceRepos: [a, a]", "twice"},
		{kindProject, "syncWindows: [{kind: deny, schedule: '0 1 * * *', duration: 1d, clusters: [a]}]", "1h30m"},
		{kindRepository, "url: 'git@example.com:shop/web.git'", ""},
		{kindRepository, "repo: 'https://ann:hunter2@example.com/web'", "no password"},
		{kindRepository, "repo: r, githubAppID: 1", "go together"},
		{kindCredentials, "username: ann", "spec.url: is required"},
	} {
		spec, err := yaml.YAMLToJSON([]byte("{" + c.spec + "}"))
		if err == nil {
			err = rowNamed(c.kind).checkDocument(resource.Document{Name: "web", Spec: spec})
		}
		if text := fmt.Sprint(err); (err == nil) != (c.says == "") || !strings.Contains(text, c.says) || strings.Contains(text, "hunter2") {
			t.Errorf("%s {%s}: got %v, want %q", c.kind, c.spec, err, c.says)
		}
	}
}
