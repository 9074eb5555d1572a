package cloudhsm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
)

// connectPatience is three times the 20 minutes that KMS says a connection may take.
const connectPatience = time.Hour

// connectionErrors has the cause and the remedy of each error that KMS lists for a CloudHSM key store.
var connectionErrors = map[string]string{
	"CLUSTER_NOT_FOUND":                     "KMS cannot find the cluster. Restore its backup as a new cloudhsm.Cluster, and put that one's id in clusterId",
	"INSUFFICIENT_CLOUDHSM_HSMS":            "the cluster has no ACTIVE HSM. Set its hsmCount to 2 or more",
	"INSUFFICIENT_FREE_ADDRESSES_IN_SUBNET": "one of the cluster's subnets has no free address. KMS needs one in each, and better two",
	"INTERNAL_ERROR":                        "KMS had an error of its own",
	"INVALID_CREDENTIALS":                   "KMS does not have the password of kmsuser. Something else may be changing it",
	"NETWORK_ERRORS":                        "KMS cannot reach the HSMs. Check that the cluster's security group still lets its members talk on TCP 2223-2225, and the subnets' network ACLs",
	"SUBNET_NOT_FOUND":                      "one of the cluster's subnets has been deleted. Restore its backup as a new cloudhsm.Cluster, and put that one's id in clusterId",
	"USER_LOCKED_OUT":                       "kmsuser is locked after too many wrong logins. Stop whatever else logs in as kmsuser",
	"USER_LOGGED_IN":                        "something is logged in as kmsuser, so KMS cannot take it over. Log it out",
	"USER_NOT_FOUND":                        "kmsuser is missing from an HSM",
}

// needsNewPassword is true of the errors that making kmsuser again, with a password that KMS is told of, cures.
func needsNewPassword(code string) bool {
	return slices.Contains([]string{"INVALID_CREDENTIALS", "USER_LOCKED_OUT", "USER_NOT_FOUND"}, code)
}

func explainConnection(code string) string {
	return code + ": " + cmp.Or(connectionErrors[code], "see how to fix a connection failure in the KMS Developer Guide")
}

type storeSituation struct {
	*storeSubject
	storeObservation
	// store is nil when there is none.
	store *keyStore
	want  KeyStoreSpec
}

func (storeKind) Next(s *storeSubject, found storeObservation) provider.Decision {
	at, m := storeSituation{s, found, ownStore(s, found.Stores), KeyStoreSpec{ClusterID: found.ClusterID, Name: cmp.Or(s.Spec.Name, s.DefaultName)}}, &s.Memory
	if at.store != nil {
		if at.store.ClusterID == "" && !s.Deleting {
			return provider.Refuse("%s is an external key store, and has no CloudHSM cluster", at.store.ID)
		}
		if s.Imported {
			at.want.Name = cmp.Or(s.Spec.Name, at.store.Name)
		}
		if m.Misses, m.Ordered = 0, (KeyStoreSpec{}); s.Unconfirmed == StepConfigureKeyStore {
			s.Confirm()
		}
	}
	clusterID := m.Errand.User.ClusterID
	o, first := m.follow(s.Context, found.Command, found.Cluster)
	if ended := cmp.Or(o, m.Outcome); ended != nil && ended.Fault == "" && clusterID != "" {
		m.UserSetOn = clusterID
	}
	var d provider.Decision
	switch {
	case first != nil:
		d = wait("a script is under way for kmsuser").AfterUpkeep(*first)
	case s.Deleting:
		d = at.remove()
	case m.givesUp(o):
		d = provider.Refuse("cloudhsm-cli failed for kmsuser: %s. Put that right, then run muster retry", o.Fault)
	case at.store == nil:
		d = at.create()
	default:
		d = at.converge()
		if at.store.ClusterID != at.want.ClusterID && d.Action != provider.ActionRefuse {
			d.Notes = append(d.Notes, fmt.Sprintf("no key works while the key store moves, and keys newer than the backup of %s stop working until it moves back to %s", at.want.ClusterID, at.store.ClusterID))
		}
	}
	if !s.Deleting {
		d.Diff = at.differences()
		m.Kept, m.Cut = "", false
	}
	if at.store != nil && (!s.Deleting || s.Import == "") {
		s.ID, d.Outputs = at.store.ID, at.store.outputs()
	}
	if !s.Deleting && at.want.ClusterID != "" {
		d.Claims = []provider.Claim{{Key: "kmsuser " + at.want.ClusterID, Label: "the kmsuser of " + at.want.ClusterID}}
	}
	return m.remember(s.Context, d)
}

func (at storeSituation) differences() (found []events.Difference) {
	switch {
	case at.store == nil && at.ID != "":
		return []events.Difference{diff.Missing()}
	case at.store == nil:
		return diff.Report(diff.Compare(diff.Tree(at.want), nil, nil))
	}
	state := at.store.State
	if state == storeFailed {
		state += " (" + explainConnection(at.store.Error) + ")"
	}
	for _, field := range [][3]string{{"clusterId", at.want.ClusterID, at.store.ClusterID}, {"name", at.want.Name, at.store.Name}, {"connectionState", storeConnected, state}} {
		if field[1] != field[2] {
			found = append(found, diff.Of(field[0], field[1], field[2]))
		}
	}
	return found
}

// isGone believes a key store's absence only once reads agree on it.
func (at storeSituation) isGone() bool {
	return at.ID == "" || !readsAgain(at.Purpose == provider.ForRun, &at.Memory.Misses, staleSpan)
}

func (at storeSituation) create() provider.Decision {
	m := &at.Memory
	rival := at.Stores.find(func(s keyStore) bool { return s.ClusterID == at.want.ClusterID || s.Name == at.want.Name })
	switch {
	case at.Unconfirmed == StepConfigureKeyStore || !at.isGone():
		return wait("waiting for KMS to list the key store")
	case at.Import != "":
		return provider.Refuse("there is no key store %s; list what exists with: muster import %s", at.Import, declared.KeyStoreKind)
	case rival != nil && rival.ClusterID == at.want.ClusterID:
		return provider.Refuse("cluster %s already has the key store %s; take it up with import: %s", at.want.ClusterID, rival.Name, rival.ID)
	case rival != nil:
		return provider.Refuse("key store %s already has the name %s; set another name. To move that one to this cluster, take it up with import: %[1]s", rival.ID, rival.Name)
	}
	if d := at.prepareCluster(); d != nil {
		return *d
	}
	// KMS deletes only a key store with no keys, so nothing is hidden by making another.
	m.Ordered = at.want
	return provider.Act(StepConfigureKeyStore, "creating the key store").With(storeSettings{at.want.Name, at.want.ClusterID, true, true}).Once(readLag)
}

// prepareCluster has the cluster fit for KMS, and its kmsuser given the stored password.
func (at storeSituation) prepareCluster() *provider.Decision {
	m, clusterID := &at.Memory, at.want.ClusterID
	if m.UserSetOn == clusterID {
		return nil
	}
	if d := at.obstacle(at.Context, taskSet, &m.Rereads); d != nil {
		return d
	}
	if active := at.Cluster.Hsms.in(stateActive); active[0].Zone == active[len(active)-1].Zone {
		return new(provider.Refuse("KMS needs ACTIVE HSMs in two zones, and cluster %s has them only in %s; give it an hsmCount of 2 or more, and subnets in two zones", clusterID, active[0].Zone))
	}
	e := at.errand(taskSet, hsmUser{clusterID, declared.KMSUser, declared.RoleCryptoUser})
	e.Change = true
	return new(m.plan(at.Context, e, "setting up kmsuser"))
}

func (at storeSituation) converge() provider.Decision {
	m, store := &at.Memory, at.store
	moving := store.ClusterID != at.want.ClusterID
	switch {
	case store.State == storeConnecting || store.State == storeDisconnecting:
		return wait("key store %s is %s, which can take 20 minutes", store.ID, store.State).UpTo(connectPatience)
	case moving:
		return at.move()
	case store.State == storeFailed:
		return at.afterFailure()
	case store.State == storeDisconnected && m.Reset:
		return *cmp.Or(at.prepareCluster(), new(at.configure(true, "telling KMS the password of kmsuser")))
	case store.Name != at.want.Name:
		return at.configure(false, "renaming the key store")
	case store.State == storeDisconnected:
		return provider.Act(StepConnectKeyStore, "connecting the key store")
	case store.State != storeConnected:
		return provider.Refuse("key store %s is %s; look at it in the KMS console", store.ID, store.State)
	}
	m.Connects, m.Reset, m.UserSetOn = 0, false, ""
	d := provider.Done(fmt.Sprintf("key store %s is connected to %s", store.ID, store.ClusterID))
	if at.Cluster == nil || len(at.Cluster.Hsms.serving()) == 0 {
		// KMS goes on saying CONNECTED.
		d = d.Warn("NoHsm", fmt.Sprintf("Cluster %s is gone or has no HSM, so no key of key store %s works. Add HSMs, or restore its backup and put the new id in clusterId.", store.ClusterID, store.ID))
	}
	return d
}

func (at storeSituation) configure(withPassword bool, message string) provider.Decision {
	settings := storeSettings{ClusterID: at.want.ClusterID, WithPassword: withPassword}
	if at.store.Name != at.want.Name {
		settings.Name = at.want.Name
	}
	return provider.Act(StepConfigureKeyStore, message).With(settings)
}

// move has all ready on the new cluster before the keys go out of use.
func (at storeSituation) move() provider.Decision {
	if at.Former != nil && at.Cluster != nil && !sameCertificate(at.Former.Certificates.ClusterCertificate, at.Cluster.Certificates.ClusterCertificate) {
		return provider.Refuse("cluster %s was not restored from a backup of %s, so it has none of this key store's keys; put clusterId back", at.want.ClusterID, at.store.ClusterID)
	}
	if d := at.prepareCluster(); d != nil {
		return *d
	}
	if at.store.State != storeDisconnected {
		return provider.Act(StepDisconnectKeyStore, "disconnecting the key store, whose keys cannot be used until it has moved")
	}
	return at.configure(true, "moving the key store to "+at.want.ClusterID)
}

// afterFailure tries once, and once more if a new password may help. KMS takes no new try before a disconnection.
func (at storeSituation) afterFailure() provider.Decision {
	m, code := &at.Memory, at.store.Error
	if m.Connects > 1 || m.Connects > 0 && !needsNewPassword(code) {
		m.Connects = 0
		return provider.Refuse("key store %s failed to connect with %s; then run muster retry", at.store.ID, explainConnection(code))
	}
	m.Reset = needsNewPassword(code)
	return provider.Act(StepDisconnectKeyStore, "disconnecting the key store, to try again after "+code)
}

func (at storeSituation) remove() provider.Decision {
	m, store := &at.Memory, at.store
	switch {
	case store == nil && (at.Unconfirmed == StepConfigureKeyStore || !m.Cut && !at.isGone()):
		return wait("making sure that the key store is gone")
	case store == nil || at.ID == "" && at.Import != "":
		return provider.Done("there is no key store of Muster's. kmsuser stays in the cluster, if it was made")
	case !at.Destroys(true):
		return provider.Retain(fmt.Sprintf("key store %s is retained, and is %s", store.ID, store.State))
	case store.State == storeDisconnecting:
		return wait("key store %s is %s", store.ID, store.State)
	case m.Kept != "" && m.Cut && store.State == storeDisconnected:
		return provider.Act(StepConnectKeyStore, "connecting the key store again, as it holds a key")
	case m.Kept != "":
		return provider.Retain(fmt.Sprintf("key store %s is retained, as %s. It is %s, and its cluster goes on billing", store.ID, m.Kept, store.State))
	}
	return provider.Act(StepDeleteKeyStore, "deleting the key store, unless it holds keys").With(store.State)
}
