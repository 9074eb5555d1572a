package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
)

// Action is what a run does next.
type Action string

// The actions.
const (
	// ActionStep runs a step, then looks again.
	ActionStep Action = "step"
	// ActionWait looks again later, because the remote is busy.
	ActionWait Action = "wait"
	// ActionPark ends the run until a person has acted. Sweeps look again.
	ActionPark Action = "park"
	// ActionDone ends the run as Ready or, in a delete, as gone.
	ActionDone Action = "done"
	// ActionRefuse ends the run as Failed.
	ActionRefuse Action = "refuse"
)

// Change is what a plan calls a decision.
type Change string

// The changes.
const (
	NoChange     Change = "no change"
	Create       Change = "create"
	Update       Change = "update"
	Replace      Change = "replace"
	Delete       Change = "delete"
	ChangeRefuse Change = "refuse"
)

// Step is one call of a step's function.
type Step struct {
	Name string `json:"name"`
	// Args is stored in the table: keep it small and free of secrets.
	Args json.RawMessage `json:"args,omitempty"`
	// UpkeepOnly is set by the core: the step must leave drift as it is.
	UpkeepOnly bool `json:"upkeepOnly,omitempty"`
}

// Decision is the answer of Next.
type Decision struct {
	Action Action
	// Message says what is being done or waited for, or the cause and the remedy.
	Message string
	// Reason, with ActionPark, tells one wait from another. See Condition. With ActionWait it may be ClusterDown.
	Reason string

	// Step is for ActionStep. A run fails when the same step, with the same Args
	// and Diff, has succeeded several times running and changed nothing.
	Step Step
	// Lag, when above zero, marks a step that must not be repeated blind. It is
	// how long the step's effect can take to show. See Context.Confirm.
	Lag time.Duration
	// Upkeep is set by Choose, on a step that a sweep starts whatever onDrift says.
	Upkeep bool

	// Wait is for ActionWait. The run fails, quoting Message, once it has waited
	// for Timeout (default: 30 minutes) since its last step.
	Wait    time.Duration
	Timeout time.Duration

	// Change, for plans, defaults to Create without an id or import, else Update.
	Change Change
	// Diff lists every field that differs, not only those of this step, under
	// the spec's names. A sweep that finds any reports drift; a vanished object
	// is diff.Missing. Upkeep is not a difference.
	Diff []events.Difference
	// Unchecked lists the fields that the server hides.
	Unchecked []string
	// Consequences lists what follows from the whole change, not only from this
	// step. A step is not taken while one of them is held.
	Consequences []Consequence
	// Field, with ActionPark, names a property whose value was refused. The
	// resource waits for a better one, but a stack is answered FAILED.
	Field string
	// Notes are shown in plans: a value not known yet, say.
	Notes []string
	// Warnings raise Action Needed on a Ready resource, once for each reason.
	Warnings []Condition

	// Outputs is encoded as JSON and given the id if it has none. Nil keeps what is stored.
	Outputs any
	// Claims names the remote objects that the resource has or is about to make,
	// whatever the Action, each unique within its connection and system. No two
	// addresses hold one claim. The kind and id are claimed without being listed.
	Claims []Claim
	// Retained, in a delete that is done, says that the object stays. Message
	// then says why and what it costs; the run adds how to import it again.
	Retained bool

	upkeep      *Decision
	upkeepFirst bool
}

// ClusterDown is the reason of a wait, or of a warning, for a cluster that does not answer. See failure.ErrClusterDown.
const ClusterDown = "ClusterDown"

// Claim is a remote object, or a name, that only one address may hold.
type Claim struct {
	// Key is stored and compared, so its form is part of the table's format.
	Key string
	// Label names it in messages.
	Label string
}

// Condition is something that a person should know of.
type Condition struct {
	// Reason is a CamelCase word, with whatever makes it another case after a colon,
	// as in SecretMissing:NAME. It is stored and compared; the message never is.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Warn adds a warning to a decision.
func (d Decision) Warn(reason, message string) Decision {
	d.Warnings = append(slices.Clip(d.Warnings), Condition{reason, message})
	return d
}

// WithUpkeep adds a step that is due whatever else differs, such as sending a rotated
// secret on. The core takes it in place of d if d has nothing to do, if drift is to be
// kept, or if d is held, which can last for weeks.
func (d Decision) WithUpkeep(step Decision) Decision {
	d.upkeep, d.upkeepFirst = &step, false
	return d
}

// AfterUpkeep adds a step that a run takes before d, whatever d is. Plans leave it out.
func (d Decision) AfterUpkeep(step Decision) Decision {
	d.upkeep, d.upkeepFirst = &step, true
	return d
}

// Choose picks between a decision and its upkeep. Drivers apply it to what Next returns.
func (d Decision) Choose(c *Context) Decision {
	upkeepOnly := c.KeepDrift
	if due := d.upkeep; d.takesUpkeep(c) {
		upkeepOnly = upkeepOnly || d.Action != ActionDone
		// The consequences of a step go with it. What is shown of a resource with no other step stays.
		shown := slices.DeleteFunc(slices.Clone(d.Consequences), func(own Consequence) bool {
			return d.Action != ActionDone || own.Holds || slices.ContainsFunc(due.Consequences, func(other Consequence) bool { return reflect.DeepEqual(other, own) })
		})
		d.Consequences = slices.Concat(shown, due.Consequences)
		d.Action, d.Message, d.Step, d.Lag, d.Wait, d.Timeout = due.Action, due.Message, due.Step, due.Lag, due.Wait, due.Timeout
		d.Reason, d.Field, d.Retained = due.Reason, due.Field, due.Retained
		d.Change, d.Upkeep = cmp.Or(d.Change, due.Change), true
	}
	d.Step.UpkeepOnly, d.upkeep, d.upkeepFirst = upkeepOnly, nil, false
	return d
}

func (d Decision) takesUpkeep(c *Context) bool {
	switch {
	case d.upkeep == nil:
		return false
	case d.upkeepFirst:
		return c.Purpose != ForPlan
	case c.KeepDrift, d.Action == ActionDone:
		return true
	}
	// A plan shows the held change, as that is what a person must decide on.
	return c.Purpose != ForPlan && d.Action == ActionStep && c.AnyHeld(d.Consequences) && !c.AnyHeld(d.upkeep.Consequences)
}

// Act decides on a step.
func Act(step, message string) Decision {
	return Decision{Action: ActionStep, Step: Step{Name: step}, Message: message}
}

// Wait decides to look again after a while.
func Wait(wait time.Duration, message string) Decision {
	return Decision{Action: ActionWait, Wait: wait, Message: message}
}

// UpTo sets how long a wait may go on before the run fails. See Decision.Timeout.
func (d Decision) UpTo(timeout time.Duration) Decision {
	d.Timeout = timeout
	return d
}

// Park decides to wait for a person. The message says what they must do.
func Park(reason, message string) Decision {
	return Decision{Action: ActionPark, Reason: reason, Message: message}
}

// Done decides that all is as the document asks, or that the object is gone.
func Done(message string) Decision { return Decision{Action: ActionDone, Message: message} }

// Retain ends a delete with the object left in place.
func Retain(message string) Decision {
	return Decision{Action: ActionDone, Message: message, Retained: true}
}

// Refuse decides to fail, with the cause and the remedy.
func Refuse(format string, args ...any) Decision {
	return Decision{Action: ActionRefuse, Message: fmt.Sprintf(format, args...)}
}

// With gives the step its arguments.
func (d Decision) With(args any) Decision {
	d.Step.Args = encode.JSON(args)
	return d
}

// WithArgs calls do with what Decision.With gave the step.
func WithArgs[Args any](step Step, do func(Args) error) error {
	var args Args
	if err := json.Unmarshal(step.Args, &args); err != nil {
		return failure.Finalf("read the arguments of step %s: %w", step.Name, err)
	}
	return do(args)
}

// Once marks a step that has no idempotency token. See Decision.Lag.
func (d Decision) Once(lag time.Duration) Decision {
	d.Lag = max(lag, time.Second)
	return d
}
