package cloudhsm

import (
	"time"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
)

type subject = provider.Subject[Spec, memory]

// memory is what AWS cannot tell again. It holds no secret.
type memory struct {
	// AdoptedMark is the mark, if any, that an imported cluster came with.
	AdoptedMark string `json:"adoptedMark,omitempty"`
	// TagKeys is the tags that Muster set and may therefore remove.
	TagKeys []string `json:"tagKeys,omitempty"`
	// Retagged says that an imported cluster has had its tags changed.
	Retagged bool `json:"retagged,omitempty"`
	// WasActive stays true once the cluster has been activated, whatever state AWS shows later.
	WasActive bool `json:"wasActive,omitempty"`
	// Refusal identifies AWS's answer to the last write, if it refused.
	Refusal string `json:"refusal,omitempty"`
	// Rereads counts the reads in a row that have missed the cluster, and DeleteExpected
	// says that it may be gone because it was deleted.
	Rereads        int  `json:"doubts,omitempty"`
	DeleteExpected bool `json:"leaving,omitempty"`
	// KeysAt says which backup holds the keys, for the message that ends a delete.
	KeysAt string `json:"keysAt,omitempty"`

	Scaling    scaling    `json:"scaling,omitzero"`
	Signing    signing    `json:"signing,omitzero"`
	Activation activation `json:"activation,omitzero"`
	Migration  migration  `json:"migration,omitzero"`
	Backup     lastBackup `json:"backup,omitzero"`
	Admin      credential `json:"admin,omitzero"`
	Copying    copying    `json:"copying,omitzero"`
	Restored   restored   `json:"restored,omitzero"`
	// Before is the cluster as the newest document found it. In a rollback, Undo is the
	// cluster as the document that is being undone found it.
	Before before `json:"before,omitzero"`
	Undo   before `json:"undo,omitzero"`
}

type lastBackup struct {
	// After is the time of the newest backup before the last HSM was removed.
	After time.Time `json:"after,omitzero"`
	// Rereads counts the reads that have missed a backup that is due.
	Rereads int `json:"doubts,omitempty"`
}

type scaling struct {
	// Expected is how many HSMs the last CreateHsm calls may have led to.
	Expected int `json:"expected,omitempty"`
	// Removing is the HSMs of the last DeleteHsm calls.
	Removing []string `json:"going,omitempty"`
	// Minimum is how many HSMs there should still be, and Rereads how many reads in a
	// row have shown fewer.
	Minimum int `json:"held,omitempty"`
	Rereads int `json:"doubts,omitempty"`
	// Failures counts the times that degraded HSMs were removed, and Failure is
	// AWS's message about the last.
	Failures int    `json:"failures,omitempty"`
	Failure  string `json:"failure,omitempty"`
	// ClosedZones holds AWS's refusal for each zone that had no HSM to give,
	// when the document asked for ClosedAt HSMs.
	ClosedZones map[string]string `json:"closedZones,omitempty"`
	ClosedAt    int               `json:"closedAt,omitempty"`
}

type signing struct {
	// CSR is kept because AWS drops it on initialization.
	CSR      string   `json:"csr,omitempty"`
	Identity Identity `json:"identity,omitempty"`
	Signer   string   `json:"signer,omitempty"`
	// Order is the ARN of a certificate that a private CA is issuing.
	Order string `json:"order,omitempty"`
	signed
	// Sent is set before InitializeCluster, and Accepted once it is known to have worked.
	Sent     bool `json:"sent,omitempty"`
	Accepted bool `json:"accepted,omitempty"`
	// Rereads counts the reads that have shown the cluster UNINITIALIZED since then.
	Rereads int `json:"doubts,omitempty"`
	// AnchorInputs is what anchorInputs gave when the anchor was last looked for and stored.
	AnchorInputs string `json:"kept,omitempty"`
}

type activation struct {
	dispatch
	Attempts int `json:"attempts,omitempty"`
	// Rereads counts the reads that have shown the cluster INITIALIZED since the command worked.
	Rereads int `json:"doubts,omitempty"`
	// Unlocked says that the password may carry the tag that lets an instance read it.
	Unlocked bool `json:"unlocked,omitempty"`
	// Password is the ARN of the secret, and Verified says that the HSM took it.
	Password string `json:"password,omitempty"`
	Verified bool   `json:"proven,omitempty"`
	// Doubtful says that the backup may have the secret's AWSPENDING password, and not its current one.
	Doubtful bool `json:"doubtful,omitempty"`
}

type migration struct {
	// Types is every type that the cluster has been at rest with.
	Types []string `json:"types,omitempty"`
	// Target is the type that Muster asked for, once AWS has begun to move to it.
	Target string `json:"target,omitempty"`
}

// observation is everything that a decision needs to have been read.
type observation struct {
	// Polled says that a run made this read, and can wait and read again. A list is read once.
	Polled bool
	// Cluster is nil when there is none.
	Cluster *cluster
	// Duplicates is the clusters that carry the resource's mark, when several do.
	Duplicates []string
	// Leftover is a cluster that an earlier resource at this address left behind.
	Leftover string
	// Backups is read only where needsBackups says so.
	Backups backups
	// Command is the activation command, when one was sent and can be seen.
	Command *command
	// Anchor and Password are the cluster's secrets, each nil unless Muster has stored it.
	Anchor, Password *secrets.State

	// AdminCommand is that of an errand for the admin, and Site is read when one is due.
	AdminCommand *command
	Site         *site
	// StoreAtRisk is a connected key store that would be left with too few HSMs.
	StoreAtRisk *keyStore
	// Destinations, and the secrets that they need, are read once the cluster may hold keys.
	Destinations []destination
	Stored       map[string]secrets.State
	// BadDestination says why a connection in copyTo cannot be one.
	BadDestination error

	// The rest is read only while the first HSM may be yet to come.

	// Source is the backup to restore, if AWS lists it.
	Source *backup
	// SourceFault says why restoreFrom gives none.
	SourceFault string
	// InstanceFault says why the activation instance cannot be used.
	InstanceFault error
	// Issuers is the certificate of the private CA that is to sign, with its chain.
	Issuers string
}
