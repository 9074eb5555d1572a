package cloudhsm

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
)

// ActivationTag lets a deployment run commands on an instance. Its value is the
// deployment's prefix.
const ActivationTag = "muster.dev/activation"

// ReaderTag is on a password only while an instance runs a script that needs it.
// Its value is that instance's id, which the instances' policies demand.
const ReaderTag = "muster.dev/reader"

// ReaderRoleName is the role in Muster's own account through which instances of
// a member account read admin passwords.
func ReaderRoleName(prefix, memberAccount string) string {
	return prefix + "-activation-" + memberAccount
}

// activationSpan is how long the state may trail an activation. A command that
// was followed for ever would block every retry, and the delete.
const activationSpan = 10 * time.Minute

// command is what became of a script.
type command struct {
	Running, Succeeded bool
	// Output is all that it said. Complaint is its errors, or Systems Manager's word for its end.
	Output, Stdout, Complaint string
}

func (at situation) activate() *provider.Decision {
	c, m := at.Cluster, &at.Memory.Activation
	if d := at.awaitActivation(); d != nil || c.State != stateInitialized {
		return d
	}
	if at.Spec.Activation == nil || len(c.Hsms.in(stateActive)) == 0 {
		return nil
	}
	var d provider.Decision
	switch {
	case at.Command != nil && at.Command.Succeeded:
		d = provider.Refuse("instance %s reported %q, but cluster %s is still INITIALIZED %.0f minutes later. Check that the instance reaches this cluster's HSM and no other, then run muster retry",
			m.InstanceID, strings.TrimSpace(at.Command.Output), c.ID, activationSpan.Minutes())
	// Secrets Manager may have lagged for longer than the script waits, and the HSM bills meanwhile.
	case at.Command != nil && (!strings.Contains(at.Command.Output, "could not read") || m.Attempts%3 == 0):
		d = provider.Refuse("activation failed on instance %s: %s; put that right, then run muster retry", m.InstanceID, at.Command.Output)
	case clientAnchor(at.subject) == "" && !at.pastUpkeep: // upkeep may yet find the anchor
		d = provider.Refuse("activation needs the trust anchor of cluster %s, which Muster does not have: give it as certificateAuthority.trustAnchor", c.ID)
	default:
		m.Attempts, m.Rereads, m.Unlocked = m.Attempts+1, 0, true
		m.Token, m.InstanceID = fmt.Sprintf("activate %s %s %d", c.ID, at.Mark.Nonce, m.Attempts), at.Spec.Activation.InstanceID
		d = provider.Act(StepActivate, "activating the cluster from "+m.InstanceID).
			With(reachOf(c)).Once(readLag)
	}
	d.Diff = []events.Difference{diff.Of("clusterState", stateActive, c.State)}
	return &d
}

// clientAnchor falls back on the document's, which cannot be checked before AWS
// shows the cluster's certificate. The client checks it against the HSM.
func clientAnchor(s *subject) string {
	offered, _ := declared.ParseCertificates(s.Spec.Authority().TrustAnchor)
	return cmp.Or(s.Memory.Signing.Anchor, encodeCertificates(offered...))
}

// learnActivation does not take "already activated" as proof that the stored
// password is the one that was set.
func (at situation) learnActivation() {
	cmd, m := at.Command, &at.Memory.Activation
	if cmd == nil || cmd.Running {
		return
	}
	m.Verified = m.Verified || cmd.Succeeded && strings.Contains(cmd.Output, "activation successful")
	if at.Cluster.State != stateInitialized {
		m.Token, m.CommandID = "", ""
	}
}

// awaitActivation follows a command that was sent, and forgets it when it is over.
func (at situation) awaitActivation() *provider.Decision {
	cmd, m := at.Command, &at.Memory.Activation
	switch {
	case cmd != nil && cmd.Running:
		return new(wait("instance %s is activating the cluster", m.InstanceID))
	case cmd != nil && at.lock() != nil:
		return at.lock()
	case cmd != nil && cmd.Succeeded && at.Cluster.State == stateInitialized &&
		(!at.Polled || at.readsAgain(&m.Rereads, activationSpan)):
		return new(wait("the admin password is set; waiting for AWS to show cluster %s as ACTIVE", at.ID))
	}
	m.Token, m.CommandID = "", ""
	return nil
}

func (k kind) activate(ctx context.Context, s *subject, via reach) error {
	m := &s.Memory.Activation
	if err := k.prepareActivation(ctx, s); err != nil {
		m.Token = ""
		return beforeWrite(err)
	}
	return k.send(ctx, s.Connection, &m.dispatch, via, activationScript, map[string]string{"trust_anchor": clientAnchor(s), "password_secret": m.Password})
}

// prepareActivation stores the password before anything can set it, as AWS cannot recover one.
func (k kind) prepareActivation(ctx context.Context, s *subject) error {
	m := &s.Memory.Activation
	if fault, err := k.instanceFault(ctx, k.ssm(s.Connection), m.InstanceID); fault != nil || err != nil {
		return cmp.Or(err, fault)
	}
	password, err := k.getOrCreate(ctx, k.secretName(origin{k.account(s.Connection), s.ID}, PasswordSecret), func() (string, error) { return rand.Text(), nil })
	k.Secrets.Conceal(password.Text)
	if err != nil {
		return err
	}
	m.Password = password.ARN
	return k.Secrets.Tag(ctx, password.ARN, ReaderTag, m.InstanceID)
}

// lock ends the instance's right to the password.
func (at situation) lock() *provider.Decision {
	if !at.Memory.Activation.Unlocked || at.pastUpkeep {
		return nil
	}
	return new(provider.Act(StepLockPassword, "taking the admin password from the instance"))
}

func (k kind) lockPassword(ctx context.Context, s *subject) error {
	err := k.Secrets.Untag(ctx, k.secretName(origin{k.account(s.Connection), s.ID}, PasswordSecret), ReaderTag)
	s.Memory.Activation.Unlocked = err != nil
	return err
}
