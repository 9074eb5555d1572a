package appset

import (
	"errors"
	"slices"
	"strings"

	template "github.com/DataDog/datadog-agent/pkg/template/text"
)

// Loss is what one set would delete.
type Loss struct {
	Set *Set
	// Applications names those that the set would stop generating.
	Applications []string
	// Unsure says that more may go, which only another system could name: any that
	// the set generated for the cluster.
	Unsure bool
}

// Forecaster judges changes against one Argo CD's sets and clusters. It is not
// safe for concurrent use.
type Forecaster struct {
	sets []*forecast
}

// forecast keeps what one set's answers have in common, so that a change to each of
// n clusters costs n evaluations and not n².
type forecast struct {
	*Set
	renderer
	// plain are the generators that can be run here, and opaque the others.
	plain, opaque []generator
	mixes         bool
	fleet         func() ([]Cluster, error)
	// now counts the Applications that the whole fleet generates.
	now map[string]int
}

// NewForecaster calls fleet, for every cluster, only when an answer depends on it.
func NewForecaster(sets []Set, fleet func() ([]Cluster, error)) Forecaster {
	var f Forecaster
	for i := range sets {
		set := &forecast{Set: &sets[i], fleet: fleet}
		set.renderer = renderer{set.Spec.GoTemplate, set.Spec.GoTemplateOptions, map[string]*template.Template{}}
		for _, g := range set.Spec.Generators {
			if g.has(generator.asksElsewhere) {
				set.opaque = append(set.opaque, g)
			} else {
				set.plain, set.mixes = append(set.plain, g), set.mixes || g.has(generator.mixesClusters)
			}
		}
		if set.Deletes() {
			f.sets = append(f.sets, set)
		}
	}
	return f
}

// Losses lists the sets that would delete something after a change.
func (f Forecaster) Losses(change Change) ([]Loss, error) {
	var losses []Loss
	for _, set := range f.sets {
		loss, err := set.loss(change)
		if err != nil {
			return nil, err
		}
		if len(loss.Applications) > 0 || loss.Unsure {
			losses = append(losses, loss)
		}
	}
	return losses, nil
}

func (f *forecast) loss(change Change) (Loss, error) {
	var others []Cluster
	if f.mixes {
		fleet, err := f.fleet()
		if err != nil {
			return Loss{}, err
		}
		others = slices.DeleteFunc(slices.Clone(fleet), func(c Cluster) bool { return c.Server == change.Before.Server })
	}
	before, errBefore := f.namesWith(append(others, change.Before))
	after, errAfter := f.namesWith(append(others, change.After))
	loss, guessed := Loss{Set: f.Set}, f.opaque
	switch {
	case errAfter != nil && !errors.Is(errAfter, errUnreadable):
		return loss, nil
	case errBefore != nil || errAfter != nil:
		before, guessed = nil, f.Spec.Generators
	}
	loss.Unsure = slices.ContainsFunc(guessed, func(g generator) bool { return f.mayLose(g, change) })
	for name, times := range before {
		if after[name] > 0 {
			continue
		}
		if shared, err := f.othersGenerate(name, times); err != nil {
			return loss, err
		} else if !shared {
			loss.Applications = append(loss.Applications, name)
		}
	}
	slices.Sort(loss.Applications)
	return loss, nil
}

func (f *forecast) namesWith(clusters []Cluster) (map[string]int, error) {
	return evaluation{f.renderer, clusters}.names(f.Set, f.plain)
}

// othersGenerate reports whether another cluster keeps an Application's name alive.
func (f *forecast) othersGenerate(name string, ownTimes int) (bool, error) {
	if f.mixes {
		return false, nil // the others were part of the evaluation
	}
	if f.now == nil {
		fleet, err := f.fleet()
		if err != nil {
			return false, err
		}
		// A set that another cluster has broken deletes as soon as it is mended.
		if f.now, err = f.namesWith(fleet); err != nil {
			f.now = map[string]int{}
		}
	}
	return f.now[name] > ownTimes, nil
}

// ResourcesFinalizer has Argo CD delete an Application's resources with it. It
// may be followed by a propagation policy.
const ResourcesFinalizer = "resources-finalizer.argocd.argoproj.io"

// Finalizers are those that the set gives its Applications.
func (s *Set) Finalizers() []string {
	if own := s.Spec.Template.Metadata.Finalizers; len(own) > 0 || s.Spec.SyncPolicy.PreserveResourcesOnDeletion {
		return own
	}
	return []string{ResourcesFinalizer}
}

// HasFixedDestination reports whether the set sends every cluster's Applications to one place.
func (s *Set) HasFixedDestination() bool {
	to := s.Spec.Template.Spec.Destination
	return !strings.Contains(to.Server+to.Name, "{{")
}
