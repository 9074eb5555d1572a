package rancher_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const (
	password      = "first-secret-value"
	otherPassword = "second-secret-value"
)

// site is a sandbox whose Rancher has a connected cluster with a project.
type site struct {
	*sandboxtest.World
	t *testing.T
	// names are replaced in every document.
	names            []string
	cluster, project string
}

func on(version sim.Version) sandboxtest.Option {
	return func(o *sandbox.Options) { o.Rancher.Version = version }
}

func newSite(t *testing.T, options ...sandboxtest.Option) *site {
	t.Helper()
	s := &site{World: sandboxtest.New(t, append(options, sandboxtest.NoSchedules)...), t: t}
	s.PutSecret("muster/inputs/one", password)
	s.PutSecret("muster/inputs/two", otherPassword)
	s.cluster = s.Rancher.AddCluster("base")
	s.project = s.make("/v3/projects", sim.Object{"name": "base", "clusterId": s.cluster})
	s.names = []string{
		"$cluster", s.cluster, "$project", s.project, "$one", "{fromSecret: muster/inputs/one}", "$two", "{fromSecret: muster/inputs/two}",
		"$v1", "/k8s/clusters/" + s.cluster + "/v1", "$access", "{kubeconfig: {fromSecret: muster/inputs/sandbox, key: kubeconfig}}",
	}
	return s
}

// in gives the same site to a subtest.
func (s *site) in(t *testing.T) *site {
	sub := *s
	sub.t = t
	return &sub
}

func (s *site) name(name, value string) { s.names = append([]string{name, value}, s.names...) }

func (s *site) fill(text string) string { return strings.NewReplacer(s.names...).Replace(text) }

// byHand calls Rancher as another tool would.
func (s *site) byHand(method, path string, body sim.Object) sim.Object {
	s.t.Helper()
	status, answer := s.Rancher.Call(method, path, body)
	if status >= http.StatusMultipleChoices {
		s.t.Fatalf("%s %s: %d %v", method, path, status, answer)
	}
	return answer
}

func (s *site) make(path string, body sim.Object) string {
	s.t.Helper()
	return fmt.Sprint(s.byHand(http.MethodPost, path, body)["id"])
}

// document takes an address without "rancher.", a spec without its braces, and more lines.
func (s *site) document(address, spec string, more ...string) string {
	kind, name, _ := strings.Cut(address, "/")
	return s.fill(fmt.Sprintf("kind: rancher.%s\nname: %s\nspec: {%s}\n%s\n", kind, name, spec, strings.Join(more, "\n")))
}

func at(address string) resource.Address { return resource.Address("rancher." + address) }

// settled waits for all work to end, and checks where a resource stands.
func (s *site) settled(address string, status state.Status, says ...string) *state.Record {
	s.t.Helper()
	s.Settle()
	r := s.Record(at(address))
	if r == nil {
		s.t.Fatalf("%s has no record: %v", address, s.Outcomes(at(address), ""))
	}
	if r.Status() != status {
		s.t.Fatalf("%s is %s (%s) %s, want %s", address, r.Status(), r.Message(), encode.JSON(r.Drift), status)
	}
	for _, text := range says {
		if !strings.Contains(r.Message(), text) {
			s.t.Errorf("%s says %q, want %q in it", address, r.Message(), text)
		}
	}
	return r
}

// ready applies a document and gives the id of its object.
func (s *site) ready(address, spec string, more ...string) string {
	s.t.Helper()
	s.Apply(s.document(address, spec, more...))
	s.settled(address, state.Ready)
	return s.Output(at(address), "id")
}

func (s *site) fails(address, spec, says string, more ...string) {
	s.t.Helper()
	s.Apply(s.document(address, spec, more...))
	s.settled(address, state.Failed, says)
}

// remove deletes a resource, and gives what its outcome says.
func (s *site) remove(address string) string {
	s.t.Helper()
	s.Delete(at(address))
	s.settled(address, state.Deleted)
	return s.AwaitOutcome(at(address), events.ResourceDeleted).Message
}

func (s *site) request(detailType, address string) {
	s.Request(detailType, at(address), events.Tracking{})
	s.Settle()
}

// sweep checks Rancher's resources, and waits for what that starts.
func (s *site) sweep() (report apiv1.SweepReport) {
	s.t.Helper()
	s.Invoke("rancher-sweep", apiv1.SweepRequest{}, &report)
	s.Settle()
	return report
}

func (s *site) plan(document string) apiv1.Planned {
	s.t.Helper()
	out := s.Inspect("rancher", apiv1.Inspection{Plan: &apiv1.PlanRequest{Documents: s.Documents(document)}})
	if out.Error != "" || len(out.Plan) != 1 || out.Plan[0].Error != "" {
		s.t.Fatalf("plan: %s", encode.JSON(out))
	}
	return out.Plan[0]
}

func (s *site) find(kind string, q provider.Query) []provider.External {
	s.t.Helper()
	out := s.Inspect("rancher", apiv1.Inspection{Find: &apiv1.FindRequest{Kind: "rancher." + kind, Query: q}})
	if out.Error != "" {
		s.t.Fatalf("find %s: %s", kind, out.Error)
	}
	return out.Found
}

// writesOf gives the writes that reach Rancher while work is done.
func (s *site) writesOf(work func()) []sim.Write {
	before := len(s.Rancher.Writes())
	work()
	return s.Rancher.Writes()[before:]
}

func (s *site) where(apiType, field, value string) []sim.Object {
	return slices.DeleteFunc(s.Rancher.Objects(apiType), func(o sim.Object) bool { return !strings.Contains(valueAt(o, field), value) })
}

// valueAt gives the value at a path such as a/0/b as text, or "" for none.
func valueAt(value any, path string) string {
	for key := range strings.SplitSeq(path, "/") {
		items, isList := value.([]any)
		if i, err := strconv.Atoi(key); isList && err == nil && i < len(items) {
			value = items[i]
			continue
		}
		object, _ := value.(map[string]any)
		value = object[strings.ReplaceAll(key, "~", "/")]
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// holds checks an object against lines of path=value.
func (s *site) holds(object sim.Object, facts ...string) {
	s.t.Helper()
	if object == nil {
		s.t.Fatalf("there is no object with %v", facts)
	}
	for _, fact := range facts {
		path, want, _ := strings.Cut(s.fill(fact), "=")
		if got := valueAt(object, path); got != want {
			s.t.Errorf("%s = %q, want %q", path, got, want)
		}
	}
}

// patch changes an object of /v1 as another tool would.
func (s *site) patch(path, body string) {
	s.t.Helper()
	s.meddle(http.MethodPatch, path, body)
}

func (s *site) meddle(method, path, body string) {
	s.t.Helper()
	var object sim.Object
	if err := json.Unmarshal([]byte(s.fill(body)), &object); err != nil {
		s.t.Fatal(err)
	}
	s.byHand(method, s.fill(path), object)
}

// only gives the one object of a /v1 type that Muster made, or nil.
func (s *site) only(apiType string) sim.Object {
	s.t.Helper()
	made := slices.DeleteFunc(s.Rancher.Objects(sim.StevePrefix+apiType), func(o sim.Object) bool {
		return !strings.Contains(string(encode.JSON(o)), provider.MarkKey)
	})
	if len(made) > 1 {
		s.t.Fatalf("Muster made %d of %s: %v", len(made), apiType, made)
	}
	return append(made, nil)[0]
}

// retains deletes a resource, and checks that its object stays for a reason.
func (s *site) retains(address, reason string) {
	s.t.Helper()
	var outcome string
	if writes := s.writesOf(func() { outcome = s.remove(address) }); len(writes) > 0 || !strings.Contains(outcome, reason) || !strings.Contains(outcome, "import") {
		s.t.Errorf("the delete of %s wrote %v and says %q, want no write and %q", address, writes, outcome, reason)
	}
}

func (s *site) undrifted(address string) {
	s.t.Helper()
	s.sweep()
	s.settled(address, state.Ready)
}

func (s *site) drifted(address string, paths ...string) {
	s.t.Helper()
	s.sweep()
	var got []string
	for _, d := range s.settled(address, state.Drifted).Drift {
		got = append(got, d.Path)
	}
	if !slices.Equal(got, paths) {
		s.t.Errorf("%s has drifted in %v, want %v", address, got, paths)
	}
}

func (s *site) connectAs(token string, admin bool) {
	s.Connect(connection.Connection{System: connection.Rancher, Name: "default", Settings: connection.Settings{URL: s.Rancher.URL, CA: sandbox.CA(), Admin: admin}},
		connection.Credentials{Token: token})
}

func (s *site) ownToken() string {
	var credentials connection.Credentials
	if err := json.Unmarshal([]byte(s.Secret("muster/connections/rancher/default")), &credentials); err != nil {
		s.t.Fatal(err)
	}
	return credentials.Token
}

// works reports whether Rancher holds a token with this name and secret.
func (s *site) works(token string) bool {
	name, _, _ := strings.Cut(token, ":")
	return token != "" && (s.Rancher.Object("token", name)["token"] == token || s.Rancher.Object(sim.ExtToken, name)["token"] == token)
}

func (s *site) secretOutputs() []string {
	return slices.DeleteFunc(s.Secrets.Names(), func(name string) bool { return !strings.Contains(name, "/outputs/") })
}

// keepsSecret fails if a value is in a log, an event, a workflow or one of the records.
func (s *site) keepsSecret(value string, addresses ...string) {
	s.t.Helper()
	places := map[string]string{"logs": s.Logs(), "events": string(encode.JSON(s.Outcomes("", ""))), "workflows": fmt.Sprint(s.Workflows.Executions())}
	for _, address := range addresses {
		places[address] = string(encode.JSON(s.Record(at(address))))
	}
	for place, text := range places {
		if value == "" || strings.Contains(text, value) {
			s.t.Errorf("the secret %q is in %s", value, place)
		}
	}
}
