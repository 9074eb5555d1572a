package eks

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// recruit decides on the clusters that have no registration of the enrollment's.
func (c *comparison) recruit(t target) {
	listed := c.directories[t]
	if listed.err != nil {
		c.Problem(fmt.Sprint("Unlisted:", t), "no cluster can join %s: %s", t, fleet.Steady(listed.err, "it could not be listed; the next sweep tries again, and muster doctor gives the cause"))
		return
	}
	holders, namesakes := map[string]resource.Address{}, map[clue]int{}
	for address, r := range c.registrations {
		if r.target == t && !r.ReadOnly {
			holders[r.RemoteID] = address
		}
	}
	for _, a := range c.accounts {
		for name := range a.clusters {
			namesakes[nameClue(name)]++
		}
	}

	for _, candidate := range c.matching(c.spec) {
		address := t.addressOf(candidate.clusterID)
		if r, taken := c.registrations[address]; taken {
			if c.isOffered(r, candidate.cluster) {
				c.want(t, candidate, r)
			} else if !c.Owns(r.Member) {
				c.ReportTaken(r.Member, "to move it here, release it and set spec.adoptExisting")
			}
			continue
		}
		found, byName := listed.lookUp(t, candidate.cluster)
		if len(found) == 0 {
			c.want(t, candidate, registration{})
			continue
		}
		already := fmt.Sprintf("%s is already registered in %s as %q", candidate.clusterID, t, found[0].name)
		switch holder := holders[found[0].id]; {
		case byName && (len(found) > 1 || namesakes[nameClue(candidate.name)] > 1 || c.spec.AdoptExisting && len(c.Failures) > 0):
			c.Problem("Namesake:"+string(address), "%s, unless that is another cluster of the same name; give it the annotation %s with its cluster's ARN", already, clusterKey)
		case holder != "":
			c.Problem("HeldByOther:"+string(address), "%s by %s; to move it here, release that and set spec.adoptExisting", already, holder)
		case len(found) > 1:
			c.Problem("RegisteredTwice:"+string(address), "%s, and again as %q; remove one", already, found[1].name)
		case found[0].hosted:
			c.Problem("Hosted:"+string(address), "%s, and is never adopted, as Rancher made it or runs in it; change its tags so that it does not match", already)
		case !c.spec.AdoptExisting:
			c.Problem("NotAdopted:"+string(address), "%s; set spec.adoptExisting to take that over", already)
		default:
			c.want(t, candidate, registration{Member: fleet.Member{Document: resource.Document{Import: found[0].id}}})
		}
	}
}

const musterRole = "Muster's own role"

// newcomers sums up the rights that are given in the clusters that join.
func (c *comparison) newcomers() (all []provider.Consequence) {
	entries := kube.EKSAccess{CreateAccessEntries: c.spec.CreateAccessEntries}.CreatesEntries()
	clusters := map[string][]string{}
	for _, change := range c.Changes {
		var who []string
		switch {
		case change.Move != fleet.Joins && change.Move != fleet.Adopted:
		case change.Kind == rancherCluster:
			who = []string{"the service account of Rancher's agent", musterRole}
		case c.spec.ArgoCD.RoleARN == "":
			who = []string{"a service account for Argo CD", musterRole}
		case entries:
			who = []string{"the role " + c.spec.ArgoCD.RoleARN}
		}
		for _, one := range who {
			if one != musterRole || entries {
				clusters[one] = append(clusters[one], change.Cluster)
			}
		}
	}
	for _, who := range slices.Sorted(maps.Keys(clusters)) {
		all = append(all, provider.Showing(events.GrantAdmin, "%s becomes administrator of %s", who, fleet.Some(clusters[who])))
	}
	var leavingConfigMap []string
	for _, newcomer := range c.arriving {
		if newcomer.configMapOnly && c.spec.enablesAccessEntries() {
			leavingConfigMap = append(leavingConfigMap, newcomer.String())
		}
	}
	if len(leavingConfigMap) > 0 {
		all = append(all, kube.LeavesConfigMap(fleet.Some(leavingConfigMap)))
	}
	return all
}
