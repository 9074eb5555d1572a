package cloudhsm_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2/types"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/cloudhsm"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

func (w *world) find(query provider.Query) []provider.External {
	w.Helper()
	out := w.Inspect("cloudhsm", apiv1.Inspection{Find: &apiv1.FindRequest{Kind: cloudhsm.KindName, Query: query}})
	equal(w, "error", out.Error, "")
	return out.Found
}

// adopt imports a cluster as muster import prints it, and checks that this changes nothing.
func (w *world) adopt(id string) cloudhsm.Outputs {
	w.Helper()
	text := fmt.Sprintf("kind: cloudhsm.Cluster\nname: payments\nimport: %s\nspec: %s", id, w.find(provider.Query{ID: id})[0].Spec)
	writes := w.writes()
	outputs := w.reach(text, state.Ready)
	equal(w, "writes by the import", w.writes()-writes, 0)
	equal(w, "plan", w.plan(text).Change, provider.NoChange)
	return outputs
}

func TestAClusterIsImportedInAnyStateWithoutAWrite(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		made, err := w.api.CreateCluster(w.Context(), &cloudhsmv2.CreateClusterInput{
			HsmType: new("hsm2m.medium"), Mode: "NON_FIPS", SubnetIds: w.hsm.Subnets, TagList: []types.Tag{{Key: new("team"), Value: new("cards")}},
		})
		w.must(err)
		id := *made.Cluster.ClusterId
		w.pass()
		w.did(w.api.CreateHsm(w.Context(), &cloudhsmv2.CreateHsmInput{ClusterId: &id, AvailabilityZone: new(sandbox.Region + "c")}))
		w.pass()
		outputs := w.adopt(id)
		equal(w, "state", outputs.ClusterState, "UNINITIALIZED")
		equal(w, "retained", w.remove(payments, "imported").Retained, id)

		certificate, anchor := w.openSSL(outputs.ClusterCertificates.ClusterCsr, "3652")
		anchor = anchor[strings.Index(anchor, "-----BEGIN"):]
		w.did(w.api.InitializeCluster(w.Context(), &cloudhsmv2.InitializeClusterInput{ClusterId: &id, SignedCert: &certificate, TrustAnchor: &anchor}))
		w.pass()
		outputs = w.adopt(id)
		equal(w, "state, identity and anchor", outputs.ClusterState+string(outputs.Identity)+outputs.TrustAnchor, "INITIALIZEDunchecked")

		imported := func(properties ...string) string { return named("payments", properties...) + "\nimport: " + id }
		w.reach(imported(activated), state.Failed, "certificateAuthority.trustAnchor")
		w.checkChain(w.reach(imported(activated, "certificateAuthority: {trustAnchor: "+quoted(anchor)+"}"), state.Ready, "ACTIVE"))
		w.reach(imported("certificateAuthority: {trustAnchor: "+quoted(certificate)+"}"), state.Failed, "did not issue")
		w.remove(payments)

		w.hsm.MakeLegacy(id)
		equal(w, "anchor, stored earlier", w.adopt(id).TrustAnchor, anchor)
		tags := w.reach(imported("tags: {team: payments}"), state.Ready).TagsAll
		equal(w, "tags after a change", string(encode.JSON(tags)), `{"owner":"platform","team":"payments"}`)
	}, func(o *sandbox.Options) {
		o.FunctionEnv = map[string]string{functions.EnvDefaultTags: `{"owner":"platform"}`}
	})
}

func TestLookUpsSelectAndWriteNothing(t *testing.T) {
	w := newWorld(t)
	want := w.reach(document("hsmCount: 1, tags: {team: cards}"), state.Ready)
	w.reach(strings.Replace(document(), "payments", "second", 1), state.Ready)
	writes := w.writes()
	for _, selector := range []string{"clusterId: " + want.ClusterID, "clusterState: initialized", "tags: {team: cards}"} {
		got := w.reach(named("found", selector)+"\nreadOnly: true", state.Ready)
		equal(w, selector, got.ClusterID+got.TrustAnchor, want.ClusterID+want.TrustAnchor)
	}
	w.sweep()
	w.await("cloudhsm.Cluster/found", state.Ready)
	w.reach(named("both", "vpcId: "+want.VpcID)+"\nreadOnly: true", state.Failed, want.ClusterID, "payments", "second")
	w.reach(named("absent")+"\nimport: cluster-abcdefghijk", state.Failed, "there is no cluster")
	w.reach(named("twice")+"\nimport: "+want.ClusterID, state.Failed, string(payments))
	w.remove("cloudhsm.Cluster/twice")
	w.remove("cloudhsm.Cluster/found")
	equal(w, "more writes", w.writes()-writes, 0)
}

func (w *world) connectIreland() {
	w.Connect(connection.Connection{System: connection.AWS, Name: "ireland", Settings: connection.Settings{Region: "eu-west-1"}}, connection.Credentials{})
}

func TestARestoreSignsNothingAndFindsTheOriginalAnchorAndPassword(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		csr := w.reach(document(offline), state.Waiting).ClusterCertificates.ClusterCsr
		original := w.reach(document(w.signWithOpenSSL(csr, "3652"), activated)+destroy, state.Ready)
		w.remove(payments)

		backups := w.hsm.Backups()
		w.did(w.api.CopyBackupToRegion(w.Context(), &cloudhsmv2.CopyBackupToRegionInput{BackupId: &backups[0].ID, DestinationRegion: new("eu-west-1")}))
		w.pass()
		w.connectIreland()
		copied := w.hsm.Backups()[len(backups)].ID

		restored := w.reach(document("hsmCount: 2, sourceBackupIdentifier: "+copied, activated)+"\nconnection: ireland", state.Ready, "ACTIVE with 2 HSMs")
		w.checkChain(restored)
		equal(w, "anchor and password", restored.TrustAnchor+w.Secret(restored.AdminPassword), original.TrustAnchor+w.Secret(original.AdminPassword))
		equal(w, "zone", restored.Hsms[0].Zone, "eu-west-1a")
		equal(w, "initializations", w.landed("InitializeCluster"), 1)
		equal(w, "commands", len(w.hsm.SSM.Commands()), 1)
		equal(w, "retained", w.remove(payments).Retained, restored.ClusterID)

		// With no HSM it has no backup of its own, and the one it came from counts.
		w.reach(document("sourceBackupIdentifier: "+backups[0].ID)+destroy, state.Ready)
		w.remove(payments, backups[0].ID)
	})
}

func TestMigrationsGoForwardOnly(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		id := w.reach(document("hsmCount: 1", activated), state.Ready).ClusterID
		w.remove(payments)
		w.hsm.MakeLegacy(id)
		w.adopt(id)
		ofType := func(hsmType string) string {
			return named("payments", "hsmCount: 1, hsmType: "+hsmType) + "\nimport: " + id + repair
		}
		w.reach(ofType("hsm1.medium"), state.Ready)

		w.hsm.ForceMigration(id)
		w.sweep()
		w.pass()
		w.sweep()
		w.contains(w.AwaitOutcome(payments, events.ActionNeeded).Message, "set hsmType to hsm2m.medium")
		w.retry()
		w.await(payments, state.Ready)
		equal(w, "ModifyCluster calls", w.Faults.On("cloudhsm", "ModifyCluster").Count(), 0)

		w.hsm.MakeLegacy(id)
		started := w.Faults.On("cloudhsm", "ModifyCluster").HoldReply()
		w.Apply(ofType("hsm2m.medium"))
		w.Reach(started)
		w.hsm.RollBack(id)
		started.Release()
		w.await(payments, state.Failed, "AWS rolled back")
		equal(w, "ModifyCluster calls", w.landed("ModifyCluster"), 1)

		w.retry()
		w.await(payments, state.Ready)
		equal(w, "type of the HSM", w.cluster().Hsms[0].HsmType, "hsm2m.medium")
		w.reach(ofType("hsm1.medium"), state.Failed, "rolling back would lose")
		equal(w, "ModifyCluster calls", w.landed("ModifyCluster"), 2)
	}, func(o *sandbox.Options) { o.CloudHSM.Durations.MigrateHsm = 5 * time.Second })
}
