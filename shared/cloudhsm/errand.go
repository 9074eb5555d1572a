package cloudhsm

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/provider"
)

// The tasks of users.sh.
const (
	taskCheck  = "check"
	taskLogin  = "login"
	taskSet    = "set"
	taskDelete = "delete"
)

const (
	day = 24 * time.Hour
	// mostTries bounds the scripts that fail in a row. They make no wrong login of their own.
	mostTries = 3
)

// hsmUser names a user of a cluster.
type hsmUser struct {
	ClusterID string `json:"clusterId"`
	Name      string `json:"name"`
	Role      string `json:"role"`
}

func (u hsmUser) id() string { return declared.UserID(u.ClusterID, u.Name) }

func (u hsmUser) outputs() declared.UserOutputs {
	return declared.UserOutputs{ID: u.id(), ClusterID: u.ClusterID, Username: u.Name, Role: u.Role}
}

// errand is one run of users.sh.
type errand struct {
	dispatch
	Task string  `json:"task,omitempty"`
	User hsmUser `json:"user,omitzero"`
	Via  reach   `json:"via,omitzero"`
	// Hsms is those that the cluster had when the errand was decided on.
	Hsms []string `json:"hsms,omitempty"`
	// Change sets the password of a user that exists.
	Change bool `json:"change,omitempty"`
	// Version is that of the new password. Empty, the current one is used.
	Version string `json:"version,omitempty"`
	// Begun is false of an errand that was decided on and not taken.
	Begun bool `json:"begun,omitempty"`
}

// listing is a user as the HSMs show it. Its Role is empty if none has it.
type listing struct {
	Role     string `json:"role,omitempty"`
	Locked   string `json:"locked,omitempty"`
	Coverage string `json:"coverage,omitempty"`
}

// errandReport is what came of an errand.
type errandReport struct {
	Task string `json:"task"`
	// Listing is nil if the script did not get that far.
	Listing *listing `json:"listing,omitempty"`
	// Login is the version of the admin's secret that logged in.
	Login string `json:"login,omitempty"`
	Fault string `json:"fault,omitempty"`
	Final bool   `json:"final,omitempty"`
}

func reportOf(task string, cmd *command) errandReport {
	if cmd == nil {
		return errandReport{Task: task, Fault: "Systems Manager never showed the command"}
	}
	said := map[string]string{}
	for line := range strings.Lines(cmd.Stdout) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			said[name] = value
		}
	}
	o := errandReport{Task: task, Login: said["login"], Final: said["final"] == "true"}
	if _, listed := said["coverage"]; listed {
		o.Listing = &listing{said["role"], said["locked"], said["coverage"]}
	}
	if !cmd.Succeeded || said["done"] != "true" || o.Listing == nil {
		o.Fault = strings.TrimSuffix(cmp.Or(cmd.Complaint, "the script ended without its report"), ".")
	}
	return o
}

// credential is what is remembered of one user's password, and of the errand that is
// under way for it. A new password is stored as AWSPENDING before any HSM is told of
// it, and becomes AWSCURRENT only once they all have it, so one of the two always works.
type credential struct {
	Errand errand `json:"errand,omitzero"`
	// Serial counts the errands that have ended, and Failures those that have failed in a row.
	Serial   int `json:"serial,omitempty"`
	Failures int `json:"failures,omitempty"`
	// Outcome is kept until the steps that tidy up after its errand are done.
	Outcome *errandReport `json:"outcome,omitempty"`
	// Lent is the errand whose instance may still be able to read passwords.
	Lent *errand `json:"lent,omitempty"`
	// Touched says that a script may have made the user.
	Touched bool `json:"touched,omitempty"`
	// Staged is the version of a password that the HSMs may have, and Proven of one
	// that they do have. Neither is AWSCURRENT yet.
	Staged string `json:"staged,omitempty"`
	Proven string `json:"proven,omitempty"`

	// SetAt is when the password was last set, and Rotations the count of requests then.
	SetAt     time.Time `json:"setAt,omitzero"`
	Rotations int64     `json:"rotations,omitempty"`
	// Failure says why the last rotation failed, at FailedAt.
	Failure  string    `json:"failure,omitempty"`
	FailedAt time.Time `json:"failedAt,omitzero"`
}

// plan decides on an errand. Nothing follows from it until begin, as the core may not take the step.
func (m *credential) plan(c *provider.Context, e errand, message string) provider.Decision {
	step, verb := StepRunAsAdmin, loginComment(e.User.ClusterID)
	if e.Task == taskCheck {
		step, verb = StepCheckUser, "check "+e.User.ClusterID
	}
	e.Token = fmt.Sprintf("%s %s %d", verb, c.Mark.Nonce, m.Serial)
	if e.Task == taskSet && m.Staged != "" {
		e.Version, e.Change = m.Staged, true
	}
	return provider.Act(step, message+" from "+e.InstanceID).With(e).Once(readLag)
}

// loginComment starts the comment of each command that reads a cluster's admin password.
func loginComment(clusterID string) string { return "login " + clusterID }

// nextVersion is the same until an errand ends, so a step that is repeated stores no second password.
func (m *credential) nextVersion(c *provider.Context) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, c.Mark.Nonce, " ", m.Serial)).String()
}

// remember keeps the errand of the step that the core chose, for a step that crashes stores nothing.
func (m *credential) remember(c *provider.Context, d provider.Decision) provider.Decision {
	if step := d.Choose(c).Step; isErrand(step.Name) {
		_ = provider.WithArgs(step, func(e errand) error { m.Errand = e; return nil })
	}
	return d
}

func isErrand(step string) bool { return step == StepRunAsAdmin || step == StepCheckUser }

// begin notes all that the errand's step may do.
func (m *credential) begin() {
	e := &m.Errand
	e.Begun = true
	m.Staged, m.Touched = cmp.Or(e.Version, m.Staged), m.Touched || e.Task == taskSet
	if e.Task != taskCheck {
		m.Lent = &errand{dispatch: dispatch{InstanceID: e.InstanceID}, User: e.User}
	}
}

func (m *credential) isUnderWay(c *provider.Context) bool {
	return m.Errand.Begun || isErrand(c.Unconfirmed)
}

// follow sees an errand through. It gives either what must come first, or the outcome, once.
func (m *credential) follow(c *provider.Context, cmd *command, now *cluster) (*errandReport, *provider.Decision) {
	if isErrand(c.Unconfirmed) {
		if m.begin(); cmd == nil {
			return nil, new(wait("waiting for Systems Manager to show the command"))
		}
		c.Confirm()
	}
	if e := m.Errand; e.Begun && cmd != nil && cmd.Running {
		return nil, new(wait("instance %s is running cloudhsm-cli for user %s", e.InstanceID, e.User.Name))
	} else if e.Begun {
		o := reportOf(e.Task, cmd)
		// No listing shows that an HSM has an older password. The admin's cannot be set twice, but then nothing scales meanwhile.
		joined := now != nil && now.ID == e.User.ClusterID && len(now.Hsms.without(e.Hsms)) > 0
		if joined && e.Task == taskSet && e.User.Name != declared.FirstAdmin {
			o.Fault = cmp.Or(o.Fault, "an HSM joined the cluster meanwhile")
		}
		m.end(c, o)
	}
	switch {
	case m.Proven != "":
		return nil, new(provider.Act(StepCommitPassword, "storing the verified password as current").With(m.Proven))
	case m.Lent != nil:
		return nil, new(provider.Act(StepLockPassword, "ending the instance's access to the passwords"))
	}
	o := m.Outcome
	m.Outcome = nil
	return o, nil
}

func (m *credential) end(c *provider.Context, o errandReport) {
	switch e := m.Errand; {
	case o.Fault != "":
		m.Failures++
		m.Touched = m.Touched && (o.Listing == nil || o.Listing.Role != "" || !o.Final)
	case e.Task == taskLogin:
		m.Failures, m.Proven = 0, o.Login
	case e.Task == taskSet && e.Change:
		m.Failures, m.Proven, m.Staged = 0, e.Version, ""
		m.SetAt, m.Rotations, m.Failure, m.FailedAt = c.Now, c.Rotations, "", time.Time{}
	default:
		m.Failures = 0
	}
	m.Errand, m.Serial, m.Outcome = errand{}, m.Serial+1, &o
}

// givesUp reports whether an errand has failed for the last time.
func (m *credential) givesUp(o *errandReport) bool {
	if o == nil || o.Fault == "" || !o.Final && m.Failures < mostTries {
		return false
	}
	m.Failures = 0
	return true
}

// isDue reports whether to rotate. One that has failed is tried again after a day.
func (m *credential) isDue(c *provider.Context, afterDays *int) bool {
	aged := afterDays != nil && !m.SetAt.IsZero() && !c.Now.Before(m.SetAt.AddDate(0, 0, *afterDays))
	return m.isAsked(c) || (aged || m.Staged != "") && c.Now.Sub(m.FailedAt) >= day
}

func (m *credential) isAsked(c *provider.Context) bool { return m.Rotations < c.Rotations }

// failRotation answers the request, and leaves the resource to turn Ready again with a warning.
func (m *credential) failRotation(c *provider.Context, username, cause string) provider.Decision {
	m.Rotations, m.FailedAt = c.Rotations, c.Now
	m.Failure = fmt.Sprintf("the password of %s was not rotated: %s. Put that right, then run muster rotate", username, cause)
	if m.Staged != "" {
		m.Failure += ". If the current password no longer works, the secret's AWSPENDING version does"
	}
	return provider.Refuse("%s", m.Failure)
}

func (m *credential) withWarning(d provider.Decision) provider.Decision {
	if m.Failure == "" {
		return d
	}
	return d.Warn("RotationFailed", "At the last try, "+m.Failure+".")
}
