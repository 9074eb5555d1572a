//go:build e2e

package argocd_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/scripts/internal/sim/argocd/recording"
	"github.com/muster/muster/scripts/test/e2e/servers"
	"github.com/muster/muster/shared/encode"
)

var record = flag.Bool("record", false, "write the recordings that the stand-in is held to, instead of comparing with them")

const recordings = "../../../internal/sim/argocd/testdata/objects/"

// recorder makes calls whose placeholders stand for what differs from run to run.
type recorder struct {
	t            *testing.T
	rig          rig
	fill, unfill *strings.Replacer
	version      string
	steps        []recording.Step
}

func TestTheRecordingsAreWhatARealServerAnswers(t *testing.T) {
	r := newRig(t)
	repository, err := r.group.Repository(t.Context(), map[string]string{"web/all.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}"})
	check(t, err)
	alias, err := servers.NewAlias(r.Hub.URL)
	check(t, err)
	t.Cleanup(alias.Close)
	_, err = r.Call(t.Context(), http.MethodPost, "/api/v1/clusters", bytes.NewReader(encode.JSON(map[string]any{
		"server": alias.URL, "name": "target", "labels": map[string]string{"env": "prod"},
		"config": map[string]any{"bearerToken": r.Hub.Token, "tlsClientConfig": map[string]any{"caData": r.Hub.CA}},
	})))
	check(t, err)
	var fill, unfill []string
	for _, pair := range [][2]string{{recording.Repository, repository}, {recording.Folder, "file://" + r.group.Dir + "/"}, {recording.Cluster, alias.URL}} {
		placeholder, value := pair[0], pair[1]
		fill = append(fill, url.QueryEscape(placeholder), url.QueryEscape(value), placeholder, value)
		unfill = append(unfill, value, placeholder)
	}
	for _, scenario := range []struct {
		name string
		play func(*recorder)
	}{{"projects", projects}, {"repositories", repositories}, {"credentials", credentials}, {"applications", applications}, {"applicationsets", applicationSets}} {
		t.Run(scenario.name, func(t *testing.T) {
			rec := &recorder{t: t, rig: r, fill: strings.NewReplacer(fill...), unfill: strings.NewReplacer(unfill...)}
			scenario.play(rec)
			file, text := recordings+scenario.name+".json", recording.Encode(rec.steps)
			if strings.Contains(string(text), r.group.Dir) || regexp.MustCompile(`eyJ|127\.0\.0\.1`).Match(text) {
				t.Fatalf("the recording holds a path, a token or a port:\n%s", text)
			}
			if *record {
				check(t, os.WriteFile(file, text, 0o600))
			}
			recorded, err := os.ReadFile(file)
			check(t, err)
			if diff := cmp.Diff(string(recorded), string(text)); diff != "" {
				t.Errorf("-recorded +now; -record writes it anew:\n%s", diff)
			}
		})
	}
}

// call takes "METHOD PATH" and a body in YAML, and records the first answer that holds every fragment.
// A fragment that starts with ! must be absent.
func (r *recorder) call(note, request, body string, fragments ...string) {
	r.callAs("muster", note, request, body, fragments...)
}

func (r *recorder) callAs(account, note, request, body string, fragments ...string) {
	r.t.Helper()
	step := recording.Step{Note: note, As: account}
	step.Method, step.Path, _ = strings.Cut(request, " ")
	if body != "" {
		var err error
		step.Body, err = yaml.YAMLToJSON([]byte(body))
		check(r.t, err)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	check(r.t, servers.Await(ctx, func(context.Context) error {
		answer := r.send(&step)
		if version := recording.VersionIn(answer); version != "" {
			r.version = version
		}
		step.Answer = recording.Steady(step.Method, []byte(r.unfill.Replace(string(answer))))
		for _, fragment := range fragments {
			if text, absent := strings.CutPrefix(fragment, "!"); strings.Contains(string(step.Answer), text) == absent {
				return fmt.Errorf("%s: the answer does not come to %s: %s", note, fragment, answer)
			}
		}
		return nil
	}))
	r.steps = append(r.steps, step)
}

func (r *recorder) send(step *recording.Step) []byte {
	body := strings.ReplaceAll(r.fill.Replace(string(step.Body)), recording.Version, r.version)
	request, err := http.NewRequestWithContext(r.t.Context(), step.Method, r.rig.URL+r.fill.Replace(step.Path), strings.NewReader(body))
	check(r.t, err)
	request.Header.Set("Authorization", "Bearer "+r.rig.tokens[step.As])
	request.Header.Set("Content-Type", "application/json")
	response, err := r.rig.Client.Do(request)
	check(r.t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	check(r.t, err)
	if step.Status = response.StatusCode; !json.Valid(answer) {
		r.t.Fatalf("%s: %s", step.Note, answer)
	}
	return answer
}

// addProject returns once Argo CD's cache has it too.
func (r *recorder) addProject(name string) {
	r.call("a project", "POST /api/v1/projects", fmt.Sprintf(`{project: {metadata: {name: %s}, spec: {sourceRepos: ['*'], destinations: [{server: '*', namespace: 'def*'}]}}}`, name))
	time.Sleep(time.Second)
}

func projects(r *recorder) {
	const spec = `sourceRepos: ['*'], description: '', permitOnlyProjectScopedClusters: false, orphanedResources: {warn: false}, destinations: [{server: '*', namespace: web}],
  clusterResourceWhitelist: [{group: '', kind: Namespace}], roles: [{name: ci, policies: ['p,proj:shop:ci,applications,sync,shop/*,allow']}]`
	project := func(metadata, spec string) string {
		return "{project: {metadata: {name: shop, " + metadata + "}, spec: {" + spec + "}}}"
	}
	r.call("missing", "GET /api/v1/projects/shop", "")
	r.callAs("reader", "no right to read", "GET /api/v1/projects/default", "")
	r.callAs("reader", "no right to list", "GET /api/v1/projects", "")
	r.callAs("reader", "no right to create", "POST /api/v1/projects", project("", spec))
	r.call("create: blanks go, and policies get spaces", "POST /api/v1/projects", project("labels: {a: b}, annotations: {c: d}", spec))
	r.call("the same spec again is a success that stores nothing", "POST /api/v1/projects", project("annotations: {c: other}", spec))
	r.call("another spec", "POST /api/v1/projects", project("", "description: other"))
	r.call("read", "GET /api/v1/projects/shop", "")
	r.call("an update needs a version", "PUT /api/v1/projects/shop", project("", spec))
	r.call("and the newest", "PUT /api/v1/projects/shop", project("resourceVersion: '1'", spec))
	r.call("an update replaces everything", "PUT /api/v1/projects/shop", project("resourceVersion: "+recording.Version, "description: new"))
	r.call("list", "GET /api/v1/projects", "")
	r.call("default stays", "DELETE /api/v1/projects/default", "")
	r.call("delete", "DELETE /api/v1/projects/shop", "")
	r.call("delete again", "DELETE /api/v1/projects/shop", "")
}

func repositories(r *recorder) {
	const list = "GET /api/v1/repositories"
	one := "/api/v1/repositories/" + url.QueryEscape(recording.Repository)
	repo := func(more string) string { return "{repo: '" + recording.Repository + "', " + more + "}" }
	r.call("none", list, "")
	r.callAs("reader", "no right to create", "POST /api/v1/repositories", repo("name: web"))
	r.call("create", "POST /api/v1/repositories", repo("name: web, username: ann, password: made-up, depth: 1, insecure: true, enableLfs: false, noProxy: example.com"))
	r.call("the user and the password are hidden", list, "")
	r.callAs("reader", "no right to list", list, "")
	r.call("another spec", "POST /api/v1/repositories", repo("name: other, username: ann, password: made-up, depth: 1, insecure: true, noProxy: example.com"))
	r.call("the same URL in a project, which need not exist", "POST /api/v1/repositories", repo("project: shop"))
	r.call("an update replaces everything", "PUT "+one, repo("name: new"))
	r.call("both", list, "")
	r.call("a template", "POST /api/v1/repocreds", "{url: '"+recording.Folder+"', username: bob, password: made-up, noProxy: inherited.example.com}")
	r.call("a user alone keeps a template away", "PUT "+one, repo("project: shop, username: anonymous"))
	r.call("the one that lost its credentials inherits", list, "")
	r.call("the template goes", "DELETE /api/v1/repocreds/"+url.QueryEscape(recording.Folder), "")
	r.call("delete in another project", "DELETE "+one+"?appProject=other", "")
	r.call("delete without a project", "DELETE "+one, "")
	r.call("the project's is left", list, "")
	r.call("the same call takes that too", "DELETE "+one, "")
	r.call("delete again", "DELETE "+one, "")
}

func credentials(r *recorder) {
	const list, one = "GET /api/v1/repocreds", "/api/v1/repocreds/https%3A%2F%2Fgit.example.com%2Fshop"
	r.call("none", list, "")
	r.callAs("reader", "no right to create", "POST /api/v1/repocreds", "{url: 'https://git.example.com/shop'}")
	r.call("no URL", "POST /api/v1/repocreds", "{username: ann}")
	r.call("create", "POST /api/v1/repocreds", "{url: 'https://git.example.com/shop', username: ann, password: made-up, type: helm, enableOCI: true}")
	r.call("only the URL and the user are shown", list, "")
	r.call("another spec", "POST /api/v1/repocreds", "{url: 'https://git.example.com/shop', username: ann, password: other, type: helm, enableOCI: true}")
	r.call("an update looks for the URL as it is escaped in the path", "PUT "+one, "{url: 'https://git.example.com/shop', password: made-up}")
	r.call("an upsert replaces everything", "POST /api/v1/repocreds?upsert=true", "{url: 'https://git.example.com/shop', password: made-up}")
	r.call("the user is gone", list, "")
	r.call("a delete of a longer URL takes the template that covers it", "DELETE "+one+"%2Fweb", "")
	r.call("none again", list, "")
	r.call("delete again", "DELETE "+one, "")
}

func applications(r *recorder) {
	const create, update, read = "POST /api/v1/applications?validate=false", "PUT /api/v1/applications/web?validate=false", "GET /api/v1/applications?name=web"
	const finalizer = "finalizers: [resources-finalizer.argocd.argoproj.io]"
	app := func(metadata, project, destination, more string) string {
		return fmt.Sprintf("{metadata: {name: web, %s}, spec: {project: %s, destination: {%s}, source: {repoURL: '%s', path: web, helm: {skipCrds: false}}, %s}}", metadata, project, destination, recording.Repository, more)
	}
	to := "server: '" + recording.Cluster + "', namespace: default"
	r.call("Argo CD's namespace", "GET /api/v1/settings", "")
	r.call("none", read, "")
	r.call("no such project", create, app("", "apps", to, ""))
	r.addProject("apps")
	r.callAs("reader", "no right to create", create, app("", "apps", to, ""))
	r.call("no such cluster", create, app("", "apps", "name: nowhere, namespace: default", ""))
	r.call("no such server", create, app("", "apps", "server: 'https://nowhere.example.com', namespace: default", ""))
	r.call("a namespace that the project does not permit", create, app("", "apps", "name: target, namespace: kube-system", ""))
	r.call("an update of none", update, app("", "apps", to, ""))
	r.call("create: blanks go", create, app("labels: {a: b}", "apps", to, "syncPolicy: {}, revisionHistoryLimit: 5"))
	r.call("nothing syncs it", read, "", "OutOfSync", "Missing")
	r.callAs("reader", "no right to list", read, "")
	r.call("another spec", create, app("", "apps", to, ""))
	r.call("an update replaces the metadata too", update, app(finalizer, "apps", to, "syncPolicy: {automated: {prune: false}}"))
	r.call("it is synced", read, "", `"Synced"`, "Healthy", "Succeeded")
	r.call("its project", "GET /api/v1/projects/apps", "")
	r.call("cannot shut it out", "PUT /api/v1/projects/apps", "{project: {metadata: {name: apps, resourceVersion: "+recording.Version+"}, spec: {}}}")
	r.call("nor be deleted", "DELETE /api/v1/projects/apps", "")
	r.call("a delete that does not cascade overrules the finalizer", "DELETE /api/v1/applications/web?cascade=false", "")
	r.call("gone", read, "", "!web")
	r.call("made again, without the finalizer or a sync", create, app("", "apps", to, ""))
	r.call("it finds its resources", read, "", `"Synced"`, "Healthy")
	r.call("a plain delete cascades", "DELETE /api/v1/applications/web", "")
	r.call("gone", read, "", "!web")
	r.call("made once more", create, app("", "apps", to, ""))
	r.call("its resources are gone", read, "", "OutOfSync", "Missing")
	r.call("delete", "DELETE /api/v1/applications/web?cascade=false", "")
	r.call("gone", read, "", "!web")
	r.call("delete again", "DELETE /api/v1/applications/web?cascade=false", "")
}

func applicationSets(r *recorder) {
	const create, read, apps = "POST /api/v1/applicationsets", "GET /api/v1/applicationsets/addons", "GET /api/v1/applications"
	set := func(metadata, project, generators, more string) string {
		return fmt.Sprintf(`{metadata: {name: addons, %s}, spec: {generators: [%s], %s template: {metadata: {name: '{{name}}-addon'},
  spec: {project: '%s', source: {repoURL: '%s', path: web}, destination: {server: '{{server}}', namespace: default}}}}}`, metadata, generators, more, project, recording.Repository)
	}
	const prod = "{clusters: {selector: {matchLabels: {env: prod}}}}"
	list := "{list: {elements: [{name: listed, server: '" + recording.Cluster + "'}]}}"
	r.call("missing", read, "")
	r.call("no such project", create, set("", "sets", prod, ""))
	r.call("a templated project", create, set("", "{{name}}", prod, ""))
	r.addProject("sets")
	r.callAs("reader", "no right to create", create, set("", "sets", prod, ""))
	r.call("create: each generator gets a blank template", create, set("labels: {a: b}", "sets", prod, "goTemplate: false,"))
	r.call("its Application has the finalizer", apps, "", "target-addon", "OutOfSync")
	r.callAs("reader", "no right to read", read, "")
	r.call("another spec", create, set("", "sets", list, ""))
	r.call("an upsert removes no label", create+"?upsert=true", set("labels: {c: d}", "sets", list, "syncPolicy: {preserveResourcesOnDeletion: true},"))
	r.call("one Application goes, and one comes without the finalizer", apps, "", "listed-addon", "!target-addon", "OutOfSync")
	r.call("list", "GET /api/v1/applicationsets", "")
	r.call("a set that deletes nothing", create+"?upsert=true", set("", "sets", "{matrix: {generators: [{clusters: {selector: {matchLabels: {env: prod}}}}, {list: {elements: [{x: z}]}}]}}", "syncPolicy: {applicationsSync: create-only},"))
	r.call("keeps both", apps, "", "listed-addon", "target-addon", `!"status":""`, `!"health":{}`)
	r.call("delete", "DELETE /api/v1/applicationsets/addons", "")
	r.call("takes both even so", apps, "", "!addon")
	r.call("delete again", "DELETE /api/v1/applicationsets/addons", "")
}
