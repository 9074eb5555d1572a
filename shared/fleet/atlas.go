package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Atlas tells which cluster a resource is in.
type Atlas struct {
	// Clusters is in order of name.
	Clusters  []*Cluster
	kinds     resource.Kinds
	byAddress map[resource.Address]*Cluster
	byLink    map[string]*Cluster
}

// NewAtlas joins the registrations among some live records.
func NewAtlas(kinds resource.Kinds, records []*state.Record) *Atlas {
	var registrations []*Registration
	for _, r := range records {
		if r.IsRegistration() {
			registrations = append(registrations, RegistrationOf(kinds, r))
		}
	}
	a := &Atlas{ClustersOf(registrations), kinds, map[resource.Address]*Cluster{}, map[string]*Cluster{}}
	slices.SortFunc(a.Clusters, func(x, y *Cluster) int { return cmp.Compare(x.Name, y.Name) })
	for _, c := range a.Clusters {
		for _, r := range c.Registrations {
			a.byAddress[r.Address()] = c
			for _, link := range r.links {
				a.byLink[link] = c
			}
			if !r.inRancher() {
				a.byLink[destinationLink(r.Connection, r.facts[Server], "")] = c
				a.byLink[destinationLink(r.Connection, "", r.registeredAs)] = c
			}
		}
	}
	delete(a.byLink, "")
	return a
}

// destinationLink is how an Application names its cluster.
func destinationLink(connection, server, name string) string {
	if server == "" && name == "" {
		return ""
	}
	return "argocd " + connection + " " + cmp.Or(server, name)
}

// placed is what a spec says of where its resource is, and of its labels.
type placed struct {
	ClusterID, ProjectID string
	Destination          struct{ Server, Name string }
	Labels, Tags         map[string]string
	Metadata             struct{ Labels map[string]string }
}

func (a *Atlas) read(r *state.Record) (p placed) {
	kind, _ := a.kinds.Kind(r.Document.Kind)
	_ = ReadSpec(kind, r, &p) // what has no value yet stays empty
	return p
}

// ClusterOf gives the cluster that a resource registers or is in, or nil.
func (a *Atlas) ClusterOf(r *state.Record) *Cluster {
	switch {
	case r.IsRegistration():
		return a.byAddress[r.Address()]
	case len(r.Member.Anchors) > 0:
		return cmp.Or(a.byAddress[r.Member.Anchors[0]], a.byLink[nameLink(r.Member.Cluster)])
	case r.Address().IsParent():
		return nil
	}
	p := a.read(r)
	if r.Address().System() == connection.ArgoCD {
		return a.byLink[destinationLink(r.Document.Connection, p.Destination.Server, p.Destination.Name)]
	}
	// A project's id starts with its cluster's.
	id, _, _ := strings.Cut(cmp.Or(p.ClusterID, p.ProjectID), ":")
	return a.byLink[rancherLink(r.Document.Connection, id)]
}

// LabelsOf gives a resource's own labels or tags, over those of its cluster.
func (a *Atlas) LabelsOf(r *state.Record) map[string]string {
	var inherited map[string]string
	if c := a.ClusterOf(r); c != nil {
		inherited = c.Facts().Under(Labels)
	}
	p := a.read(r)
	return merged(inherited, p.Tags, p.Labels, p.Metadata.Labels)
}
