package cloudhsm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	simulated "github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/state"
)

const (
	oregon   = "us-west-2"
	copied   = "backups: {copyTo: [oregon]}"
	restores = "restoreFrom: {cluster: cloudhsm.Cluster/payments}"
)

func (w *world) connectOregon() {
	w.Connect(connection.Connection{System: connection.AWS, Name: "oregon", Settings: connection.Settings{Region: oregon}}, connection.Credentials{})
}

// copies gives the READY ones, oldest first.
func (w *world) copies() []simulated.Backup {
	return slices.DeleteFunc(w.hsm.Backups(), func(b simulated.Backup) bool {
		return b.BackupState != "READY" || !strings.Contains(b.BackupArn, oregon)
	})
}

// passDays moves AWS's clock and Muster's alike.
func (w *world) passDays(days int) {
	w.skipped.Add(int64(time.Duration(days) * day))
	w.ShiftClock(time.Duration(days) * day)
	w.pass()
}

func (w *world) backUp(id string) {
	w.Helper()
	w.hsm.TakeBackup(id)
	w.pass()
	w.sweep()
}

func TestASecondDeploymentRestoresAClusterThatThePasswordsOfItsBackupOpen(t *testing.T) {
	onBothInstances(t, func(w *world) {
		w.connectOregon()
		id := w.active(copied)
		w.reach(user("tokenizer"), state.Ready)
		w.muster(0, "rotate", string(payments), string(tokenizer))
		w.backUp(id)
		admin, own := w.works(payments, "admin"), w.works(tokenizer, "tokenizer")
		// No backup has these.
		w.muster(0, "rotate", string(payments), string(tokenizer))
		w.Settle()

		w.must(w.LoseRegion(w.Context(), oregon))
		equal(w, "clusters", len(w.hsm.Clusters()), 0)
		text := document("hsmCount: 2", activated, restores)
		w.contains(strings.Join(w.plan(text).Notes, " "), "restores backup-")
		restored := w.reach(text, state.Ready)
		equal(w, "admin's password", w.works(payments, "admin"), admin)
		w.checkChain(restored)
		w.reach(user("tokenizer"), state.Ready)
		equal(w, "the user's password", w.works(tokenizer, "tokenizer"), own)
		equal(w, "wrong logins", w.hsm.Users(restored.ClusterID)["admin"].EverWrong, 0)
		w.muster(0, "rotate", string(payments))
		w.works(payments, "admin")
		w.checkNothingLent()
	})
}

func TestABackupFromTheMiddleOfARotationIsOpenedByThePasswordBefore(t *testing.T) {
	onBothInstances(t, func(w *world) {
		id := w.active()
		before := w.works(payments, "admin")
		sending := w.Faults.On("ssm", "SendCommand").Hold()
		done := make(chan struct{})
		go func() { defer close(done); w.muster(0, "rotate", string(payments)) }()
		w.Reach(sending)
		w.hsm.TakeBackup(id)
		sending.Release()
		<-done
		w.pass()

		restored := w.reach(named("again", "hsmType: hsm2m.medium, mode: FIPS, subnetIds: [subnet-0a1b2c3d], hsmCount: 1", activated, "restoreFrom: {cluster: "+id+"}"), state.Ready)
		equal(w, "password", w.works("cloudhsm.Cluster/again", "admin"), before)
		equal(w, "wrong logins", w.hsm.Users(restored.ClusterID)["admin"].EverWrong, 1)
		equal(w, "the source's password", w.works(payments, "admin") != before, true)
	})
}

func TestCopiesFollowTheBackupsAndExpireButForTheNewest(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		w.reach(document("hsmCount: 1", activated, copied), state.Failed, `no aws connection named "oregon"`)
		w.reach(document("hsmCount: 1", activated, "backups: {copyTo: default}"), state.Failed, "where the cluster is")
		equal(w, "writes", w.writes(), 0)
		w.connectOregon()
		id := w.active(copied, "backupRetentionDays: 7")
		equal(w, "copies when Ready", len(w.copies()), 1)
		first := w.copies()[0]
		equal(w, "latestBackup", w.await(payments, state.Ready).LatestBackup.ID, first.SourceBackup)
		w.did(w.api.CopyBackupToRegion(t.Context(), &cloudhsmv2.CopyBackupToRegionInput{BackupId: &first.SourceBackup, DestinationRegion: new(oregon)}))

		w.passDays(2)
		w.sweep()
		equal(w, "copies after two days", len(w.copies()), 4)
		w.await(payments, state.Ready)
		equal(w, "plan", w.plan(document("hsmCount: 1", activated, copied)).Change, provider.NoChange)

		w.hsm.Configure(func(o *simulated.Options) { o.NoBackups = true })
		w.passDays(9)
		w.sweep()
		w.contains(w.Await(payments, state.Drifted).Warning(), "newest backup of cluster "+id+" in "+oregon)
		left := w.copies()
		equal(w, "the copy made by hand, and the newest", len(left), 2)
		equal(w, "the first copy is left", left[0].ID == first.ID, false)

		w.hsm.Configure(func(o *simulated.Options) { o.NoBackups = false })
		parked := w.reach(document("hsmCount: 0", activated, copied), state.Ready)
		w.passDays(30)
		w.sweep()
		w.await(payments, state.Ready)
		left = w.copies()
		equal(w, "the parked cluster's copy", left[len(left)-1].SourceBackup, parked.LatestBackup.ID)
	})
}

func TestARegionThatIsDownStopsNoScalingAndADestroyCopiesTheLastBackup(t *testing.T) {
	w := newWorld(t)
	w.connectOregon()
	w.active(copied)
	down := w.Faults.On("cloudhsm", "DescribeBackups").Where(func(c faults.Call) bool { return strings.Contains(c.Header.Get("Authorization"), oregon) }).Always().Fail(400, "CloudHsmServiceException")
	w.reach(document("hsmCount: 2", activated, copied)+destroy, state.Ready, "cannot be read")
	w.sweep()
	w.await(payments, state.Drifted)

	down.Release()
	w.remove(payments)
	all, left := w.hsm.Backups(), w.copies()
	last := slices.IndexFunc(all, func(b simulated.Backup) bool { return b.NeverExpires })
	equal(w, "the last backup is copied", len(left) > 1 && all[len(all)-1].SourceBackup == all[last].ID, true)
}

func TestARestoreIsResolvedOnceAndItsCopyOutlivesTheRetention(t *testing.T) {
	w := newWorld(t)
	w.connectOregon()
	id := w.active(copied, "backupRetentionDays: 7")
	standby := func(from string) string {
		return named("standby", "hsmType: hsm2m.medium, mode: FIPS, subnetIds: [subnet-0a1b2c3d]", from) + "\nconnection: oregon"
	}
	w.reach(standby("restoreFrom: {cluster: cloudhsm.Cluster/other}"), state.Failed, "no READY backup")
	w.reach(standby(restores), state.Ready)
	source := w.copies()[0].ID
	w.hsm.Configure(func(o *simulated.Options) { o.NoBackups = true })
	w.passDays(8)
	w.hsm.Configure(func(o *simulated.Options) { o.NoBackups = false })
	w.backUp(id)
	w.reach(standby(restores), state.Ready, source)
	equal(w, "the standby's backup", w.copies()[0].ID, source)
	w.reach(standby("restoreFrom: {cluster: cloudhsm.Cluster/other}"), state.Failed, "cannot change")
}

func TestEachRegionHasItsOwnSecretsAndAReplicaNeverOverwritesOne(t *testing.T) {
	w := newWorld(t)
	w.connectOregon()
	name := "/outputs/cloudhsm/" + sandbox.Account + "/" + w.active() + "/admin-password"
	there := w.AWS()
	there.Region = oregon
	vault := secrets.New(there, w.Prefix, "")
	_, found, err := vault.Get(t.Context(), w.Prefix+name)
	equal(w, "in Oregon unasked", found || err != nil, false)

	w.did(secretsmanager.NewFromConfig(there).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new(w.Prefix + name), SecretString: new("another")}))
	w.reach(document("hsmCount: 1", activated, copied), state.Ready, "is not replicated")
	w.sweep()
	w.await(payments, state.Drifted)
	text, _ := w.Secrets.In(oregon).Get(w.Prefix + name)
	equal(w, "the secret in Oregon", text, "another")
}

func TestASweepAsksARegionThatHangsOnceForAllItsClusters(t *testing.T) {
	w := newWorld(t)
	w.connectOregon()
	w.active(copied)
	w.reach(named("again", "hsmType: hsm2m.medium, mode: FIPS, subnetIds: [subnet-0a1b2c3d], hsmCount: 1", activated, copied), state.Ready)
	hangs := w.Faults.On("cloudhsm", "DescribeBackups").From("cloudhsm-sweep").
		Where(func(c faults.Call) bool { return strings.Contains(c.Header.Get("Authorization"), oregon) }).Always().TimeOut()
	w.sweep()
	w.contains(w.Await(payments, state.Drifted).Warning(), "cannot be read")
	w.contains(w.Await("cloudhsm.Cluster/again", state.Drifted).Warning(), "cannot be read")
	calls := map[string]bool{}
	for _, try := range hangs.Hits() {
		calls[try.Header.Get("Amz-Sdk-Invocation-Id")] = true
	}
	equal(w, "calls", len(calls), 1)
}

func TestABackupFromAfterAFailedRotationHasThePasswordThatWasKept(t *testing.T) {
	w := newWorld(t)
	id := w.active()
	secret := "muster/outputs/cloudhsm/" + sandbox.Account + "/" + id + "/admin-password"
	kept := w.works(payments, "admin")
	w.PutSecret(secret, "aTypo1234")
	w.muster(1, "rotate", string(payments))
	w.PutSecret(secret, kept)
	w.hsm.TakeBackup(id)
	w.pass()

	restored := w.reach(named("again", "hsmType: hsm2m.medium, mode: FIPS, subnetIds: [subnet-0a1b2c3d], hsmCount: 1", activated, "restoreFrom: {cluster: "+id+"}"), state.Ready)
	equal(w, "password", w.works("cloudhsm.Cluster/again", "admin"), kept)
	equal(w, "wrong logins beyond the source's", w.hsm.Users(restored.ClusterID)["admin"].EverWrong, w.hsm.Users(id)["admin"].EverWrong)
}

func TestADestinationOfBackupsCannotBeDisconnected(t *testing.T) {
	w := newWorld(t)
	w.connectOregon()
	w.active("backups: {copyTo: oregon}")
	w.contains(w.muster(1, "disconnect", "aws", "oregon"), string(payments)+" still uses")
}
