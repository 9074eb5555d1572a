package cloudhsm

import (
	"context"
	"fmt"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/provider"
)

// adminTask names the errand that the first admin's password calls for, if any. A password
// that came with a backup is tried before anything takes the place of its alternative.
func adminTask(s *subject) string {
	m := &s.Memory
	switch due := m.Admin.isDue(s.Context, s.Spec.RotateAfterDays); {
	case s.Deleting:
	case m.Activation.Doubtful && (due || s.Spec.Activation != nil && s.Now.Sub(m.Admin.FailedAt) >= day):
		return taskLogin
	case due:
		return taskSet
	}
	return ""
}

func (k kind) readAdmin(ctx context.Context, s *subject, found *observation) (err error) {
	if found.AdminCommand, err = k.commandOf(ctx, s.Context, &s.Memory.Admin); err != nil || adminTask(s) == "" {
		return err
	}
	found.Site = &site{ClusterID: found.Cluster.ID, Cluster: found.Cluster}
	return k.readMeans(ctx, s.Connection, found.Site)
}

// followAdmin comes before all else: an HSM that joined now could miss the new password.
func (at situation) followAdmin() *provider.Decision {
	m := &at.Memory
	if m.Admin.SetAt.IsZero() && m.Activation.Password != "" {
		m.Admin.SetAt = at.Now
	}
	o, first := m.Admin.follow(at.Context, at.AdminCommand, at.Cluster)
	switch {
	case o == nil:
		return first
	case o.Fault == "":
		m.Activation.Doubtful, m.Activation.Verified = false, true
		if o.Task == taskLogin {
			m.Admin.Failure = ""
		}
	case at.Deleting || !m.Admin.givesUp(o):
	case o.Task == taskLogin && !m.Admin.isDue(at.Context, at.Spec.RotateAfterDays):
		m.Admin.FailedAt = at.Now
		return new(provider.Refuse("the admin password that came with the backup could not be tried: %s", o.Fault))
	default:
		return new(m.Admin.failRotation(at.Context, declared.FirstAdmin, o.Fault))
	}
	return nil
}

// tendAdmin gives the errand that is due. One that nobody asked for waits, with a warning,
// for a day when the instance runs.
func (at situation) tendAdmin() (*provider.Decision, []provider.Condition) {
	m, task := &at.Memory.Admin, adminTask(at.subject)
	if task == "" || at.Site == nil {
		return nil, nil
	}
	obstacle := at.Site.obstacle(at.Context, task, &at.Memory.Activation.Rereads)
	switch {
	case obstacle == nil:
	case m.isAsked(at.Context) && obstacle.Action == provider.ActionRefuse:
		return new(m.failRotation(at.Context, declared.FirstAdmin, obstacle.Message)), nil
	case m.isAsked(at.Context):
		return obstacle, nil
	case task == taskSet && !at.isParked() && (obstacle.Action == provider.ActionRefuse || at.Site.InstanceFault != nil):
		return nil, []provider.Condition{{Reason: "RotationOverdue", Message: fmt.Sprintf("The admin password of cluster %s is due to be changed, but %s.", at.ID, obstacle.Message)}}
	default:
		return nil, nil
	}
	if at.Site.AdminPending && m.Staged == "" {
		// A rotation that another resource began may have reached the HSMs, so its password must keep its label.
		task = taskLogin
	}
	e, message := at.Site.errand(task, adminOf(at.ID)), "finding which of two admin passwords works"
	if task == taskSet {
		e.Change, e.Version, message = true, m.nextVersion(at.Context), "changing the admin password"
	}
	return new(m.plan(at.Context, e, message)), nil
}
