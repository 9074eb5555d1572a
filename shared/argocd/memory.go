package argocd

import (
	"slices"
	"time"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
)

type subject = provider.Subject[Spec, memory]

// memory is what is kept of a registration between looks. The subject's ID is
// the server of the entry that it holds; in a move, that of the old one until it is gone.
type memory struct {
	// Attempted lists the other servers that a create was sent for. An entry at one
	// of them is this resource's only if it carries the mark.
	Attempted []string `json:"attempted,omitempty"`
	// Set lists the fields that the document sets or once set.
	Set []diff.Path `json:"set,omitempty"`
	// Declared has digests of what the document said when the entry last matched it, by
	// field. It tells a repair or a rotation from a change.
	Declared map[string]string `json:"declared,omitempty"`
	// Sent describes the hidden fields that the entry holds. It is nil while a write
	// may or may not have replaced them.
	Sent provider.Stamps `json:"sent,omitempty"`
	// Refused says that the cluster has rejected the credentials that the entry holds.
	Refused bool `json:"refused,omitempty"`
	// Checked is when the run under way saw that the token of Muster's making works, or failed to find out.
	Checked time.Time `json:"checked,omitzero"`
	// Before is a digest of the entries when the last write was decided, so that its effect can be recognised.
	Before string `json:"before,omitempty"`
	// Removing names the Secret in a hub that the last deregistration was decided for.
	Removing string `json:"removing,omitempty"`

	// Name, Project and Version are the entry's, when it was last seen.
	Name    string `json:"name,omitempty"`
	Project string `json:"project,omitempty"`
	Version string `json:"version,omitempty"`

	// Location is where spec.access last led.
	Location *location `json:"location,omitempty"`
	Proxied  *proxied  `json:"proxied,omitempty"`
	// Grants lists what may have been made inside clusters, for each server.
	Grants []grant `json:"grants,omitempty"`
	// Left says what could not be removed from them.
	Left []string `json:"left,omitempty"`
}

func (m memory) clone() memory {
	m.Attempted, m.Set, m.Grants = slices.Clone(m.Attempted), slices.Clone(m.Set), slices.Clone(m.Grants)
	return m
}

// location is a kube.Endpoint, kept for sweeps and plans, which do not use spec.access.
type location struct {
	// Stamp changes with spec.access and with its secret.
	Stamp      string `json:"stamp"`
	Server     string `json:"server"`
	ARN        string `json:"arn,omitempty"`
	CAStamp    string `json:"caStamp,omitempty"`
	ServerName string `json:"serverName,omitempty"`
	Insecure   bool   `json:"insecure,omitempty"`
}

func accessStamp(s *subject) string {
	return encode.Digest(string(encode.JSON(s.Spec.Access)) + s.SecretStamp(s.Spec.Access.Kubeconfig))
}

func locationOf(s *subject, e kube.Endpoint) *location {
	return &location{accessStamp(s), trimServer(e.Server), e.ARN, stampOf(pemOf(string(e.CA))), e.ServerName, e.Insecure}
}

func imported(s *subject) bool { return s.Imported || s.Import != "" }

// managed reports whether Argo CD is AWS's, which reaches clusters by ARN with a role of its own.
func managed(s *subject) bool { return s.Connection.Hub != nil && s.Connection.Hub.Managed }

func shortDigest(value any) string { return encode.Digest(string(encode.JSON(value)))[:8] }

// loginKey stands in Declared for all that says how Argo CD reaches the cluster.
const loginKey = "login"

func loginDigest(spec Spec) string {
	return shortDigest(Spec{Config: spec.Config, Access: spec.Access, Namespaces: spec.Namespaces, SystemNamespace: spec.SystemNamespace})
}

func declaredIn(s *subject, want desiredState) map[string]string {
	declared, tree := map[string]string{loginKey: loginDigest(s.Spec)}, diff.Tree(want.spec)
	for _, path := range want.paths {
		if isSelectable(path) {
			declared[path.String()] = shortDigest(diff.At(tree, path))
		}
	}
	return declared
}

// sameLogin reports whether the document says how to log in as it did when the entry
// last matched it. Credentials that are due then come from a rotated secret.
func sameLogin(s *subject) bool {
	login, known := s.Memory.Declared[loginKey]
	return !known || login == loginDigest(s.Spec)
}
