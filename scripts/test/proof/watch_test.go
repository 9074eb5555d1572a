package proof_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
)

// planted has characters that JSON, URLs and shells each escape in their own way.
const planted = `planted/S3cr3t+"x<y>&z=0123456789`

// unprinted is put where documents may hold a password. It is stored and sent, and never shown.
const unprinted = `unprinted/H1dd3n+x<y>&z=0123456789`

// A watch is a world whose every output is kept, with every secret that it has held.
type watch struct {
	world
	t       *testing.T
	printed strings.Builder
	secrets map[string]string
}

func newWatch(t *testing.T, s subject) *watch {
	w := &watch{t: t, world: newWorld(t, s, func(o *sandbox.Options) { o.TraceDaemon = traces.address }), secrets: map[string]string{}}
	w.PutSecret("muster/inputs/planted", planted)
	for _, key := range []connection.Key{"argocd/default", "rancher/default"} {
		w.EditConnection(key, func(c *connection.Settings) { c.Retries = new(1) })
	}
	return w
}

func (w *watch) muster(args ...string) {
	cfg := w.AWS()
	var out, log bytes.Buffer
	cli.Run(w.t.Context(), args, cli.Environment{Stdin: strings.NewReader(""), Stdout: &out, Stderr: &log, AWS: &cfg, Prefix: w.Prefix})
	w.printed.WriteString(out.String() + log.String())
}

// exercise takes a subject through its life, and looks at it in every way, whatever comes of it.
func (w *watch) exercise(s subject, d door) {
	for _, version := range []string{first, second, gone} {
		d.ask(w.t, w.world, s, version)
		settle(w.world)
		w.gatherSecrets()
		if version == first {
			file := w.t.TempDir() + "/next.yaml"
			if err := os.WriteFile(file, []byte(w.Local(s.document(second))), 0o600); err != nil {
				w.t.Fatal(err)
			}
			w.muster("plan", "-f", file)
			w.muster("plan", "-f", file, "-o", "markdown", "--out", file+".plan")
			saved, _ := os.ReadFile(file + ".plan") // a plan that fails is not saved
			w.printed.Write(saved)
			w.muster("import", s.address.Kind())
			w.muster("connections", "-o", "json")
			w.muster("export")
			w.muster("validate", "-f", file, "-o", "json")
			w.muster("list", "-o", "json")
			w.muster("get", string(s.address))
			w.printed.Write(encode.JSON(w.Sweep()))
			settle(w.world)
		}
		w.muster("get", string(s.address), "-o", "json")
		w.muster("history", string(s.address))
		w.muster("audit", "-o", "json")
		janitor(w.world, time.Minute)
		w.printed.Write(encode.JSON(w.Notices()))
	}
}

var secretFields = regexp.MustCompile(`"(?:bearerToken|password|token)":"([^"]{16,})"|token: "?([\w:.-]{16,})|/v3/import/([a-z0-9]{16,})`)

// gatherSecrets also finds those that the systems made, in what Muster stored or sent on.
func (w *watch) gatherSecrets() {
	_, rancherSecret, _ := strings.Cut(w.Rancher.Token, ":")
	for value, what := range map[string]string{
		planted: "the planted input", w.ArgoCD.Token: "Argo CD's token", rancherSecret: "Rancher's token", w.Kube.Token: "the cluster's token",
	} {
		w.secrets[value] = what
	}
	texts := map[string]string{}
	for _, name := range w.Secrets.Names() {
		value := w.Secret(name)
		if texts[value] = name; strings.Contains(name, "/outputs/") && !strings.ContainsAny(value, "\n{") {
			w.secrets[value] = name
		}
	}
	for _, c := range w.Faults.On("*", "*").Where(reachesServer).Calls() {
		texts[c.URL+" "+c.Body] = c.Service + " " + c.Operation
		if token, ok := strings.CutPrefix(c.Header.Get("Authorization"), "Bearer "); ok {
			w.secrets[token] = "a bearer token for " + c.Service
		}
	}
	for text, where := range texts {
		for _, match := range secretFields.FindAllStringSubmatch(text, -1) {
			w.secrets[match[1]+match[2]+match[3]] = "a secret in " + where
		}
	}
}

func givesKMSItsPassword(c faults.Call) bool {
	return c.Operation == "CreateCustomKeyStore" || c.Operation == "UpdateCustomKeyStore"
}

func reachesServer(c faults.Call) bool { return strings.HasPrefix(c.URL, "https://") }

// spellings lists a secret as it is, escaped, and in base64 at each alignment.
func spellings(secret string) []string {
	escaped, _ := json.Marshal(secret)
	all := []string{secret, string(escaped[1 : len(escaped)-1]), url.QueryEscape(secret)}
	if core := map[string]string{planted: "S3cr3t", unprinted: "H1dd3n"}[secret]; core != "" {
		all = append(all, core)
	}
	for skip := range 3 {
		whole := secret[skip:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	}
	return all
}

// leaks searches all that leaves a function for anywhere but Secrets Manager and the remote systems.
func (w *watch) leaks() (found []string) {
	var stored, outward strings.Builder
	for _, c := range w.Faults.On("*", "*").Calls() {
		if c.Service == "dynamodb" {
			stored.WriteString(c.Body)
		} else if c.Service != "secretsmanager" && !reachesServer(c) && !givesKMSItsPassword(c) {
			outward.WriteString(c.Body)
		}
	}
	places := map[string]string{
		"the logs": w.Logs(), "the table": stored.String(), "a call to AWS": outward.String(),
		"an event": string(encode.JSON(w.Events())), "a workflow": string(encode.JSON(w.Workflows.Executions())), "the CLI's output": w.printed.String(),
	}
	for place, text := range places {
		found = append(found, find(w.secrets, place, text)...)
		// The table is where a response URL is kept.
		if place != "the table" {
			found = append(found, find(map[string]string{presigned: "the response URL"}, place, text)...)
		}
	}
	return found
}

// shownValues searches the same places for hidden values, but for the requests and documents that carry them.
func (w *watch) shownValues() (found []string) {
	var answers, records strings.Builder
	for _, c := range w.Faults.On("cloudformation", "*").Calls() {
		answers.WriteString(c.Body)
	}
	for r, err := range w.Store.Records(w.t.Context(), "") {
		if err != nil {
			w.t.Fatal(err)
		}
		r.Document.Spec = nil
		records.Write(encode.JSON(r))
	}
	for place, text := range map[string]string{
		"the logs": w.Logs(), "a record": records.String(), "a stack's answer": answers.String(),
		"an event": string(encode.JSON(w.Outcomes("", ""))), "a workflow": string(encode.JSON(w.Workflows.Executions())), "the CLI's output": w.printed.String(),
	} {
		found = append(found, find(map[string]string{unprinted: "a hidden value"}, place, text)...)
	}
	return found
}

func find(secrets map[string]string, place, text string) (found []string) {
	for secret, what := range secrets {
		for _, spelling := range spellings(secret) {
			if i := strings.Index(text, spelling); i >= 0 {
				found = append(found, fmt.Sprintf("%s is in %s: %s", what, place, text[max(0, i-200):i+len(spelling)]))
				break
			}
		}
	}
	return found
}

func (w *watch) search() {
	for _, leak := range append(w.leaks(), w.shownValues()...) {
		w.t.Error(leak)
	}
	traces.watchFor(w.secrets)
}
