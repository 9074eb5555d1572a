package appset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"dario.cat/mergo"
	"sigs.k8s.io/yaml"
)

// evaluation runs a set's generators over some clusters, as the controller does.
// An error stops the controller before it deletes anything.
type evaluation struct {
	renderer
	clusters []Cluster
}

// names counts how often each Application is generated.
func (e evaluation) names(set *Set, generators []generator) (map[string]int, error) {
	apps, err := e.applications(set, generators)
	if err != nil {
		return nil, err
	}
	names := map[string]int{}
	for _, app := range apps {
		names[app.Name]++
	}
	return names, nil
}

func (e evaluation) applications(set *Set, generators []generator) (apps []Application, err error) {
	for _, g := range generators {
		all, err := e.generate(g)
		if err != nil {
			return nil, err
		}
		for _, p := range all {
			name, err := e.nameOf(set, g, p)
			if err != nil {
				return nil, err
			}
			apps = append(apps, Application{name, e.renderer, p})
		}
	}
	return apps, nil
}

func (e evaluation) nameOf(set *Set, g generator, p params) (string, error) {
	name, err := e.render(cmp.Or(g.template().Metadata.Name, set.Spec.Template.Metadata.Name), p)
	if err != nil || !strings.Contains(set.Spec.TemplatePatch, "metadata") {
		return name, err
	}
	text, err := e.render(set.Spec.TemplatePatch, p)
	var patch applicationTemplate
	if err == nil && yaml.Unmarshal([]byte(text), &patch) != nil {
		err = errUnreadable
	}
	return cmp.Or(patch.Metadata.Name, name), err
}

func (e evaluation) generate(g generator) (all []params, err error) {
	switch {
	case g.Clusters != nil:
		all, err = e.fromClusters(g.Clusters)
	case g.List != nil:
		all, err = e.fromList(g.List)
	case g.Matrix != nil:
		all, err = e.multiply(g.Matrix.Generators)
	case g.Merge != nil:
		all, err = e.merge(g.Merge)
	default:
		err = errUnreadable
	}
	if g.Selector == nil {
		return all, err
	}
	var selected []params
	for _, p := range all {
		if matches(g.Selector, flatten(p)) {
			selected = append(selected, p)
		}
	}
	return selected, err
}

func (e evaluation) fromClusters(g *clusterGenerator) ([]params, error) {
	var all []params
	for _, c := range e.clusters {
		if c.BuiltIn && len(requirementsOf(&g.Selector)) > 0 || !matches(&g.Selector, c.Labels) {
			continue
		}
		p, values := e.paramsOf(c), map[string]string{}
		for key, text := range g.Values {
			var err error
			if values[key], err = e.render(text, p); err != nil {
				return nil, err
			}
		}
		e.put(p, "values", values)
		all = append(all, p)
	}
	if g.FlatList {
		return []params{{"clusters": all}}, nil
	}
	return all, nil
}

func (r renderer) paramsOf(c Cluster) params {
	p := params{"name": c.Name, "nameNormalized": normalize(c.Name), "server": c.Server, "project": c.Project}
	metadata, prefix := p, "metadata."
	if r.goTemplate && !c.BuiltIn {
		metadata, prefix = params{}, ""
		p["metadata"] = metadata
	}
	r.put(metadata, prefix+"labels", c.Labels)
	r.put(metadata, prefix+"annotations", c.Annotations)
	return p
}

// put nests texts under a key for Go templates, and otherwise joins the keys with dots.
func (r renderer) put(p params, key string, texts map[string]string) {
	if r.goTemplate && len(texts) > 0 {
		p[key] = maps.Clone(texts)
		return
	}
	for name, text := range texts {
		p[key+"."+name] = text
	}
}

func (e evaluation) fromList(g *listGenerator) ([]params, error) {
	var all, more []params
	for _, raw := range g.Elements {
		var element params
		if err := json.Unmarshal(raw, &element); err != nil {
			return nil, err
		}
		if values, nested := element["values"].(map[string]any); nested && !e.goTemplate {
			delete(element, "values")
			e.put(element, "values", flatten(values))
		}
		all = append(all, element)
	}
	err := yaml.Unmarshal([]byte(g.ElementsYaml), &more)
	return append(all, more...), err
}

func (e evaluation) multiply(generators []generator) ([]params, error) {
	if len(generators) != 2 {
		return nil, errors.New("a matrix takes two generators")
	}
	firsts, err := e.generate(generators[0])
	if err != nil {
		return nil, err
	}
	var all []params
	for _, first := range firsts {
		g, err := e.interpolate(generators[1], first)
		if err != nil {
			return nil, err
		}
		seconds, err := e.generate(g)
		if err != nil {
			return nil, err
		}
		for _, second := range seconds {
			for key, value := range first {
				if other, twice := second[key]; twice && !e.goTemplate && fmt.Sprint(other) != fmt.Sprint(value) {
					return nil, fmt.Errorf("both generators of a matrix give %s", key)
				}
			}
			both := params{}
			if err := errors.Join(e.override(both, second), e.override(both, first)); err != nil {
				return nil, err
			}
			all = append(all, both)
		}
	}
	return all, nil
}

func (e evaluation) merge(m *combination) ([]params, error) {
	if len(m.Generators) < 2 || len(m.MergeKeys) == 0 {
		return nil, errors.New("a merge takes two generators or more, and a key")
	}
	var base []params
	byKey := map[string]params{}
	for i, g := range m.Generators {
		all, err := e.generate(g)
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for _, p := range all {
			var values []any
			for _, name := range m.MergeKeys {
				values = append(values, p[name])
			}
			key := encode(values)
			if seen[key] {
				return nil, fmt.Errorf("a merge has the key %s twice", key)
			}
			if seen[key] = true; i == 0 {
				base, byKey[key] = append(base, p), p
			} else if target := byKey[key]; target != nil {
				if err := e.override(target, p); err != nil {
					return nil, err
				}
			}
		}
	}
	return base, nil
}

func (r renderer) override(target, with params) error {
	if r.goTemplate {
		return mergo.Merge(&target, with, mergo.WithOverride)
	}
	maps.Copy(target, with)
	return nil
}

// flatten gives parameters the dotted names that a selector knows them by.
func flatten(p params) map[string]string {
	flat := map[string]string{}
	var add func(name string, value any)
	add = func(name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				add(name+"."+key, inner)
			}
		case map[string]string:
			for key, inner := range value {
				add(name+"."+key, inner)
			}
		case []any:
			for i, inner := range value {
				add(name+"."+strconv.Itoa(i), inner)
			}
		default:
			flat[name] = fmt.Sprint(value)
		}
	}
	for key, value := range p {
		add(key, value)
	}
	return flat
}
