package appset

import (
	template "github.com/DataDog/datadog-agent/pkg/template/text"
)

// Application is one that a set generates.
type Application struct {
	Name     string
	renderer renderer
	params   params
}

// Render fills the Application's parameters into a text of the set's template.
func (a Application) Render(text string) (string, error) { return a.renderer.render(text, a.params) }

// Generate runs the set's generators over some clusters, but for the Opaque ones.
func (s *Set) Generate(fleet []Cluster) ([]Application, error) {
	var plain []generator
	for _, g := range s.Spec.Generators {
		if !g.has(generator.asksElsewhere) {
			plain = append(plain, g)
		}
	}
	r := renderer{s.Spec.GoTemplate, s.Spec.GoTemplateOptions, map[string]*template.Template{}}
	return evaluation{r, fleet}.applications(s, plain)
}

// Opaque gives the places of the generators that ask another system, such as git.
func (s *Set) Opaque() (places []int) {
	for i, g := range s.Spec.Generators {
		if g.has(generator.asksElsewhere) {
			places = append(places, i)
		}
	}
	return places
}

// Deletes reports whether the controller deletes the Applications that the set no longer generates.
func (s *Set) Deletes() bool {
	policy := s.Spec.SyncPolicy.ApplicationsSync
	return policy != "create-only" && policy != "create-update"
}
