package fleet

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// Registration is a resource that stands for a cluster in Rancher or in Argo CD.
type Registration struct {
	Member
	Nonce  string
	labels map[string]string
	facts  Facts
	// registeredAs is its name in its own system.
	registeredAs string
	// links are what another registration of the same cluster would have in common with it.
	links []string
	// Rancher is the connection through which the cluster is in Rancher, if it is.
	Rancher string
	// forbidden is true of Rancher's own cluster, which is for no team.
	forbidden bool
}

func (r *Registration) inRancher() bool { return r.Address().System() == connection.Rancher }

// RegistrationOf takes a record that IsRegistration.
func RegistrationOf(kinds resource.Kinds, r *state.Record) *Registration {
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
	_, _ = ReadSpec(kind, r, &declared), json.Unmarshal(r.Outputs, &seen)

	reg := &Registration{Member: MemberOf(r), Nonce: r.Remote.Mark.Nonce, labels: Facts(r.Member.Facts).Under(Labels)}
	reg.Spec, reg.Cluster = nil, cmp.Or(reg.Cluster, reg.Name)
	reg.Down = reg.Down || slices.ContainsFunc(r.Warnings, func(w provider.Condition) bool { return w.Reason == "ConnectionFailed" })
	reg.registeredAs = cmp.Or(seen.Name, declared.Name, reg.Name)
	reg.facts = Facts{Name: reg.registeredAs, Version: seen.Info.ServerVersion}
	maps.Copy(reg.facts, r.Member.Facts)
	if reg.inRancher() {
		reg.facts[RancherID], reg.Rancher = seen.ID, reg.Connection
		if r.Document.Kind != RancherCluster {
			reg.facts[RancherID] = seen.ClusterV1ID
		}
		maps.Copy(reg.labels, seen.Labels)
		maps.Copy(reg.labels, declared.Labels)
	} else {
		// Those that a rancher.Enrollment noted are Rancher's, and win.
		reg.labels, reg.facts[Server] = merged(declared.Metadata.Labels, reg.labels), r.Remote.ID
	}

	reg.links = []string{nameLink(reg.Cluster)}
	switch access := declared.Access; {
	case access.EKS != nil:
		reg.links = append(reg.links, "eks "+cmp.Or(access.EKS.Connection, resource.DefaultConnection)+" "+access.EKS.ClusterName)
	case access.Kubeconfig != nil:
		reg.links = append(reg.links, "kubeconfig "+access.Kubeconfig.FromSecret+" "+access.Kubeconfig.Key)
	case access.Rancher != nil:
		reg.facts[RancherID], reg.Rancher = access.Rancher.ClusterID, access.Rancher.ConnectionName()
	}
	if id := reg.facts[RancherID]; id != "" {
		reg.links, reg.forbidden = append(reg.links, rancherLink(reg.Rancher, id)), id == "local"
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

// Cluster is the registrations of one Kubernetes cluster, Rancher's first, and one template's members there.
type Cluster struct {
	Name          string
	Registrations []*Registration
	Members       []Member
}

// ClustersOf joins the registrations that have a link in common. Each cluster has its first's name.
func ClustersOf(registrations []*Registration) (clusters []*Cluster) {
	byLink := map[string][]*Registration{}
	for _, r := range registrations {
		for _, link := range r.links {
			byLink[link] = append(byLink[link], r)
		}
	}
	placed := map[*Registration]bool{}
	for _, first := range registrations {
		c := &Cluster{}
		for next := []*Registration{first}; len(next) > 0; next = next[1:] {
			if r := next[0]; !placed[r] {
				placed[r], c.Registrations = true, append(c.Registrations, r)
				for _, link := range r.links {
					next = append(next, byLink[link]...)
					delete(byLink, link)
				}
			}
		}
		if len(c.Registrations) > 0 {
			slices.SortFunc(c.Registrations, func(a, b *Registration) int {
				return cmp.Or(cmp.Compare(b.Address().System(), a.Address().System()), cmp.Compare(a.Address(), b.Address()))
			})
			c.Name, clusters = c.Registrations[0].Cluster, append(clusters, c)
		}
	}
	return clusters
}

// In gives the cluster's registration in a system, or nil. Of several, the members keep to theirs.
func (c *Cluster) In(system string) (found *Registration) {
	for _, r := range c.Registrations {
		if r.Address().System() == system && (found == nil || slices.ContainsFunc(c.Members, func(m Member) bool { return m.Of == r.Nonce })) {
			found = r
		}
	}
	return found
}

// AnchorFor is the registration whose delete waits for a member of a system.
func (c *Cluster) AnchorFor(system string) *Registration {
	return cmp.Or(c.In(system), c.Registrations[0])
}

// Facts has the labels of both systems, Rancher's winning.
func (c *Cluster) Facts() Facts {
	argoCD, rancher := cmp.Or(c.In(connection.ArgoCD), &Registration{}), cmp.Or(c.In(connection.Rancher), &Registration{})
	facts := merged(argoCD.facts, rancher.facts, Facts{Server: argoCD.facts[Server]})
	facts.Add(Labels, merged(argoCD.labels, rancher.labels))
	return facts
}

// IsOpenTo goes by Rancher's labels alone where there are any, as the members' own runs will.
func (c *Cluster) IsOpenTo(t *team.Team) bool {
	r := c.AnchorFor(connection.Rancher)
	return t == nil || !r.forbidden && t.UsesConnection(r.Via) && t.UsesCluster(r.labels)
}

func nameLink(cluster string) string           { return "name " + cluster }
func rancherLink(connection, id string) string { return "rancher " + connection + " " + id }
