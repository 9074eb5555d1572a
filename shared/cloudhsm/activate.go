package cloudhsm

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
)

// ActivationTag lets a deployment run commands on an instance. Its value is the
// deployment's prefix.
const ActivationTag = "muster.dev/activation"

// ReaderTag is on an admin password only while an instance activates its cluster.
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

//go:embed activate.sh
var activationScript string

// command is what became of the activation script.
type command struct {
	Running, Succeeded bool
	Output             string
}

type activateArgs struct {
	Address       string `json:"address"`
	SecurityGroup string `json:"securityGroup"`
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
			With(activateArgs{c.Hsms.in(stateActive)[0].Address, c.SecurityGroup}).Once(readLag)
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

func (k kind) activate(ctx context.Context, s *subject, args activateArgs) error {
	m := &s.Memory.Activation
	api := ssm.NewFromConfig(k.AWSFor(s.Connection))
	script, err := k.prepareActivation(ctx, api, s, args)
	if err != nil {
		m.Token = ""
		return beforeWrite(err)
	}
	out, err := api.SendCommand(ctx, &ssm.SendCommandInput{
		DocumentName: new("AWS-RunShellScript"), InstanceIds: []string{m.InstanceID}, Comment: &m.Token, TimeoutSeconds: aws.Int32(600),
		Parameters: map[string][]string{"commands": {script}, "executionTimeout": {"1800"}},
	}, func(o *ssm.Options) { o.RetryMaxAttempts = 1 })
	if err == nil && out.Command != nil {
		m.CommandID = aws.ToString(out.Command.CommandId)
	}
	return sortError("send the activation command to "+m.InstanceID, err)
}

// prepareActivation stores the password before anything can set it, as AWS
// cannot recover one. The script holds only its ARN.
func (k kind) prepareActivation(ctx context.Context, api *ssm.Client, s *subject, args activateArgs) (script string, err error) {
	m, d, account := &s.Memory.Activation, k.Deployment, k.account(s.Connection)
	if fault, err := k.instanceFault(ctx, api, m.InstanceID); fault != nil || err != nil {
		return "", cmp.Or(err, fault)
	}
	password, err := k.getOrCreate(ctx, k.secretName(origin{account, s.ID}, PasswordSecret), func() (string, error) { return rand.Text(), nil })
	k.Secrets.Conceal(password.Text)
	if err != nil {
		return "", err
	}
	m.Password = password.ARN
	if err := k.Secrets.Tag(ctx, password.ARN, ReaderTag, m.InstanceID); err != nil {
		return "", err
	}
	var readerRole string
	if account != d.Account {
		readerRole = fmt.Sprintf("arn:%s:iam::%s:role/%s", d.Partition, d.Account, ReaderRoleName(d.Prefix, account))
	}
	lines := []string{"#!/bin/sh"}
	for _, variable := range [][2]string{
		{"instance_id", m.InstanceID}, {"region", api.Options().Region}, {"security_group", args.SecurityGroup},
		{"hsm_address", args.Address}, {"trust_anchor", clientAnchor(s)},
		{"password_secret", password.ARN}, {"secret_region", d.Region}, {"reader_role", readerRole},
	} {
		lines = append(lines, variable[0]+"='"+strings.ReplaceAll(variable[1], "'", `'\''`)+"'")
	}
	return strings.Join(append(lines, activationScript), "\n"), nil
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
