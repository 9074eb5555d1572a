package cloudhsm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
)

const everyHsm = "full"

type userSituation struct {
	*userSubject
	userObservation
	deployment provider.Deployment
	// outcome is that of the script that has just ended, if one has.
	outcome *errandReport
}

func (k userKind) Next(s *userSubject, found userObservation) provider.Decision {
	at, m := userSituation{userSubject: s, userObservation: found, deployment: k.Deployment}, &s.Memory
	if user := userOf(s); user != m.User {
		m.User, m.Listing = user, nil
	}
	var first *provider.Decision
	at.outcome, first = m.follow(s.Context, found.Command, found.Cluster)
	at.learn()
	var d provider.Decision
	switch {
	case first != nil:
		d = at.pending().AfterUpkeep(*first)
	case m.givesUp(at.outcome):
		d = at.pending().AfterUpkeep(at.giveUp())
	case s.Deleting:
		d = at.remove()
	default:
		d = at.withUpkeep(at.converge())
	}
	return m.remember(s.Context, at.complete(d))
}

// pending stands for the decision that waits for an errand. It keeps what is known to differ.
func (at userSituation) pending() provider.Decision {
	d := wait("a script is under way for user %s", at.Memory.User.Name)
	d.Diff = at.differences()
	return d
}

func (at userSituation) learn() {
	m := &at.Memory
	if o := at.outcome; o != nil && o.Listing != nil {
		m.Listing, m.CheckedAt = o.Listing, at.Now
		if o.Task == taskSet && o.Fault == "" {
			at.ID, m.Known = m.User.id(), true
		}
	}
	if m.Known && at.Password.Live() {
		m.Secret, m.SecretRereads = at.Password.ARN, 0
	}
}

func (at userSituation) giveUp() provider.Decision {
	m, o := &at.Memory, at.outcome
	if o.Task == taskSet && at.ID != "" && m.isDue(at.Context, at.Spec.RotateAfterDays) {
		return m.failRotation(at.Context, m.User.Name, o.Fault)
	}
	return provider.Refuse("cloudhsm-cli failed for user %s: %s. Put that right, then run muster retry", m.User.Name, o.Fault)
}

func (at userSituation) complete(d provider.Decision) provider.Decision {
	m := at.Memory
	if at.Deleting || d.Action == provider.ActionRefuse && at.ID == "" {
		return d
	}
	id := declared.UserKind + " " + m.User.id()
	d.Claims = []provider.Claim{{Key: id, Label: id}}
	outputs := m.User.outputs()
	outputs.Password = m.Secret
	if !m.SetAt.IsZero() {
		outputs.RotatedAt = m.SetAt.UTC().Format(time.RFC3339)
	}
	if at.ID != "" {
		d.Outputs = outputs
	}
	if at.isParked() {
		d.Unchecked = []string{"role"}
	}
	foreign := func(role string) bool { return connection.AccountOf(role) != at.deployment.Account }
	if i := slices.IndexFunc(at.Spec.Readers, foreign); i >= 0 && at.deployment.EncryptionKey == "" {
		d = d.Warn("ReaderCannotDecrypt", fmt.Sprintf("%s is of another account, which cannot decrypt a secret under AWS's own key. "+
			"Give the deployment an encryption key that the role may use, or list a role of Muster's account for it to assume.", at.Spec.Readers[i]))
	}
	return m.withWarning(d)
}

func (at userSituation) readers() []string {
	return slices.Compact(slices.Sorted(slices.Values(at.Spec.Readers)))
}

func (at userSituation) differences() (found []events.Difference) {
	m := at.Memory
	switch l := m.Listing; {
	case at.Deleting:
		return nil
	case at.ID == "" && at.Import == "":
		return diff.Report(diff.Compare(diff.Tree(at.Spec), nil, nil))
	case l == nil:
		return nil
	case l.Role == "" || at.Cluster == nil:
		return []events.Difference{diff.Missing()}
	default:
		for _, field := range [][3]string{{"role", m.User.Role, l.Role}, {"clusterCoverage", everyHsm, l.Coverage}, {"locked", "false", l.Locked}} {
			if field[1] != field[2] {
				found = append(found, diff.Of(field[0], field[1], field[2]))
			}
		}
	}
	if m.Known && !at.Password.Live() {
		found = append(found, diff.Of("password", "stored", "deleted"))
	} else if m.Known && !slices.Equal(at.readers(), at.Readers) {
		found = append(found, diff.Of("readers", at.readers(), at.Readers))
	}
	return found
}

// converge goes by the last listing. withUpkeep sees to a new one.
func (at userSituation) converge() provider.Decision {
	d := *cmp.Or(at.refuseDocument(), new(provider.Decision))
	if d.Action == "" && at.ID == "" {
		d = at.acquire()
	}
	if d.Action == "" {
		d = at.mend()
	}
	d.Diff = append(d.Diff, at.differences()...)
	return d
}

func (at userSituation) refuseDocument() *provider.Decision {
	have, want := at.Memory.User, declaredUser(at.userSubject)
	if fault := declared.UsernameFault(have.Name); fault != "" {
		return new(provider.Refuse("%s", fault))
	}
	if have != want {
		d := provider.Refuse("this is the %s %s of cluster %s, which cannot change, and replacing a user would lose its keys. Put that back in the document, or declare the other user under a new name",
			have.Role, have.Name, have.ClusterID)
		d.Diff = diff.Between(have, want)
		return &d
	}
	for _, role := range at.readers() {
		if err := at.Connection.AllowsGrant(role, at.deployment.Account); err != nil {
			return new(provider.Refuse("readers: %v", err))
		}
	}
	return nil
}

// acquire makes the user or takes it up. It decides nothing once an import is adopted.
func (at userSituation) acquire() provider.Decision {
	m := &at.Memory
	user, id := m.User, m.User.id()
	// A user that came with a backup is Muster's as much as it was in the source cluster.
	inherited := at.Password.Live() && at.Password.Tags[inheritedTag] != ""
	if at.Import == "" {
		// A wait between the check and the create would call for another check.
		if d := at.obstacle(at.Context, taskSet, &m.Rereads); d != nil {
			return *d
		}
	}
	switch l := m.Listing; {
	case !m.Touched && at.Purpose == provider.ForRun && (at.outcome == nil || l == nil), !m.Touched && l == nil:
		d := at.run(at.plain(taskCheck), "looking for user "+user.Name)
		if inherited {
			d.Notes = append(d.Notes, "user "+user.Name+" came with the backup, and is adopted with its keys")
		} else if at.Password.Live() && at.Import == "" {
			d.Notes = append(d.Notes, "Muster has had a user "+user.Name+" in this cluster; if it was retained, the apply fails without import: "+id)
		}
		return d
	case at.Import != "" && l.Role == "":
		return provider.Refuse("cluster %s has no user %s", user.ClusterID, user.Name)
	case at.Import != "" && l.Role != user.Role:
		return provider.Refuse("user %s has the role %s; say so in the document", user.Name, l.Role)
	case at.Import != "":
		at.ID, m.Known, m.SetAt = id, at.Password.Live(), at.Now
		at.learn()
		return provider.Decision{}
	case !m.Touched && l.Role != "" && !inherited:
		return provider.Refuse("cluster %s already has a user %s, which this resource did not create; to manage it, add import: %s", user.ClusterID, user.Name, id)
	}
	// A secret that an earlier user of this name left is known to that one's readers.
	return at.setPassword(at.Password.Live() && !inherited && !m.Touched, "creating user "+user.Name)
}

func (at userSituation) plain(task string) errand { return errand{Task: task, User: at.Memory.User} }

func (at userSituation) run(e errand, message string) provider.Decision {
	if d := at.obstacle(at.Context, e.Task, &at.Memory.Rereads); d != nil {
		return *d
	}
	placed := at.errand(e.Task, e.User)
	placed.Change, placed.Version = e.Change, e.Version
	return at.Memory.plan(at.Context, placed, message)
}

func (at userSituation) setPassword(fresh bool, message string) provider.Decision {
	e := at.plain(taskSet)
	if e.Change = true; fresh {
		e.Version = at.Memory.nextVersion(at.Context)
	}
	return at.run(e, message)
}

func (at userSituation) mend() provider.Decision {
	m, l := &at.Memory, at.Memory.Listing
	broken := l.Coverage != everyHsm || l.Locked != "false"
	switch name := m.User.Name; {
	case at.Cluster == nil:
		return *at.obstacle(at.Context, taskCheck, &m.Rereads)
	case l.Role != "" && l.Role != m.User.Role:
		return provider.Refuse("user %s has the role %s. Only deleting it, with its keys, would change that, which Muster leaves to you", name, l.Role)
	case m.Known && at.Password.ARN == "" && readsAgain(at.Purpose == provider.ForRun, &m.SecretRereads, staleSpan):
		return wait("waiting for secret %s to show", at.SecretName)
	case m.Known && at.Password.Deleted:
		return provider.Refuse("the password of %s has been deleted; bring it back with: %s", name, secrets.RestoreCommand(at.SecretName))
	case (m.Known || broken) && !at.Password.Live(), broken && !m.Known:
		return provider.Refuse("Muster does not have the password of %s; give the user a new one with muster rotate", name)
	case m.Known && !slices.Equal(at.readers(), at.Readers):
		return provider.Act(StepSharePassword, "setting who may read the password").With(at.readers())
	case at.isParked():
		return provider.Done(fmt.Sprintf("%s %s is unchecked while its cluster has no HSM", m.User.Role, name))
	case broken:
		return at.run(at.plain(taskSet), "putting user "+name+" on every HSM, with its stored password,")
	case !m.Known:
		return provider.Done(fmt.Sprintf("%s %s is on every HSM. Muster has no password for it until muster rotate sets one", m.User.Role, name))
	}
	return provider.Done(fmt.Sprintf("%s %s is on every HSM", m.User.Role, m.User.Name))
}

// withUpkeep adds the rotation or the check that is due. Every run ends on a listing of its own.
func (at userSituation) withUpkeep(d provider.Decision) provider.Decision {
	m := &at.Memory
	if at.ID == "" || at.Purpose == provider.ForPlan || d.Action == provider.ActionWait {
		return d
	}
	var upkeep provider.Decision
	listed := at.outcome != nil && at.outcome.Fault == ""
	switch {
	case m.isAsked(at.Context) || m.Known && !at.isParked() && m.isDue(at.Context, at.Spec.RotateAfterDays):
		// A rotation does not bring back a user that is gone: onDrift decides that.
		if m.Listing.Role != m.User.Role {
			upkeep = provider.Refuse("the HSMs have no such %s", m.User.Role)
		} else {
			upkeep = at.setPassword(at.Password.Live(), "changing the password of "+m.User.Name)
		}
		if upkeep.Action == provider.ActionRefuse && m.isAsked(at.Context) {
			upkeep = m.failRotation(at.Context, m.User.Name, upkeep.Message)
			return d.AfterUpkeep(upkeep)
		}
		if upkeep.Action != provider.ActionRefuse {
			break
		}
		d = d.Warn("RotationOverdue", fmt.Sprintf("The password of %s is due to be changed, but %s.", m.User.Name, upkeep.Message))
		fallthrough
	default:
		due := at.Purpose == provider.ForRun || at.Thorough || at.Now.Sub(m.CheckedAt) >= day
		if listed || !due || at.Cluster == nil || at.isParked() {
			return d
		}
		upkeep = at.run(at.plain(taskCheck), "checking user "+m.User.Name)
	}
	if d.Action == provider.ActionStep {
		return d.WithUpkeep(upkeep)
	}
	return d.AfterUpkeep(upkeep)
}

func (at userSituation) remove() provider.Decision {
	m, user := &at.Memory, at.Memory.User
	gone := at.outcome != nil && at.outcome.Task == taskDelete && at.outcome.Fault == ""
	switch {
	case at.ID == "" && !m.Touched:
		return provider.Done("there was no user of Muster's")
	case !at.Destroys(false):
		return provider.Retain(fmt.Sprintf("user %s is retained with its password and its readers, as deleting a user deletes its keys", user.Name))
	case len(at.Readers) > 0 && !gone:
		return provider.Act(StepSharePassword, "taking the password from its readers").With([]string{})
	case gone, at.Cluster == nil && !readsAgain(at.Purpose == provider.ForRun, &m.SecretRereads, staleSpan):
		return provider.Done(fmt.Sprintf("user %s is gone. Its passwords stay in Secrets Manager, as backups still have the user", user.Name))
	case at.Cluster == nil:
		return wait("cluster %s is not listed; making sure that it is gone", user.ClusterID)
	}
	return at.run(at.plain(taskDelete), "deleting user "+user.Name+" and its keys")
}
