package rancher

import (
	"slices"
	"time"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

type subject = provider.Subject[api.Object, memory]

// memory is what Muster keeps about a Rancher resource from one step to the next.
// It is stored, so its JSON names must not change.
type memory struct {
	owned
	// PendingCreates says where to look for objects whose create may have lost its reply.
	PendingCreates []search `json:"sought,omitempty"`
	// CreateRefused is true if Rancher turned the last create down, so that it made nothing.
	CreateRefused bool `json:"refused,omitempty"`
	// Name is the default of spec.name once the address has been renamed to match the object.
	Name string `json:"name,omitempty"`
	// AwaitingRead is true from a create's answer until a read shows the object.
	AwaitingRead bool `json:"unseen,omitempty"`
	// Replaced holds the objects that this one has replaced, until they are deleted.
	Replaced []owned `json:"replaced,omitempty"`
	// Vanished is true while the object is missing, so that the next one is not taken for
	// a replacement: by then someone else's object may have the old id.
	Vanished bool `json:"vanished,omitempty"`
	// Deleted is true once Muster's own delete may have gone through.
	Deleted bool `json:"deleted,omitempty"`
	// Preexisting marks a builtIn object. A delete gives it back its OriginalValue.
	Preexisting   bool `json:"borrowed,omitempty"`
	OriginalValue any  `json:"before,omitempty"`

	// Set is what documents have set, so that dropping a field clears it.
	Set diff.Outline `json:"set,omitempty"`
	// Asked holds the last value sent of each property that cannot be read back.
	Asked api.Object `json:"asked,omitempty"`
	// Stamps holds, for each property with secrets, the versions last sent.
	Stamps provider.Stamps `json:"stamps,omitempty"`
	// Fingerprints holds the fingerprint of each secret that the server gives back.
	Fingerprints map[string]string `json:"prints,omitempty"`
	// DefaultsSent is true once an auth config stores the defaults that it shows.
	DefaultsSent bool `json:"defaultsSent,omitempty"`
	// PasswordChangeAsked is true once a user has had the mustChangePassword that the document sets.
	PasswordChangeAsked bool `json:"passwordChangeAsked,omitempty"`
	// ExclusiveSince is the generation that turned exclusiveBindings on.
	ExclusiveSince int64 `json:"exclusiveSince,omitempty"`
	// LastMachineUpdate is what the last update did to machines, which a stack's rollback may undo.
	LastMachineUpdate machineUpdate `json:"built,omitzero"`

	// SecretOutputs maps each secret output that may exist to its ARN, once that is known.
	SecretOutputs map[string]string `json:"stored,omitempty"`
	Token         storedToken       `json:"token,omitzero"`
	// TokenHolders are the ids of the users for whom a CustomUserToken may have made tokens.
	TokenHolders []string `json:"tokenHolders,omitempty"`
	// ClientSecretDigest tells which secret of an OIDC client was stored.
	ClientSecretDigest string `json:"clientSecret,omitempty"`
	// ReadyLooks counts the looks in a row in which a ClusterSync found its cluster ready.
	ReadyLooks int `json:"readyLooks,omitempty"`
	// ManifestDigest is the digest of the manifest URL that was stored.
	ManifestDigest string `json:"manifest,omitempty"`
	// ProjectWaits counts the waits for the projects of a cluster that has no access.
	ProjectWaits int `json:"projectLooks,omitempty"`
	// Agent is the install that a cluster is waiting on. Access is what a delete must release in EKS.
	Agent  install      `json:"agent,omitzero"`
	Access *kube.Access `json:"access,omitempty"`

	// Adopted holds the stamps of the values that a release had when it was imported with alreadySent.
	Adopted *adoptedRelease `json:"adopted,omitempty"`
	// Operation is the last run of Helm, and OperationDigest tells which request it served.
	Operation       place  `json:"operation,omitzero"`
	OperationDigest string `json:"request,omitempty"`
}

// owned names an object. The UID tells it from a later one with its name.
type owned struct {
	Place place  `json:"place,omitzero"`
	UID   string `json:"uid,omitempty"`
}

func (m memory) hasReplaced(at place) bool {
	return slices.ContainsFunc(m.Replaced, func(old owned) bool { return old.Place == at })
}

// search is a list call that would show a new object.
type search struct {
	In     place             `json:"in"`
	Filter map[string]string `json:"filter"`
}

// storedToken is the token that a resource's secret outputs hold.
type storedToken struct {
	ID string `json:"id,omitempty"`
	// RequestDigest is the digest of what was asked for.
	RequestDigest string    `json:"order,omitempty"`
	Created       time.Time `json:"created,omitzero"`
	Expires       time.Time `json:"expires,omitzero"`
	// Rotations is the count of requests that it was made at.
	Rotations int64 `json:"rotations,omitempty"`
	// Issuing is set before a token is made, and cleared once one is stored. Meanwhile
	// the outputs may hold a newer token than ID, so none is revoked.
	Issuing bool `json:"issuing,omitempty"`
}

type install struct {
	Stamp string    `json:"stamp"`
	At    time.Time `json:"at"`
}

// takeOwnership makes an object the resource's own, and queues any earlier one for deletion.
func takeOwnership(s *subject, at place, object api.Object) {
	if old := s.Memory.owned; old.Place.ID != "" && old.Place != at && !s.Memory.Vanished {
		s.Memory.Replaced = append(s.Memory.Replaced, old)
	}
	s.ID, s.Memory.owned, s.Memory.Vanished = at.importID(), owned{at, object.UID()}, false
}

// addMark marks the part of a new object that holds its labels and annotations.
func addMark(metadata api.Object, s *subject) {
	metadata.Set(s.Mark.Nonce, "labels", provider.MarkKey)
	metadata.Set(s.Mark.Holder(), "annotations", provider.HolderKey)
}

func isMarked(object api.Object, s *subject) bool {
	return s.Mark.Nonce != "" && slices.Contains([]string{
		object.Text("labels", provider.MarkKey), object.Text("metadata", "labels", provider.MarkKey), chartAnnotations(object).Text(provider.MarkKey),
	}, s.Mark.Nonce)
}

func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
