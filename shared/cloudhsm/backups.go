package cloudhsm

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2/types"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
)

// backup is a backup as AWS shows it.
type backup struct {
	ID, ARN, State, Mode string
	// ClusterID is the cluster that it was taken of, in whatever region.
	ClusterID string
	Taken     time.Time
	// Expires is false for a backup that is pinned, and for a copy from another region.
	Expires bool
	// Shared says that it is another account's.
	Shared bool
	Pinned bool
	// Source is the backup that it is a copy of, and Ours says that Muster made the copy.
	Source string
	Ours   bool
}

// backups is sorted newest first.
type backups []backup

// newest gives the newest backup in a state, or nil.
func (all backups) newest(state string) *backup {
	if at := slices.IndexFunc(all, func(b backup) bool { return b.State == state }); at >= 0 {
		return &all[at]
	}
	return nil
}

// needsBackups spares a cluster that is being retained the read.
func needsBackups(s *subject, c *cluster) bool {
	return mayHoldKeys(s, c) && (!s.Deleting || s.Destroys(false))
}

// awaitBackup lets the last HSM or the cluster go only when a backup is READY.
func (at situation) awaitBackup() *provider.Decision {
	switch {
	case !at.mayHoldKeys() || at.Backups.newest(stateReady) != nil:
		return nil
	case at.Backups.newest(stateCreating) != nil,
		// The first backup of a cluster that was just activated may not be listed yet.
		len(at.Backups) == 0 && at.readsAgain(&at.Memory.Backup.Rereads, readLag):
		return new(wait("waiting for a backup of cluster %s to be READY", at.ID))
	}
	return new(provider.Refuse("%v", noBackup(at.Cluster)))
}

func noBackup(c *cluster) error {
	otherwise := "wait for the one that AWS takes daily and whenever an HSM is added"
	if len(c.Hsms.in(stateActive)) == 0 {
		otherwise = "give the keys up by deleting it with the AWS CLI"
	}
	return fmt.Errorf("cluster %s has no READY backup, so its keys would be lost. Undo a backup's deletion with aws cloudhsmv2 restore-backup, or %s; then run muster retry", c.ID, otherwise)
}

// expectLastBackup is called before the last healthy HSM goes. Only the backup
// that its removal causes holds the keys made since the daily one.
func (at situation) expectLastBackup() {
	if len(at.Backups) > 0 && len(at.Cluster.Hsms.in(stateActive)) > 0 {
		at.Memory.Backup = lastBackup{After: at.Backups[0].Taken}
	}
}

func (at situation) lacksLastBackup() bool {
	after, ready := at.Memory.Backup.After, at.Backups.newest(stateReady)
	return !after.IsZero() && (ready == nil || !ready.Taken.After(after))
}

// awaitLastBackup is for a cluster with no HSM left.
func (at situation) awaitLastBackup() *provider.Decision {
	m, span := &at.Memory.Backup, readLag
	if !at.lacksLastBackup() {
		// A backup that is listed late may be from before the removal, with the last one still to show.
		span = staleSpan
	}
	if at.Backups.newest(stateCreating) != nil || !m.After.IsZero() && at.readsAgain(&m.Rereads, span) {
		return new(wait("AWS is taking the last backup of cluster %s", at.ID))
	}
	return nil
}

// whereKeysAre speaks of a cluster with no HSM left, and is empty without a READY backup.
func (at situation) whereKeysAre() string {
	ready := at.Backups.newest(stateReady)
	switch {
	case ready == nil:
		return ""
	case at.lacksLastBackup():
		return fmt.Sprintf("AWS shows no backup from the removal of its last HSM. The newest, %s, lacks any key made after %s: if there is one, ask AWS Support now",
			ready.ID, ready.Taken.UTC().Format(time.RFC3339))
	}
	return "Its keys are in " + ready.ID
}

// backupsOf gives the backups that hold c's keys. Until a restored cluster has
// had an HSM, that is the one it came from.
func (k kind) backupsOf(ctx context.Context, s *subject, c *cluster) (backups, error) {
	own, err := k.backups(ctx, s.Connection, &cloudhsmv2.DescribeBackupsInput{Filters: map[string][]string{"clusterIds": {c.ID}}})
	if err != nil || len(own) > 0 || len(c.Hsms.in(stateActive)) > 0 {
		return own, err
	}
	source, err := k.sourceBackup(ctx, s, c)
	if source == nil {
		return nil, err
	}
	return backups{*source}, nil
}

// sourceBackup gives the backup that c was restored from, if it is still listed.
// A cluster does not tell whose that is.
func (k kind) sourceBackup(ctx context.Context, s *subject, c *cluster) (*backup, error) {
	if c.SourceBackup == "" {
		return nil, nil
	}
	if own, err := k.backup(ctx, s.Connection, c.SourceBackup, false); own != nil || err != nil {
		return own, err
	}
	return k.backup(ctx, s.Connection, c.SourceBackup, true)
}

// backup takes an id or an ARN, and is nil when AWS lists no such backup.
func (k kind) backup(ctx context.Context, c connection.Connection, id string, shared bool) (*backup, error) {
	in := &cloudhsmv2.DescribeBackupsInput{Filters: map[string][]string{"backupIds": {path.Base(id)}}}
	if shared {
		in.Shared = &shared
	}
	found, err := k.backups(ctx, c, in)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

func (k system) backups(ctx context.Context, c connection.Connection, in *cloudhsmv2.DescribeBackupsInput) (backups, error) {
	var described []types.Backup
	for pages := cloudhsmv2.NewDescribeBackupsPaginator(k.client(c), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, sortError("list CloudHSM backups", err)
		}
		described = append(described, page.Backups...)
	}
	all := make(backups, len(described))
	for i, b := range described {
		all[i] = backupOf(b, aws.ToBool(in.Shared))
	}
	slices.SortStableFunc(all, func(a, b backup) int { return b.Taken.Compare(a.Taken) })
	return all, nil
}

func backupOf(in types.Backup, shared bool) backup {
	b := backup{
		ID: aws.ToString(in.BackupId), ARN: aws.ToString(in.BackupArn), State: string(in.BackupState), Source: aws.ToString(in.SourceBackup),
		ClusterID: cmp.Or(aws.ToString(in.SourceCluster), aws.ToString(in.ClusterId)), Taken: aws.ToTime(in.CreateTimestamp),
		Mode: string(in.Mode), Pinned: aws.ToBool(in.NeverExpires), Shared: shared,
	}
	b.Expires = !b.Pinned && in.CopyTimestamp == nil
	for _, tag := range in.TagList {
		key, value := aws.ToString(tag.Key), aws.ToString(tag.Value)
		if taken, err := time.Parse(time.RFC3339Nano, value); key == takenTag && err == nil {
			b.Taken = taken
		}
		b.Ours = b.Ours || key == CopyTag && value == b.ClusterID
	}
	return b
}
