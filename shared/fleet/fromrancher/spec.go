// Package fromrancher is the kind rancher.Enrollment, which keeps a registration in
// Argo CD for each of Rancher's clusters that matches, wherever it runs.
package fromrancher

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

type spec struct {
	MatchLabels resource.Selector `json:"matchLabels,omitempty" selector:"true" doc:"The labels that a cluster must all have in Rancher, each with a value or a list of alternatives. Default: every cluster but Rancher's own."`
	ArgoCD      fleet.ArgoCD      `json:"argocd,omitzero" doc:"Where and how the clusters are registered."`
	MaxRemovals *int              `json:"maxRemovals,omitempty" doc:"How many clusters may leave in one sweep. Default: 10."`
}

func (s spec) target() string { return cmp.Or(s.ArgoCD.Connection, resource.DefaultConnection) }

type outputs struct {
	ID        string `json:"id" doc:"The enrollment's name."`
	Clusters  int    `json:"clusters" doc:"How many clusters have a registration that the enrollment owns."`
	Kept      int    `json:"kept" doc:"How many of those no longer match."`
	Elsewhere int    `json:"registeredElsewhere" doc:"How many clusters match, and are in that Argo CD by another document or enrollment."`
}

type source struct{ fleet.Members }

type subject = fleet.Subject[spec]

// Kind describes rancher.Enrollment.
func Kind() resource.Kind { return source{}.Describe() }

// Driver runs it.
func Driver(members fleet.Members) provider.Driver {
	return provider.Bind(fleet.Kind[spec, seen]{Source: source{members}, Members: members})
}

func (source) Describe() resource.Kind {
	return resource.Kind{
		Name:             resource.RancherEnrollment,
		Doc:              "Registers each of Rancher's clusters that matches in Argo CD, with a token for that cluster alone.",
		ConnectionSystem: connection.Rancher,
		Spec:             resource.TypeOf[spec](),
		Outputs:          resource.TypeOf[outputs](),
		Members:          []string{fleet.ArgoCDCluster + "/"},
		Check:            check,
	}
}

func check(doc resource.Document) error {
	var s spec
	if err := json.Unmarshal(doc.Spec, &s); err != nil {
		return err
	}
	available := []string{fleet.Name, fleet.Version, fleet.RancherID, fleet.Server, fleet.Labels}
	return slices.Concat(
		fleet.CheckEnvelope(doc, s.MaxRemovals), s.MatchLabels.Check("spec.matchLabels"),
		s.ArgoCD.Check(available, kube.Access{Rancher: &kube.RancherAccess{ClusterID: "c-x"}}),
	).Err()
}
