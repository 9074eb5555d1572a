package eks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// planMembers asks Argo CD's kind what the changes to existing registrations
// would do, which only it can tell.
func (e enrollment) planMembers(ctx context.Context, c *comparison) ([]apiv1.Planned, error) {
	request := apiv1.PlanRequest{AllowOnce: slices.Concat(c.Allow, c.AllowOnce)}
	for _, ch := range c.changes {
		switch {
		case ch.document.Kind != argoCDCluster:
		case ch.move == changes:
			request.Documents = append(request.Documents, ch.document)
		case ch.move == leaves && !ch.gone:
			request.Deletes = append(request.Deletes, ch.document.Address())
		}
	}
	if len(request.Documents)+len(request.Deletes) == 0 {
		return nil, nil
	}
	request.Owner = state.ParentOwner(c.StoredAs)
	return e.members.Plan(ctx, "argocd", argocd.System(e.Services), request)
}

// foresee gives a plan the consequences of the registrations' own runs. In a run
// each is weighed by its registration, so one that is held stops no other.
func (c *comparison) foresee() []provider.Consequence {
	all := c.newcomers()
	add := func(from resource.Address, consequences []events.Consequence) {
		for _, one := range consequences {
			one.Message = fmt.Sprintf("%s: %s", from, one.Message)
			all = append(all, provider.Foreseen(one))
		}
	}
	for _, planned := range c.foreseen {
		add(planned.Address, planned.Consequences)
		if planned.Error != "" {
			c.problem("NotPlanned:"+string(planned.Address), "%s could not be planned: %s", planned.Address, planned.Error)
		} else if planned.Change == provider.ChangeRefuse {
			c.problem("Refused:"+string(planned.Address), "%s: %s", planned.Address, planned.Message)
		}
	}
	for _, child := range c.held {
		add(child.document.Address(), child.held)
	}
	for _, ch := range c.changes {
		if ch.move == retried {
			add(ch.document.Address(), c.registrations[ch.document.Address()].held)
		}
	}
	return all
}

// newcomers sums up the rights that are given in the clusters that join.
func (c *comparison) newcomers() (all []provider.Consequence) {
	entries := kube.EKSAccess{CreateAccessEntries: c.Spec.CreateAccessEntries}.CreatesEntries()
	clusters := map[string][]string{}
	var leavingConfigMap []string
	for _, ch := range c.changes {
		if ch.move != joins && ch.move != adopted {
			continue
		}
		var who []string
		switch {
		case ch.document.Kind == rancherCluster:
			who = []string{"the service account of Rancher's agent", musterRole}
		case c.Spec.ArgoCD.RoleARN == "":
			who = []string{"a service account for Argo CD", musterRole}
		case entries:
			who = []string{"the role " + c.Spec.ArgoCD.RoleARN}
		}
		for _, one := range who {
			if one != musterRole || entries {
				clusters[one] = append(clusters[one], ch.cluster.String())
			}
		}
		if c.cluster(ch.cluster).configMapOnly && c.Spec.enablesAccessEntries() {
			leavingConfigMap = append(leavingConfigMap, ch.cluster.String())
		}
	}
	for _, who := range sortedKeys(clusters) {
		all = append(all, provider.Showing(events.GrantAdmin, "%s becomes administrator of %s", who, some(clusters[who])))
	}
	if len(leavingConfigMap) > 0 {
		all = append(all, kube.LeavesConfigMap(some(leavingConfigMap)))
	}
	return all
}

const (
	musterRole = "Muster's own role"
	mostNamed  = 10
)

// some lists names once each, and counts those that do not fit a message.
func some(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}
