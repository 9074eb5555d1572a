package appset

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A generator that reads git, an SCM or a plugin cannot be run here. Its
// Applications are at risk only if the cluster stops being selected, or if a
// parameter that goes into their names changes.

type guess struct {
	// before and after are the cluster's parameters, under their dotted names.
	before, after map[string]string
	// names is every template that goes into an Application's name.
	names string
}

func (f *forecast) mayLose(g generator, change Change) bool {
	flat := renderer{}.paramsOf
	q := guess{flatten(flat(change.Before)), flatten(flat(change.After)), namingText(f.Set, g)}
	if !g.has(generator.readsClusters) || !q.selected(g) {
		return false
	}
	return q.deselected(g, false) || slices.ContainsFunc(q.changed(), func(param string) bool { return mentions(q.names, param) })
}

// namingText follows a name to the values and the paths that it is made from.
func namingText(set *Set, g generator) string {
	names := cmp.Or(g.template().Metadata.Name, set.Spec.Template.Metadata.Name)
	text := []string{names}
	g.has(func(part generator) bool {
		switch {
		case part.Clusters != nil:
			for key, value := range part.Clusters.Values {
				if mentions(names, "values."+key) {
					text = append(text, value)
				}
			}
		case part.Git != nil:
			for _, p := range slices.Concat(part.Git.Directories, part.Git.Files) {
				text = append(text, p.Path)
			}
		case part.List != nil:
			text = append(text, part.List.ElementsYaml)
		}
		return false
	})
	return strings.Join(text, "\n")
}

func (q guess) changed() []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(q.before)), maps.Keys(q.after))
	return slices.DeleteFunc(all, func(param string) bool { return !q.changes(param) })
}

func (q guess) changes(param string) bool {
	before, had := q.before[param]
	after, has := q.after[param]
	return before != after || had != has
}

// requirements gives those of g's own that bear on the cluster, keyed by parameter.
func (q guess) requirements(g generator) []metav1.LabelSelectorRequirement {
	all := slices.DeleteFunc(requirementsOf(g.Selector), func(r metav1.LabelSelectorRequirement) bool {
		_, isParam := q.before[r.Key]
		return !isParam && !strings.HasPrefix(r.Key, "metadata.")
	})
	if g.Clusters != nil {
		for _, r := range requirementsOf(&g.Clusters.Selector) {
			r.Key = "metadata.labels." + r.Key
			all = append(all, r)
		}
	}
	return all
}

// isOpen is true of a requirement that another generator fills in.
func isOpen(r metav1.LabelSelectorRequirement) bool {
	return strings.Contains(r.Key+strings.Join(r.Values, ""), "{{")
}

func (q guess) passes(g generator, cluster map[string]string) bool {
	return !slices.ContainsFunc(q.requirements(g), func(r metav1.LabelSelectorRequirement) bool { return !isOpen(r) && !meets(r, cluster) })
}

// selected reports whether g may yield something for the cluster as it is.
func (q guess) selected(g generator) bool {
	parts := g.parts()
	if g.Merge != nil && len(parts) > 0 && parts[0].has(generator.readsClusters) {
		parts = parts[:1]
	}
	if g.Merge != nil && len(parts) > 1 {
		return true // the cluster may come to override another system's parameters
	}
	return q.passes(g, q.before) && (g.Clusters != nil || slices.ContainsFunc(parts, q.selected))
}

// deselected reports whether a selector in g stops matching. One that overrides
// in a merge counts only for what it puts into names, and then also when it starts to.
func (q guess) deselected(g generator, overrides bool) bool {
	was, is := q.passes(g, q.before), q.passes(g, q.after)
	openChanges := slices.ContainsFunc(q.requirements(g), func(r metav1.LabelSelectorRequirement) bool {
		return isOpen(r) && (q.changes(r.Key) || strings.Contains(r.Key, "{{") && slices.ContainsFunc(q.changed(), isLabel))
	})
	if was && (!is || openChanges) && !overrides || overrides && (was != is || openChanges) && q.feedsNames(g) {
		return true
	}
	for i, part := range g.parts() {
		if q.deselected(part, overrides || g.Merge != nil && i > 0 && g.parts()[0].has(generator.readsClusters)) {
			return true
		}
	}
	return false
}

func isLabel(param string) bool { return strings.HasPrefix(param, "metadata.labels.") }

func (q guess) feedsNames(g generator) bool {
	return g.Clusters == nil || slices.ContainsFunc(slices.Collect(maps.Keys(g.Clusters.Values)), func(key string) bool { return mentions(q.names, "values."+key) })
}

var (
	action = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s){{.*?}}`) })
	word   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w./][\w./-]*`) })
)

// mentions reports whether a template uses a parameter, in either style: as
// metadata.labels.env, or by its last part as in index .metadata.labels "env".
func mentions(text, param string) bool {
	group, key := "", ""
	for _, prefix := range []string{"metadata.labels.", "metadata.annotations.", "values."} {
		if rest, ok := strings.CutPrefix(param, prefix); ok {
			group, key = strings.TrimPrefix(strings.TrimSuffix(prefix, "."), "metadata."), rest
		}
	}
	for _, a := range action().FindAllString(text, -1) {
		words := word().FindAllString(a, -1)
		if slices.Contains(words, param) || slices.Contains(words, "."+param) || key != "" && strings.Contains(a, group) && slices.Contains(words, key) {
			return true
		}
	}
	return false
}
