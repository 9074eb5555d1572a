package cloudhsm

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sim"
)

// User is a user inside a cluster's HSMs.
type User struct {
	Role, Password string
	// WrongLogins counts toward the lock, and EverWrong is never reset.
	WrongLogins, EverWrong int
	// Partial says that some HSM lacks the user.
	Partial            bool
	LoggedIn, OwnsKeys bool
}

const (
	firstAdmin = "admin"
	kmsUser    = "kmsuser"
	cryptoUser = "crypto-user"
)

// Locked is true after more than five wrong logins.
func (u User) Locked() bool { return u.WrongLogins > 5 }

var usernamePattern = regexp.MustCompile(`^\w{1,31}$`)

func (c contents) clone() contents {
	c.users = maps.Clone(c.users)
	for name, u := range c.users {
		u.LoggedIn = false
		c.users[name] = u
	}
	return c
}

func (c *cluster) isJoining() bool {
	return slices.ContainsFunc(c.hsms, func(h *hsm) bool { return h.State == creating })
}

// reach connects as a client does.
func (s *Simulator) reach(from sim.Caller, address, anchor string) (*cluster, error) {
	c, h := s.hsmAt(placeOf(from), address)
	switch {
	case h == nil || h.State != active || c.anchor == "":
		return nil, errors.New("failed to connect to the HSM at " + address)
	case !slices.ContainsFunc(certificatesIn(anchor), certificatesIn(c.anchor)[0].Equal):
		return nil, errors.New("the HSM's certificate was not issued by the given trust anchor")
	}
	return c, nil
}

// complaint is in the words of cloudhsm-cli. Only those of the first two below have a source.
type complaint string

func (c complaint) Error() string { return string(c) }

var (
	errNoUser        = complaint("Specified user does not exist")
	errWrongPassword = complaint("Incorrect authentication credentials.")
	errLocked        = complaint("The user is locked out")
	errLoggedIn      = complaint("The user is logged in")
)

func (s *Simulator) logIn(c *cluster, name, role, password string) error {
	u, exists := c.users[name]
	switch {
	case !exists || u.Role != role || u.Partial:
		return errNoUser
	case u.Locked():
		return errLocked
	case u.Password != password:
		u.WrongLogins, u.EverWrong = u.WrongLogins+1, u.EverWrong+1
		c.users[name] = u
		return errWrongPassword
	case !s.opts.WrongLoginsAddUp:
		u.WrongLogins = 0
		c.users[name] = u
	}
	return nil
}

func checkPassword(password string) error {
	if len(password) < 8 || len(password) > 32 || strings.Contains(password, ":") {
		return errors.New("the password must have 8 to 32 characters and no colon")
	}
	return nil
}

// createUser also completes a user that some HSMs lack. One that is joining never hears of it.
func (s *Simulator) createUser(c *cluster, name, role, password string) error {
	u, exists := c.users[name]
	switch {
	case !usernamePattern.MatchString(name) || role != firstAdmin && role != cryptoUser:
		return complaint("Invalid username or role")
	case exists && (!u.Partial || u.Role != role):
		return complaint("User already exists")
	case exists && u.Password != password:
		// The HSMs now disagree, so no password logs in to them all.
		password = ""
	}
	u.Role, u.Password, u.Partial = role, password, c.isJoining()
	c.users[name] = u
	s.record(c.ID, "user create")
	return nil
}

func (s *Simulator) changePassword(c *cluster, by, name, role, password string) error {
	u, exists := c.users[name]
	switch {
	case !exists || u.Role != role:
		return errNoUser
	case u.LoggedIn && by != name:
		return errLoggedIn
	case c.isJoining():
		password = ""
	}
	u.Password, u.WrongLogins = password, 0
	c.users[name] = u
	s.record(c.ID, "user change-password")
	return nil
}

func (s *Simulator) deleteUser(c *cluster, name, role string) error {
	switch u, exists := c.users[name]; {
	case !exists || u.Role != role:
		return errNoUser
	case u.LoggedIn:
		return errLoggedIn
	case u.OwnsKeys && !s.opts.DeletesUsersWithKeys:
		return complaint("The user owns keys")
	}
	delete(c.users, name)
	s.record(c.ID, "user delete")
	return nil
}

// Users gives a cluster's users by name.
func (s *Simulator) Users(clusterID string) (users map[string]User) {
	s.with(clusterID, func(c *cluster) { users = maps.Clone(c.users) })
	return users
}

// EditUser changes or makes a user. One that is left with no role is deleted.
func (s *Simulator) EditUser(clusterID, name string, edit func(*User)) {
	s.with(clusterID, func(c *cluster) {
		u := c.users[name]
		edit(&u)
		if c.users[name] = u; u.Role == "" {
			delete(c.users, name)
		}
	})
}
