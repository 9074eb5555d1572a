package cloudformation_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2/types"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	simulated "github.com/muster/muster/scripts/internal/sim/cloudhsm"
)

const (
	payments = "cloudhsm.Cluster/payments"
	grown    = "  hsmCount: 4\n  backupRetentionDays: 7\n"
)

// silent is the cluster's document without hsmCount.
func (w *world) silent() string { return strings.Replace(w.hsmCluster(""), "  hsmCount: 1\n", "", 1) }

// activeCluster is a stack with an ACTIVE cluster that has gone through some
// properties, and ends with a document that says nothing of HSMs or backups.
func activeCluster(t *testing.T, through ...string) *stackResource {
	t.Parallel()
	r := newWorld(t, func(o *sandbox.Options) { o.CloudHSM.Durations = simulated.Uniform(time.Nanosecond) }).inStack("app")
	r.succeeds(r.create(r.hsmCluster(fmt.Sprintf("  activation: {instanceId: %s}\n", r.Getenv("SANDBOX_INSTANCE_ID")))))
	for _, properties := range append(through, "") {
		r.succeeds(r.update(r.silent() + properties))
	}
	return r
}

func (w *world) wantCluster(hsms int, retentionDays string) simulated.Cluster {
	w.t.Helper()
	w.Settle()
	all := w.CloudHSM.Clusters()
	var got []string
	for _, c := range all {
		got = append(got, fmt.Sprint(c.State, " ", len(c.Hsms), " ", c.BackupRetentionPolicy.Value))
	}
	if want := fmt.Sprint("ACTIVE ", hsms, " ", retentionDays); len(got) != 1 || got[0] != want {
		w.t.Fatalf("the clusters' states, HSMs and days are %q, want %q", got, want)
	}
	return all[0]
}

func (w *world) wantNamed(stays string) {
	w.t.Helper()
	if message := w.AwaitOutcome(payments, events.ActionNeeded).Message; !strings.Contains(message, stays) {
		w.t.Errorf("Action Needed says %q, want %q", message, stays)
	}
}

func TestARollbackRestoresWhatTheUpdateChangedOfAnHsmCluster(t *testing.T) {
	r := activeCluster(t)
	theirs := &cloudhsmv2.TagResourceInput{ResourceId: new(r.wantCluster(1, "90").ID), TagList: []types.Tag{{Key: new("team"), Value: new("cards")}}}
	if _, err := cloudhsmv2.NewFromConfig(r.AWS()).TagResource(t.Context(), theirs); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		r.succeeds(r.update(r.silent() + grown + "  tags: {team: payments, new: tag}\n"))
		r.wantCluster(4, "7")

		r.succeeds(r.update(r.silent()))

		r.wantCluster(1, "90")
		if tags, drifted := r.Output(payments, "tagsAll"), r.Sweep().Drifted; tags != `{"team":"cards"}` || len(drifted) > 0 {
			t.Errorf("tags = %s, drifted = %v", tags, drifted)
		}
	}
}

func TestDroppingHsmCountInAnUpdateOfItsOwnChangesNothing(t *testing.T) {
	activeCluster(t, grown, grown+"  tags: {team: cards}\n").wantCluster(4, "7")
}

func TestARollbackParksAClusterAgain(t *testing.T) {
	r := activeCluster(t, "  hsmCount: 0\n")
	r.succeeds(r.update(r.silent() + grown))
	r.succeeds(r.update(r.silent()))
	r.wantCluster(0, "90")
}

func TestARollbackKeepsTheHsmsThatAloneHoldTheKeys(t *testing.T) {
	r := activeCluster(t, "  hsmCount: 0\n")
	r.succeeds(r.update(r.silent() + grown))
	for _, b := range r.CloudHSM.Backups() {
		if _, err := cloudhsmv2.NewFromConfig(r.AWS()).DeleteBackup(t.Context(), &cloudhsmv2.DeleteBackupInput{BackupId: &b.ID}); err != nil {
			t.Fatal(err)
		}
	}

	r.succeeds(r.update(r.silent()))

	r.wantCluster(4, "90")
	r.wantNamed("hsmCount stays 4, not 0")
}

func TestATemplateRevertedMuchLaterLosesNeitherServiceNorBackups(t *testing.T) {
	r := activeCluster(t, "  hsmCount: 0\n  backupRetentionDays: 7\n")
	r.succeeds(r.update(r.silent() + "  hsmCount: 2\n  backupRetentionDays: 30\n"))
	r.ShiftClock(10 * 24 * time.Hour)

	r.succeeds(r.update(r.silent()))

	r.wantCluster(2, "30")
	r.wantNamed("hsmCount stays 2, not 0")
	r.wantNamed("backupRetentionDays stays 30, not 7")
}

func TestARefusedCertificateFailsTheStackWhichRollsBack(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	offline := r.hsmCluster("  certificateAuthority: {offline: true}\n")
	waiting := r.succeeds(r.create(offline))
	certificate, anchor := signOffline(t, waiting.Data["clusterCertificates.clusterCsr"])
	r.CloudHSM.ReplaceHsm(waiting.Data["id"])

	for _, refused := range []string{certificate, anchor} {
		signed := fmt.Sprintf("  certificateAuthority: {offline: true, signedCertificate: %q, trustAnchor: %q}\n", refused, anchor)
		r.fails(r.update(r.hsmCluster(signed)), "signedCertificate is refused")
		r.succeeds(r.update(offline))
	}
}

func TestARenamedHsmClusterIsTakenOverAndSurvivesTheCleanUp(t *testing.T) {
	const destroy = "onDelete: destroy\n"
	r := activeCluster(t, destroy)
	before := r.succeeds(r.update(r.silent() + "  hsmCount: 2\n" + destroy))
	former := new(*r)

	after := r.succeeds(r.update(strings.Replace(r.silent(), "payments", "cards", 1) + "  hsmCount: 2\n" + destroy))
	former.succeeds(former.delete())

	r.wantCluster(2, "90")
	r.wantManaged("cards Ready")
	for _, output := range []string{"id", "trustAnchor", "adminPassword"} {
		if after.Data[output] != before.Data[output] || before.Data[output] == "" {
			t.Errorf("%s was %q, and is %q", output, before.Data[output], after.Data[output])
		}
	}
	if drifted := r.Sweep().Drifted; len(drifted) > 0 {
		t.Errorf("drifted = %v", drifted)
	}
}

func TestARenameOfAnHsmClusterRollsBackWithWhatItChanged(t *testing.T) {
	r := activeCluster(t)
	r.succeeds(r.update(strings.Replace(r.silent(), "payments", "cards", 1) + grown + "onDelete: destroy\n"))
	abandoned := new(*r)

	r.succeeds(r.update(r.silent()))
	abandoned.succeeds(abandoned.delete())

	r.wantCluster(1, "90")
	r.wantManaged("payments Ready")
}
