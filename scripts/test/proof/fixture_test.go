package proof_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/dynamodb"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/store"
)

var keepTable = flag.String("keep-table", "", "write this version's table to testdata/tables/NAME.json")

// A keptTable is what a version of Muster left behind, caught in the middle of its work.
// That of 0.1.0 has only WrittenAt, ArgoCD and Items, and fewer sorts of record.
type keptTable struct {
	WrittenAt time.Time
	// Servers holds what differs from one sandbox to the next, wherever it stands in the file.
	Servers map[string]string
	Listed  []resource.Address
	ArgoCD  []argocd.Cluster
	Printed []printout
	Items   []dynamodb.Item
}

// A printout is what a command showed of the table.
type printout struct {
	Args     []string
	ExitCode int
	Output   json.RawMessage `json:",omitempty"`
}

func printoutOf(t *testing.T, w world, args ...string) printout {
	var stdout, stderr strings.Builder
	env := cli.Environment{Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, AWS: new(w.AWS()), Prefix: w.Prefix}
	code := cli.Run(t.Context(), append(slices.Clip(args), "-o", "json"), env)
	return printout{args, code, json.RawMessage(stdout.String())}
}

func mustRun(t *testing.T, w world, args ...string) json.RawMessage {
	t.Helper()
	p := printoutOf(t, w, args...)
	if p.ExitCode != 0 {
		t.Fatalf("muster %s exited with %d: %s", args, p.ExitCode, p.Output)
	}
	return p.Output
}

func listed(t *testing.T, w world) (addresses []resource.Address) {
	var rows []struct{ Kind, Name string }
	if err := json.Unmarshal(mustRun(t, w, "list"), &rows); err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		addresses = append(addresses, resource.AddressOf(row.Kind, row.Name))
	}
	return addresses
}

func serversOf(w world) map[string]string {
	return map[string]string{"aws": w.URL, "argocd": w.ArgoCD.URL, "rancher": w.Rancher.URL, "kube": w.Kube.URL, "ca": sandbox.CA()}
}

// stored is a registration with a secret whose version is the same in every run.
func stored(name string) subject {
	s := registrations(name)
	s.text = strings.Replace(s.text, "sandbox, key: token", "kept", 1)
	return s
}

// with adds a line to the document.
func (s subject) with(line string) subject {
	s.text += "\n" + line
	return s
}

// withSpec adds properties to the spec.
func (s subject) withSpec(properties string) subject {
	s.text = strings.Replace(s.text, "spec: {", "spec: {"+properties+", ", 1)
	return s
}

func serverOf(name string) string { return "https://" + name + ".example.com" }

// The subjects that are more than stored gives.
var (
	keptUnknown   = stored("unknown").with("connection: impatient")
	keptRetryable = stored("retryable").with("connection: impatient")
	keptAhead     = stored("ahead").with("connection: narrow")
	keptBehind    = stored("behind").with("connection: narrow")
	keptLarge     = stored("large").withSpec("metadata: {annotations: {notes: " + strings.Repeat("0123456789abcdef", 3500) + "}}")
	keptReferring = stored("referring").withSpec("metadata: {labels: {source: {fromResource: argocd.Cluster/source, output: name}}}")
	keptMoved     = subject{address: "argocd.Cluster/moved", text: stored("former").text, versions: stored("former").versions}.with("movedFrom: argocd.Cluster/former")
)

const (
	keptMember   = resource.Address("argocd.Cluster/enrolled-" + sandbox.Account + "-" + sandbox.Region)
	keptReadOnly = resource.Address("argocd.Cluster/theirs")
	keptDenied   = resource.Address("eks.Enrollment/denied")
)

// keptWorld has what a kept table relies on and does not hold: secrets, and Applications.
func keptWorld(t *testing.T) world {
	w := newWorld(t, subject{}, func(o *sandbox.Options) { o.Prefix = "kept" })
	w.CallAWS("secretsmanager", "secretsmanager.CreateSecret", map[string]string{
		"Name": "muster/inputs/kept", "SecretString": "not-a-real-token", "ClientRequestToken": "00000000-0000-4000-8000-000000000001",
	})
	setArgoCDToken(w, "impatient", w.ArgoCD.Token)
	setArgoCDToken(w, "narrow", w.ArgoCD.Token)
	w.ArgoCD.AddApplication("on-held", argocd.Destination{Name: "held"})
	w.ArgoCD.AddApplication("on-warned", argocd.Destination{Server: serverOf("warned")})
	return w
}

func setArgoCDToken(w world, name, token string) {
	w.PutSecret("muster/connections/argocd/"+name, string(encode.JSON(connection.Credentials{Token: token})))
}

func sweepOf(w world, system, request string) (report apiv1.SweepReport) {
	w.Invoke(system+"-sweep", request, &report)
	settle(w)
	return report
}

func TestKeepThisVersionsTable(t *testing.T) {
	if *keepTable == "" {
		t.Skip("run with -keep-table VERSION before a release")
	}
	w := keptWorld(t)
	keepConnections(w)
	keepSettled(t, w)
	keepSwept(t, w)
	keepWaiting(t, w)
	keepRunning(t, w)
	mustRun(t, w, "pause")

	kept := keptTable{WrittenAt: w.FunctionTime(), Servers: serversOf(w), Listed: listed(t, w), ArgoCD: w.ArgoCD.Clusters(), Items: w.Table.Items(w.Prefix)}
	kept.Printed = []printout{printoutOf(t, w, "connections")}
	for _, address := range append(slices.Clip(kept.Listed), stored("deleted").address, stored("retained").address, stored("former").address) {
		kept.Printed = append(kept.Printed, printoutOf(t, w, "get", string(address)), printoutOf(t, w, "history", string(address)))
	}
	if diff := cmp.Diff(kept.Items, w.Table.Items(w.Prefix)); diff != "" {
		t.Fatalf("the table changed while it was printed:\n%s", diff)
	}
	text := fmt.Sprintf("{\"WrittenAt\":%s,\n\"Servers\":%s,\n\"Listed\":%s,\n\"ArgoCD\":%s,\n\"Printed\":%s,\n\"Items\":%s}\n",
		encode.JSON(kept.WrittenAt), encode.JSON(kept.Servers), encode.JSON(kept.Listed), onePerLine(kept.ArgoCD), onePerLine(kept.Printed), onePerLine(kept.Items))
	if err := os.WriteFile(filepath.Join("testdata", "tables", *keepTable+".json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func onePerLine[T any](values []T) string {
	lines := make([]string, len(values))
	for i, value := range values {
		lines[i] = string(encode.JSON(value))
	}
	return "[\n" + strings.Join(lines, ",\n") + "\n]"
}

func keepConnections(w world) {
	w.Connect(connection.Connection{System: connection.AWS, Name: "member", Settings: connection.Settings{
		RoleARN: "arn:aws:iam::111111111111:role/member", ExternalID: "agreed", Region: "eu-west-1",
	}}, connection.Credentials{})
	w.AddMember("denying", "222222222222", sandbox.Region)
	w.EditConnection("aws/denying", func(s *connection.Settings) { s.ExternalID = "mistaken" })
	for name, settings := range map[string]connection.Settings{"impatient": {Retries: new(0)}, "narrow": {MaxRuns: 1}} {
		settings.URL, settings.CA = w.ArgoCD.URL, sandbox.CA()
		w.Connect(connection.Connection{System: connection.ArgoCD, Name: name, Settings: settings}, connection.Credentials{})
	}
}

// keepSettled makes the records that are Ready or gone, and those that later stages start from.
func keepSettled(t *testing.T, w world) {
	for _, name := range []string{"ready", "deleted", "drifted", "warned", "held", "needed", "paused", "deleting", "former", "source"} {
		eventDoor.live(t, w, stored(name), first)
	}
	for _, s := range []subject{
		hsmCluster, importedCluster, project, keptUnknown, keptLarge, keptReferring, keptMoved,
		stored("retained").with("onDelete: retain"), stored("needing").with("dependsOn: [argocd.Cluster/needed]"),
	} {
		eventDoor.live(t, w, s, first)
	}
	eventDoor.live(t, w, stored("deleted"), gone)
	w.Delete(stored("retained").address)
	w.Await(stored("retained").address, state.Deleted)

	stackDoor.live(t, w, stored("stacked"), first)
	w.ApplyAs(stored("gathered").document(first), events.Tracking{Set: "team"})
	w.Await(stored("gathered").address, state.Ready)
	w.EKS.Add(sandbox.Account, sandbox.Region, "enrolled", nil)
	w.Apply("{kind: eks.Enrollment, name: fleet, onDelete: destroy, spec: {argocd: {roleArn: 'arn:aws:iam::{account}:role/argocd'}}}")
	w.Await(enrollment.address, state.Ready)
	w.Await(keptMember, state.Ready)

	w.ArgoCD.Put(argocd.Cluster{Server: serverOf("theirs"), Name: "theirs"})
	w.Apply("{kind: argocd.Cluster, name: theirs, readOnly: true, spec: {server: '" + serverOf("theirs") + "'}}")
	w.Await(keptReadOnly, state.Ready)
}

// keepSwept makes what only a sweep finds, and leaves a sweep half done.
func keepSwept(t *testing.T, w world) {
	w.ArgoCD.Edit(serverOf("drifted"), func(c *argocd.Cluster) { c.Project = "by-hand" })
	w.ArgoCD.RunController(map[string]string{serverOf("warned"): "no route to host"})
	setArgoCDToken(w, "impatient", "revoked")
	w.RestartFunctions()
	sweepOf(w, "argocd", "{}")
	w.Await(stored("drifted").address, state.Drifted)
	w.Await(keptUnknown.address, state.Unknown)
	w.AwaitOutcome(stored("warned").address, events.ActionNeeded)
	if report := sweepOf(w, "argocd", `{"most": 3}`); len(report.Rest) == 0 {
		t.Fatalf("the sweep did not stop halfway: %+v", report)
	}
	setArgoCDToken(w, "impatient", w.ArgoCD.Token)
	w.RestartFunctions()
}

// keepWaiting makes the work that has stopped, and that no run holds.
func keepWaiting(t *testing.T, w world) {
	w.Faults.On("argocd", "CreateCluster").Containing("retryable").Always().Fail(http.StatusServiceUnavailable, "")
	eventDoor.ask(t, w, keptRetryable, first)
	w.Await(keptRetryable.address, state.Failed)
	w.ArgoCD.Put(argocd.Cluster{Server: serverOf("refused"), Name: "in-the-way"})
	eventDoor.ask(t, w, stored("refused"), first)
	w.Await(stored("refused").address, state.Failed)

	eventDoor.ask(t, w, stored("held").withSpec("name: renamed"), second)
	eventDoor.ask(t, w, stored("needed"), gone)
	w.Apply(stored("waiting").document(first) + "dependsOn: [argocd.Cluster/running]")
	w.Apply("{kind: eks.Enrollment, name: denied, spec: {connections: [denying], argocd: {}}}")
	unactivated := subject{address: "cloudhsm.Cluster/unactivated", text: strings.Replace(hsmCluster.text, "hsmCount: 1", "hsmCount: 2", 1)}
	eventDoor.ask(t, w, unactivated, first)
	for _, address := range []resource.Address{stored("held").address, stored("needed").address, stored("waiting").address, keptDenied, unactivated.address} {
		w.Await(address, state.Waiting)
	}

	mustRun(t, w, "pause", string(stored("paused").address))
	eventDoor.ask(t, w, stored("paused"), second)
	w.Faults.On("events", "PutEvents").Containing("unannounced").Always().Refuse()
	eventDoor.ask(t, w, stored("unannounced"), first)
	w.Settle()
}

// keepRunning stops runs in the middle, each at a call that is never let go.
func keepRunning(t *testing.T, w world) {
	// After four waits a run has given its slot up.
	sleeping := stored("sleeping")
	w.Faults.On("argocd", "CreateCluster").Containing("sleeping").Always().Fail(http.StatusServiceUnavailable, "")
	asleep := w.Faults.On("dynamodb", "*").Containing(string(sleeping.address)).Where(func(c faults.Call) bool {
		return c.First && len(w.Waits(sleeping.address)) >= 4
	}).Hold()
	eventDoor.ask(t, w, sleeping, first)
	w.Reach(asleep)

	for _, run := range []struct {
		stop    func() *faults.Rule
		door    door
		subject subject
		version string
	}{
		{w.Faults.On("argocd", "CreateCluster").HoldReply, eventDoor, stored("running"), first},
		{w.Faults.On("argocd", "CreateCluster").Hold, eventDoor, keptAhead, first},
		{w.Faults.On("argocd", "UpdateCluster").Hold, stackDoor, stored("stacked"), second},
		{w.Faults.On("argocd", "DeleteCluster").Hold, eventDoor, stored("deleting"), gone},
	} {
		held := run.stop()
		run.door.ask(t, w, run.subject, run.version)
		w.Reach(held)
	}
	eventDoor.ask(t, w, keptBehind, first)
	w.Await(keptBehind.address, state.Pending)
}

func TestTheTableOfEveryVersionOpensAndItsWorkGoesOn(t *testing.T) {
	files, _ := filepath.Glob("testdata/tables/*.json")
	if len(files) == 0 {
		t.Fatal("no table is kept")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			w, kept := openKept(t, file)
			whole, registered := len(kept.Printed) > 0, 5
			if whole {
				printsAsItDid(t, w, kept)
				if paused, err := w.Store.Paused(t.Context()); err != nil || !paused {
					t.Errorf("the deployment's pause reads as %v, %v", paused, err)
				}
				mustRun(t, w, "resume")
			}
			for _, name := range []string{"running", "unannounced"} {
				eventDoor.expect(t, w, stored(name), first)
			}
			w.Await(stored("waiting").address, state.Ready)
			if whole {
				runsGoOn(t, w)
				sweepsGoOn(t, w)
				waitsEnd(t, w)
				tiesHold(t, w)
				registered = len(slices.DeleteFunc(listed(t, w), func(a resource.Address) bool { return a.System() != "argocd" }))
			}

			w.ApplyAs(stored("deleted").document(first), events.Tracking{RequestedAt: w.Record(stored("deleted").address).RequestedAt.Add(-time.Second)})
			w.AwaitOutcome(stored("deleted").address, events.RequestRejected)
			if report := sweepOf(w, "argocd", "{}"); report.Checked != registered || len(report.Drifted)+len(report.Unknown)+len(report.Started) > 0 {
				t.Errorf("the sweep found %+v, want %d registrations as declared", report, registered)
			}
			eventDoor.live(t, w, stored("ready"), second)
			stackDoor.live(t, w, stored("stacked"), gone)
			if c, _, err := w.Store.Connection(t.Context(), "aws/member"); err != nil || c.ExternalID != "agreed" {
				t.Errorf("the connection reads as %+v, %v", c, err)
			}
		})
	}
}

// printsAsItDid holds whatever shape the items are stored in: users see what they saw.
func printsAsItDid(t *testing.T, w world, kept keptTable) {
	if diff := cmp.Diff(kept.Listed, listed(t, w)); diff != "" {
		t.Errorf("muster list differs (-then +now):\n%s", diff)
	}
	decoded := cmp.Transformer("JSON", func(text json.RawMessage) (value any) {
		if len(text) > 0 && json.Unmarshal(text, &value) != nil {
			return string(text)
		}
		return value
	})
	for _, then := range kept.Printed {
		if diff := cmp.Diff(then, printoutOf(t, w, then.Args...), decoded); diff != "" {
			t.Errorf("muster %s differs (-then +now):\n%s", strings.Join(then.Args, " "), diff)
		}
	}
}

// runsGoOn needs nobody's help but the janitor's. Each asker must get its one answer.
func runsGoOn(t *testing.T, w world) {
	for _, s := range []subject{stored("sleeping"), keptAhead, keptBehind} {
		eventDoor.expect(t, w, s, first)
	}
	eventDoor.expect(t, w, stored("deleting"), gone)
	stackDoor.expect(t, w, stored("stacked"), second)
	if again := w.Responses(first); len(again) > 0 {
		t.Errorf("a stack's request that had its answer got another: %s", again)
	}
}

// sweepsGoOn leaves Rancher and CloudHSM out, as their simulators' state is not kept.
func sweepsGoOn(t *testing.T, w world) {
	w.ArgoCD.Remove(serverOf("refused"))
	rest, all := sweepOf(w, "argocd", "{}"), sweepOf(w, "argocd", "{}")
	if rest.Checked >= all.Checked {
		t.Errorf("the sweep that was half done checked %d resources, and the next %d", rest.Checked, all.Checked)
	}
	for _, s := range []subject{keptUnknown, keptRetryable, stored("refused"), keptLarge} {
		converge(t, w, func() string { return s.differs(w, first) })
	}
	var warned struct{ Warning string }
	if err := json.Unmarshal(mustRun(t, w, "get", string(stored("warned").address)), &warned); err != nil || warned.Warning != "" {
		t.Errorf("the warning %q outlives its cause (%v)", warned.Warning, err)
	}
	w.Await(keptReadOnly, state.Ready)
	w.Await(stored("drifted").address, state.Drifted)
	eventDoor.live(t, w, stored("drifted"), second)

	// The enrolled cluster is not in this sandbox's EKS, so it has left.
	w.AddMember("denying", "222222222222", sandbox.Region)
	sweepOf(w, "fleet", "{}")
	w.Await(keptDenied, state.Ready)
	w.Await(keptMember, state.Deleted)
}

// waitsEnd checks that nothing went on by itself, and then gives each what it waits for.
func waitsEnd(t *testing.T, w world) {
	for _, name := range []string{"held", "needed", "paused"} {
		if c, _ := w.ArgoCD.Cluster(serverOf(name)); c.Name != name || c.Project != first {
			t.Errorf("%s did not wait: Argo CD has the name %q and the project %q", name, c.Name, c.Project)
		}
	}
	w.Request(events.RetryRequested, stored("held").address, events.Tracking{AllowOnce: []string{"orphanApplications"}})
	w.Await(stored("held").address, state.Ready)
	if c, _ := w.ArgoCD.Cluster(serverOf("held")); c.Name != "renamed" {
		t.Errorf("once allowed, the held cluster is named %q", c.Name)
	}

	eventDoor.live(t, w, stored("needing"), gone)
	converge(t, w, func() string { return stored("needed").differs(w, gone) })

	w.Request(events.ResumeRequested, stored("paused").address, events.Tracking{})
	eventDoor.expect(t, w, stored("paused"), second)
}

// tiesHold checks owners, claims, references, a move and a retained object.
func tiesHold(t *testing.T, w world) {
	gathered := stored("gathered")
	w.Apply(gathered.document(second))
	w.AwaitOutcome(gathered.address, events.RequestRejected)
	w.ApplyAs(gathered.document(second), events.Tracking{Set: "team"})
	converge(t, w, func() string { return gathered.differs(w, second) })

	rival := subject{address: "argocd.Cluster/rival", text: stored("ready").text}.with("import: " + serverOf("ready"))
	eventDoor.ask(t, w, rival, first)
	if said := w.AwaitOutcome(rival.address, events.ResourceFailed).Message; !strings.Contains(said, string(stored("ready").address)) {
		t.Errorf("a second address for one cluster was told: %s", said)
	}
	w.Delete(rival.address)
	w.Await(rival.address, state.Deleted)

	w.Apply(stored("source").withSpec("name: another").document(first))
	converge(t, w, func() string {
		if c, _ := w.ArgoCD.Cluster(serverOf("referring")); c.Labels["source"] != "another" {
			return fmt.Sprintf("the reference gave the labels %v", c.Labels)
		}
		return ""
	})

	eventDoor.live(t, w, keptMoved, second)
	eventDoor.live(t, w, keptLarge, second)
	eventDoor.live(t, w, stored("retained").with("import: "+serverOf("retained")), second)
}

// readKept gives a kept table as if it had been written in w.
func readKept(t *testing.T, w world, file string) (kept keptTable) {
	var then keptTable
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &then)
	}
	if err != nil {
		t.Fatal(err)
	}
	escape := func(text string) string { return strings.Trim(string(encode.JSON(text)), `"`) }
	var pairs []string
	for name, was := range then.Servers {
		// An item's body is JSON inside JSON.
		is := serversOf(w)[name]
		pairs = append(pairs, escape(was), escape(is), escape(escape(was)), escape(escape(is)))
	}
	// A claim's key is a digest that covers the server's URL.
	for _, c := range then.ArgoCD {
		for _, claim := range []string{"server " + c.Server, "name " + c.Name, "argocd.Cluster " + c.Server} {
			pairs = append(pairs, encode.Digest("argocd\n"+then.Servers["argocd"]+"\n"+claim), encode.Digest("argocd\n"+w.ArgoCD.URL+"\n"+claim))
		}
	}
	if err := json.Unmarshal([]byte(strings.NewReplacer(pairs...).Replace(string(text))), &kept); err != nil {
		t.Fatal(err)
	}
	return kept
}

// openKept also checks that each record is read with every field that was stored.
func openKept(t *testing.T, file string) (world, keptTable) {
	w := keptWorld(t)
	kept := readKept(t, w, file)
	w.ShiftClock(max(time.Until(kept.WrittenAt), 0))
	w.PutItems(kept.Items)
	for _, c := range kept.ArgoCD {
		w.ArgoCD.Put(c)
	}
	for _, item := range kept.Items {
		address, isSpec := strings.CutSuffix(item.Text("sk"), "#spec")
		switch sort, _, _ := strings.Cut(item.Text("pk"), "#"); {
		case sort != "resource" && sort != "deleted", item.Text("body") == "":
		case isSpec:
			if r := w.Record(resource.Address(address)); string(r.Document.Spec) != item.Text("body") {
				t.Errorf("%s has lost its spec", address)
			}
		default:
			opensWhole(t, item, w.Record(resource.Address(address)))
		}
	}
	return w, kept
}

// opensWhole looks for every value of a record's item in what was read, wherever it now stands.
func opensWhole(t *testing.T, item dynamodb.Item, r *state.Record) {
	var written map[string]any
	_ = json.Unmarshal([]byte(item.Text("body")), &written)
	var read any
	_ = json.Unmarshal(encode.JSON([]any{r, r.Status(), r.Message(), r.Result.Retry != state.RetryNever}), &read)
	have := map[any]int{}
	eachValue(read, func(value any) { have[value]++ })
	eachValue(written, func(value any) {
		if have[value]--; have[value] < 0 && value != 0.0 && value != nil {
			t.Errorf("%s has lost the value %v", r.Address(), value)
		}
	})
	if item.Text("pk") == store.Format1Partition && written["status"] != string(r.Status()) {
		t.Errorf("%s was %v, and reads as %s", r.Address(), written["status"], r.Status())
	}
}

func eachValue(tree any, visit func(any)) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, value := range tree {
			eachValue(value, visit)
		}
	case []any:
		for _, value := range tree {
			eachValue(value, visit)
		}
	default:
		visit(tree)
	}
}
