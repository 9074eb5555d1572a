package cloudhsm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

// Backup is a backup as the API shows it.
type Backup struct {
	ID              string `json:"BackupId"`
	BackupArn       string
	BackupState     string
	ClusterID       string `json:"ClusterId,omitempty"`
	HsmType, Mode   string
	NeverExpires    bool
	CreateTimestamp float64
	CopyTimestamp   float64 `json:",omitempty"`
	DeleteTimestamp float64 `json:",omitempty"`
	SourceRegion    string  `json:",omitempty"`
	SourceBackup    string  `json:",omitempty"`
	SourceCluster   string  `json:",omitempty"`
	TagList         []Tag   `json:",omitempty"`
}

type backup struct {
	Backup
	place
	contents
	tags map[string]string
	// policy shares the backup with the accounts that it names.
	policy    string
	shownFrom time.Time
}

func (b *backup) sharedWith(p place) bool {
	return b.region == p.region && b.account != p.account && strings.Contains(b.policy, p.account)
}

type backupRef struct {
	BackupID string `json:"BackupId"`
}

type backupReply struct{ Backup Backup }

func (b *backup) view() Backup {
	v := b.Backup
	v.TagList = tagList(b.tags)
	return v
}

// takeBackup does nothing before activation, when there is nothing to keep.
func (s *Simulator) takeBackup(c *cluster) {
	if c.users == nil || s.opts.NoBackups {
		return
	}
	// No two share a timestamp, however little the clock has moved.
	if next := s.lastBackup.Add(time.Millisecond); s.now.Before(next) {
		s.lastBackup = next
	} else {
		s.lastBackup = s.now
	}
	b := &backup{place: c.place, contents: c.clone(), tags: map[string]string{}, Backup: Backup{
		ClusterID: c.ID, HsmType: c.HsmType, Mode: c.Mode, CreateTimestamp: awsrpc.Timestamp(s.lastBackup),
	}}
	b.shownFrom = s.now.Add(s.opts.BackupLag)
	if s.opts.BackupsInheritTags {
		b.tags = maps.Clone(c.tags)
	}
	s.store(b, s.opts.Durations.Backup)
}

// backUpDaily goes on for as long as the cluster exists.
func (s *Simulator) backUpDaily(c *cluster) {
	s.after(day, func() {
		if c.State == deleted {
			return
		}
		if len(c.liveHsms()) > 0 {
			s.takeBackup(c)
		}
		s.backUpDaily(c)
	})
}

func (s *Simulator) store(b *backup, takes time.Duration) {
	b.ID, b.BackupState = newID("backup"), creating
	b.BackupArn = fmt.Sprintf("arn:aws:cloudhsm:%s:%s:backup/%s", b.region, b.account, b.ID)
	s.backups = append(s.backups, b)
	s.after(takes, func() {
		if b.BackupState == creating {
			b.BackupState = ready
			s.record(b.ClusterID, "backup "+ready)
		}
	})
}

func (s *Simulator) backup(p place, id string) (*backup, error) {
	for _, b := range s.backups {
		if b.place == p && (b.ID == id || b.BackupArn == id) && b.BackupState != deleted {
			return b, nil
		}
	}
	return nil, notFound(id)
}

func (s *Simulator) backupIn(state string, p place, id string) (*backup, error) {
	b, err := s.backup(p, id)
	if err == nil && b.BackupState != state {
		return nil, invalid("Backup '%s' is in state %s, not %s.", b.ID, b.BackupState, state)
	}
	return b, err
}

func (s *Simulator) restore(c *cluster, backupID string) error {
	if backupID == "" {
		return nil
	}
	owner := c.place
	for _, b := range s.backups {
		if b.BackupArn == backupID && b.sharedWith(c.place) {
			owner = b.place
		}
	}
	b, err := s.backupIn(ready, owner, backupID)
	if err != nil {
		return err
	}
	if b.Mode != c.Mode {
		return invalid("Backup '%s' is of a %s cluster and cannot be restored in mode %s.", b.ID, b.Mode, c.Mode)
	}
	c.SourceBackupID, c.contents = b.ID, b.clone()
	s.backUpDaily(c)
	return nil
}

type describeBackupsOutput struct {
	Backups   []Backup
	NextToken string `json:",omitempty"`
}

func (s *Simulator) describeBackups(p place, in listing) (out describeBackupsOutput, err error) {
	if err := in.check("backupIds", "sourceBackupIds", "clusterIds", "states", "neverExpires"); err != nil {
		return out, err
	}
	var found []Backup
	for _, b := range s.backups {
		visible := b.place == p && !in.Shared || b.sharedWith(p) && in.Shared
		if visible && !s.now.Before(b.shownFrom) && in.admits("backupIds", b.ID) && in.admits("sourceBackupIds", b.SourceBackup) &&
			in.admits("clusterIds", b.ClusterID) && in.admits("states", b.BackupState) &&
			in.admits("neverExpires", strconv.FormatBool(b.NeverExpires)) {
			found = append(found, b.view())
		}
	}
	ascending := s.opts.BackupsOldestFirst
	if in.SortAscending != nil {
		ascending = *in.SortAscending
	}
	if !ascending {
		slices.Reverse(found)
	}
	out.Backups, out.NextToken, err = page(s, found, in.Paging, 50)
	return out, err
}

type resourcePolicy struct{ ResourceArn, Policy string }

func (s *Simulator) putResourcePolicy(p place, in resourcePolicy) (resourcePolicy, error) {
	b, err := s.backupIn(ready, p, in.ResourceArn)
	if err == nil {
		b.policy = in.Policy
	}
	return in, err
}

type modifyBackupInput struct {
	backupRef
	NeverExpires bool
}

func (s *Simulator) modifyBackupAttributes(p place, in modifyBackupInput) (backupReply, error) {
	b, err := s.backupIn(ready, p, in.BackupID)
	if err != nil {
		return backupReply{}, err
	}
	b.NeverExpires = in.NeverExpires
	return backupReply{b.view()}, nil
}

func (s *Simulator) deleteBackup(p place, in backupRef) (backupReply, error) {
	b, err := s.backupIn(ready, p, in.BackupID)
	if err != nil {
		return backupReply{}, err
	}
	const grace = 7 * day
	due := awsrpc.Timestamp(s.now.Add(grace))
	b.BackupState, b.DeleteTimestamp = pendingDeletion, due
	s.after(grace, func() {
		if b.DeleteTimestamp == due {
			b.BackupState = deleted
		}
	})
	return backupReply{b.view()}, nil
}

func (s *Simulator) restoreBackup(p place, in backupRef) (backupReply, error) {
	b, err := s.backupIn(pendingDeletion, p, in.BackupID)
	if err != nil {
		return backupReply{}, err
	}
	b.BackupState, b.DeleteTimestamp = ready, 0
	return backupReply{b.view()}, nil
}

type copyBackupInput struct {
	backupRef
	DestinationRegion string
	TagList           []Tag
}

type copyBackupOutput struct {
	DestinationBackup struct {
		CreateTimestamp                           float64
		SourceRegion, SourceBackup, SourceCluster string
	}
}

func (s *Simulator) copyBackupToRegion(p place, in copyBackupInput) (out copyBackupOutput, err error) {
	source, err := s.backupIn(ready, p, in.BackupID)
	if err != nil {
		return out, err
	}
	b := &backup{place: place{p.account, in.DestinationRegion}, contents: source.contents, tags: maps.Clone(source.tags), Backup: Backup{
		HsmType: source.HsmType, Mode: source.Mode, CreateTimestamp: source.CreateTimestamp, CopyTimestamp: awsrpc.Timestamp(s.now),
		SourceRegion: p.region, SourceBackup: source.ID, SourceCluster: source.ClusterID,
	}}
	if s.opts.CopiesShowCopyTime {
		b.CreateTimestamp = b.CopyTimestamp
	}
	if s.opts.CopiesNameTheirCluster {
		b.ClusterID = source.ClusterID
	}
	b.shownFrom = s.now.Add(s.opts.BackupLag)
	if in.TagList != nil {
		clear(b.tags)
		if err := addTags(b.tags, in.TagList); err != nil {
			return out, err
		}
	}
	s.store(b, s.opts.Durations.CopyBackup)
	d := &out.DestinationBackup
	d.CreateTimestamp, d.SourceRegion, d.SourceBackup, d.SourceCluster = source.CreateTimestamp, b.SourceRegion, b.SourceBackup, b.SourceCluster
	return out, nil
}
