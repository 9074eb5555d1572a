package console

import (
	"maps"
	"net/http"
	"slices"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

type listing struct {
	// Cluster is set if the list is of one.
	Cluster *apiv1.Cluster
	Choices []choice
	Rows    []*apiv1.Summary
	Paging  paging
}

// choice is a filter with the values that it may take.
type choice struct {
	Name, Chosen string
	Values       []string
}

var filters = []struct {
	name string
	of   func(*apiv1.Summary) string
}{
	{"status", func(r *apiv1.Summary) string { return string(r.Status) }},
	{"kind", func(r *apiv1.Summary) string { return r.Address.Kind() }},
	{"owner", func(r *apiv1.Summary) string { return r.Owner.Short() }},
}

func resourcesPage(_ *http.Request, f *frame) error {
	const resourcesOnAPage = 100
	f.Title = "Resources"
	if err := f.need(true); err != nil {
		return err
	}
	s, l := f.Fleet, &listing{}
	cluster, search := f.Param("cluster"), f.Param("q")
	needs, parent := resource.Address(f.Param("needs")), resource.Address(f.Param("parent"))
	if i := slices.IndexFunc(s.Clusters, func(c apiv1.Cluster) bool { return c.Name == cluster }); i >= 0 {
		l.Cluster, f.Title = &s.Clusters[i], s.Clusters[i].Title
	}
	for i := range s.Resources {
		r := &s.Resources[i]
		if own, _ := r.Owner.Parent(); (cluster == "" || r.Cluster == cluster) && (needs == "" || slices.Contains(r.DependsOn, needs)) && (parent == "" || own == parent) {
			l.Rows = append(l.Rows, r)
		}
	}
	inScope := slices.Clone(l.Rows)
	for _, filter := range filters {
		chosen := f.Param(filter.name)
		values := map[string]bool{chosen: true}
		for _, r := range inScope {
			values[filter.of(r)] = true
		}
		delete(values, "")
		l.Choices = append(l.Choices, choice{filter.name, chosen, slices.Sorted(maps.Keys(values))})
		l.Rows = slices.DeleteFunc(l.Rows, func(r *apiv1.Summary) bool { return chosen != "" && filter.of(r) != chosen })
	}
	l.Rows = slices.DeleteFunc(l.Rows, func(r *apiv1.Summary) bool {
		return !matches(search, string(r.Address), string(r.Status), string(r.Owner), r.Cluster, r.Message)
	})
	l.Rows, l.Paging = pageOf(f, l.Rows, resourcesOnAPage)
	f.View = l
	return nil
}
