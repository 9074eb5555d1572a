package cloudhsm_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	table "github.com/muster/muster/functions/cloudhsm"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/ssm"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

// shellInstance runs the script that Muster sends in a real shell, with the fake
// tools of testdata/bin. Their state is the files in home.
type shellInstance struct {
	*world
	home string
}

const (
	ownGroups    = "sg-00000001 sg-00000002"
	clientConfig = "etc/cloudhsm-cli.cfg"
)

func (w *world) useShell() shellInstance {
	w.Helper()
	i := shellInstance{w, w.TempDir()}
	w.must(os.CopyFS(i.home, os.DirFS("testdata")))
	w.must(os.Mkdir(filepath.Join(i.home, "etc"), 0o700))
	i.write("groups", ownGroups)
	i.write(clientConfig, "as installed")
	i.write("unreachable-for", "0")
	i.write("failure-code", map[bool]string{false: "1", true: "0"}[w.isContrary()])
	instance := w.hsm.Instance
	instance.Run = i.run
	w.hsm.SSM.PutInstance(instance)
	return i
}

func (i shellInstance) write(name, text string) {
	if err := os.WriteFile(filepath.Join(i.home, name), []byte(text), 0o600); err != nil {
		i.Error(err)
	}
}

func (i shellInstance) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(i.home, name))
	return string(text)
}

func (i shellInstance) run(at sim.Caller, script string) ssm.Result {
	c := i.hsm.Clusters()[0]
	secret := i.Local("muster/outputs/cloudhsm/" + at.Account + "/" + c.ID + "/admin-password")
	password, _ := i.Secrets.Get(secret) // empty unless it was stored first
	i.write("secret", password)
	i.write("secret-arn", i.Secrets.ARN(secret))
	i.write("cluster-group", c.SecurityGroup)
	i.write("tries", "")

	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(i.Context(), "sh", "-c", script)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"CLOUDHSM_HOME=" + i.home, "PATH=/usr/bin:/bin"}, &stdout, &stderr
	_ = cmd.Run() // the exit code is in the result
	if set := i.read("set-password"); set != "" {
		if err := i.hsm.Activate(at, i.read("configured-address"), i.read("configured-anchor"), set); err != nil {
			i.Error(err)
		}
	}
	return ssm.Result{ExitCode: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// checkPassword checks that the HSM has the stored password, and that it is nowhere else.
func (w *world) checkPassword(arn string) {
	w.Helper()
	_, _, password := w.hsm.Contents(w.cluster().ID)
	equal(w, "stored password", w.Secret(arn), password)
	for place, value := range map[string]any{
		"commands": w.hsm.SSM.Commands(), "calls to Systems Manager": w.Faults.On("ssm", "*").Calls(), "logs": w.Logs(),
		"events": w.Events(), "record": w.Record(payments), "runs": w.Runs(payments),
	} {
		if text := string(encode.JSON(value)); strings.Contains(text, password) || strings.Contains(text, "simulated-preco") {
			w.Errorf("a password is in the %s", place)
		}
	}
}

func TestTheScriptThatIsSentActivatesAndNeverPrintsThePassword(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		instance := w.useShell()
		instance.write("unreachable-for", "100")
		text := document("hsmCount: 1", activated)
		failed := w.reach(text, state.Failed, "Failed to connect to the HSM", "muster retry")
		stored := w.Secret(failed.AdminPassword)
		equal(w, "groups after a failure", instance.read("groups"), ownGroups)

		instance.write("unreachable-for", "2")
		w.retry()
		outputs := w.await(payments, state.Ready, "ACTIVE")
		equal(w, "password on the second try", instance.read("set-password"), stored)
		equal(w, "groups", instance.read("groups"), ownGroups)
		equal(w, "the client's configuration", instance.read(clientConfig), "as installed")
		equal(w, "warning", w.Record(payments).Warning(), "")
		w.checkPassword(outputs.AdminPassword)
	})
}

func TestAnActivationBySomeoneElseDoesNotPassForMusters(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		w.useShell().write("set-password", "chosenByHand")
		w.reach(document("hsmCount: 1", activated), state.Ready)
		w.contains(w.AwaitOutcome(payments, events.ActionNeeded).Message, "may not be admin's password")
	})
}

func TestACommandThatClaimsSuccessInVainCanBeSentAgain(t *testing.T) {
	w := newWorld(t)
	instance := w.hsm.Instance
	instance.Run = func(sim.Caller, string) ssm.Result { return ssm.Result{Stdout: "Cluster has already been activated\n"} }
	w.hsm.SSM.PutInstance(instance)
	w.reach(document("hsmCount: 1", activated), state.Failed, "already been activated", "still INITIALIZED")
	w.hsm.SSM.PutInstance(w.hsm.Instance)
	w.retry()
	w.checkPassword(w.await(payments, state.Ready, "ACTIVE").AdminPassword)
}

func TestACommandThatARunLostSightOfIsFoundByPlansAndSweeps(t *testing.T) {
	w := newWorld(t)
	w.Faults.On("ssm", "SendCommand").DropReply()
	w.Faults.On("ssm", "ListCommands").Fail(400, "AccessDeniedException")
	text := document("hsmCount: 1", activated)
	w.reach(text, state.Failed, "instance's command")
	w.Eventually("the command has ended", func() bool { return w.hsm.SSM.Commands()[0].Result != nil })
	w.pass()
	equal(w, "plan", w.plan(text).Change != provider.ChangeRefuse, true)
	w.sweep()
	w.checkPassword(w.await(payments, state.Ready, "ACTIVE").AdminPassword)
	equal(w, "commands", len(w.hsm.SSM.Commands()), 1)
	equal(w, "warning", w.Record(payments).Warning(), "")
}

func TestACommandThatIsListedAfterTheClusterIsActiveStillProvesThePassword(t *testing.T) {
	w := worldWith(t, contrary)
	sent := w.Faults.On("ssm", "SendCommand").HoldReply()
	w.Apply(document("hsmCount: 1", activated))
	w.Reach(sent)
	w.Eventually("the command has ended", func() bool { return w.hsm.SSM.Commands()[0].Result != nil })
	sent.Release()
	w.await(payments, state.Ready, "ACTIVE")
	equal(w, "warning", w.Record(payments).Warning(), "")
}

func TestNothingIsMadeUntilTheInstanceIsTaggedAndOnline(t *testing.T) {
	w := newWorld(t)
	text := document("hsmCount: 1", activated)
	instance := w.hsm.Instance
	instance.Tags = map[string]string{"muster.dev/activation": "another-deployment"}
	w.hsm.SSM.PutInstance(instance)
	w.contains(w.plan(text).Message, "not tagged")
	w.reach(text, state.Failed, "not tagged", "muster.dev/activation="+w.Prefix)
	w.sweep()

	instance = w.hsm.Instance
	instance.Offline = true
	w.hsm.SSM.PutInstance(instance)
	equal(w, "plan", w.plan(text).Change, provider.ChangeRefuse)
	look := w.Faults.On("ssm", "DescribeInstanceInformation").After(2).Hold()
	w.retry()
	w.Reach(look)
	w.contains(w.Record(payments).Message(), "is not online")
	equal(w, "writes", w.writes(), 0)
	w.hsm.SSM.PutInstance(w.hsm.Instance)
	look.Release()
	w.checkPassword(w.await(payments, state.Ready, "ACTIVE").AdminPassword)
}

func TestAnInstanceThatLostItsTagIsSentNoCommand(t *testing.T) {
	w := newWorld(t)
	w.reach(document("hsmCount: 1"), state.Ready)
	instance := w.hsm.Instance
	instance.Tags = nil
	w.hsm.SSM.PutInstance(instance)
	equal(w, "plan", w.plan(document(activated)).Change, provider.ChangeRefuse)
	w.reach(document(activated), state.Failed, "not tagged")
	equal(w, "SendCommand calls", w.Faults.On("ssm", "SendCommand").Count(), 0)
}

const memberAccount = "444455556666"

// connectMember adds a connection whose role has exactly the grants that Muster asks members for.
func (w *world) connectMember() {
	role := iam.Role{ARN: "arn:aws:iam::" + memberAccount + ":role/" + w.Prefix + "-member", Trusts: []string{"arn:aws:iam::" + sandbox.Account + ":root"}, ExternalID: "shared-word"}
	fill := strings.NewReplacer("${Partition}", "aws", "${Account}", memberAccount, "${Prefix}", w.Prefix)
	for _, grant := range table.MemberGrants() {
		var statement iam.Statement
		text := encode.JSON(map[string]any{"Effect": "Allow", "Action": grant.Actions, "Resource": grant.Resources, "Condition": grant.Conditions})
		w.must(json.Unmarshal([]byte(fill.Replace(string(text))), &statement))
		role.Policy = append(role.Policy, statement)
	}
	w.IAM.AddRole(role)
	w.Connect(connection.Connection{System: connection.AWS, Name: "member", Settings: connection.Settings{
		RoleARN: role.ARN, ExternalID: role.ExternalID, Region: "eu-west-1", PrivateCAs: []string{w.hsm.Authority.ARN(memberAccount, "eu-west-1")},
	}}, connection.Credentials{})
}

func TestAClusterInAMemberAccountKeepsItsKeyAndSecretsAtHome(t *testing.T) {
	w := newWorld(t)
	w.connectMember()
	w.useShell().write("reader-role", "arn:aws:iam::"+sandbox.Account+":role/"+w.Prefix+"-activation-"+memberAccount)
	const inMember = "\nconnection: member" + destroy

	outputs := w.reach(document("hsmCount: 1", activated)+inMember, state.Ready, "ACTIVE")
	w.checkChain(outputs)
	w.checkPassword(outputs.AdminPassword)
	w.contains(outputs.AdminPassword, sandbox.Region+":"+sandbox.Account+":secret:")
	w.contains(w.certificate(outputs.TrustAnchor).Subject.String(), sandbox.Account)
	w.contains(w.hsm.Backups()[0].BackupArn, "eu-west-1:"+memberAccount)
	equal(w, "clusters in Muster's own account", len(w.find(provider.Query{})), 0)
	findings := w.Inspect("cloudhsm", apiv1.Inspection{Check: "aws/member"}).Checks
	w.contains(string(encode.JSON(findings)), `"ok":true`, memberAccount)

	w.reach(document("backupRetentionDays: 7, tags: {team: cards}")+inMember, state.Ready)
	w.sweep()
	w.await(payments, state.Ready)
	w.remove(payments)

	backup := w.hsm.Backups()[0].BackupArn
	w.did(w.api.PutResourcePolicy(t.Context(), &cloudhsmv2.PutResourcePolicyInput{ResourceArn: &backup, Policy: new(`{"Principal":"` + sandbox.Account + `"}`)},
		func(o *cloudhsmv2.Options) {
			o.Region, o.Credentials = "eu-west-1", credentials.StaticCredentialsProvider{Value: w.IAM.Issue("arn:aws:iam::" + memberAccount + ":role/owner")}
		}))
	w.connectIreland()
	restored := w.reach(document("sourceBackupIdentifier: "+quoted(backup))+"\nconnection: ireland"+destroy, state.Ready)
	equal(w, "anchor and password of a shared backup", restored.TrustAnchor+w.Secret(restored.AdminPassword), outputs.TrustAnchor+w.Secret(outputs.AdminPassword))
	w.remove(payments)

	ca := "certificateAuthority: {privateCaArn: " + quoted(w.hsm.Authority.ARN(memberAccount, "eu-west-1")) + "}"
	w.checkChain(w.reach(document("hsmCount: 1", ca)+inMember, state.Ready))
}
