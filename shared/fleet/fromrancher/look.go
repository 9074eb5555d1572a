package fromrancher

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const listTimeout = 30 * time.Second

// seen is all that an enrollment decides on.
type seen struct {
	registrations map[resource.Address]registration
	clusters      map[string]cluster
	// gone holds the ids of which Rancher said that there is no such cluster.
	gone map[string]bool
	// err means that clusters and gone may be incomplete.
	err error
	// others are the other enrollments of the same Rancher, by their members' owner.
	others map[state.Owner]spec
}

// cluster is one of Rancher's.
type cluster struct {
	id, name  string
	facts     fleet.Facts
	labels    map[string]string
	connected bool
	// clues are what a registration of the same cluster by other means would have too.
	clues []string
}

// registration is a stored argocd.Cluster or rancher.Cluster, whoever owns it.
type registration struct {
	fleet.Member
	// through is its access.rancher, if it has one.
	through kube.RancherAccess
	guarded bool
	clues   []string
}

func (e source) Look(ctx context.Context, s *subject, _ []string) (seen, error) {
	view := seen{registrations: map[resource.Address]registration{}, clusters: map[string]cluster{}, gone: map[string]bool{}, others: map[state.Owner]spec{}}
	members, err := e.Registrations(ctx)
	var known []string
	for address, m := range members {
		reg := registrationOf(m)
		if view.registrations[address] = reg; m.Owner == state.ParentOwner(s.StoredAs) {
			known = append(known, reg.through.ClusterID)
		}
	}
	if err != nil || s.Deleting {
		return view, err
	}
	for r, err := range e.Records(ctx, resource.RancherEnrollment+"/") {
		if err != nil {
			return view, err
		}
		var other spec
		if r.Address() != s.StoredAs && !r.Deleting && r.Via == s.Connection.Key() && fleet.ReadSpec(e.Describe(), r, &other) == nil {
			view.others[r.MembersOwner()] = other
		}
	}
	if view.err = e.readClusters(ctx, s.Connection, known, view); view.err != nil {
		e.Log.Warn("could not read Rancher's clusters", "connection", s.Connection.Key(), "error", view.err)
	}
	return view, nil
}

// readClusters asks for each known cluster that the list leaves out, as only that shows it to be gone.
func (e source) readClusters(ctx context.Context, c connection.Connection, known []string, into seen) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	client, err := api.Open(ctx, e.Services, c)
	if err != nil {
		return err
	}
	listed, err := client.List(ctx, "/v3/clusters", nil)
	if err != nil {
		return err
	}
	add := func(id string, o api.Object) {
		if into.gone[id] = o == nil || o.Removing(); !into.gone[id] && !o.Is("internal") && id != "local" {
			into.clusters[id] = clusterOf(c, o)
		}
	}
	for _, o := range listed {
		add(o.ID(), o)
	}
	for _, id := range known {
		if _, wasListed := into.gone[id]; wasListed {
			continue
		}
		o, err := client.Get(ctx, "/v3/clusters/"+url.PathEscape(id))
		if err == nil {
			add(id, o)
		} else if api.Status(err) != http.StatusForbidden { // the comparison reports one that is hidden
			return err
		}
	}
	return nil
}

func clusterOf(via connection.Connection, o api.Object) cluster {
	c := cluster{id: o.ID(), name: o.Text("name"), labels: map[string]string{}, connected: o.Condition("Ready") == "True" && o.Condition("Connected") != "False"}
	for key := range o.Object("labels") {
		c.labels[key] = o.Text("labels", key)
	}
	c.facts = fleet.Facts{
		fleet.Name: c.name, fleet.RancherID: c.id, fleet.Version: o.Text("version", "gitVersion"),
		fleet.Server: strings.TrimRight(via.URL, "/") + "/k8s/clusters/" + c.id,
	}
	c.facts.Add(fleet.Labels, c.labels)
	c.clues = append(fleet.Authorities(o.Text("caCert")), "rancher "+via.Name+" "+c.id)
	if arn := o.Text("annotations", fleet.EKSClusterKey); arn != "" {
		c.clues = append(c.clues, arn)
	}
	if name := o.Text("eksConfig", "displayName"); name != "" {
		c.clues = append(c.clues, "eks "+o.Text("eksConfig", "region")+" "+name)
	}
	return c
}

func registrationOf(m fleet.Member) registration {
	var declared argocd.Spec
	_ = json.Unmarshal(m.Spec, &declared) // only other people's documents hold references
	reg := registration{Member: m, guarded: !declared.OrphanApplications, clues: slices.Clone(m.CA)}
	if declared.Access != nil && declared.Access.Rancher != nil {
		reg.through = *declared.Access.Rancher
		reg.clues = append(reg.clues, "rancher "+reg.through.ConnectionName()+" "+reg.through.ClusterID)
	}
	if arn := declared.Metadata.Annotations[fleet.EKSClusterKey]; arn != "" {
		reg.clues = append(reg.clues, arn, "eks "+m.Facts[fleet.Region]+" "+m.Facts[fleet.Name])
	}
	return reg
}
