package proof_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/shared/cloudhsm"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const (
	survivor   = "us-west-2"
	inPayments = "clusterId: {fromResource: cloudhsm.Cluster/payments, output: id}"
	tokenizer  = "{kind: cloudhsm.User, name: tokenizer, spec: {readers: ['arn:aws:iam::000000000000:role/app'], " + inPayments + "}}"
)

func payments(properties string) string {
	return "{kind: cloudhsm.Cluster, name: payments, spec: {hsmType: hsm2m.medium, mode: FIPS, subnetIds: [subnet-0a1b2c3d, subnet-0e4f5a6b], " +
		"activation: {instanceId: i-0a1b2c3d4e5f60718}, " + properties + "}}"
}

var hsmKeys = subject{
	name: "usable key", address: "cloudhsm.Cluster/payments",
	prepare: func(w world) {
		w.Connect(connection.Connection{System: connection.AWS, Name: "oregon", Settings: connection.Settings{Region: survivor}}, connection.Credentials{})
	},
	traces: func(w world) (left []string) {
		for _, name := range w.Secrets.Names() {
			if w.Secrets.Tag(name, cloudhsm.ReaderTag) != "" {
				left = append(left, "a password that the instance can read")
			}
		}
		for _, c := range w.CloudHSM.Clusters() {
			left = append(left, fmt.Sprint(len(c.Hsms), " HSMs with ", len(w.CloudHSM.Users(c.ID)), " users"))
		}
		for _, s := range w.CloudHSM.KMS.Stores() {
			left = append(left, "a key store that is "+s.ConnectionState)
		}
		return left
	},
}

// shut says which resource is not Ready with a stored password that logs in, and after no wrong login.
func shut(t *testing.T, w world) string {
	for r, err := range w.Store.Records(t.Context(), "cloudhsm.") {
		if err != nil || r.Status() != state.Ready {
			// What a refused read left unchecked waits for the next sweep. All else must recover without one.
			if err == nil && (r.Status() == state.Unknown || r.Status() == state.Drifted && strings.Contains(r.Message(), "cannot be read")) {
				fireSchedules(w)
			}
			return fmt.Sprint(err, string(encode.JSON(r)))
		}
		name, output := r.Address().Name(), "password"
		if r.Address() == hsmKeys.address {
			name, output = "admin", "adminPassword"
		} else if r.Document.Kind != "cloudhsm.User" {
			continue
		}
		u := w.CloudHSM.Users(w.Output(r.Address(), "clusterId"))[name]
		if u.Password != w.Secret(w.Output(r.Address(), output)) || u.Partial || u.EverWrong > 0 {
			return fmt.Sprintf("the stored password does not open %s, which has had %d wrong logins", name, u.EverWrong)
		}
	}
	return unfinished(w)
}

func declaring(documents ...string) phase {
	return func(t *testing.T, w world) {
		t.Helper()
		text := strings.Join(documents, "\n---\n")
		w.Apply(text)
		converge(t, w, func() string {
			if slices.ContainsFunc(w.Documents(text), func(d resource.Document) bool { return !w.Record(d.Address()).IsReadyAs(d) }) {
				return "not all is applied. " + shut(t, w)
			}
			return shut(t, w)
		})
	}
}

func rotating(t *testing.T, w world) {
	t.Helper()
	id := w.Output(hsmKeys.address, "id")
	before := w.CloudHSM.Users(id)
	converge(t, w, func() string {
		for address, name := range map[resource.Address]string{hsmKeys.address: "admin", "cloudhsm.User/tokenizer": "tokenizer"} {
			if w.CloudHSM.Users(id)[name].Password == before[name].Password {
				cfg, out := w.AWS(), &bytes.Buffer{}
				cli.Run(t.Context(), []string{"rotate", string(address), "--no-wait"}, cli.Environment{Stdin: strings.NewReader(""), Stdout: out, Stderr: out, AWS: &cfg, Prefix: w.Prefix})
				return name + " has its old password: " + out.String()
			}
		}
		return shut(t, w)
	})
}

func backingUp(t *testing.T, w world) {
	t.Helper()
	w.CloudHSM.TakeBackup(w.Output(hsmKeys.address, "id"))
	taken := w.CloudHSM.Backups()
	converge(t, w, func() string {
		for _, b := range w.CloudHSM.Backups() {
			if b.SourceBackup == taken[len(taken)-1].ID {
				return shut(t, w)
			}
		}
		fireSchedules(w)
		return "the newest backup has no copy"
	})
}

func losingTheRegion(t *testing.T, w world) {
	t.Helper()
	if err := w.LoseRegion(t.Context(), survivor); err != nil {
		t.Fatal(err)
	}
	declaring(payments("hsmCount: 1, restoreFrom: {cluster: cloudhsm.Cluster/payments}"), tokenizer)(t, w)
}

// hsmStories are each some phases that come first, and those that are put to the test.
var hsmStories = map[string]struct{ before, phases []phase }{
	"from nothing to a key store and three users": {phases: []phase{declaring(
		payments("hsmCount: 2"), tokenizer, "{kind: cloudhsm.KeyStore, name: payments, spec: {"+inPayments+"}}",
		"{kind: cloudhsm.User, name: issuer, spec: {"+inPayments+"}}", "{kind: cloudhsm.User, name: officer, spec: {role: admin, "+inPayments+"}}",
	)}},
	"through the loss of the home region": {
		before: []phase{declaring(payments("hsmCount: 1, backups: {copyTo: [oregon]}"), tokenizer)},
		phases: []phase{rotating, backingUp, rotating, losingTheRegion},
	},
}

func TestKeysStayUsableAfterAFaultAtAnyCall(t *testing.T) {
	// A short run kills the function after each write to another service, and leaves the rest to -every-call.
	mishaps, among := allMishaps[len(allMishaps)-1:], func(c faults.Call) bool { return hsmKeys.itsOwn(c) && writes(c) }
	if *everyCall {
		mishaps, among = allMishaps, func(c faults.Call) bool {
			return hsmKeys.itsOwn(c) || strings.HasPrefix(c.Function, "cloudhsm") && !strings.HasSuffix(c.Function, "poll-state")
		}
	}
	for name, story := range hsmStories {
		t.Run(name, func(t *testing.T) { atEveryCall(t, hsmKeys, mishaps, among, story.phases, story.before...) })
	}
}

func TestNoSecretLeaksOnTheWayToAKeyOrOutOfALostRegion(t *testing.T) {
	// The body is what holds a password, and AWS's clients put a refusal's message in their errors.
	refusal := echo(http.StatusBadRequest, "application/x-amz-json-1.1", func(request string) string {
		return string(encode.JSON(map[string]string{"__type": "EchoException", "message": request}))
	})
	for name, story := range hsmStories {
		t.Run(name, func(t *testing.T) {
			w := newWatch(t, hsmKeys)
			for _, operation := range [][2]string{{"kms", "CreateCustomKeyStore"}, {"secretsmanager", "PutSecretValue"}, {"ssm", "SendCommand"}} {
				w.Faults.On(operation[0], operation[1]).Serve(refusal.answer(w))
			}
			for _, p := range slices.Concat(story.before, story.phases) {
				p(t, w.world)
				w.gatherSecrets()
				for _, args := range [][]string{{"list"}, {"drift"}, {"audit"}, {"import", "cloudhsm.User"}, {"import", "cloudhsm.KeyStore"}} {
					w.muster(append(args, "-o", "json")...)
				}
				settle(w.world)
			}
			w.printed.Write(encode.JSON(w.CloudHSM.SSM.Commands()))
			passwords := 0
			for _, what := range w.secrets {
				passwords += strings.Count(what, "/cloudhsm/")
			}
			if w.search(); passwords < 5 {
				t.Errorf("only %d passwords were searched for", passwords)
			}
		})
	}
	traces.search(t)
}
