// Package fleet is the table of the functions that run enrollments and templates.
package fleet

import (
	"slices"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/argocd"
	"github.com/muster/muster/functions/rancher"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/eks"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/fleet/fromrancher"
	"github.com/muster/muster/shared/fleet/template"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// System lists the steps and what each may do.
var System = functions.System{
	Name:    resource.FleetWorkflow,
	Build:   build,
	Records: others,
	// A look holds every member.
	MemoryMB: 512,
	Read:     read,
	// A parent's plan takes in those of its members.
	Inspect: slices.Concat(argocd.System.Inspect, []functions.Grant{functions.ListSecrets()}),
	Steps:   []functions.Step{submit},
	Others:  []functions.Function{hint},
}

// read takes in Argo CD and Rancher, where a cluster may be registered already.
var read = slices.Concat(functions.ListClusters(), []functions.Grant{functions.AssumeRoles()}, argocd.System.Read, rancher.System.Read)

var others = []string{"eks", argocd.System.Name, rancher.System.Name}

func members(rt *functions.Runtime) fleet.Members {
	return fleet.New(rt.Engine, func(name string) provider.System {
		if name == argocd.System.Name {
			return argocd.System.Build(rt)
		}
		return rancher.System.Build(rt)
	})
}

func build(rt *functions.Runtime) provider.System {
	m := members(rt)
	return provider.System{
		ConnectionSystem: connection.AWS, Check: eks.CheckConnection(m), CheckForTeam: template.CheckForTeam(rt.Kinds),
		Kinds: []provider.Driver{eks.Driver(m), fromrancher.Driver(m), template.Driver(m)},
	}
}
