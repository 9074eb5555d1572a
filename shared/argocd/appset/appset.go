// Package appset works out which Applications the ApplicationSet controller would
// delete if a cluster or a set changed. It calls nothing.
package appset

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Set is the part of an ApplicationSet that decides which Applications exist.
type Set struct {
	Metadata struct {
		Name, Namespace   string
		CreationTimestamp time.Time
	}
	Spec struct {
		Generators        []generator
		Template          applicationTemplate
		TemplatePatch     string
		GoTemplate        bool
		GoTemplateOptions []string
		SyncPolicy        struct {
			PreserveResourcesOnDeletion bool
			ApplicationsSync            string
		}
	}
}

type applicationTemplate struct {
	Metadata struct {
		Name       string   `json:"name,omitempty"`
		Finalizers []string `json:"finalizers,omitempty"`
	} `json:"metadata,omitzero"`
	Spec struct {
		Destination struct{ Server, Name string }
	} `json:"spec,omitzero"`
}

// generator has one field set besides Selector.
type generator struct {
	Clusters *clusterGenerator `json:",omitempty"`
	List     *listGenerator    `json:",omitempty"`
	Matrix   *combination      `json:",omitempty"`
	Merge    *combination      `json:",omitempty"`
	// Git stands for the generators that ask another system, as does one with no known field.
	Git *gitGenerator `json:",omitempty"`
	// Selector filters the parameters that the generator yields.
	Selector *metav1.LabelSelector `json:",omitempty"`
}

type clusterGenerator struct {
	Selector metav1.LabelSelector
	Values   map[string]string
	FlatList bool
	Template applicationTemplate
}

type listGenerator struct {
	Elements     []json.RawMessage
	ElementsYaml string
	Template     applicationTemplate
}

type combination struct {
	Generators []generator
	MergeKeys  []string
	Template   applicationTemplate
}

type gitGenerator struct {
	Directories, Files []struct{ Path string }
}

// Cluster is what a cluster generator sees of a cluster.
type Cluster struct {
	Name, Server, Project string
	Labels, Annotations   map[string]string
	// BuiltIn marks Argo CD's own cluster while no Secret declares it.
	BuiltIn bool
}

// Change is one cluster before and after a write.
type Change struct{ Before, After Cluster }

// parts gives the generators that g combines.
func (g generator) parts() []generator {
	switch {
	case g.Matrix != nil:
		return g.Matrix.Generators
	case g.Merge != nil:
		return g.Merge.Generators
	}
	return nil
}

// has reports whether g, or a generator inside it, passes a test.
func (g generator) has(test func(generator) bool) bool {
	return test(g) || slices.ContainsFunc(g.parts(), func(part generator) bool { return part.has(test) })
}

func (g generator) readsClusters() bool { return g.Clusters != nil }

func (g generator) asksElsewhere() bool {
	return g.Clusters == nil && g.List == nil && g.Matrix == nil && g.Merge == nil
}

// mixesClusters reports whether what g yields for one cluster can depend on another.
func (g generator) mixesClusters() bool {
	readers := 0
	for _, part := range g.parts() {
		if part.has(generator.readsClusters) {
			readers++
		}
	}
	switch {
	case g.Clusters != nil:
		return g.Clusters.FlatList
	case g.Merge != nil:
		return readers > 0 && !slices.Contains(g.Merge.MergeKeys, "server")
	}
	return readers > 1
}

// template is g's own, whose fields win over the set's.
func (g generator) template() applicationTemplate {
	switch {
	case g.Clusters != nil:
		return g.Clusters.Template
	case g.List != nil:
		return g.List.Template
	case g.Matrix != nil:
		return g.Matrix.Template
	case g.Merge != nil:
		return g.Merge.Template
	}
	return applicationTemplate{}
}

// matches follows Kubernetes, but takes any text as a value, as a selector over parameters must.
func matches(selector *metav1.LabelSelector, labels map[string]string) bool {
	return !slices.ContainsFunc(requirementsOf(selector), func(r metav1.LabelSelectorRequirement) bool { return !meets(r, labels) })
}

func requirementsOf(selector *metav1.LabelSelector) []metav1.LabelSelectorRequirement {
	if selector == nil {
		return nil
	}
	all := slices.Clone(selector.MatchExpressions)
	for key, value := range selector.MatchLabels {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	return all
}

func meets(r metav1.LabelSelectorRequirement, labels map[string]string) bool {
	value, has := labels[r.Key]
	switch r.Operator {
	case metav1.LabelSelectorOpIn:
		return has && slices.Contains(r.Values, value)
	case metav1.LabelSelectorOpNotIn:
		return !has || !slices.Contains(r.Values, value)
	case metav1.LabelSelectorOpExists:
		return has
	case metav1.LabelSelectorOpDoesNotExist:
		return !has
	}
	return false
}
