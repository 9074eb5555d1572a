package cloudhsm_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	simulated "github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const (
	store    resource.Address = "cloudhsm.KeyStore/payments"
	keyStore                  = "kind: cloudhsm.KeyStore\nname: payments\nspec: {" + inPayments + "}"
	next                      = "\n---\n"
)

func (w *world) kms() *kms.Client { return kms.NewFromConfig(w.AWS()) }

func (w *world) makeKey() *string {
	w.Helper()
	out, err := w.kms().CreateKey(w.Context(), &kms.CreateKeyInput{Origin: types.OriginTypeAwsCloudhsm, CustomKeyStoreId: new(w.Output(store, "customKeyStoreId"))})
	w.must(err)
	return out.KeyMetadata.KeyId
}

func (w *world) use(key *string) {
	w.Helper()
	w.did(w.kms().Encrypt(w.Context(), &kms.EncryptInput{KeyId: key, Plaintext: []byte("4111")}))
}

func (w *world) disconnect() {
	w.Helper()
	w.did(w.kms().DisconnectCustomKeyStore(w.Context(), &kms.DisconnectCustomKeyStoreInput{CustomKeyStoreId: &w.hsm.KMS.Stores()[0].ID}))
}

func (w *world) connectedStore() {
	w.Helper()
	w.reach(document("hsmCount: 2", activated), state.Ready)
	w.reach(keyStore, state.Ready, "connected")
}

func TestFromNothingToAUsableKeyAndThreeUsersWithNoManualStep(t *testing.T) {
	onBothInstances(t, func(w *world) {
		w.Apply(keyStore + next + user("tokenizer", "readers: "+quoted(reader)) + next + user("Card-Issuer") + next + user("officer", "role: admin") + next + document("hsmCount: 2", activated))
		w.await(store, state.Ready)
		for name, username := range map[string]string{"tokenizer": "tokenizer", "Card-Issuer": "card_issuer", "officer": "officer"} {
			address := resource.AddressOf("cloudhsm.User", name)
			w.await(address, state.Ready)
			equal(w, "username", w.Output(address, "username"), username)
			w.works(address, username)
		}
		equal(w, "connectionState", w.Output(store, "connectionState"), "CONNECTED")
		w.use(w.makeKey())
		users := w.hsm.Users(w.cluster().ID)
		equal(w, "roles", users["officer"].Role+" "+users["kmsuser"].Role, "admin crypto-user")
		equal(w, "wrong logins", users["admin"].EverWrong+users["kmsuser"].EverWrong, 0)
		w.checkNothingLent()
		equal(w, "drifted", len(w.Sweep().Drifted), 0)
		equal(w, "plan", w.plan(keyStore).Change, provider.NoChange)
	}, slow)
}

func TestAConnectedKeyStoreKeepsItsHSMsAndOneWithKeysIsRetained(t *testing.T) {
	w := newWorld(t)
	w.connectedStore()
	key, id := w.makeKey(), w.Output(store, "id")
	w.remove(store, "retained", "holds the key "+*key)
	w.use(key)

	equal(w, "plan", w.plan(document("hsmCount: 0")).Change, provider.ChangeRefuse)
	for _, count := range []string{"hsmCount: 0", "hsmCount: 1"} {
		w.reach(document(count, activated)+destroy, state.Failed, "key store payments is connected", id)
	}
	w.Delete(payments)
	w.AwaitRecord(payments, func(r *state.Record) bool { return r.Deleting && r.Status() == state.Failed })
	equal(w, "HSMs", w.layout(), "ab")

	w.disconnect()
	w.retry()
	w.Await(payments, state.Deleted)
}

func TestADisconnectionIsDriftAndIsMendedWhateverBecameOfThePassword(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		w.connectedStore()
		key := w.makeKey()
		w.disconnect()
		w.sweep()
		w.await(store, state.Drifted, "connectionState")
		w.reach(keyStore, state.Ready)
		w.use(key)

		w.disconnect()
		w.hsm.EditUser(w.cluster().ID, "kmsuser", func(u *simulated.User) { u.WrongLogins = 6 })
		w.reach(keyStore+repair, state.Ready)
		w.use(key)
	})
}

func TestEachConnectionErrorIsExplainedAndAnEmptyKeyStoreIsDeleted(t *testing.T) {
	w := newWorld(t)
	w.reach(document("hsmCount: 1", activated), state.Ready)
	w.reach(keyStore, state.Failed, "two zones")
	w.reach(document("hsmCount: 2", activated), state.Ready)
	for code, says := range map[string]string{"NETWORK_ERRORS": "2223-2225", "USER_LOGGED_IN": "Log it out", "INSUFFICIENT_FREE_ADDRESSES_IN_SUBNET": "free address"} {
		w.hsm.KMS.FailNextConnection(code)
		w.reach(keyStore, state.Failed, code, says, "muster retry")
	}
	w.muster(0, "retry", string(store))
	id := w.Output(store, "id")
	w.muster(0, "release", string(store))
	w.reach(keyStore, state.Failed, "import: "+id)
	w.contains(w.muster(0, "import", "cloudhsm.KeyStore"), "import: "+id)
	w.reach("kind: cloudhsm.KeyStore\nname: payments\nspec: {name: cards, "+inPayments+"}\nimport: "+id+destroy, state.Ready)
	equal(w, "name", w.hsm.KMS.Stores()[0].Name, "cards")
	w.remove(store)
	equal(w, "key stores", len(w.hsm.KMS.Stores()), 0)
}

func TestAKeyMadeDuringTheDeleteHasTheKeyStoreConnectedAgain(t *testing.T) {
	w := worldWith(t, documented)
	w.connectedStore()
	cut := w.Faults.On("kms", "DisconnectCustomKeyStore").Hold()
	w.Delete(store)
	w.Reach(cut)
	key := w.makeKey()
	cut.Release()
	w.Await(store, state.Deleted)
	w.use(key)
}

func TestAKeyStoreMovesOnlyToAClusterThatHasItsKeys(t *testing.T) {
	w := newWorld(t, slow)
	w.connectedStore()
	key := w.makeKey()
	w.hsm.TakeBackup(w.cluster().ID)
	w.pass()
	newer := w.makeKey()
	const like = "hsmType: hsm2m.medium, mode: FIPS, subnetIds: [subnet-0a1b2c3d, subnet-0e4f5a6b], hsmCount: 2"
	on := func(name string) string {
		return "kind: cloudhsm.KeyStore\nname: payments\nspec: {clusterId: {fromResource: cloudhsm.Cluster/" + name + ", output: id}}"
	}
	w.reach(named("other", like, activated), state.Ready)
	w.reach(on("other"), state.Failed, "none of this key store's keys")
	w.use(key)

	restored := w.reach(named("again", like, activated, "restoreFrom: {cluster: cloudhsm.Cluster/payments}"), state.Ready)
	w.contains(strings.Join(w.plan(on("again")).Notes, " "), "keys newer than the backup")
	w.reach(on("again"), state.Ready, restored.ClusterID)
	w.use(key)
	_, err := w.kms().Encrypt(w.Context(), &kms.EncryptInput{KeyId: newer, Plaintext: []byte("4111")})
	equal(w, "a key newer than the backup is refused", err != nil, true)
}
