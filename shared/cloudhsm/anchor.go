package cloudhsm

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
)

// getOrCreate never overwrites: of two that race, both get the first one's value.
func (k system) getOrCreate(ctx context.Context, name string, build func() (string, error)) (secrets.Value, error) {
	value, found, err := k.Secrets.Get(ctx, name)
	if err != nil || found {
		return value, err
	}
	if value.Text, err = build(); err != nil {
		return value, err
	}
	if value.ARN, found, err = k.Secrets.Create(ctx, name, value.Text); err != nil || found {
		return value, err
	}
	if value, found, err = k.Secrets.Get(ctx, name); err == nil && !found {
		err = secrets.NotYet(name)
	}
	return value, err
}

// anchorInputs changes when there is something new to find or check the anchor by.
func anchorInputs(s *subject, c *cluster) string {
	var certificate, offered string
	if cert := firstCertificate(certificateOf(c, s.Memory)); cert != nil {
		certificate = string(cert.Raw)
	}
	if s.Memory.Signing.Anchor == "" {
		offered = s.Spec.Authority().TrustAnchor
	}
	return encode.Digest(certificate + offered)
}

// stored is empty for a secret that is deleted, or marked for deletion.
func (k kind) stored(ctx context.Context, name string) (string, error) {
	value, _, err := k.Secrets.Get(ctx, name)
	if secrets.IsMarkedForDeletion(err) {
		return "", nil
	}
	return value.Text, err
}

// readSecrets goes by names, so that a secret which a person has made again counts.
func (k kind) readSecrets(ctx context.Context, s *subject, found *observation) error {
	c, m := found.Cluster, s.Memory
	if m.Signing.AnchorInputs != "" && m.Signing.Anchor != "" {
		anchor, err := k.Secrets.State(ctx, k.secretName(origin{k.account(s.Connection), c.ID}, AnchorSecret))
		if err != nil {
			return err
		}
		found.Anchor = &anchor
	}
	if m.Activation.Password != "" && (m.WasActive || c.isActivated()) {
		password, err := k.Secrets.State(ctx, secrets.NameOf(m.Activation.Password))
		if err != nil {
			return err
		}
		found.Password = &password
	} else if m.Activation.Attempts > 0 && c.isActivated() {
		// The step that stored the password may have died before it could say so.
		password, err := k.Secrets.State(ctx, k.secretName(origin{k.account(s.Connection), c.ID}, PasswordSecret))
		if password.Live() {
			found.Password = &password
		}
		return err
	}
	return nil
}

func (at situation) learnPassword() {
	if at.Password != nil && at.Password.Live() {
		at.Memory.Activation.Password = at.Password.ARN
	}
}

func (at situation) lacksAnchor() bool { return at.Anchor != nil && !at.Anchor.Live() }

// inheritedPassword names the password's secret when that is another cluster's.
func inheritedPassword(s *subject) string {
	if name := secrets.NameOf(s.Memory.Activation.Password); !strings.HasSuffix(name, "/"+s.ID+"/"+PasswordSecret) {
		return name
	}
	return ""
}

// ensureAnchor has the trust anchor stored, as no API returns it and every client needs
// it. That is not done before initialization, when the signer can still change.
// It is upkeep and, once a stored anchor has been deleted, a repair too.
func (at situation) ensureAnchor() *provider.Decision {
	c, untagged := at.Cluster, false
	for key, value := range anchorTags(at.subject) {
		untagged = untagged || at.Anchor != nil && at.Anchor.Tags[key] != value && !at.Deleting
	}
	due := c.isInitialized() && (at.Memory.Signing.AnchorInputs != anchorInputs(at.subject, c) || untagged)
	if !at.lacksAnchor() && (!due || at.pastUpkeep) {
		return nil
	}
	return new(provider.Act(StepKeepAnchor, "storing the trust anchor"))
}

func (k kind) keepAnchor(ctx context.Context, s *subject) error {
	c, err := k.reread(ctx, s)
	if err != nil {
		return err
	}
	m, own := &s.Memory, origin{k.account(s.Connection), c.ID}
	if !m.Signing.Sent && m.Signing.AnchorInputs != anchorInputs(s, c) {
		if err := k.inherit(ctx, s, c, own); err != nil {
			return err
		}
	}
	if m.Signing.Anchor != "" {
		if err := k.storeAnchor(ctx, s, k.secretName(own, AnchorSecret)); err != nil {
			return err
		}
	}
	m.Signing.AnchorInputs = anchorInputs(s, c)
	return nil
}

func (k kind) storeAnchor(ctx context.Context, s *subject, name string) error {
	state, err := k.Secrets.State(ctx, name)
	switch {
	case err != nil:
	case state.Deleted:
		err = k.Secrets.Restore(ctx, name)
	case !state.Live():
		_, _, err = k.Secrets.Create(ctx, name, s.Memory.Signing.Anchor)
	}
	if secrets.IsMarkedForDeletion(err) {
		// After a forced deletion the name takes a while to come free.
		return failure.Busy(err, pollEvery)
	}
	for key, value := range anchorTags(s) {
		if err == nil && state.Tags[key] != value {
			err = k.Secrets.Tag(ctx, name, key, value)
		}
	}
	return err
}

func anchorTags(s *subject) map[string]string {
	return map[string]string{addressTag: string(s.Address), instanceTag: cmp.Or(s.Spec.Activation, &Activation{}).InstanceID}
}

// inherit looks for the anchor and the password of a cluster that was imported
// or restored. Where AWS shows the cluster's certificate, an anchor must have issued it.
func (k kind) inherit(ctx context.Context, s *subject, c *cluster, own origin) error {
	origins := []origin{own}
	source, err := k.sourceBackup(ctx, s, c)
	if err != nil {
		return err
	}
	if source != nil {
		origins = append(origins, origin{cmp.Or(accountOf(source.ARN), own.account), source.ClusterID})
	}
	m, ca := &s.Memory, s.Spec.Authority()
	certificate := c.Certificates.ClusterCertificate
	m.Signing.Anchor = anchorIn(ca.SignedCertificate+"\n"+ca.TrustAnchor, certificate)
	for _, of := range origins {
		anchor, err := k.stored(ctx, k.secretName(of, AnchorSecret))
		if err != nil {
			return err
		}
		if certificate != "" {
			anchor = anchorIn(anchor, certificate)
		}
		m.Signing.Anchor = cmp.Or(m.Signing.Anchor, anchor)
		password, err := k.passwordOf(ctx, of)
		if err != nil {
			return err
		}
		if password.Live() && mayHoldKeys(s, c) && m.Activation.Password == "" {
			m.Activation.Password, m.Activation.Verified = password.ARN, true
		}
	}
	if m.Signing.Anchor != "" {
		return nil
	}
	root, err := k.stored(ctx, k.rootSecret())
	m.Signing.Anchor = anchorIn(root, certificate)
	return err
}

// passwordOf finds a cluster's own password, or the one that it inherited.
func (k kind) passwordOf(ctx context.Context, of origin) (secrets.State, error) {
	own, err := k.Secrets.State(ctx, k.secretName(of, PasswordSecret))
	if err != nil || own.Live() {
		return own, err
	}
	anchor, err := k.Secrets.State(ctx, k.secretName(of, AnchorSecret))
	if err != nil || anchor.Tags[passwordTag] == "" {
		return own, err
	}
	return k.Secrets.State(ctx, anchor.Tags[passwordTag])
}
