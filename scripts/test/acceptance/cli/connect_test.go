package cli_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func (sh shell) hsm() string {
	return fmt.Sprintf("{kind: cloudhsm.Cluster, name: pay, connection: eu, onDelete: destroy, spec: {hsmType: hsm2m.medium, mode: FIPS, subnetIds: [%s]}}", sh.Getenv("SANDBOX_SUBNETS"))
}

func TestAConnectionInUseIsNeitherRepointedNorSilentlyNarrowed(t *testing.T) {
	sh := newShell(t)
	sh.run(0, "connect", "aws", "eu", "--region", "eu-west-1", "--kinds", "cloudhsm.Cluster", "--retries", "3")
	sh.with(sh.hsm(), 0, "apply")

	sh.with("retries: 3\nkinds: [cloudhsm.Cluster]", 1, "connect", "aws", "eu").says("in use by 1 resource", "instead of 000000000000/eu-west-1")
	sh.run(1, "connect", "aws", "eu", "--region", "eu-west-2", "--moved").says("in use")
	sh.with("region: eu-west-1", 1, "connect", "aws", "eu").says("would lose the settings kinds, retries")
	sh.run(1, "connect", "aws", "eu", "--kinds", "eks.Enrollment").says("cloudhsm.Cluster/pay uses")
	sh.with("{region: eu-west-1, retries: 2, kinds: []}", 0, "connect", "aws", "eu").says("no longer has the settings: kinds")
}

func TestAnObjectIsUnknownWhileItsConnectionLeadsElsewhere(t *testing.T) {
	sh := newShell(t)
	const address = "cloudhsm.Cluster/pay"
	sh.run(0, "connect", "aws", "eu", "--region", "eu-west-1")
	sh.with(sh.hsm(), 0, "apply")
	sh.EditConnection("aws/eu", func(s *connection.Settings) { s.Region = "" })

	sh.run(1, "drift").says("the object is in 000000000000/eu-west-1")
	sh.with(sh.hsm(), 1, "plan").says("could not check")
	sh.run(1, "delete", address).says("Unknown", "now leads to 000000000000/us-east-1")

	sh.run(0, "connect", "aws", "eu", "--region", "eu-west-1")
	sh.Sweep()
	sh.Await(address, state.Deleted)
	if sh.Faults.On("cloudhsm", "DeleteCluster").Count() != 1 {
		t.Error("the delete did not go on once the connection led to the cluster again")
	}
}

func TestARecordWithNoPlaceTakesItFromItsFirstGoodLook(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("there")+cluster("missing"), 0, "apply")
	sh.Settle()
	for _, address := range []resource.Address{"argocd.Cluster/there", "argocd.Cluster/missing"} {
		before, after := sh.Record(address), sh.Record(address)
		after.Remote.Place = ""
		if err := sh.Store.Write(t.Context(), before, after); err != nil {
			t.Fatal(err)
		}
	}
	sh.ArgoCD.Remove(serverOf("missing"))
	sh.Sweep()
	if there, missing := sh.Record("argocd.Cluster/there").Remote.Place, sh.Record("argocd.Cluster/missing").Remote.Place; string(there) != sh.ArgoCD.URL || missing != "" {
		t.Errorf("the places are %q and %q", there, missing)
	}
}

func TestConnectMovedFollowsAServerOnlyToWhereItsMarksAre(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("prod"), 0, "apply")
	ca, token := sh.file("ca.pem", sandbox.CA()), sh.file("token", sh.ArgoCD.Token)
	connect := func(want int, url string, more ...string) output {
		return sh.run(want, append([]string{"connect", "argocd", "default", "--admin", "--url", url, "--ca-file", ca, "--token-file", token}, more...)...)
	}
	serve := func(handler http.Handler) string {
		server, err := sh.Listen(t.Context(), "elsewhere", func(r *http.Request) string { return r.Method })
		if err != nil {
			t.Fatal(err)
		}
		server.Serve(handler)
		return server.URL
	}
	other := argocd.New(argocd.Options{Token: sh.ArgoCD.Token})
	otherURL, newURL := serve(other), serve(sh.ArgoCD)

	connect(1, sh.ArgoCD.URL, "--hosts", "*.other.com").says("argocd.Cluster/prod uses")
	connect(1, newURL).says("add --moved")
	connect(1, otherURL, "--moved").says("1 of 1 objects are not there")
	other.Put(argocd.Cluster{Server: serverOf("prod"), Name: "prod"})
	connect(1, otherURL, "--moved").says("no object there carries Muster's mark")
	sh.with(cluster("prod"), 0, "plan")

	connect(0, newURL, "--moved").says("1 of them with Muster's mark")
	sh.run(0, "connections").omits("@")
	sh.run(0, "drift")
	if place := sh.Record("argocd.Cluster/prod").Remote.Place; string(place) != newURL {
		t.Errorf("the object's place is %s, want %s", place, newURL)
	}
	sh.run(0, "delete", "argocd.Cluster/prod")
	sh.wantRegistered("prod", false)
}

func TestADeletedInputSecretIsDriftUntilItIsBack(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("prod"), 0, "apply")
	sh.CallAWS("secretsmanager", "secretsmanager.DeleteSecret", map[string]any{"SecretId": sh.Local("muster/inputs/token"), "RecoveryWindowInDays": 7})
	sh.run(2, "drift").says("inputs/token")
	sh.AwaitOutcome("argocd.Cluster/prod", events.ActionNeeded)
	sh.with(cluster("prod"), 1, "plan").says("no longer exists")

	sh.pipe("another-token", 1, "secret", "set", sh.Local("muster/inputs/token")).says("aws secretsmanager restore-secret --secret-id")
	sh.CallAWS("secretsmanager", "secretsmanager.RestoreSecret", map[string]any{"SecretId": sh.Local("muster/inputs/token")})
	sh.pipe("another-token", 0, "secret", "set", sh.Local("muster/inputs/token"))
	sh.run(0, "drift")
	if c, _ := sh.ArgoCD.Cluster(serverOf("prod")); c.Config.BearerToken != "another-token" {
		t.Errorf("Argo CD has the token %q", c.Config.BearerToken)
	}
}

func TestConnectMovedFollowsRancherToo(t *testing.T) {
	sh := newShell(t)
	const project = "{kind: rancher.Project, name: shop, spec: {clusterId: local}}"
	sh.with(project, 0, "apply")
	port, err := sh.Listen(t.Context(), "elsewhere", nil)
	if err != nil {
		t.Fatal(err)
	}
	port.Serve(&sh.Rancher)
	connect := []string{"connect", "rancher", "default", "--url", port.URL, "--ca-file", sh.file("ca.pem", sandbox.CA()), "--admin", "--moved"}

	sh.run(1, connect...).says("needs the credentials again")
	sh.run(0, append(connect, "--token-file", sh.file("token", sh.Getenv("RANCHER_TOKEN")))...).says("1 of them with Muster's mark")
	sh.with(project, 0, "plan")
	sh.with(project, 0, "delete")
}
