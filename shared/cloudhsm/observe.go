package cloudhsm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

func (k kind) Observe(ctx context.Context, s *subject) (observation, error) {
	found, err := k.get(ctx, s)
	found.Polled = true
	return found, err
}

func (k kind) get(ctx context.Context, s *subject) (observation, error) {
	all, err := k.clusters(ctx, s.Connection, cmp.Or(s.ID, s.Import))
	if err != nil {
		return observation{}, err
	}
	return k.observe(ctx, s, all)
}

func (k kind) List(ctx context.Context, c connection.Connection, subjects []*subject) ([]provider.Observation[observation], error) {
	all, err := k.clusters(ctx, c, "")
	if err != nil {
		return nil, err
	}
	observations := make([]provider.Observation[observation], len(subjects))
	k.unread = map[string]error{}
	for i, s := range subjects {
		if s.ID != "" && all[s.ID] == nil {
			// One listing is too little to tell a person that their keys are gone.
			observations[i].Seen, observations[i].Err = k.get(ctx, s)
			continue
		}
		observations[i].Seen, observations[i].Err = k.observe(ctx, s, all)
	}
	return observations, nil
}

// observe picks the subject's cluster, and reads what else its state calls for.
func (k kind) observe(ctx context.Context, s *subject, all map[string]*cluster) (found observation, err error) {
	if id := cmp.Or(s.ID, s.Import); id != "" {
		found.Cluster = all[id]
	} else {
		found = byMark(s.Mark, all)
	}
	noteBefore(s, found.Cluster)
	fillRollback(s)
	if err := k.resolveSource(ctx, s, &found); err != nil {
		return found, err
	}
	if err := k.readCopies(ctx, s, &found); err != nil {
		return found, err
	}
	if err := k.readPrerequisites(ctx, s, &found); err != nil || found.Cluster == nil {
		return found, err
	}
	if needsBackups(s, found.Cluster) {
		if found.Backups, err = k.backupsOf(ctx, s, found.Cluster); err != nil {
			return found, err
		}
	}
	if s.Memory.Activation.Token != "" {
		if found.Command, err = k.command(ctx, s.Connection, s.Memory.Activation.dispatch); err != nil {
			return found, err
		}
	}
	if found.StoreAtRisk, err = k.storeAtRisk(ctx, s, found.Cluster); err != nil {
		return found, err
	}
	if err := k.readAdmin(ctx, s, &found); err != nil {
		return found, err
	}
	return found, k.readSecrets(ctx, s, &found)
}

func byMark(mark provider.Mark, all map[string]*cluster) (found observation) {
	var marked []string
	for id, c := range all {
		switch {
		case c.State == stateDeleting:
		case mark.Nonce != "" && c.Tags[provider.MarkKey] == mark.Nonce:
			found.Cluster, marked = c, append(marked, id)
		case c.Tags[provider.HolderKey] == mark.Holder():
			found.Leftover = max(found.Leftover, id)
		}
	}
	if len(marked) > 1 {
		return observation{Duplicates: slices.Sorted(slices.Values(marked))}
	}
	return found
}

// clusters reads the cluster with an id or, with none, all of them.
func (k system) clusters(ctx context.Context, c connection.Connection, id string) (map[string]*cluster, error) {
	in := &cloudhsmv2.DescribeClustersInput{}
	if id != "" {
		in.Filters = map[string][]string{"clusterIds": {id}}
	}
	all := map[string]*cluster{}
	for pages := cloudhsmv2.NewDescribeClustersPaginator(k.client(c), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, sortError("list CloudHSM clusters", err)
		}
		for _, described := range page.Clusters {
			if described.State != stateDeleted {
				all[aws.ToString(described.ClusterId)] = clusterOf(described)
			}
		}
	}
	return all, nil
}

// reread is for a step that must not go by what an earlier function saw.
func (k kind) reread(ctx context.Context, s *subject) (*cluster, error) {
	all, err := k.clusters(ctx, s.Connection, s.ID)
	if err == nil && all[s.ID] == nil {
		err = failure.NoEffect(fmt.Errorf("cluster %s is not listed", s.ID))
	}
	return all[s.ID], err
}
