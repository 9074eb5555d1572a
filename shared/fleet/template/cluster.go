package template

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// registration is a resource that stands for a cluster in Rancher or in Argo CD.
type registration struct {
	fleet.Member
	nonce  string
	labels map[string]string
	facts  fleet.Facts
	// links are what another registration of the same cluster would have in common with it.
	links []string
	// rancher is the connection through which the cluster is in Rancher, if it is.
	rancher string
	// forbidden is true of Rancher's own cluster, which is for no team.
	forbidden bool
}

func (r *registration) inRancher() bool { return r.Address().System() == connection.Rancher }

func registrationOf(kinds resource.Kinds, r *state.Record) *registration {
	var declared struct {
		Name     string
		Labels   map[string]string
		Metadata struct{ Labels map[string]string }
		Access   kube.Access
	}
	var seen struct {
		ID, ClusterV1ID, Name string
		Labels                map[string]string
		Info                  struct{ ServerVersion string }
	}
	// What has no value yet belongs to a registration that is not settled, and so is passed over.
	kind, _ := kinds.Kind(r.Document.Kind)
	_, _ = fleet.ReadSpec(kind, r, &declared), json.Unmarshal(r.Outputs, &seen)

	reg := &registration{Member: fleet.MemberOf(r), nonce: r.Remote.Mark.Nonce, labels: fleet.Facts(r.Member.Facts).Under(fleet.Labels)}
	reg.Spec, reg.Cluster = nil, cmp.Or(reg.Cluster, reg.Name)
	reg.Down = reg.Down || slices.ContainsFunc(r.Warnings, func(w provider.Condition) bool { return w.Reason == "ConnectionFailed" })
	reg.facts = fleet.Facts{fleet.Name: cmp.Or(seen.Name, declared.Name, reg.Name), fleet.Version: seen.Info.ServerVersion}
	maps.Copy(reg.facts, r.Member.Facts)
	if reg.inRancher() {
		reg.facts[fleet.RancherID], reg.rancher = seen.ID, reg.Connection
		if r.Document.Kind != fleet.RancherCluster {
			reg.facts[fleet.RancherID] = seen.ClusterV1ID
		}
		maps.Copy(reg.labels, seen.Labels)
		maps.Copy(reg.labels, declared.Labels)
	} else {
		// Those that a rancher.Enrollment noted are Rancher's, and win.
		reg.labels, reg.facts[fleet.Server] = merged(declared.Metadata.Labels, reg.labels), r.Remote.ID
	}

	reg.links = []string{"name " + reg.Cluster}
	switch access := declared.Access; {
	case access.EKS != nil:
		reg.links = append(reg.links, "eks "+cmp.Or(access.EKS.Connection, resource.DefaultConnection)+" "+access.EKS.ClusterName)
	case access.Kubeconfig != nil:
		reg.links = append(reg.links, "kubeconfig "+access.Kubeconfig.FromSecret+" "+access.Kubeconfig.Key)
	case access.Rancher != nil:
		reg.facts[fleet.RancherID], reg.rancher = access.Rancher.ClusterID, access.Rancher.ConnectionName()
	}
	if id := reg.facts[fleet.RancherID]; id != "" {
		reg.links, reg.forbidden = append(reg.links, "rancher "+reg.rancher+" "+id), id == "local"
	}
	return reg
}

// merged lets the later of some maps win, except with an empty value.
func merged[M ~map[string]string](all ...M) M {
	whole := M{}
	for _, one := range all {
		for key, value := range one {
			if _, has := whole[key]; value != "" || !has {
				whole[key] = value
			}
		}
	}
	return whole
}

// cluster is the registrations of one Kubernetes cluster, Rancher's first, and one template's members there.
type cluster struct {
	name          string
	registrations []*registration
	members       []fleet.Member
}

// clustersOf joins the registrations that have a link in common. Each cluster has its first's name.
func clustersOf(registrations []*registration) (clusters []*cluster) {
	byLink := map[string][]*registration{}
	for _, r := range registrations {
		for _, link := range r.links {
			byLink[link] = append(byLink[link], r)
		}
	}
	placed := map[*registration]bool{}
	for _, first := range registrations {
		c := &cluster{}
		for next := []*registration{first}; len(next) > 0; next = next[1:] {
			if r := next[0]; !placed[r] {
				placed[r], c.registrations = true, append(c.registrations, r)
				for _, link := range r.links {
					next = append(next, byLink[link]...)
					delete(byLink, link)
				}
			}
		}
		if len(c.registrations) > 0 {
			slices.SortFunc(c.registrations, func(a, b *registration) int {
				return cmp.Or(cmp.Compare(b.Address().System(), a.Address().System()), cmp.Compare(a.Address(), b.Address()))
			})
			c.name, clusters = c.registrations[0].Cluster, append(clusters, c)
		}
	}
	return clusters
}

// in gives the cluster's registration in a system, or nil. Of several, the members keep to theirs.
func (c *cluster) in(system string) (found *registration) {
	for _, r := range c.registrations {
		if r.Address().System() == system && (found == nil || slices.ContainsFunc(c.members, func(m fleet.Member) bool { return m.Of == r.nonce })) {
			found = r
		}
	}
	return found
}

// anchorFor is the registration whose delete waits for a member of a system.
func (c *cluster) anchorFor(system string) *registration {
	return cmp.Or(c.in(system), c.registrations[0])
}

// facts has the labels of both systems, Rancher's winning.
func (c *cluster) facts() fleet.Facts {
	argoCD, rancher := cmp.Or(c.in(connection.ArgoCD), &registration{}), cmp.Or(c.in(connection.Rancher), &registration{})
	facts := merged(argoCD.facts, rancher.facts, fleet.Facts{fleet.Server: argoCD.facts[fleet.Server]})
	facts.Add(fleet.Labels, merged(argoCD.labels, rancher.labels))
	return facts
}

// unsettled gives a registration whose labels cannot be relied on yet, or one that still lacks its twin.
// One that could not be made, in a system where the template has nothing, keeps no member out of the other.
func (c *cluster) unsettled(s spec) *registration {
	for _, r := range c.registrations {
		isThere := func(doc resource.Document) bool { return doc.Address().System() == r.Address().System() }
		if r.Stuck && r.RemoteID == "" && len(c.registrations) > 1 && !slices.ContainsFunc(s.Resources, isThere) {
			continue
		}
		isMissing := func(twin resource.Address) bool {
			return !slices.ContainsFunc(c.registrations, func(other *registration) bool { return other.Address() == twin })
		}
		if !r.Settled || slices.ContainsFunc(r.Twins, isMissing) && len(c.members) == 0 {
			return r
		}
	}
	return nil
}

// isOpenTo goes by Rancher's labels alone where there are any, as the members' own runs will.
func (c *cluster) isOpenTo(t *team.Team) bool {
	r := c.anchorFor(connection.Rancher)
	return t == nil || !r.forbidden && t.UsesConnection(r.Via) && t.UsesCluster(r.labels)
}
