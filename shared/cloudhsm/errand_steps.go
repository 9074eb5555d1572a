package cloudhsm

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
)

// doForUser carries out the steps that every kind takes for its user.
func (k system) doForUser(ctx context.Context, step provider.Step, c *provider.Context, m *credential, user hsmUser) error {
	switch step.Name {
	case StepCheckUser, StepRunAsAdmin:
		return provider.WithArgs(step, func(e errand) error { return k.runErrand(ctx, c, m, e) })
	case StepCommitPassword:
		return k.commit(ctx, k.passwordName(k.account(c.Connection), user), m)
	case StepLockPassword:
		return k.takeBack(ctx, c, m)
	}
	return failure.Finalf("%s has no step %q", c.Address.Kind(), step.Name)
}

// commandOf reads the command of an errand that is under way.
func (k system) commandOf(ctx context.Context, c *provider.Context, m *credential) (*command, error) {
	if !m.isUnderWay(c) {
		return nil, nil
	}
	return k.command(ctx, c.Connection, m.Errand.dispatch)
}

func (k system) runErrand(ctx context.Context, c *provider.Context, m *credential, e errand) error {
	if fault, err := k.instanceFault(ctx, k.ssm(c.Connection), e.InstanceID); fault != nil || err != nil {
		return beforeWrite(cmp.Or(err, fault))
	}
	m.Errand = e
	m.begin()
	variables, err := k.prepareErrand(ctx, c, e)
	if err = beforeWrite(err); err == nil {
		err = k.send(ctx, c.Connection, &m.Errand.dispatch, e.Via, usersScript, variables)
	}
	if err != nil && !failure.InDoubt(err) {
		m.Errand = errand{}
		// Steps that take the passwords back come between two tries, so the core would not count these.
		if m.Lent != nil {
			m.Errand.Task = e.Task
			m.end(c, errandReport{Task: e.Task, Fault: k.Secrets.Scrub(err.Error()), Final: failure.IsFinal(err)})
		}
	}
	return err
}

// prepareErrand stores a password before anything can set it, and lets the instance read what it needs.
func (k system) prepareErrand(ctx context.Context, c *provider.Context, e errand) (map[string]string, error) {
	account := k.account(c.Connection)
	anchor, err := k.mustGet(ctx, k.secretName(origin{account, e.User.ClusterID}, AnchorSecret))
	variables := map[string]string{
		"task": e.Task, "cluster_id": e.User.ClusterID, "username": e.User.Name, "user_role": e.User.Role, "trust_anchor": anchor.Text,
		"admin_secret": "", "user_secret": "", "user_version": "", "user_stage": secrets.Current, "change": "",
	}
	if err != nil || e.Task == taskCheck {
		return variables, err
	}
	admin, err := k.mustGet(ctx, k.passwordName(account, adminOf(e.User.ClusterID)))
	if k.Secrets.Conceal(admin.Text); err != nil {
		return nil, err
	}
	variables["admin_secret"] = admin.ARN
	if e.Task == taskSet {
		name := k.passwordName(account, e.User)
		own, err := k.getOrCreate(ctx, name, func() (string, error) { return rand.Text(), nil })
		if k.Secrets.Conceal(own.Text); err == nil && e.Version != "" {
			err = k.stage(ctx, c.Connection, e, name, own.Text)
			own.Version, variables["user_stage"] = e.Version, secrets.Pending
		}
		if err != nil {
			return nil, err
		}
		variables["user_secret"], variables["user_version"] = own.ARN, own.Version
	}
	if e.Change {
		variables["change"] = "yes"
	}
	for _, arn := range slices.Compact([]string{admin.ARN, cmp.Or(variables["user_secret"], admin.ARN)}) {
		if err := k.Secrets.Tag(ctx, arn, ReaderTag, e.InstanceID); err != nil {
			return nil, err
		}
	}
	return variables, nil
}

// mustGet reads a secret that a look has seen, and a read may still miss.
func (k system) mustGet(ctx context.Context, name string) (secrets.Value, error) {
	value, found, err := k.Secrets.Get(ctx, name)
	if err == nil && !found {
		err = secrets.NotYet(name)
	}
	return value, err
}

// takeBack ends an instance's right to the passwords of an errand. The admin's is left
// to the last of the cluster's commands to end.
func (k system) takeBack(ctx context.Context, c *provider.Context, m *credential) error {
	account, user := k.account(c.Connection), m.Lent.User
	if user.Name != declared.FirstAdmin {
		if err := k.Secrets.Untag(ctx, k.passwordName(account, user), ReaderTag); err != nil {
			return err
		}
	}
	needed, err := othersLogIn(ctx, k.ssm(c.Connection), m.Lent.InstanceID, user.ClusterID, c.Mark.Nonce)
	if err == nil && !needed {
		err = k.Secrets.Untag(ctx, k.passwordName(account, adminOf(user.ClusterID)), ReaderTag)
	}
	if err == nil {
		m.Lent = nil
	}
	return err
}

func othersLogIn(ctx context.Context, api *ssm.Client, instanceID, clusterID, nonce string) (bool, error) {
	in := &ssm.ListCommandsInput{InstanceId: &instanceID, Filters: []types.CommandFilter{{Key: types.CommandFilterKeyExecutionStage, Value: new("Executing")}}}
	for pages := ssm.NewListCommandsPaginator(api, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if isUnknownToSSM(err) {
			break
		}
		if err != nil {
			return false, sortError("list the commands of "+instanceID, err)
		}
		if slices.ContainsFunc(page.Commands, func(c types.Command) bool {
			comment := aws.ToString(c.Comment)
			return strings.HasPrefix(comment, loginComment(clusterID)) && !strings.Contains(comment, nonce)
		}) {
			return true, nil
		}
	}
	return false, nil
}
