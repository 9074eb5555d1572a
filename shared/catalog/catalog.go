// Package catalog lists the systems and their kinds. It is the one place that
// imports them all.
package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/shared/argocd"
	cloudhsm "github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/eks"
	"github.com/muster/muster/shared/fleet/fromrancher"
	"github.com/muster/muster/shared/fleet/template"
	"github.com/muster/muster/shared/rancher"
	"github.com/muster/muster/shared/resource"
)

// System is the kinds whose names start alike.
type System struct {
	Name string
	// Both are lazy, so that a function pays only for the kinds that it meets.
	Kinds func() []resource.Kind
	find  func(name string) (resource.Kind, bool)
}

var systems = []System{
	{"argocd", sync.OnceValue(argocd.Kinds), argocd.Kind},
	small("cloudhsm", cloudhsm.Kinds),
	small("eks", func() []resource.Kind { return []resource.Kind{eks.Kind()} }),
	small("fleet", func() []resource.Kind { return []resource.Kind{template.Kind(kinds{})} }),
	{"rancher", sync.OnceValue(func() []resource.Kind { return append(rancher.Kinds(), rancherEnrollment()) }), func(name string) (resource.Kind, bool) {
		if strings.EqualFold(name, resource.RancherEnrollment) {
			return rancherEnrollment(), true
		}
		return rancher.Kind(name)
	}},
}

var rancherEnrollment = sync.OnceValue(fromrancher.Kind)

// Workflow is a state machine with its functions, and the sort of connection that they test.
type Workflow struct{ Name, ConnectionSystem string }

// Workflows lists them in order of name.
func Workflows() []Workflow {
	return []Workflow{{"argocd", connection.ArgoCD}, {"cloudhsm", connection.AWS}, {resource.FleetWorkflow, connection.AWS}, {"rancher", connection.Rancher}}
}

// small is a system with so few kinds that finding one may describe them all.
func small(name string, describe func() []resource.Kind) System {
	describe = sync.OnceValue(describe)
	return System{name, describe, func(name string) (resource.Kind, bool) {
		for _, kind := range describe() {
			if strings.EqualFold(kind.Name, name) {
				return kind, true
			}
		}
		return resource.Kind{}, false
	}}
}

// Systems lists the systems in order of name.
func Systems() []System { return slices.Clone(systems) }

// SystemNames lists their names.
func SystemNames() []string {
	var names []string
	for _, system := range systems {
		names = append(names, system.Name)
	}
	return names
}

// Kinds holds every kind.
func Kinds() resource.Kinds { return kinds{} }

type kinds struct{}

func (kinds) Kind(name string) (resource.Kind, bool) {
	systemName, _, _ := strings.Cut(name, ".")
	for _, system := range systems {
		if strings.EqualFold(system.Name, systemName) {
			return system.find(name)
		}
	}
	return resource.Kind{}, false
}

func (kinds) Names() []string {
	var names []string
	for _, system := range systems {
		for _, kind := range system.Kinds() {
			names = append(names, kind.Name)
		}
	}
	slices.Sort(names)
	return names
}
