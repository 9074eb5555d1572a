package state

import (
	"fmt"
	"github.com/muster/muster/shared/failure"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
)

const (
	longestMessage = 2000
	// MostNamed bounds the addresses that a message lists.
	MostNamed = 10
)

// Message says for people why the resource has its status.
func (r *Record) Message() string {
	switch {
	case r.Queued != nil && r.Lease == nil && r.Paused:
		return PausedMessage(r.Address())
	case r.Busy():
		return r.sentence(r.Activity)
	}
	return r.sentence(r.Result.Cause)
}

// Warning joins the messages of the resource's warnings.
func (r *Record) Warning() string {
	var texts []string
	for _, warning := range r.Warnings {
		texts = append(texts, warning.Message)
	}
	return Printable(strings.Join(texts, " "))
}

// PausedMessage says how a paused resource goes on.
func PausedMessage(address resource.Address) string {
	return "paused; go on with: muster resume " + shell.Quote(address)
}

func (r *Record) sentence(c Cause) string { return Printable(r.words(c)) }

func (r *Record) words(c Cause) string {
	switch c.Reason {
	case ConsequenceHeld:
		return r.heldMessage()
	case RollbackRefused:
		return "the rollback could not be carried out: " + c.Detail
	case DependenciesNotReady:
		return "waiting for " + r.blockers()
	case DependantsRemain:
		if c.Count > MostNamed {
			return "the delete waits for its dependants to go: " + r.blockers() + ", and more"
		}
		return "the delete waits for its dependants to go: " + r.blockers()
	case RetriesExhausted:
		return fmt.Sprintf("%s (tried %d times)", c.Detail, c.Count)
	case WaitTimedOut:
		return fmt.Sprintf("%s (gave up after %s)", c.Detail, time.Duration(c.Count)*time.Second)
	case NoEffect:
		return strings.TrimSuffix("the server accepted "+c.Key+", but it had no effect on "+c.Detail, " on ")
	case TooManySteps:
		return fmt.Sprintf("still not as declared after %d steps; last: %s", c.Count, c.Detail)
	case RunKeptDying:
		return fmt.Sprintf("its run died %d times; the log of %s-%s-poll-state has the cause", c.Count, r.Remote.Mark.Deployment, r.Address().Workflow())
	case CheckFailed:
		return "could not check: " + c.Detail
	case ItemUnreadable:
		return fmt.Sprintf("its item in the table cannot be read (%s); unless a later release wrote it, restore it from the table's backup", c.Detail)
	case ObjectMissing:
		return "the remote object is missing; to make it again: muster retry " + shell.Quote(r.Address())
	case FieldsDiffer:
		return "differs in " + c.Detail
	case RepairDue:
		return "not as declared; a repair would begin with: " + c.Detail
	case RepairHeld:
		return "the repair is held back, as an unusually large share of the connection has drifted; if that is right, run: muster drift --allow-repairs"
	case RepairBackingOff:
		return "repairs are backing off, as another tool keeps undoing them; stop that tool or set onDrift: ignore, or repair now with: muster retry " + shell.Quote(r.Address())
	case Retained:
		return r.retainedMessage(c.Detail)
	case Requested:
		return "waiting for a run"
	case Looking:
		return "reading its current state"
	case BackingOff:
		return "trying again after: " + c.Detail
	case AwaitingEffect:
		return "waiting for the effect of " + c.Key + " to show"
	case AwaitingCreate:
		return "waiting for the create under way"
	case AwaitingOldStep:
		return "waiting for the step of a dead run to end"
	case AwaitingFunction:
		return failure.Waking(r.Remote.Mark.Deployment + "-" + r.Address().Workflow() + "-" + c.Key).Error()
	case AwaitingOldRun:
		return "waiting for the run of " + c.Key + " to end"
	case OtherChanged:
		return c.Key + " has changed"
	case Restarted:
		return "restarting after its run died"
	case Rechecking:
		return "looking again"
	case Retrying:
		return "trying again"
	case Repairing:
		return "repairing drift"
	case TakingBack:
		return "taking its object back"
	}
	return c.Detail
}

func (r *Record) blockers() string {
	why := map[Status]string{Deleted: " (not applied yet)", Deleting: " (being deleted)", Failed: " (failed)"}
	var names []string
	for _, blocker := range r.Result.Blockers {
		names = append(names, string(blocker.Address)+why[blocker.Status])
	}
	return strings.Join(names, ", ")
}

// heldMessage cuts the consequences short rather than the way to go on.
func (r *Record) heldMessage() string {
	var texts []string
	for _, consequence := range r.Result.Held {
		texts = append(texts, consequence.Message)
	}
	names := namesOf(r.Result.Held)
	way := r.Context().WayToAllow("the document", names, GuardsOf(r.Result.Held))
	return fmt.Sprintf("held for %s: %s. To go on, %s", names, shorten(strings.Join(texts, "; "), longestMessage-2*len(way)), way)
}

func (r *Record) retainedMessage(why string) string {
	command := "muster import " + r.Document.Kind
	if _, name := r.Via.Parts(); name != resource.DefaultConnection {
		command += " --connection " + shell.Quote(name)
	}
	return fmt.Sprintf("%s%s%q manages the retained object again (see %s)", strings.TrimSuffix(why, "."), wayBack, r.Remote.ID, command)
}

const wayBack = "; a document with import: "

// WhyRetained is a retained object's message without the way to take it up again.
func WhyRetained(message string) string {
	why, _, _ := strings.Cut(message, wayBack)
	return why
}

// Printable makes text from a remote system one line of bounded length.
func Printable(text string) string {
	return shorten(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text), longestMessage)
}

func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// Join lists addresses for a message.
func Join(addresses []resource.Address, separator string) string {
	names := make([]string, len(addresses))
	for i, address := range addresses {
		names[i] = string(address)
	}
	return strings.Join(names, separator)
}
