package argocd_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster/muster/scripts/internal/sim/argocd"
)

// leftOut lists the recorded calls that are not replayed, by scenario and step.
var leftOut = []struct {
	scenario string
	steps    []int
	why      string
}{
	{"24", []int{1, 4, 6, 8, 9}, "rotate-auth dials the target cluster, and Muster never calls it"},
	{"25", []int{2}, "the stand-in takes writes one at a time, so none loses a race; tests inject the 409"},
}

type step struct {
	Note    string
	Request *struct {
		Method, Path, Query, As, ContentType string
		Body                                 json.RawMessage
	}
	Response struct {
		Status                int
		ContentType, Location string
		Body                  any
	}
	SecretsAfter []recordedSecret
}

type recordedSecret struct {
	Name                string
	Labels, Annotations map[string]string
	Data                map[string]any
}

func TestRecordingsReplay(t *testing.T) {
	for version, want := range map[argocd.Version]int{argocd.V3: 29, argocd.V2: 11} {
		files, _ := filepath.Glob(filepath.Join("testdata", string(version), "*.json"))
		if len(files) != want {
			t.Fatalf("%s has %d recordings, want %d", version, len(files), want)
		}
		var w *world
		for _, file := range files {
			scenario := filepath.Base(file)[:2]
			if scenario != "27" { // continues 26
				w = newWorld(version)
			}
			t.Run(string(version)+"/"+filepath.Base(file), func(t *testing.T) {
				for i, s := range load(t, file) {
					w.happen(t, fmt.Sprintf("%s.%d", scenario, i), s)
					if s.Request != nil && !isLeftOut(t, scenario, i) {
						w.replay(t, i, s)
					}
				}
			})
		}
	}
}

func isLeftOut(t *testing.T, scenario string, step int) bool {
	for _, l := range leftOut {
		if l.scenario == scenario && slices.Contains(l.steps, step) {
			t.Logf("step %d is left out: %s", step, l.why)
			return true
		}
	}
	return false
}

func load(t *testing.T, file string) []step {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var recording struct{ Steps []step }
	if err := json.Unmarshal([]byte(placeholders().Replace(string(text))), &recording); err != nil {
		t.Fatal(err)
	}
	return recording.Steps
}

func (w *world) call(s step) *httptest.ResponseRecorder {
	body := string(s.Request.Body)
	_ = json.Unmarshal(s.Request.Body, &body) // a JSON string was plain text on the wire
	r := httptest.NewRequest(s.Request.Method, strings.TrimSuffix(s.Request.Path+"?"+s.Request.Query, "?"), strings.NewReader(body))
	r.Header.Set("Content-Type", s.Request.ContentType)
	r.Header.Set("Authorization", "Bearer "+w.tokens[s.Request.As])
	reply := httptest.NewRecorder()
	w.server.ServeHTTP(reply, r)
	return reply
}

func (w *world) replay(t *testing.T, i int, s step) {
	reply := w.call(s)
	var got any = reply.Body.String()
	if reply.Header().Get("Content-Type") == "application/json" {
		if err := json.Unmarshal(reply.Body.Bytes(), &got); err != nil {
			t.Fatal(err)
		}
	}
	if c, ok := got.(map[string]any); ok && s.Request.Method != http.MethodGet && c["server"] != nil {
		w.written[c["server"]] = true
	}
	if s.Request.Method == http.MethodGet && strings.Contains(s.Request.Path+s.Request.Query, "twin") {
		got, s.Response.Body = withoutServers(got), withoutServers(s.Response.Body)
	}
	want := []any{s.Response.Status, s.Response.ContentType, s.Response.Location, w.steady(s.Response.Body)}
	have := []any{reply.Code, reply.Header().Get("Content-Type"), reply.Header().Get("Location"), w.steady(got)}
	if diff := cmp.Diff(want, have); diff != "" {
		t.Errorf("step %d, %s (-recorded +stand-in):\n%s", i, s.Note, diff)
	}
	if len(s.SecretsAfter) > 0 {
		host, _ := url.Parse(s.SecretsAfter[0].Data["server"].(string))
		w.checkSecrets(t, i, host.Hostname(), s.SecretsAfter)
	} else if s.SecretsAfter != nil {
		server, _ := url.QueryUnescape(strings.TrimPrefix(s.Request.Path, "/api/v1/clusters/"))
		host, _ := url.Parse(server)
		w.checkSecrets(t, i, host.Hostname(), nil)
	}
}

// withoutServers hides which of two clusters with one name answered.
func withoutServers(v any) any {
	text, _ := json.Marshal(v)
	var same any
	_ = json.Unmarshal(regexp.MustCompile(`https://[ab]\.`).ReplaceAll(text, []byte("https://a.")), &same)
	return same
}

var varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|\br\d{10}\b|^[A-Z2-7]{26}$|^<JWT>$`)

// steady drops what differs between two runs of a real server: times, tokens,
// list order, build details, what the controller counted in the target, and
// connection states that an earlier scenario left in Redis.
func (w *world) steady(v any) any {
	switch v := v.(type) {
	case string:
		return varying.ReplaceAllString(v, "*")
	case []any:
		for i := range v {
			v[i] = w.steady(v[i])
		}
		if _, objects := v[0].(map[string]any); objects {
			slices.SortFunc(v, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	case map[string]any:
		if v["Version"] != nil {
			return v["Version"]
		}
		drop := []string{"resourceVersion", "apiVersions", "resourcesCount", "apisCount", "lastCacheSyncTime"}
		if v["info"] != nil && !w.written[v["server"]] {
			drop = []string{"info", "connectionState", "serverVersion"}
		}
		for key := range v {
			if v[key] = w.steady(v[key]); slices.Contains(drop, key) {
				delete(v, key)
			}
		}
	}
	return v
}

func (w *world) checkSecrets(t *testing.T, i int, host string, want []recordedSecret) {
	var got []recordedSecret
	for _, s := range w.server.Secrets() {
		if strings.Contains(strings.ToLower(s.Cluster.Server), strings.ToLower(host)) {
			got = append(got, asRecorded(s))
		}
	}
	// Argo CD writes "insecure": false, where a person leaves it out.
	unset := cmpopts.IgnoreMapEntries(func(_ string, v any) bool { return v == false })
	if diff := cmp.Diff(want, got, unset, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("Secrets after step %d (-recorded +stand-in):\n%s", i, diff)
	}
}

func asRecorded(s argocd.Secret) recordedSecret {
	r := recordedSecret{Name: s.Name, Labels: map[string]string{}, Annotations: map[string]string{}}
	maps.Copy(r.Labels, s.Cluster.Labels)
	maps.Copy(r.Annotations, s.Cluster.Annotations)
	if !s.Unlabelled {
		r.Labels["argocd.argoproj.io/secret-type"] = "cluster"
	}
	if !s.HandWritten {
		r.Annotations["managed-by"] = "argocd.argoproj.io"
	}
	s.Cluster.Labels, s.Cluster.Annotations = nil, nil
	text, _ := json.Marshal(s.Cluster)
	_ = json.Unmarshal(text, &r.Data)
	for key, value := range r.Data {
		switch key {
		case "namespaces":
			r.Data[key] = strings.Join(s.Cluster.Namespaces, ",")
		case "shard", "clusterResources":
			r.Data[key] = fmt.Sprint(value)
		}
	}
	return r
}
