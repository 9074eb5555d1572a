package cli_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
)

func TestAConnectionIsStoredTestedAndRemoved(t *testing.T) {
	sh := newShell(t)
	ca, token := sh.file("ca.pem", sandbox.CA()), sh.ArgoCD.Token

	sh.pipe("wrong-token", 1, "connect", "argocd", "hub", "--url", sh.ArgoCD.URL+"/", "--ca-file", ca, "--token-file", "-", "--hosts", "*.example.com").says("FAIL").omits("wrong-token")
	sh.pipe("\ufeff"+token+"\r\n", 0, "connect", "argocd", "hub", "--token-file", "-")
	sh.run(0, "connections").says("hub", "*.example.com").omits(token)
	sh.run(1, "connect", "argocd", "hub", "--token-file", token).omits(token)

	file := sh.file("hub.yaml", "url: "+sh.ArgoCD.URL+"\nca: {fromFile: "+ca+"}\nmax_runs: '2'")
	sh.run(1, "connect", "argocd", "hub", "-f", file).says("outside the folder")
	sh.run(0, "connect", "argocd", "hub", "-f", file, "--file-root", filepath.Dir(ca)).says("no longer has the settings: hosts")

	sh.with(cluster("a", "connection: hub"), 0, "apply")
	sh.run(1, "disconnect", "argocd", "hub").says("argocd.Cluster/a still uses")
	sh.run(0, "release", "argocd.Cluster/a")
	sh.run(0, "disconnect", "argocd", "hub")
	if _, kept := sh.Secrets.Get(sh.Local("muster/connections/argocd/hub")); kept {
		t.Error("the credentials outlived the connection")
	}
}

func TestATokenDoesNotFollowAConnectionToAnotherServer(t *testing.T) {
	sh := newShell(t)

	sh.run(1, "connect", "argocd", "default", "--url", sh.Kube.URL, "--ca-file", sh.file("ca.pem", sandbox.CA()))

	if strings.Contains(sh.Secret("muster/connections/argocd/default"), sh.ArgoCD.Token) {
		t.Error("the old server's token was kept")
	}
}

func TestSecretsAreStoredFromStdin(t *testing.T) {
	sh := newShell(t)

	sh.pipe("one\r\n", 0, "secret", "set", "prod", "--key", "token").omits("one")
	sh.pipe("a\nb\n", 0, "secret", "set", sh.Local("muster/inputs/prod"), "--key", "pem")
	sh.pipe("\n", 1, "secret", "set", "prod").says("empty")
	if got, want := sh.Secret("muster/inputs/prod"), `{"pem":"a\nb\n","token":"one"}`; got != want {
		t.Errorf("the secret is %s, want %s", got, want)
	}

	sh.pipe("x", 1, "secret", "set", "token", "--key", "k").says("plain value")
	sh.pipe("x", 1, "secret", "set", sh.Local("muster/connections/argocd/default")).says("inputs/ only")
	sh.run(1, "secret", "set", "prod", "hunter2").omits("hunter2")
}

func TestARedrivenRequestKeepsItsPlaceInTime(t *testing.T) {
	sh := newShell(t)
	for _, body := range []string{
		`{"detail-type": "Delete Requested", "detail": {"kind": "argocd.Cluster", "name": "a"}}`,
		`{"detail-type": "Apply Requested", "detail": ` + string(encode.JSON(sh.Documents(cluster("b"))[0])) + "}",
		"password=hunter2",
	} {
		if _, err := sqs.NewFromConfig(sh.AWS()).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: new(sh.QueueURL("requests-dead")), MessageBody: &body}); err != nil {
			t.Fatal(err)
		}
	}
	time.Sleep(2 * time.Millisecond) // the queue's clock counts milliseconds, and a delete wins a tie
	sh.with(cluster("a"), 0, "apply")
	sh.run(1, "doctor").says("holds 3 messages")

	sh.run(0, "dead-letters", "redrive").says("Delete Requested", "redriven").omits("hunter2")

	sh.AwaitOutcome("argocd.Cluster/a", events.RequestRejected)
	sh.run(0, "wait", "argocd.Cluster/a", "argocd.Cluster/b").says("2 Ready")
	left := decoded[[]struct{ ID string }](sh.run(0, "dead-letters", "-o", "json"))
	if len(left) != 1 {
		t.Fatalf("%d dead letters are left, want the one that is no event", len(left))
	}
	sh.run(0, "dead-letters", "discard", left[0].ID)
	sh.run(0, "doctor")
}

func TestSmokePassesAndLeavesNothing(t *testing.T) {
	sh := newShell(t)

	sh.run(0, "smoke").says("ok    workflow:", "ok    rancher workflow")

	if left := decoded[[]shown](sh.run(0, "list", "-o", "json")); len(left) > 0 {
		t.Errorf("smoke left %+v", left)
	}
	sh.run(0, "import", "rancher.Cluster").omits("muster-smoke")
}

func TestDoctorNamesABrokenConnectionAndAWrongPrefix(t *testing.T) {
	sh := newShell(t)
	sh.EditConnection("argocd/default", func(s *connection.Settings) { s.CA = "" })

	sh.run(1, "doctor").says("FAIL  connection argocd/default", "ok    connection rancher/default", "ok    bus")
	sh.run(1, "doctor", "--prefix", "absent").says(`Is Muster deployed as "absent"`)
}
