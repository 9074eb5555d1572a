package cloudhsm

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
)

// restored is what restoreFrom said when the cluster was made, and what that came to.
type restored struct {
	From      string `json:"from,omitempty"`
	ClusterID string `json:"clusterId,omitempty"`
	Backup    string `json:"backup,omitempty"`
}

// fillSource has restoreFrom stand for the backup that it was resolved to.
func fillSource(s *subject) {
	if s.Spec.RestoreFrom != nil {
		s.Spec.SourceBackupIdentifier = s.Memory.Restored.Backup
	}
}

// resolveSource picks the newest backup until a create has been sent, and never again.
func (k kind) resolveSource(ctx context.Context, s *subject, found *observation) error {
	from, m := s.Spec.RestoreFrom, &s.Memory.Restored
	switch {
	case from == nil:
		return nil
	case found.Cluster != nil:
		m.Backup = found.Cluster.SourceBackup
	case s.ID == "" && s.Import == "" && s.Unconfirmed == "" && !s.Deleting:
		ids, err := k.clusterIDsOf(ctx, s, from.Cluster)
		if err != nil {
			return err
		}
		all, err := k.backupsFrom(ctx, s.Connection, ids...)
		if err != nil {
			return err
		}
		// A copy that is under way never ends if its region is lost, so only a READY one counts.
		newest := cmp.Or(all.newest(stateReady), &backup{})
		*m = restored{from.Cluster, newest.ClusterID, newest.ID}
		if i := slices.IndexFunc(all, func(b backup) bool { return b.State == stateReady && b.ClusterID != newest.ClusterID }); i >= 0 {
			found.SourceFault = fmt.Sprintf("both %s and %s have had the address %s; name the one that you mean by its id", newest.ClusterID, all[i].ClusterID, from.Cluster)
		} else if newest.ID == "" {
			found.SourceFault = fmt.Sprintf("%s has no READY backup in account %s, region %s. List those there are with aws cloudhsmv2 describe-backups; "+
				"an address is known only to a deployment with the prefix of the one that made the cluster", from.Cluster, k.account(s.Connection), k.region(s.Connection))
		}
	}
	fillSource(s)
	return nil
}

// clusterIDsOf goes by the anchors' tags, which outlive the cluster and its record, and are replicated.
func (k kind) clusterIDsOf(ctx context.Context, s *subject, cluster string) (ids []string, err error) {
	if declared.IsClusterID(cluster) {
		return []string{cluster}, nil
	}
	stored, err := k.Secrets.List(ctx, k.accountFolder(k.account(s.Connection)))
	for name, state := range stored {
		if path.Base(name) == AnchorSecret && declared.ClusterAddress(cluster) == state.Tags[addressTag] {
			ids = append(ids, path.Base(path.Dir(name)))
		}
	}
	return ids, err
}

func (at situation) refuseSource() provider.Decision {
	if at.readsAgain(&at.Memory.Rereads, staleSpan) {
		return wait("looking again for a backup of %s", at.Spec.RestoreFrom.Cluster)
	}
	return provider.Refuse("restoreFrom: %s", at.SourceFault)
}

// sourceDifferences is for a cluster that exists, which no document can restore again.
func (at situation) sourceDifferences() []events.Difference {
	from, m := at.Spec.RestoreFrom, at.Memory.Restored
	if from == nil || at.Cluster.SourceBackup != "" && (m.From == "" || strings.EqualFold(m.From, from.Cluster) || m.ClusterID == from.Cluster) {
		return nil
	}
	return []events.Difference{diff.Of("restoreFrom.cluster", from.Cluster, m.From)}
}
