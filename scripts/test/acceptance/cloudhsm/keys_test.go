package cloudhsm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	simulated "github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

func (w *world) pinned() (ids []string) {
	for _, b := range w.hsm.Backups() {
		if b.NeverExpires {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func TestTheLastBackupOfAParkedOrDestroyedClusterNeverExpires(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		w.reach(document("hsmCount: 1", activated), state.Ready)
		equal(w, "pinned while it runs", len(w.pinned()), 0)
		w.reach(document("hsmCount: 0"), state.Ready)
		parked := w.newestBackup()
		equal(w, "the parked cluster's is pinned", slices.Equal(w.pinned(), []string{parked}), true)

		w.did(w.api.ModifyBackupAttributes(w.Context(), &cloudhsmv2.ModifyBackupAttributesInput{BackupId: &parked, NeverExpires: new(false)}))
		w.sweep()
		equal(w, "pinned after a sweep", len(w.pinned()), 1)

		w.reach(document("hsmCount: 1")+destroy, state.Ready)
		w.remove(payments, "does not expire")
		equal(w, "the destroyed cluster's is pinned", slices.Equal(w.pinned(), []string{parked, w.newestBackup()}), true)
	})
}

// drifts sweeps, and checks that this finds the cluster to differ in path.
func (w *world) drifts(path string) {
	w.Helper()
	equal(w, "drifted", len(w.Sweep().Drifted), 1)
	w.Settle()
	equal(w, "drift", w.AwaitOutcome(payments, events.DriftDetected).Drift[0].Path, path)
}

func (w *world) deleteSecret(id string, force bool) {
	w.CallAWS("secretsmanager", "secretsmanager.DeleteSecret", map[string]any{"SecretId": id, "ForceDeleteWithoutRecovery": force})
}

func TestAParkedClusterWithNoBackupIsDriftAndGetsNoHsm(t *testing.T) {
	w := newWorld(t)
	w.reach(document("hsmCount: 1", activated), state.Ready)
	w.reach(document("hsmCount: 0"), state.Ready)
	last := w.deleteBackups()
	w.drifts("backup")
	w.await(payments, state.Drifted, "restore-backup --backup-id "+*last)

	w.reach(document("hsmCount: 1"), state.Failed, "no READY backup")
	equal(w, "HSMs", w.layout(), "")
	w.did(w.api.RestoreBackup(w.Context(), &cloudhsmv2.RestoreBackupInput{BackupId: last}))
	w.sweep()
	w.await(payments, state.Ready, "1 HSM")
}

func TestADeletedPasswordIsDriftUntilAPersonBringsItBack(t *testing.T) {
	w := newWorld(t)
	id := w.reach(document("hsmCount: 1", activated), state.Ready).ClusterID
	name := w.Local("muster/outputs/cloudhsm/" + sandbox.Account + "/" + id + "/admin-password")
	w.deleteSecret(name, false)
	w.drifts("adminPassword")
	w.contains(w.AwaitOutcome(payments, events.ActionNeeded).Message, "restore-secret --secret-id "+name)

	w.deleteSecret(name, true)
	w.retry()
	w.await(payments, state.Waiting, "store it again as the secret "+name)
	w.PutSecret(name, "fromTheSafe")
	w.sweep()
	equal(w, "password", w.Secret(w.await(payments, state.Ready).AdminPassword), "fromTheSafe")
}

func TestADeletedAnchorIsDriftAndIsStoredAgain(t *testing.T) {
	w := newWorld(t)
	outputs := w.reach(document("hsmCount: 1"), state.Ready)
	name := w.Local("muster/outputs/cloudhsm/" + sandbox.Account + "/" + outputs.ClusterID + "/trust-anchor.pem")
	for _, force := range []bool{false, true} {
		w.deleteSecret(name, force)
		w.ShiftClock(time.Minute)
		equal(w, "plan", w.plan(document("hsmCount: 1")).Change, provider.Update)
		equal(w, "clusters that a look-up finds", len(w.find(provider.Query{})), 1)
		w.drifts("trustAnchor")
		w.await(payments, state.Ready)
		equal(w, "anchor", w.Secret(name), outputs.TrustAnchor)
	}
}

func TestARestoreOfARestoreKeepsThePassword(t *testing.T) {
	w := newWorld(t)
	original := w.reach(document("hsmCount: 1", activated)+destroy, state.Ready)
	for range 3 {
		w.remove(payments)
		restored := w.reach(document("hsmCount: 1, sourceBackupIdentifier: "+w.newestBackup())+destroy, state.Ready)
		equal(w, "anchor and password", restored.TrustAnchor+w.Secret(restored.AdminPassword), original.TrustAnchor+w.Secret(original.AdminPassword))
	}
	w.deleteSecret(w.Output(payments, "adminPassword"), false)
	w.drifts("adminPassword")
}

func TestABackupThatCannotBeRestoredIsRefusedBeforeAnythingIsMade(t *testing.T) {
	w := worldWith(t, simulated.Unverified{})
	w.reach(document("hsmCount: 1", activated)+destroy, state.Ready)
	w.remove(payments)
	id, writes := w.newestBackup(), w.writes()
	refused := func(mode, backup, says string) {
		t.Helper()
		text := named("payments", "hsmType: hsm2m.medium, subnetIds: [subnet-0a1b2c3d], hsmCount: 1", "mode: "+mode, "sourceBackupIdentifier: "+backup)
		plan := w.plan(text)
		equal(w, "plan", plan.Change, provider.ChangeRefuse)
		w.contains(plan.Message, says)
		w.reach(text, state.Failed, says)
	}
	refused("FIPS", "backup-abcdefghijk", "is not in account")
	refused("NON_FIPS", id, "set mode: FIPS")
	w.deleteBackups()
	refused("FIPS", id, "restore-backup --backup-id "+id)
	equal(w, "writes", w.writes()-writes, 0)
}
