package cloudhsm

import (
	"slices"
	"strings"
	"time"
)

// Clusters is every cluster that exists, in any account, with no read lag.
func (s *Simulator) Clusters() []Cluster {
	defer s.enter()()
	var all []Cluster
	for _, c := range s.clusters {
		if c.State != deleted {
			v := s.view(c, s.now.Add(day))
			v.Hsms = slices.DeleteFunc(v.Hsms, func(h Hsm) bool { return h.State == deleted })
			all = append(all, v)
		}
	}
	return all
}

// Backups is every backup, oldest first.
func (s *Simulator) Backups() []Backup {
	defer s.enter()()
	var all []Backup
	for _, b := range s.backups {
		all = append(all, b.view())
	}
	return all
}

// Journal is every accepted write and change of state so far, in order.
func (s *Simulator) Journal() []Entry {
	defer s.enter()()
	return slices.Clone(s.journal)
}

// Configure changes the options of a running simulator.
func (s *Simulator) Configure(edit func(*Options)) {
	defer s.enter()()
	edit(&s.opts)
}

// DegradeNextHsms makes the next n HSMs fail while they are created.
func (s *Simulator) DegradeNextHsms(n int) {
	defer s.enter()()
	s.doomed = n
}

func (s *Simulator) with(clusterID string, do func(*cluster)) {
	defer s.enter()()
	at := slices.IndexFunc(s.clusters, func(c *cluster) bool { return c.ID == clusterID })
	if at < 0 {
		panic("the CloudHSM simulator has no cluster " + clusterID)
	}
	do(s.clusters[at])
}

// Contents tells what a cluster was initialized and activated with.
func (s *Simulator) Contents(clusterID string) (certificate, anchor, adminPassword string) {
	s.with(clusterID, func(c *cluster) {
		certificate, anchor, adminPassword = c.certificate, c.anchor, c.users[firstAdmin].Password
	})
	return certificate, anchor, adminPassword
}

// AnchorAt is the trust anchor of the HSM at an address.
func (s *Simulator) AnchorAt(account, region, address string) string {
	defer s.enter()()
	if c, _ := s.hsmAt(place{account, region}, address); c != nil {
		return c.anchor
	}
	return ""
}

// ReplaceHsm swaps a cluster's oldest HSM as AWS does: a new id on the same
// interface, and before initialization a new key.
func (s *Simulator) ReplaceHsm(clusterID string) {
	s.with(clusterID, func(c *cluster) {
		old := c.liveHsms()[0]
		fresh := &hsm{Hsm: old.Hsm}
		fresh.ID, fresh.State, fresh.StateMessage = newID("hsm"), creating, ""
		if s.opts.ReplacementLeavesGap {
			fresh.shownFrom = s.now.Add(time.Minute)
		}
		s.scrap(c, old)
		s.boot(c, fresh)
	})
}

// SetState puts a cluster into a state whose cause is unknown, such as DEGRADED.
func (s *Simulator) SetState(clusterID, state, message string) {
	s.with(clusterID, func(c *cluster) {
		c.StateMessage = message
		s.move(c, state)
	})
}

// MakeLegacy turns a cluster into an hsm1.medium one, which can no longer be
// created, with a retention from before there was a limit.
func (s *Simulator) MakeLegacy(clusterID string) {
	s.with(clusterID, func(c *cluster) {
		c.HsmType, c.BackupRetentionPolicy.Value = hsm1, "1000"
		for _, h := range c.hsms {
			h.HsmType = hsm1
		}
	})
}

// ForceMigration starts the move to hsm2m.medium that AWS makes unasked.
func (s *Simulator) ForceMigration(clusterID string) {
	s.with(clusterID, func(c *cluster) { s.migrate(c, hsm2, modifying) })
}

// RollBack makes AWS give up a migration by itself.
func (s *Simulator) RollBack(clusterID string) {
	s.with(clusterID, func(c *cluster) { s.migrate(c, c.formerType, rollingBack) })
}

// JoinSecurityGroup says whether something else uses the cluster's group.
func (s *Simulator) JoinSecurityGroup(clusterID string, joined bool) {
	s.with(clusterID, func(c *cluster) { c.groupInUse = joined })
}

// TakeBackup takes one now, as AWS does daily.
func (s *Simulator) TakeBackup(clusterID string) { s.with(clusterID, s.takeBackup) }

// ReplaceRegion loses a region's clusters and backups. If survivor names a region, its backups take their place.
func (s *Simulator) ReplaceRegion(lost, survivor string) {
	defer s.enter()()
	for _, c := range s.clusters {
		if c.region == lost {
			c.State, c.hsms = deleted, nil
		}
	}
	s.backups = slices.DeleteFunc(s.backups, func(b *backup) bool { return b.region == lost })
	for _, b := range s.backups {
		if b.region == survivor {
			b.region, b.SourceRegion, b.BackupArn = lost, survivor, strings.Replace(b.BackupArn, survivor, lost, 1)
		}
	}
}

// Vanish deletes a cluster and its HSMs at once.
func (s *Simulator) Vanish(clusterID string) {
	s.with(clusterID, func(c *cluster) {
		for _, h := range c.liveHsms() {
			s.scrap(c, h)
		}
		s.bury(c)
	})
}
