package cloudhsm_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	simulated "github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/scripts/internal/sim/ssm"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/cloudhsm"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/state"
)

const (
	tokenizer  resource.Address = "cloudhsm.User/tokenizer"
	inPayments                  = "clusterId: {fromResource: cloudhsm.Cluster/payments, output: id}"
	reader                      = "arn:aws:iam::" + sandbox.Account + ":role/tokenizer"
	day                         = 24 * time.Hour
)

func user(name string, properties ...string) string {
	return fmt.Sprintf("kind: cloudhsm.User\nname: %s\nspec: {%s}", name, strings.Join(append([]string{inPayments}, properties...), ", "))
}

// active makes payments with one HSM, and gives its id.
func (w *world) active(properties ...string) string {
	w.Helper()
	return w.reach(document(append(properties, "hsmCount: 1", activated)...), state.Ready).ClusterID
}

func (w *world) muster(exitCode int, args ...string) string {
	w.Helper()
	cfg := w.AWS()
	var out bytes.Buffer
	if got := cli.Run(w.Context(), args, cli.Environment{Stdin: strings.NewReader(""), Stdout: &out, Stderr: &out, AWS: &cfg, Prefix: w.Prefix}); got != exitCode {
		w.Fatalf("muster %v exited %d: %s", args, got, &out)
	}
	return out.String()
}

// works checks that the HSMs have the password in an output, and gives it.
func (w *world) works(address resource.Address, name string) string {
	w.Helper()
	output := "password"
	if name == "admin" {
		output = "adminPassword"
	}
	arn := w.Output(address, output)
	u := w.hsm.Users(w.Output(address, "clusterId"))[name]
	if u.Password != w.Secret(arn) || u.Partial || u.Locked() {
		w.Errorf("the stored password does not log %s in to every HSM", name)
	}
	return u.Password
}

// checkNothingLent checks that no password is left readable by the instance, or in a command.
func (w *world) checkNothingLent() {
	w.Helper()
	w.Settle()
	seen := string(encode.JSON(w.hsm.SSM.Commands())) + w.Logs()
	for _, name := range w.Secrets.Names() {
		equal(w, "the reader of "+name, w.Secrets.Tag(name, cloudhsm.ReaderTag), "")
		if strings.HasSuffix(name, "-password") && strings.Contains(seen, w.Secret(name)) {
			w.Errorf("%s is in a command or a log", name)
		}
	}
}

func (w *world) nextDay() {
	w.Helper()
	w.ShiftClock(day + time.Minute)
	w.sweep()
}

func (w *world) stopInstance(stopped bool) {
	instance := w.hsm.Instance
	instance.Offline = stopped
	w.hsm.SSM.PutInstance(instance)
}

func TestAUserIsCheckedDailyAndMendedWithItsStoredPassword(t *testing.T) {
	onBothInstances(t, func(w *world) {
		id := w.active()
		w.reach(user("tokenizer"), state.Ready, "crypto-user tokenizer is on every HSM")
		password, sent := w.works(tokenizer, "tokenizer"), len(w.hsm.SSM.Commands())
		w.hsm.EditUser(id, "tokenizer", func(u *simulated.User) { u.Partial, u.WrongLogins = true, 6 })
		w.sweep()
		equal(w, "commands within the day", len(w.hsm.SSM.Commands()), sent)

		w.stopInstance(true)
		w.nextDay()
		w.await(tokenizer, state.Unknown, "unchecked", "not online")
		w.stopInstance(false)
		w.sweep()
		w.await(tokenizer, state.Drifted, "clusterCoverage", "locked")
		equal(w, "mended unasked", w.hsm.Users(id)["tokenizer"].Partial, true)
		equal(w, "plan", w.plan(user("tokenizer")).Change, provider.Update)

		w.reach(user("tokenizer"), state.Ready)
		equal(w, "password", w.works(tokenizer, "tokenizer"), password)
		w.hsm.EditUser(id, "tokenizer", func(u *simulated.User) { u.Role = "" })
		w.muster(2, "drift")
		w.await(tokenizer, state.Drifted)
		w.checkNothingLent()
	})
}

func TestPasswordsRotateByAgeAndOnRequestWithNoWrongLogin(t *testing.T) {
	onBothInstances(t, func(w *world) {
		id := w.active("rotateAfterDays: 2")
		w.reach(user("tokenizer", "rotateAfterDays: 2"), state.Ready)
		passwords := func() [2]string { return [2]string{w.works(payments, "admin"), w.works(tokenizer, "tokenizer")} }
		all := [][2]string{passwords()}
		w.nextDay()
		equal(w, "passwords after a day", passwords(), all[0])
		w.nextDay()
		all = append(all, passwords())
		w.muster(0, "rotate", string(payments), string(tokenizer))
		all = append(all, passwords())

		for i, name := range []string{"admin-history", "users/tokenizer/crypto-user-history"} {
			var kept []struct{ Password string }
			w.must(json.Unmarshal([]byte(w.Secret("muster/outputs/cloudhsm/"+sandbox.Account+"/"+id+"/"+name)), &kept))
			equal(w, name, fmt.Sprint(kept), fmt.Sprintf("[{%s} {%s} {%s}]", all[0][i], all[1][i], all[2][i]))
		}
		equal(w, "wrong logins", w.hsm.Users(id)["admin"].EverWrong, 0)
		w.checkNothingLent()
	})
}

func TestAScriptThatDiesJustAfterTheChangeLeavesAPasswordThatWorks(t *testing.T) {
	w := newWorld(t)
	h, id := w.useHost(), w.active()
	before := w.works(payments, "admin")
	h.dieAfter("change-password")
	w.muster(0, "rotate", string(payments))
	equal(w, "changed", w.works(payments, "admin") != before, true)
	equal(w, "changes", w.landed("user change-password"), 1)
	equal(w, "wrong logins", w.hsm.Users(id)["admin"].EverWrong, 1)
	w.checkNothingLent()
}

func TestAWrongAdminPasswordNeverLocksAdminHoweverManyTry(t *testing.T) {
	onBothInstances(t, func(w *world) {
		id := w.active()
		w.hsm.EditUser(id, "admin", func(u *simulated.User) { u.Password = "changedByHand" })
		for i := range 4 {
			w.Apply(user(fmt.Sprint("u", i)))
		}
		for i := range 4 {
			w.await(resource.Address(fmt.Sprint("cloudhsm.User/u", i)), state.Failed, "No stored password logs admin in")
		}
		w.contains(w.muster(1, "rotate", string(payments)), "was not rotated")
		w.muster(1, "retry", "cloudhsm.User/u0")
		equal(w, "within the limit", w.hsm.Users(id)["admin"].EverWrong <= 3, true)
		w.checkNothingLent()
	})
}

func TestStoringTheRightAdminPasswordLetsUsersGoOn(t *testing.T) {
	onBothInstances(t, func(w *world) {
		id := w.active()
		w.hsm.EditUser(id, "admin", func(u *simulated.User) { u.Password = "changedByHand" })
		w.reach(user("tokenizer"), state.Failed, "Store the right one")
		w.muster(1, "retry", string(tokenizer))
		w.PutSecret(secrets.NameOf(w.Output(payments, "adminPassword")), "changedByHand")
		w.muster(0, "retry", string(tokenizer))
		w.works(tokenizer, "tokenizer")
	})
}

func TestARotationThatTheHSMRefusesKeepsThePasswordAndIsTriedAgain(t *testing.T) {
	w := newWorld(t)
	id := w.active()
	w.reach(user("tokenizer"), state.Ready)
	before := w.works(tokenizer, "tokenizer")
	w.hsm.EditUser(id, "tokenizer", func(u *simulated.User) { u.LoggedIn = true })
	w.contains(w.muster(1, "rotate", string(tokenizer)), "logged in")
	w.sweep()
	w.contains(w.Await(tokenizer, state.Ready).Warning(), "was not rotated")
	equal(w, "password", w.works(tokenizer, "tokenizer"), before)

	w.hsm.EditUser(id, "tokenizer", func(u *simulated.User) { u.LoggedIn = false })
	w.nextDay()
	equal(w, "changed", w.works(tokenizer, "tokenizer") != before, true)
	equal(w, "warning", w.Record(tokenizer).Warning(), "")
}

func TestAUserIsRetainedUnlessDestroyedAndNeverTakenFromSomeoneElse(t *testing.T) {
	onBothInstances(t, func(w *world) {
		id := w.active()
		w.hsm.EditUser(id, "tokenizer", func(u *simulated.User) { u.Role, u.Password = "crypto-user", "chosenByHand" })
		w.reach(user("tokenizer")+destroy, state.Failed, "already has a user", "import: "+id+"/tokenizer")
		w.remove(tokenizer)
		imported := user("tokenizer", "readers: "+quoted(reader)) + "\nimport: " + id + "/tokenizer"
		w.reach(user("tokenizer", "role: admin")+"\nimport: "+id+"/tokenizer", state.Failed, "has the role crypto-user")
		w.reach(imported, state.Ready, "no password")
		equal(w, "password after an import", w.hsm.Users(id)["tokenizer"].Password, "chosenByHand")
		w.muster(0, "rotate", string(tokenizer))
		password := w.works(tokenizer, "tokenizer")
		w.reach(user("tokenizer", "role: admin"), state.Failed, "cannot change")

		w.remove(tokenizer, "retained", "keys")
		w.contains(w.muster(0, "import", "cloudhsm.User", id+"/tokenizer"), "username: tokenizer")
		w.reach(imported+destroy, state.Ready)
		equal(w, "password after a second import", w.works(tokenizer, "tokenizer"), password)
		arn := w.Output(tokenizer, "password")
		w.remove(tokenizer, "gone")
		equal(w, "users", len(w.hsm.Users(id)), 1)
		equal(w, "readers", w.readersOf(arn), "")

		w.reach(user("tokenizer"), state.Ready)
		equal(w, "a new user has the old one's password", w.works(tokenizer, "tokenizer") == password, false)
	})
}

func (w *world) readersOf(arn string) string {
	w.Helper()
	roles, err := secrets.New(w.AWS(), w.Prefix, "").Readers(w.Context(), arn)
	w.must(err)
	return strings.Join(roles, " ")
}

func TestReadersStayWithinTheConnectionAndOnlyACryptoUsersPasswordCanBeReferredTo(t *testing.T) {
	w := newWorld(t)
	w.active()
	w.reach(user("tokenizer", "readers: ['arn:aws:iam::999999999999:role/stranger']"), state.Failed, "grantRoleArns")
	newRole := w.Faults.On("secretsmanager", "PutResourcePolicy").Times(2).Fail(400, "MalformedPolicyDocumentException")
	w.reach(user("tokenizer", "readers: "+quoted(reader)), state.Ready)
	equal(w, "refusals of a role that IAM has just made", len(newRole.Hits()), 2)
	arn := w.Output(tokenizer, "password")
	equal(w, "readers", w.readersOf(arn), reader)
	w.must(secrets.New(w.AWS(), w.Prefix, "").SetReaders(t.Context(), arn, []string{reader, reader + "-too"}))
	w.sweep()
	w.await(tokenizer, state.Drifted, "readers")
	w.reach(user("tokenizer"), state.Ready)
	equal(w, "readers", w.readersOf(arn), "")

	w.reach(user("officer", "role: admin"), state.Ready)
	secret := func(name string) string {
		return "kind: rancher.SecretV2\nname: " + name + "\nspec: {clusterId: local, namespace: default, data: {pin: {fromResource: cloudhsm.User/" + name + ", output: password}}}"
	}
	w.reach(secret("tokenizer"), state.Ready)
	w.reach(secret("officer"), state.Failed, "no document may refer")
}

func TestAUserOfAClusterWithNoInstanceIsToldWhatIsMissing(t *testing.T) {
	w := newWorld(t)
	w.activateByHand(w.reach(document("hsmCount: 1"), state.Ready))
	w.reach(user("tokenizer"), state.Failed, "set activation.instanceId")
	w.reach(document("hsmCount: 1", activated), state.Ready)
	w.reach(user("tokenizer"), state.Failed, "store it as the secret")
	w.PutSecret("muster/outputs/cloudhsm/"+sandbox.Account+"/"+w.cluster().ID+"/admin-password", "chosenByHand")
	w.Request(events.RetryRequested, tokenizer, events.Tracking{})
	w.await(tokenizer, state.Ready)
	w.contains(string(encode.JSON(w.Inspect("cloudhsm", apiv1.Inspection{Plan: &apiv1.PlanRequest{Documents: w.Documents(user("other"))}}))), `"create"`)
}

func TestAPasswordThatChangesWhileAnHSMJoinsIsSetAgain(t *testing.T) {
	w := worldWith(t, documented, slow)
	id := w.active()
	w.reach(user("tokenizer", "rotateAfterDays: 1"), state.Ready)
	sending := w.Faults.On("ssm", "SendCommand").Hold()
	w.ShiftClock(2 * day)
	w.Sweep()
	w.Reach(sending)
	w.did(w.api.CreateHsm(t.Context(), &cloudhsmv2.CreateHsmInput{ClusterId: &id, AvailabilityZone: new("us-east-1b")}))
	sending.Release()
	w.Settle()
	w.await(tokenizer, state.Ready)
	w.works(tokenizer, "tokenizer")
}

func TestUsersKeyStoresAndCopiesNeedOnlyTheMembersRole(t *testing.T) {
	w := newWorld(t)
	w.useHost()
	w.connectMember()
	member, _, err := w.Store.Connection(t.Context(), "aws/member")
	w.must(err)
	member.Name, member.Region = "oregon", oregon
	w.Connect(member, connection.Credentials{})
	w.SecretLag.Set(true, false, true)
	const inMember = "\nconnection: member" + destroy
	w.reach(document("hsmCount: 2", activated, copied, "backupRetentionDays: 7")+inMember, state.Ready)
	w.reach(user("tokenizer")+inMember, state.Ready)
	w.hsm.KMS.FailNextConnection("INVALID_CREDENTIALS")
	w.reach(keyStore+inMember, state.Ready)
	w.muster(0, "rotate", string(payments), string(tokenizer))
	w.works(payments, "admin")
	w.works(tokenizer, "tokenizer")
	w.backUp(w.cluster().ID)
	w.reach(named("standby", "hsmType: hsm2m.medium, mode: FIPS, subnetIds: [subnet-0a1b2c3d]", restores)+"\nconnection: oregon", state.Ready)
	w.works("cloudhsm.Cluster/standby", "admin")
	w.hsm.Configure(func(o *simulated.Options) { o.NoBackups = true })
	w.passDays(8)
	w.sweep()
	equal(w, "copies", len(w.copies()), 1)
	w.remove(store)
	w.remove(tokenizer)
	w.checkNothingLent()
}

func TestARotationThatWasLeftHalfDoneIsSettledBeforeTheNext(t *testing.T) {
	w := newWorld(t)
	id := w.active()
	w.SecretLag.Set()
	w.must(secrets.New(w.AWS(), w.Prefix, "").Stage(t.Context(), w.Output(payments, "adminPassword"), strings.Repeat("a", 32), "setByAnother"))
	w.hsm.EditUser(id, "admin", func(u *simulated.User) { u.Password = "setByAnother" })
	w.muster(0, "rotate", string(payments))
	equal(w, "changed", w.works(payments, "admin") != "setByAnother", true)
	w.contains(w.Secret("muster/outputs/cloudhsm/"+sandbox.Account+"/"+id+"/admin-history"), "setByAnother")
}

func TestDocumentsThatCannotWorkAreRefusedOffline(t *testing.T) {
	for text, says := range map[string]string{
		"kind: cloudhsm.User, name: a, spec: {clusterId: payments}":                                   "must be a cluster id",
		"kind: cloudhsm.User, name: KMSuser, spec: {clusterId: ID}":                                   "made by a cloudhsm.KeyStore",
		"kind: cloudhsm.User, name: a, spec: {clusterId: ID, username: \"a'b\"}":                      "letters, digits and underscores",
		"kind: cloudhsm.User, name: a, spec: {clusterId: ID, role: Admin, readers: '" + reader + "'}": "is for crypto users",
		"kind: cloudhsm.User, name: a, spec: {clusterId: ID, readers: ['*']}":                         "one IAM role",
		"kind: cloudhsm.User, name: a, spec: {clusterId: ID, rotateAfterDays: '0'}":                   "from 1 to",
		"kind: cloudhsm.User, name: a, import: a, spec: {clusterId: ID}":                              "the cluster's id and the username",
		"kind: cloudhsm.KeyStore, name: a, import: a, spec: {}":                                       "a key store's id",
		"kind: cloudhsm.Cluster, name: a, import: ID, spec: {rotateAfterDays: 30}":                    "needs activation",
		"kind: cloudhsm.Cluster, name: a, import: ID, spec: {restoreFrom: {cluster: payments}}":       "or its address",
		"kind: cloudhsm.Cluster, name: a, import: ID, spec: {backups: {copyTo: [b], maxAgeHours: 0}}": "from 1 to",
	} {
		_, err := resource.Reader{Kinds: catalog.Kinds(), Prefix: "muster"}.ReadText("test.yaml", []byte("{"+strings.ReplaceAll(text, "ID", "cluster-abcdefghijk")+"}"))
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v, want %q", text, err, says)
		}
	}
}

func TestAStaleReadOfTheAdminPasswordCausesNoWrongLogin(t *testing.T) {
	w := newWorld(t)
	h, id := w.useHost(), w.active()
	text, version, _ := w.Secrets.Version(w.Output(payments, "adminPassword"), "", "")
	w.muster(0, "rotate", string(payments))
	h.mu.Lock()
	h.stale = []ssm.Secret{{Version: version, Text: text}, {Version: version, Text: text}}
	h.mu.Unlock()
	w.reach(user("tokenizer"), state.Ready)
	equal(w, "wrong logins", w.hsm.Users(id)["admin"].EverWrong, 0)
}
