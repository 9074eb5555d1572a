// Package all gathers every function, for the CDK app and the sandbox.
package all

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/argocd"
	"github.com/muster/muster/functions/cloudformation"
	"github.com/muster/muster/functions/cloudhsm"
	"github.com/muster/muster/functions/doors"
	"github.com/muster/muster/functions/fleet"
	"github.com/muster/muster/functions/rancher"
)

// Systems lists the systems, each of which gets a state machine.
func Systems() []functions.System {
	return []functions.System{argocd.System, cloudhsm.System, fleet.System, rancher.System}
}

// Packages lists every function, by binary.
func Packages() []functions.Package {
	packages := []functions.Package{doors.Package(), cloudformation.Package()}
	for _, system := range Systems() {
		packages = append(packages, system.Package())
	}
	return packages
}
