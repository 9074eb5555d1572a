package rancher

import (
	"context"

	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

// behaviour holds a kind's hooks into the engine. Every field may be unset.
type behaviour struct {
	// check adds offline rules.
	check func(resource.Document, api.Object) error
	// defaults completes a spec that does not import.
	defaults func(want api.Object)
	// implied completes any spec.
	implied func(want api.Object)
	// missingFields says what a spec must add before an object can be made of it.
	missingFields func(want api.Object) string
	// derive fills in an object's derived properties.
	derive func(ctx context.Context, v *view, object, want api.Object) error
	// write adds derived properties to the body of a create or an update.
	write func(ctx context.Context, e *edit, body api.Object) error
	// put sends an update in place of a plain PUT.
	put func(ctx context.Context, e *edit, body api.Object) (api.Object, error)
	// actions make the changes that a PUT cannot, in order.
	actions []action
	// guard gives a reason to refuse what an existing object would be put through.
	guard objectCheck
	// machines lists the machines that a create or an update would start or destroy.
	machines func(ctx context.Context, v *view, seen observation) ([]machineChange, error)
	// grants says who would become an administrator by a create or an update.
	grants func(seen observation) string
	// inspect adds the differences that the table cannot see.
	inspect func(s *subject, seen *observation)
	// busy stands in for an object's state in telling whether Ready must wait.
	busy func(object api.Object) bool
	// obstacle gives a reason, found on the server, for which a create cannot work.
	obstacle func(ctx context.Context, v *view, want api.Object) (string, error)
	// prerequisite gives what a create must wait for.
	prerequisite func(ctx context.Context, v *view, want api.Object) (string, error)
	// driver names the node driver whose fields a spec needs.
	driver func(table property.Table, want api.Object) string
	// contents says what a delete would take with this object.
	contents objectCheck
	// uninstall stands in for DELETE on an object that only Helm may write.
	uninstall func(ctx context.Context, e *edit) error
	// disablesImported has a delete switch an imported object off, unless onDelete says otherwise.
	disablesImported bool
	// restore stands in for DELETE on a builtIn object.
	restore func(ctx context.Context, e *edit) error
	// isSystem tells the objects that Rancher makes itself, which an import of all leaves out.
	isSystem func(object api.Object) bool
}

// objectCheck gives a reason not to change or delete an object, or "".
type objectCheck func(ctx context.Context, v *view, s *subject, seen observation) (string, error)

// action runs when any of its properties differs.
type action struct {
	properties []string
	run        func(ctx context.Context, e *edit) error
}
