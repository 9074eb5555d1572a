package rancher

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

// clusterSyncs is the kind ClusterSync.
type clusterSyncs struct{ engine }

type syncObservation struct {
	refusal      string
	cluster      api.Object
	outputs      api.Object
	agentProblem agentProblem
	tokens       markedTokens
	// catalog describes a chart repository that is awaited.
	catalog string
}

func (k clusterSyncs) observe(ctx context.Context, v *view, s *subject) (seen syncObservation, err error) {
	if seen.refusal = k.forbidden(s, s.Spec); seen.refusal != "" {
		return seen, nil
	}
	if seen.tokens, err = observeTokens(ctx, v, s); err != nil || s.Deleting {
		return seen, err
	}
	id := s.Spec.Text("clusterId")
	if seen.cluster, err = v.get(ctx, managementPlace("cluster", id)); err != nil || seen.cluster == nil {
		return seen, err
	}
	seen.outputs = api.Object{"id": id, "clusterId": id, "synced": isConnected(seen.cluster)}
	if !isConnected(seen.cluster) {
		if seen.agentProblem, err = findAgentProblem(ctx, v, seen.cluster); err != nil {
			return seen, err
		}
	} else if s.Spec.Is("waitCatalogs") && !s.Settled && !v.bulk {
		if seen.catalog, err = awaitedCatalog(ctx, v, id); err != nil {
			return seen, err
		}
	}
	return seen, addProjectIDs(ctx, v, id, seen.outputs)
}

func awaitedCatalog(ctx context.Context, v *view, clusterID string) (string, error) {
	repos, err := v.all(ctx, place{V1: true, Scope: clusterID, Type: repoType})
	if i := slices.IndexFunc(repos, isDownloading); i >= 0 {
		return stateOf(repos[i]), nil
	}
	return "", err
}

const confirmWait = 5 * time.Second

// confirm holds a decision back until stateConfirm looks in a row have been content.
func confirm(s *subject, d provider.Decision) provider.Decision {
	looks := int(s.Spec.Number("stateConfirm"))
	switch {
	case s.Settled || looks <= 1:
	case d.Action != provider.ActionDone:
		s.Memory.ReadyLooks = 0
	case s.Memory.ReadyLooks < looks-1:
		s.Memory.ReadyLooks++
		return provider.Wait(confirmWait, fmt.Sprintf("the cluster has been ready in %d of %d looks", s.Memory.ReadyLooks, looks)).UpTo(hostedPatience)
	}
	return d
}

func (k clusterSyncs) next(s *subject, seen syncObservation) proposal {
	switch {
	case seen.refusal != "":
		return propose(refuse(s, seen.refusal))
	case s.Deleting && s.OnDelete == resource.Retain:
		return propose(provider.Done("forgotten"))
	case s.Deleting:
		return propose(nextInCleanUp(s, seen.tokens, provider.Done("forgotten")))
	case seen.cluster == nil:
		d := provider.Refuse("%s", clusterReference.missing(s.Spec.Text("clusterId")))
		d.Diff = []events.Difference{diff.Missing()}
		return propose(d)
	}
	// Any number of documents may wait for one cluster, so none claims its id.
	s.ID = s.Address.Name()
	d := awaitReady(s, seen.cluster, seen.outputs)
	switch monitored := seen.cluster.Condition("MonitoringEnabled"); {
	case !isConnected(seen.cluster):
		d = whileDown(true, provider.Wait(2*clusterWait, "waiting for the cluster's agent; "+stateOf(seen.cluster)).UpTo(hostedPatience))
		if seen.agentProblem.blocks(true) {
			d = seen.agentProblem.refusal()
		}
		d.Diff = []events.Difference{diff.Of("synced", true, false)}
	case s.Spec.Is("waitMonitoring") && seen.cluster.Is("enableClusterMonitoring") && monitored != "True" && !s.Settled:
		d = provider.Wait(clusterWait, "waiting for the cluster's monitoring")
	case seen.catalog != "":
		d = provider.Wait(clusterWait, "waiting for the chart repositories; "+seen.catalog)
	}
	p := propose(confirm(s, d)).then(s, func() proposal { return nextKubeconfig(s, seen.tokens, seen.cluster.ID()) })
	addOutputs(s, seen.outputs, outputKubeconfig)
	p.Outputs = seen.outputs
	return p
}

func (k clusterSyncs) do(ctx context.Context, client *api.Client, step provider.Step, s *subject) error {
	if step.Name == StepIssueToken {
		return k.issueKubeconfig(ctx, client, s, s.Spec.Text("clusterId"))
	}
	return k.engine.do(ctx, client, step, s)
}
