package cli_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/bench/user"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
)

// console is a running muster ui.
type console struct {
	t           *testing.T
	origin, key string
	cookie      string
}

func (sh shell) console(args ...string) console {
	sh.t.Helper()
	printed, stop, err := user.Console(sh.t.Context(), sh.environment(nil, nil, nil), append([]string{"ui"}, args...)...)
	sh.t.Cleanup(stop)
	if err != nil {
		sh.t.Fatal(err)
	}
	c := console{t: sh.t}
	c.origin, c.key, _ = strings.Cut(printed, "/?key=")
	_, header := c.send(http.StatusOK, http.MethodGet, "/static/console.css?key="+c.key)
	if c.cookie, _, _ = strings.Cut(header.Get("Set-Cookie"), ";"); !strings.HasSuffix(header.Get("Set-Cookie"), "; HttpOnly; SameSite=Strict") {
		sh.t.Errorf("the cookie is set as %q", header.Get("Set-Cookie"))
	}
	return c
}

// send takes headers as names and values in turn.
func (c console) send(want int, method, path string, headers ...string) (output, http.Header) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.origin+path, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode != want {
		c.t.Fatalf("%s %s with %v: %d, want %d (%v)\n%s", method, path, request.Header, answer.StatusCode, want, err, body)
	}
	return output{t: c.t, stdout: string(body)}, answer.Header
}

// open asks as a page that is being kept current, which waits for the fleet.
func (c console) open(want int, path string) output {
	c.t.Helper()
	page, _ := c.send(want, http.MethodGet, path, "Cookie", c.cookie, "Muster-Refresh", "1")
	return page
}

var links = regexp.MustCompile(`(?:href|src)="([^"#]+)"`)

// everything follows every link, each of which must lead to a page of the console's own.
func (c console) everything() output {
	c.t.Helper()
	var all strings.Builder
	for seen, next := map[string]bool{}, []string{"/"}; len(next) > 0; next = next[1:] {
		if path := next[0]; !seen[path] {
			if seen[path] = true; !strings.HasPrefix(path, "/") {
				c.t.Fatalf("a page links to %s", path)
			}
			page := c.open(http.StatusOK, path).stdout
			all.WriteString(page)
			for _, link := range links.FindAllStringSubmatch(page, -1) {
				next = append(next, link[1])
			}
		}
	}
	return output{t: c.t, stdout: all.String()}
}

func TestTheConsoleAnswersOnlyItsOwnBrowser(t *testing.T) {
	sh := newShell(t)
	c, other := sh.console(), sh.console()
	name, _, _ := strings.Cut(c.cookie, "=")
	for _, path := range []string{"/", "/attention", "/resources", "/resources/argocd.Cluster/a", "/plan", "/static/console.js", "/nowhere", "//", "/?key=", "/?key=" + other.key} {
		c.send(http.StatusUnauthorized, http.MethodGet, path)
		c.send(http.StatusUnauthorized, http.MethodPost, path, "Cookie", name+"="+other.key)
	}
	for _, headers := range [][]string{
		{"Host", "rebound.example.com"},
		{"Host", "127.0.0.1.example.com"},
		{"Origin", "https://example.com"},
		{"Origin", other.origin},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"},
		{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"},
	} {
		c.send(http.StatusForbidden, http.MethodGet, "/?key="+c.key, append(headers, "Cookie", c.cookie)...)
	}
	c.send(http.StatusMethodNotAllowed, http.MethodPost, "/", "Cookie", c.cookie)
	page, header := c.send(http.StatusOK, http.MethodGet, "/?key="+c.key, "Host", "localhost:9999", "Muster-Refresh", "1")
	page.says("No resources yet").omits(c.key)
	if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	c.open(http.StatusOK, "/plan").says("muster ui --plan")
	c.open(http.StatusNotFound, "/nowhere").says("no such page")
	c.open(http.StatusNotFound, "/resources/argocd.Cluster/a").says("there is no resource")

	_, port, _ := net.SplitHostPort(strings.TrimPrefix(c.origin, "http://"))
	sh.run(1, "ui", "--no-open", "--port", port).says("another --port")
	sh.run(1, "ui", "--no-open", "--plan", sh.file("fleet.plan", "{}")).says("not a saved plan")
}

func TestNoHiddenValueAndNoMarkupReachesTheConsole(t *testing.T) {
	sh := newShell(t)
	const markup = `"><script>alert(1)</script>`
	documents := strings.Replace(cluster("a"), "env: prod}", fmt.Sprintf("env: prod}, annotations: {note: %q, repo: 'https://ann:CANARY3@git.example.com'}", markup), 1)
	sh.with(documents, 0, "apply", "--note", markup)
	sh.run(0, "apply", "-f", "testdata/hidden-in-get.yaml")
	sh.ArgoCD.Edit(serverOf("a"), func(c *argocd.Cluster) {
		c.Name, c.Annotations["note"], c.Annotations["repo"] = "n"+markup, "drifted"+markup, "https://bob:CANARY4@git.example.com"
	})
	sh.run(2, "drift")
	plan := filepath.Join(t.TempDir(), "fleet.plan")
	sh.run(2, "plan", "-f", "testdata/hidden-in-plan.yaml", "-f", sh.file("a.yaml", sh.Local(documents)), "--out", plan)

	c := sh.as("ci-administrator").console("--plan", plan)
	const escaped = "&lt;script&gt;alert(1)"
	c.everything().says(escaped, "(hidden)", "v1.33.1").omits("<script>alert", "CANARY", "HUNTER", "cluster-token")
	c.open(http.StatusOK, "/resources/argocd.Cluster/a").says("<del>", "drifted", "<blockquote>&#34;&gt;"+escaped, "muster retry argocd.Cluster/a")
	for _, path := range []string{"/?q=", "/?label=env%3D", "/resources?kind=", "/resources?needs=", "/resources?page="} {
		c.open(http.StatusOK, path+url.QueryEscape(markup)).omits("<script>alert")
	}
	c.open(http.StatusNotFound, "/resources/argocd.Cluster/"+url.PathEscape(markup)).omits("<script>alert")
	if err := os.Remove(plan); err != nil {
		t.Fatal(err)
	}
	c.open(http.StatusNotFound, "/plan").says("Save it again")
}

func TestASavedPlanShowsConsequencesFirstAndSaysWhenItIsStale(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	sh.with(cluster("shop"), 0, "apply")
	edited, plan := strings.Replace(cluster("shop"), "env: prod", "env: lab", 1), filepath.Join(t.TempDir(), "fleet.plan")
	sh.with(edited, 2, "plan", "--out", plan)
	page := sh.console("--plan", plan).open(http.StatusOK, "/plan").says("1 update; 1 consequence, 1 held", "muster apply --plan").omits(">Stale<")
	if held, field := strings.Index(page.stdout, "deleteWorkloads"), strings.Index(page.stdout, "metadata.labels.env"); held < 0 || field < held {
		t.Errorf("the consequence is at %d and the field at %d", held, field)
	}
	sh.with(edited, 3, "apply")
	c := sh.console("--plan", plan)
	c.open(http.StatusOK, "/plan").says(">Stale<")
	c.open(http.StatusOK, "/attention").says("deleteWorkloads", "muster approve argocd.Cluster/shop")
}

func TestATeamsConsoleAndStatusShowOnlyWhatItMaySee(t *testing.T) {
	w := newTenants(t)
	w.Rancher.Edit("project", w.project, func(o sim.Object) { o["description"] = "edited " + private })
	w.run(2, "drift")

	c := w.search.console()
	c.everything().says("team search", "rancher.Project/search", "rancher.Cluster/prod", "another owner").omits(private, "checkout", "Cluster/lab", "Drifted", w.lab)
	c.open(http.StatusNotFound, "/resources/rancher.Project/checkout").omits(private)
	w.search.run(0, "status").says("1 cluster, 2 resources: 2 Ready. Nothing needs a person.").omits("checkout", "lab")
	w.equal("search's, in prod", w.search.run(0, "retry", "-l", "env=prod", "-o", "json").addresses(), "rancher.Project/search")
	w.checkout.console().everything().says("edited "+private, "muster retry rancher.Project/checkout").omits("Project/search")
	w.as("nobodys-team").run(1, "ui", "--no-open").says("in no team's rule principals")
}

func TestALargeFleetShowsItsFirstClustersAndThenTheWhole(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("c000"), 0, "apply")
	sh.Settle()
	for i := 1; i < 210; i++ {
		r := sh.Record("argocd.Cluster/c000")
		r.Document.Name, r.Remote.Claims, r.Version = fmt.Sprintf("c%03d", i), nil, 0
		if err := sh.Store.Write(t.Context(), nil, r); err != nil {
			t.Fatal(err)
		}
	}
	row := func(name string) string { return `href="/resources/argocd.Cluster/` + name }
	c := sh.console()
	c.open(http.StatusOK, "/").says("only the start", row("c000"), row("c049")).omits(row("c050"), "Nothing needs a person")
	c.open(http.StatusOK, "/").says("210 clusters", "1–50 of 210").omits("only the start")
	c.open(http.StatusOK, "/?page=5").says(row("c209"), "201–210")
	c.open(http.StatusOK, "/?q=C20+env%3Dprod").says(row("c205")).omits(row("c020"))
	c.open(http.StatusOK, "/?label=env%3Dlab").says("No cluster matches")
}
