package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const (
	clustersOnAPage = 50
	// mostMarks bounds a cell. What is not Ready comes first in one that would hold more.
	mostMarks = 12
)

// matrix has a row for each cluster, and a column for each template.
type matrix struct {
	Headlines []apiv1.Attention
	Shares    []share
	Facets    []facet
	// Columns ends with the empty address, if some resources are of no template.
	Columns []resource.Address
	Rows    []row
	Paging  paging
}

type row struct {
	apiv1.Cluster
	Cells []cell
}

type cell struct {
	Column resource.Address
	Marks  []*apiv1.Summary
	More   int
}

// share is one status's part of the bar, in percent.
type share struct {
	Status   state.Status
	Count    int
	X, Width float64
}

// facet is a label that clusters can be filtered by.
type facet struct {
	Key, Chosen string
	Values      []string
}

func fleetPage(r *http.Request, f *frame) error {
	const headlines = 3
	if f.Title = "Fleet"; f.Fleet == nil {
		return f.need(false)
	}
	s, wanted := f.Fleet, resource.Selector{}
	for _, pair := range r.URL.Query()["label"] {
		if key, value, found := strings.Cut(pair, "="); found {
			wanted[key] = append(wanted[key], value)
		}
	}
	search, show := f.Param("q"), f.Param("show")
	// The first clusters would pass for all that match.
	if err := f.need(len(wanted) > 0 || search+show+f.Param("page") != ""); err != nil {
		return err
	}
	m := &matrix{Headlines: s.Attention[:min(len(s.Attention), headlines)], Shares: sharesOf(s.Totals), Facets: facetsOf(s.Clusters, wanted)}
	clusters := slices.DeleteFunc(slices.Clone(s.Clusters), func(c apiv1.Cluster) bool {
		return !wanted.Matches(c.Labels) || !s.isShown(c, show) || search != "" && !matches(search, s.wordsOf(c)...)
	})
	clusters, m.Paging = pageOf(f, clusters, clustersOnAPage)
	m.fill(s, clusters)
	f.View = m
	return nil
}

func (s *snapshot) isShown(c apiv1.Cluster, show string) bool {
	switch show {
	case "attention":
		return slices.ContainsFunc(s.byCluster[c.Name], func(r *apiv1.Summary) bool { return r.Need != "" })
	case "drift":
		return c.Drifted > 0
	case "busy":
		return slices.ContainsFunc(s.byCluster[c.Name], func(r *apiv1.Summary) bool { return toneOf(r.Status) == "busy" })
	}
	return true
}

func (s *snapshot) wordsOf(c apiv1.Cluster) []string {
	words := []string{c.Name, c.Title, c.Version, c.Account, c.Region}
	for key, value := range c.Labels {
		words = append(words, key+"="+value)
	}
	for _, r := range s.byCluster[c.Name] {
		words = append(words, r.Address.Name(), string(r.Status))
	}
	return words
}

func (m *matrix) fill(s *snapshot, clusters []apiv1.Cluster) {
	byColumn := make([]map[resource.Address][]*apiv1.Summary, len(clusters))
	for i, c := range clusters {
		byColumn[i] = map[resource.Address][]*apiv1.Summary{}
		for _, r := range s.byCluster[c.Name] {
			if c.ArgoCD != nil && c.ArgoCD.Address == r.Address || c.Rancher != nil && c.Rancher.Address == r.Address {
				continue
			}
			column, isMember := r.Owner.Parent()
			if !isMember || column.Kind() != resource.Template {
				column = ""
			}
			byColumn[i][column] = append(byColumn[i][column], r)
		}
		m.Columns = slices.AppendSeq(m.Columns, maps.Keys(byColumn[i]))
	}
	slices.Sort(m.Columns)
	if m.Columns = slices.Compact(m.Columns); len(m.Columns) > 0 && m.Columns[0] == "" {
		m.Columns = append(m.Columns[1:], "")
	}
	for i, c := range clusters {
		one := row{Cluster: c}
		for _, column := range m.Columns {
			marks := byColumn[i][column]
			if len(marks) > mostMarks {
				slices.SortStableFunc(marks, func(a, b *apiv1.Summary) int { return urgency(a) - urgency(b) })
			}
			one.Cells = append(one.Cells, cell{column, marks[:min(len(marks), mostMarks)], max(len(marks)-mostMarks, 0)})
		}
		m.Rows = append(m.Rows, one)
	}
}

// statuses has the best first.
var statuses = []state.Status{state.Ready, state.Working, state.Pending, state.Deleting, state.Unknown, state.Drifted, state.Waiting, state.Failed}

func urgency(r *apiv1.Summary) int { return -slices.Index(statuses, r.Status) }

// sharesOf gives one resource in thousands a sliver that can be seen.
func sharesOf(totals apiv1.Totals) (shares []share) {
	const sliver, gap = 0.8, 0.25
	for _, status := range statuses {
		if n := totals.ByStatus[status]; n > 0 {
			shares = append(shares, share{Status: status, Count: n})
		}
	}
	x, room := 0.0, 100+gap-float64(len(shares))*(sliver+gap)
	for i := range shares {
		shares[i].X, shares[i].Width = x, sliver+room*float64(shares[i].Count)/float64(totals.Resources)
		x += shares[i].Width + gap
	}
	return shares
}

// facetsOf offers the labels that are chosen, and those that most clusters have and that tell them apart.
func facetsOf(clusters []apiv1.Cluster, chosen resource.Selector) (facets []facet) {
	const mostFacets, mostValues = 3, 20
	values, uses := map[string]map[string]bool{}, map[string]int{}
	add := func(key, value string) {
		if uses[key]++; values[key] == nil {
			values[key] = map[string]bool{}
		}
		values[key][value] = true
	}
	for _, c := range clusters {
		for key, value := range c.Labels {
			add(key, value)
		}
	}
	for key, alternatives := range chosen {
		add(key, alternatives[0])
	}
	for _, key := range slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) }) {
		one := facet{Key: key, Values: slices.Sorted(maps.Keys(values[key]))}
		if len(chosen[key]) > 0 {
			one.Chosen = key + "=" + chosen[key][0]
		}
		if one.Chosen != "" || len(facets) < mostFacets && len(one.Values) > 1 && len(one.Values) <= mostValues {
			facets = append(facets, one)
		}
	}
	return facets
}
