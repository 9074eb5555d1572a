package fleet

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/resource"
)

var submit = functions.Step{
	Name:        fleet.StepSubmit,
	Description: "Applies, deletes and releases the members of an enrollment or a template.",
	Grants:      append(functions.UseEngineFor(append([]string{resource.FleetWorkflow}, others...), read...), functions.SendEvents()),
}
