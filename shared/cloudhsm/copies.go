package cloudhsm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
)

// The tags of a copy. Muster deletes only those that have CopyTag, whose value is the cluster's id.
const (
	CopyTag = "muster.dev/copy-of"
	// takenTag is when the source was taken, which picks the passwords that open a copy.
	takenTag = "muster.dev/taken"
)

// copyPatience is how long a run follows a copy. Sweeps take over from there.
const copyPatience = 30 * time.Minute

// destinationTimeout leaves time for the cluster itself when another region hangs.
const destinationTimeout = 10 * time.Second

// destination is a region that backups are copied to.
type destination struct {
	Connection, Region string
	// Fault says why it could not be read. That never stops the care of the cluster itself.
	Fault  error
	Copies backups
	// Expired is the copies that are due to be deleted.
	Expired []string
}

// copying is the last copy that was asked for.
type copying struct {
	Region string `json:"region,omitempty"`
	Backup string `json:"backup,omitempty"`
	// Earlier is how many copies of that backup had been tried there.
	Earlier int `json:"earlier,omitempty"`
	Rereads int `json:"doubts,omitempty"`
}

func (k kind) destination(ctx context.Context, s *subject, name string) (connection.Connection, error) {
	to, err := k.Connection(ctx, connection.AWS, name)
	switch {
	case err != nil:
	case k.account(to) != k.account(s.Connection):
		err = failure.Finalf("connection %s leads to account %s, and AWS copies a backup only within the cluster's, %s", name, k.account(to), k.account(s.Connection))
	case k.region(to) == k.region(s.Connection):
		err = failure.Finalf("connection %s leads to %s, where the cluster is; name one for another region", name, k.region(to))
	default:
		err = to.AllowsKind(KindName)
	}
	return to, err
}

func (k kind) readCopies(ctx context.Context, s *subject, found *observation) error {
	if s.Spec.Backups == nil {
		return nil
	}
	c := found.Cluster
	holdsKeys := c != nil && mayHoldKeys(s, c)
	for _, name := range s.Spec.Backups.CopyTo {
		to, err := k.destination(ctx, s, name)
		if failure.IsFinal(err) {
			found.BadDestination = err
			continue
		} else if err != nil {
			return err
		}
		d := destination{Connection: name, Region: k.region(to)}
		if holdsKeys && !slices.ContainsFunc(found.Destinations, func(other destination) bool { return other.Region == d.Region }) {
			if d.Fault = k.unread[name]; d.Fault == nil {
				d.Fault = k.readDestination(ctx, s, c, to, &d)
			}
			if k.unread != nil {
				k.unread[name] = d.Fault
			}
			found.Destinations = append(found.Destinations, d)
		}
	}
	if len(found.Destinations) == 0 {
		return nil
	}
	own := origin{k.account(s.Connection), c.ID}
	listed, err := k.Secrets.List(ctx, k.secretName(own, ""))
	// A list can take minutes to show a new secret.
	password := k.secretName(own, PasswordSecret)
	found.Stored = map[string]secrets.State{}
	for _, name := range slices.AppendSeq([]string{k.secretName(own, AnchorSecret), password, historyName(password)}, maps.Keys(listed)) {
		if _, read := found.Stored[name]; err == nil && !read && name != k.secretName(own, KMSPasswordSecret) {
			found.Stored[name], err = k.Secrets.State(ctx, name)
		}
	}
	return err
}

func (k kind) readDestination(ctx context.Context, s *subject, c *cluster, to connection.Connection, d *destination) (err error) {
	ctx, cancel := context.WithTimeout(ctx, destinationTimeout)
	defer cancel()
	if d.Copies, err = k.backupsFrom(ctx, to, c.ID); err != nil {
		return err
	}
	newest := d.Copies.newest(stateReady)
	for _, b := range d.Copies {
		if b.State == stateReady && b.ID != newest.ID && b.Ours && !b.Pinned && c.RetentionDays > 0 && b.Taken.AddDate(0, 0, c.RetentionDays).Before(s.Now) {
			d.Expired = append(d.Expired, b.ID)
		}
	}
	if len(d.Expired) == 0 {
		return nil
	}
	// Until a restored cluster has had an HSM, its keys are only in the copy that it came from.
	there, err := k.clusters(ctx, to, "")
	for _, restored := range there {
		d.Expired = slices.DeleteFunc(d.Expired, func(id string) bool { return strings.HasSuffix(restored.SourceBackup, id) })
	}
	return err
}

// backupsFrom gives a cluster's backups in any region. AWS does not say that its filter by cluster finds copies.
func (k system) backupsFrom(ctx context.Context, c connection.Connection, clusterIDs ...string) (backups, error) {
	all, err := k.backups(ctx, c, &cloudhsmv2.DescribeBackupsInput{})
	return slices.DeleteFunc(all, func(b backup) bool { return !slices.Contains(clusterIDs, b.ClusterID) }), err
}

func (at situation) checkDestinations() *provider.Decision {
	if at.BadDestination == nil {
		return nil
	}
	return new(provider.Refuse("backups.copyTo: %v", at.BadDestination))
}

func (d destination) tries(backupID string) (all backups) {
	return slices.DeleteFunc(slices.Clone(d.Copies), func(b backup) bool { return b.Source != backupID })
}

// uncopied gives the oldest backup that is newer than every copy or, with no copy yet, the newest.
func (at situation) uncopied(d destination) (next *backup) {
	var latest time.Time
	for _, state := range []string{stateReady, stateCreating} {
		if b := d.Copies.newest(state); b != nil && b.Taken.After(latest) {
			latest = b.Taken
		}
	}
	for _, b := range at.Backups {
		if b.State == stateReady && b.ClusterID == at.ID && b.Taken.After(latest) && len(d.tries(b.ID)) < mostTries && (next == nil || !latest.IsZero()) {
			next = &b
		}
	}
	return next
}

func (at situation) copyShows() bool {
	m := at.Memory.Copying
	i := slices.IndexFunc(at.Destinations, func(d destination) bool { return d.Region == m.Region })
	return i < 0 || len(at.Destinations[i].tries(m.Backup)) > m.Earlier
}

type replicateArgs struct {
	Secrets []string `json:"secrets"`
	Region  string   `json:"region"`
}

type copyArgs struct {
	Backup string    `json:"backup"`
	Region string    `json:"region"`
	Taken  time.Time `json:"taken"`
}

type expireArgs struct {
	Connection string   `json:"connection"`
	Copies     []string `json:"copies"`
}

// unreplicated is sorted. Muster's own region has the secrets themselves.
func (at situation) unreplicated(region string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(at.Stored)) {
		if state := at.Stored[name]; state.Live() && region != at.home && state.Replicas[region] == (secrets.Replica{}) {
			names = append(names, name)
		}
	}
	return names
}

// copyOut sends the passwords ahead of the backup that they open.
func (at situation) copyOut() *provider.Decision {
	for _, d := range at.Destinations {
		if d.Fault != nil {
			continue
		}
		if names := at.unreplicated(d.Region); len(names) > 0 {
			const mostAtOnce = 20
			return new(provider.Act(StepReplicateSecrets, "replicating the trust anchor and the passwords to "+d.Region).With(replicateArgs{names[:min(len(names), mostAtOnce)], d.Region}))
		}
		if b := at.uncopied(d); b != nil {
			at.Memory.Copying = copying{Region: d.Region, Backup: b.ID, Earlier: len(d.tries(b.ID))}
			return new(provider.Act(StepCopyBackup, fmt.Sprintf("copying backup %s to %s", b.ID, d.Region)).With(copyArgs{b.ID, d.Region, b.Taken}).Once(readLag))
		}
	}
	return nil
}

// tendCopies is upkeep: a new backup each day is no drift.
func (at situation) tendCopies() *provider.Decision {
	if d := at.copyOut(); d != nil {
		return d
	}
	for _, d := range at.Destinations {
		if d.Fault == nil && len(d.Expired) > 0 {
			const mostAtOnce = 50
			return new(provider.Act(StepExpireCopies, "deleting old copies in "+d.Region).With(expireArgs{d.Connection, d.Expired[:min(len(d.Expired), mostAtOnce)]}))
		}
	}
	for _, d := range at.Destinations {
		span := copyPatience
		if d.Copies.newest(stateCreating) == nil && at.Backups.newest(stateCreating) == nil {
			// The first backup of a cluster that was just activated may not be listed yet.
			span = readLag
		}
		coming := d.Copies.newest(stateCreating) != nil || len(d.Copies) == 0 && at.Backups.newest(stateReady) == nil
		if d.Fault == nil && coming && at.readsAgain(&at.Memory.Copying.Rereads, span) {
			return new(wait("waiting for a backup of cluster %s to be READY in %s", at.ID, d.Region))
		}
	}
	return nil
}

// gaps lists what the loss of the cluster's region would cost beyond what the document allows.
func (at situation) gaps() (all []loss) {
	for _, d := range at.Destinations {
		add := func(path, want, actual, reason, format string, args ...any) {
			all = append(all, loss{diff.Of("backups."+path+"."+d.Region, want, actual), provider.Condition{Reason: reason + ":" + d.Region, Message: fmt.Sprintf(format, args...)}})
		}
		hours := at.Spec.Backups.MaxAge()
		want := fmt.Sprintf("at most %d hours old", hours)
		switch newest := d.Copies.newest(stateReady); {
		case d.Fault != nil:
			add("copies", want, "unknown", "CopiesUnread", "The copies of cluster %s in %s cannot be read: %v.", at.ID, d.Region, d.Fault)
		case newest == nil && !slices.ContainsFunc(at.Backups, func(b backup) bool { return b.ClusterID == at.ID }) && at.isParked():
		case newest == nil:
			add("copies", want, "none", "CopyMissing", "Cluster %s has no READY backup in %s.", at.ID, d.Region)
		case !at.isParked() && at.Now.Sub(newest.Taken) > time.Duration(hours)*time.Hour:
			taken := newest.Taken.UTC().Format(time.RFC3339)
			add("copies", want, "from "+taken, "CopyTooOld", "The newest backup of cluster %s in %s is from %s. AWS takes one daily: see whether it has, and why the copy failed.", at.ID, d.Region, taken)
		}
		for _, name := range slices.Sorted(maps.Keys(at.Stored)) {
			if replica := at.Stored[name].Replicas[d.Region]; replica.Failed {
				add("secrets", "replicated", "failed", "ReplicaFailed", "%s. Put that right and remove the region from the secret's replication; Muster then adds it again.",
					withReason("Secret "+name+" is not replicated to "+d.Region, replica.Message))
				break
			}
		}
	}
	return all
}

func (k kind) replicateSecrets(ctx context.Context, _ *subject, args replicateArgs) (err error) {
	for _, name := range args.Secrets {
		err = cmp.Or(err, k.Secrets.Replicate(ctx, name, args.Region))
	}
	return err
}

func (k kind) copyBackup(ctx context.Context, s *subject, args copyArgs) error {
	tags := maps.Clone(s.Spec.Tags)
	if tags == nil {
		tags = map[string]string{}
	}
	tags[CopyTag], tags[takenTag] = s.ID, args.Taken.UTC().Format(time.RFC3339Nano)
	_, err := k.client(s.Connection).CopyBackupToRegion(ctx, &cloudhsmv2.CopyBackupToRegionInput{BackupId: &args.Backup, DestinationRegion: &args.Region, TagList: tagList(tags)}, sendOnce)
	return sortWrite(s, fmt.Sprintf("copy backup %s to %s", args.Backup, args.Region), err)
}

// expireCopies reads again, so that it never deletes what has become the newest copy.
func (k kind) expireCopies(ctx context.Context, s *subject, args expireArgs) error {
	to, err := k.destination(ctx, s, args.Connection)
	if err != nil {
		return err
	}
	copies, err := k.backupsFrom(ctx, to, s.ID)
	newest := copies.newest(stateReady)
	for _, b := range copies {
		if err == nil && b.State == stateReady && b.ID != newest.ID && slices.Contains(args.Copies, b.ID) {
			_, err = k.client(to).DeleteBackup(ctx, &cloudhsmv2.DeleteBackupInput{BackupId: &b.ID})
			err = sortWrite(s, "delete copy "+b.ID, ignoreGone(err))
		}
	}
	return err
}
