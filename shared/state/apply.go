// Package state is the state machine of one resource. It reads no clock, draws no
// random number and calls nothing: the engine loads a record, applies an event,
// writes the result and carries out the commands.
package state

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/shared/connection"
)

// Event is something that happened to a resource.
type Event interface {
	apply(*transition) error
}

// Command is what the engine must do once the record is written.
type Command interface{ isCommand() }

type (
	// StartRun starts the workflow of the record's new lease.
	StartRun struct{}
	// Dispatch finds a slot for the record, which has joined its connection's queue.
	Dispatch struct{ Via connection.Key }
	// PassSlot offers the slot that a run has given up to the next in the queue.
	PassSlot struct {
		Via  connection.Key
		Slot int
	}
	// Deliver sends what is in the outbox.
	Deliver struct{}
	// RunStep has the workflow call a step's function.
	RunStep struct{ Name string }
	// Sleep has the workflow wait, and then poll again.
	Sleep struct{ Seconds int }
)

func (StartRun) isCommand() {}
func (Dispatch) isCommand() {}
func (PassSlot) isCommand() {}
func (Deliver) isCommand()  {}
func (RunStep) isCommand()  {}
func (Sleep) isCommand()    {}

// ErrStale means that an event is from a run or for a step that is no longer wanted.
var ErrStale = errors.New("the run or its step is no longer wanted")

// ErrUnreadable is the error of any event but a request for a record that is Unreadable.
var ErrUnreadable = errors.New("its item in the table cannot be read")

// Apply is the only code that changes a record. With an error, the record is as it was.
func Apply(r Record, e Event, now time.Time) (Record, []Command, error) {
	if r.Unreadable() {
		if _, asked := e.(Submitted); asked {
			return r, nil, &Rejection{Message: r.Message()}
		}
		return r, nil, ErrUnreadable
	}
	t := &transition{Record: r.clone(), now: now}
	if err := e.apply(t); err != nil {
		return r, nil, err
	}
	return t.Record, t.commandsSince(&r), nil
}

// transition is a record while one event is applied to it.
type transition struct {
	Record
	now time.Time
	// next is the workflow's next state, if the event decides it.
	next Command
	// repeated marks a request's second delivery. The first may have crashed before its commands.
	repeated bool
}

// commandsSince derives the commands from what changed, so that no event can forget one.
func (t *transition) commandsSince(before *Record) (commands []Command) {
	if t.repeated {
		before = &Record{}
	}
	if t.Posted != before.Posted && len(t.Outbox) > 0 {
		commands = append(commands, Deliver{})
	}
	if t.Lease != nil && before.Lease == nil && t.Lease.Rounds == 0 {
		commands = append(commands, StartRun{})
	}
	if before.HoldsSlot() && !t.HoldsSlot() {
		commands = append(commands, PassSlot{before.Lease.Via, before.Lease.Slot})
	}
	// A wider focus is a write that a dispatch under way loses to, so its writer takes that over.
	if t.AwaitsSlot() && (!before.AwaitsSlot() || before.Via != t.Via || !slices.Equal(before.Queued.Focus, t.Queued.Focus)) {
		commands = append(commands, Dispatch{t.Via})
	}
	if t.next != nil {
		commands = append(commands, t.next)
	}
	return commands
}

// clone copies all that an event changes in place. The rest is only ever replaced whole.
func (r Record) clone() Record {
	r.Remote.Intent, r.Queued, r.Lease, r.Attempt = copyOf(r.Remote.Intent), copyOf(r.Queued), copyOf(r.Lease), copyOf(r.Attempt)
	r.Outbox, r.Askers = slices.Clone(r.Outbox), slices.Clone(r.Askers)
	r.Unlogged, r.Recent, r.Repairs = slices.Clip(r.Unlogged), slices.Clip(r.Recent), slices.Clip(r.Repairs)
	return r
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// Same reports whether storing other in r's place would change nothing.
func (r *Record) Same(other *Record) bool { return reflect.DeepEqual(r, other) }

func because(reason Reason, detail string) Cause {
	return Cause{Reason: reason, Detail: Printable(detail)}
}

func seconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
