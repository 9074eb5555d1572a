package cloudhsm

import (
	"crypto/rand"
	"errors"
	"slices"

	"github.com/muster/muster/scripts/internal/sim"
)

// Fitness is what KMS learns of a cluster.
type Fitness struct {
	Active bool
	// Zones counts those that have an ACTIVE HSM.
	Zones               int
	Certificate, Anchor string
}

// FitnessOf is nil for a cluster that the caller's account and region do not have.
func (s *Simulator) FitnessOf(at sim.Caller, clusterID string) *Fitness {
	defer s.enter()()
	c, err := s.cluster(placeOf(at), clusterID)
	if err != nil {
		return nil
	}
	var zones []string
	for _, h := range c.hsms {
		if h.State == active && !slices.Contains(zones, h.AvailabilityZone) {
			zones = append(zones, h.AvailabilityZone)
		}
	}
	return &Fitness{c.State == active, len(zones), c.certificate, c.anchor}
}

// LogInKMS logs kmsuser in and changes its password, as KMS does on connecting. It
// gives the new password, or KMS's code for what went wrong.
func (s *Simulator) LogInKMS(at sim.Caller, clusterID, password string) (rotated, errorCode string) {
	defer s.enter()()
	c, err := s.cluster(placeOf(at), clusterID)
	switch {
	case err != nil:
		return "", "CLUSTER_NOT_FOUND"
	case !slices.ContainsFunc(c.hsms, func(h *hsm) bool { return h.State == active }):
		return "", "INSUFFICIENT_CLOUDHSM_HSMS"
	case c.users[kmsUser].LoggedIn:
		return "", "USER_LOGGED_IN"
	}
	switch err := s.logIn(c, kmsUser, cryptoUser, password); {
	case errors.Is(err, errNoUser):
		return "", "USER_NOT_FOUND"
	case errors.Is(err, errLocked):
		return "", "USER_LOCKED_OUT"
	case err != nil:
		return "", "INVALID_CREDENTIALS"
	}
	u := c.users[kmsUser]
	u.Password, u.LoggedIn = rand.Text(), true
	c.users[kmsUser] = u
	return u.Password, ""
}

// LogOutKMS ends the session of LogInKMS.
func (s *Simulator) LogOutKMS(at sim.Caller, clusterID string) {
	defer s.enter()()
	if c, err := s.cluster(placeOf(at), clusterID); err == nil && c.users[kmsUser].LoggedIn {
		u := c.users[kmsUser]
		u.LoggedIn = false
		c.users[kmsUser] = u
	}
}

// AddKMSKey puts a KMS key's material in a cluster, and so in its later backups.
func (s *Simulator) AddKMSKey(at sim.Caller, clusterID, keyID string) {
	defer s.enter()()
	if c, err := s.cluster(placeOf(at), clusterID); err == nil {
		c.kmsKeys = append(slices.Clip(c.kmsKeys), keyID)
	}
}

// HasKMSKey reports whether a cluster has a KMS key's material.
func (s *Simulator) HasKMSKey(at sim.Caller, clusterID, keyID string) bool {
	defer s.enter()()
	c, err := s.cluster(placeOf(at), clusterID)
	return err == nil && slices.Contains(c.kmsKeys, keyID)
}
