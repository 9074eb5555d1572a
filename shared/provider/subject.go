package provider

import (
	"context"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/secrets"
)

// Subject is a resource as its kind sees it.
type Subject[Spec, Memory any] struct {
	*Context
	// Spec has its references resolved. In a delete, those that never were are
	// left out.
	Spec Spec
	// Memory is the kind's own, and holds no secret. Later releases must open it.
	Memory Memory
}

// Purpose is why a subject is being looked at.
type Purpose string

// The purposes.
const (
	ForRun   Purpose = "run"
	ForPlan  Purpose = "plan"
	ForSweep Purpose = "sweep"
)

// Mark goes into the create call, so that the object can be found after a crash.
type Mark struct {
	Deployment string           `json:"deployment"`
	Address    resource.Address `json:"address"`
	// Nonce is 20 lower-case letters and digits, so it fits any label or tag. It
	// alone tells whether an object is this resource's.
	Nonce string `json:"nonce"`
}

// The keys that carry a Mark: its nonce, and its Holder as free text.
const (
	MarkKey   = "muster.dev/mark"
	HolderKey = "muster.dev/holder"
)

// Holder says for people whose object it is.
func (m Mark) Holder() string { return m.Deployment + ":" + string(m.Address) }

// Context is the part of a subject that is the same for every kind.
type Context struct {
	Address resource.Address
	// DefaultName is that of the address, or the one that the object had before movedFrom.
	DefaultName string
	// StoredAs is Address, but in the plan of a move: there it is the old address.
	StoredAs   resource.Address
	Connection connection.Connection
	Purpose    Purpose
	Mark       Mark
	// ID is the remote id: empty until the kind sets it, and the output id.
	ID string
	// Import is the remote id to adopt. It always equals the one first adopted.
	Import string
	// Imported stays true when import is later dropped from the document.
	Imported bool
	// AlreadySent is true in the look that adopts an object, if the document says that the object holds
	// its unreadable values. The kind then remembers their Stamps as sent.
	AlreadySent bool
	Deleting    bool
	OnDelete    resource.OnDelete
	// ClusterGone, in a delete, says that the cluster which the object is for no longer exists. Nothing
	// that runs there is at stake, and nothing there is to be waited for.
	ClusterGone bool
	// Rotations counts the requests of muster rotate. A kind remembers the count that its credentials were
	// made at, and offers new ones WithUpkeep while that is lower.
	Rotations int64
	// Allow names the consequences that the document allows. See IsHeld.
	Allow []string
	Allowances
	// Guards names the connection if it has approvers.
	Guards []string
	// ShareWith, AskedBy, OnDrift and Team are for a kind that has members to pass on.
	ShareWith, AskedBy []string
	OnDrift            resource.OnDrift
	Team               string
	// Focus, for such a kind, names the clusters that a run is about. It is nil if that is all of them.
	Focus []string
	// Tenant is set in a look at a team's resource. The kind must keep it to the team's own objects.
	Tenant *Tenant
	// Declared reports whether any resource holds, imports or is making an object of the same
	// server. Nonce is that of the object's mark, if it has one. It is set in a look.
	Declared func(ctx context.Context, kind, id, nonce string) (bool, error)
	// Generation counts the documents that the address has had.
	Generation int64
	// Rollback is true while a stack goes back to the document that stood before
	// its last Update. What that Update changed is to be restored, also where this
	// document is silent. What cannot safely be restored goes in Decision.Warning.
	Rollback bool
	// UndoneAt, with Rollback, is when that Update was asked for. It may be zero.
	UndoneAt time.Time
	// Settled is true when this very document has been Ready before, so that a
	// difference is drift and not a request.
	Settled bool
	// KeepDrift says that drift is reported and not repaired. It is for Choose and
	// NeedsForecast; kinds do not read it.
	KeepDrift bool
	// Unconfirmed names the step marked Once whose effect may be yet to show.
	Unconfirmed string
	// Now is for dates, such as a token's expiry. Waits are not measured by it.
	Now time.Time

	// The rest is between the core and this type's methods.
	Vault *secrets.Vault
	// SecretVersions holds the version of each secret that the spec names.
	SecretVersions             map[string]string
	InStack, Confirmed, Marked bool
}

// SawMark says that the object carries the Mark. That is how a server is
// recognised at a new address.
func (c *Context) SawMark() { c.Marked = true }

// Confirm tells the run that the effect of the last step marked Once is now
// visible. Until then, or until that step's lag has been waited out, the run
// takes no other step and does not end.
func (c *Context) Confirm() { c.Confirmed = true }

// Destroys applies onDelete. Harmless says that nothing else goes with the object.
func (c *Context) Destroys(harmless bool) bool {
	return c.OnDelete == resource.Destroy || c.OnDelete == "" && harmless && !c.Imported
}

// ReadSecret gives the value of a secret field. Only steps have the right to.
func (c *Context) ReadSecret(ctx context.Context, ref resource.Secret) (string, error) {
	value, err := c.Vault.Read(ctx, ref)
	if err != nil {
		return "", err
	}
	c.SecretVersions[ref.FromSecret] = value.Version
	return value.Text, nil
}
