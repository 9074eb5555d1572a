package rancher

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/rancher/api"
)

// scope is which API serves a kind, and under what.
type scope int

const (
	// The three sets of schemas of /v3.
	management scope = iota
	inCluster
	inProject
	// What /v1 keeps about Rancher's clusters, and what it serves from inside one.
	v1Management
	v1InCluster
)

const (
	// localCluster is the cluster that Rancher itself runs in, and localWorkspace its Fleet namespace.
	localCluster   = "local"
	localWorkspace = "fleet-local"
)

// place is where an object is, or would be. With no ID it is a collection.
type place struct {
	V1 bool `json:"v1,omitempty"`
	// Scope is the id of a cluster or a project, or empty for management.
	Scope string `json:"scope,omitempty"`
	Type  string `json:"type"`
	// On /v1 an object may have a Namespace, and ID is its name.
	Namespace string `json:"namespace,omitempty"`
	ID        string `json:"id,omitempty"`
}

func managementPlace(apiType, id string) place { return place{Type: apiType, ID: id} }

func nonEmpty(parts ...string) []string {
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

func (p place) root() string {
	switch {
	case p.V1 && p.Scope == "":
		return "/v1"
	case p.V1:
		return api.Path("/k8s/clusters", p.Scope) + "/v1"
	case p.Scope == "":
		return "/v3"
	case strings.Contains(p.Scope, ":"):
		return api.Path("/v3/project", p.Scope)
	}
	return api.Path("/v3/cluster", p.Scope)
}

func (p place) collection() string {
	if p.V1 {
		return api.Path(p.root(), nonEmpty(p.Type, p.Namespace)...)
	}
	return api.Path(p.root(), strings.ToLower(p.Type)+"s")
}

func (p place) path() string { return api.Path(p.collection(), p.ID) }

func (p place) schema(apiType string) string { return api.Path(p.root(), "schemas", apiType) }

func (p place) at(id string) place {
	p.ID = id
	return p
}

func (p place) of(object api.Object) place {
	if !p.V1 {
		return p.at(object.ID())
	}
	p.Namespace = object.Text("metadata", "namespace")
	return p.at(object.Text("metadata", "name"))
}

// objectID is the id that the server gives the object.
func (p place) objectID() string { return strings.Join(nonEmpty(p.Namespace, p.ID), "/") }

// importID holds the scope, as a scoped object's own id repeats across clusters.
func (p place) importID() string {
	return strings.Join(nonEmpty(p.Scope, driverOf(p.Type), p.objectID()), "/")
}

// String is the output id. On /v3 that is Rancher's own, which other kinds' properties take.
func (p place) String() string {
	if p.V1 {
		return p.importID()
	}
	return p.ID
}

func (p place) isRanchersOwn() bool {
	return clusterOf(p.Scope) == localCluster || p.Scope == "" && (p.Namespace == localWorkspace || p.Namespace == localCluster)
}

func clusterOf(projectID string) string {
	cluster, _, _ := strings.Cut(projectID, ":")
	return cluster
}

// home is the collection that a spec's object belongs in.
func (r *row) home(want api.Object) place {
	at := place{V1: r.isV1(), Type: r.apiType}
	for name, apiType := range r.variants {
		if want[name] != nil && want[name] != "" {
			at.Type = apiType
		}
	}
	switch r.scope {
	case inCluster:
		at.Scope = clusterOf(want.Text("projectId"))
	case inProject:
		at.Scope = want.Text("projectId")
	case v1Management:
		at.Namespace = want.Text(r.namespace)
	case v1InCluster:
		at.Scope, at.Namespace = want.Text("clusterId"), want.Text(r.namespace)
	case management:
	}
	return at
}

// placeFields gives what a place says of its object, under the names of a spec.
func (r *row) placeFields(at place) api.Object {
	switch {
	case r.scope == inProject:
		return api.Object{"projectId": at.Scope}
	case !at.V1:
		return nil
	case r.scope == v1Management:
		return api.Object{"name": at.ID, r.namespace: at.Namespace}
	case r.namespace == "":
		return api.Object{"clusterId": at.Scope, "name": at.ID}
	}
	return api.Object{"clusterId": at.Scope, "name": at.ID, r.namespace: at.Namespace}
}

func (r *row) types() []string {
	variants := slices.Sorted(maps.Values(r.variants))
	if r.apiType == anyMachineType {
		return variants
	}
	return append([]string{r.apiType}, variants...)
}

// selector gives the list filter that finds the objects with a name among their siblings.
func (r *row) selector(want api.Object, name string) map[string]string {
	filter := map[string]string{}
	if name != "" {
		filter[r.key()] = name
	}
	parents := []string{"namespaceId"}
	if r.scope == management {
		parents = []string{"clusterId", "projectId"}
	}
	for _, parent := range parents {
		if id := want.Text(parent); id != "" {
			filter[parent] = id
		}
	}
	return filter
}
