package state_test

import (
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func TestWhatEachEventDoes(t *testing.T) {
	var (
		dispatch = []state.Command{state.Dispatch{Via: via}}
		passSlot = state.PassSlot{Via: via, Slot: 3}
		ended    = []state.Command{state.Deliver{}, passSlot}
		deliver  = []state.Command{state.Deliver{}}

		fresh    = running(document("1"))
		creating = fresh.then(create, began)
		harmful  = differs("x").Causing(provider.Holding(events.DeleteWorkloads, "web goes"))
		updating = func(doc resource.Document) story {
			return ready().then(request(state.VerbApply, 2, doc), leased, polled)
		}
		held     = updating(document("2")).then(looked("id", harmful))
		parked   = fresh.then(looked("id", provider.Park("Unsigned", "sign it")))
		refused  = fresh.then(looked("id", provider.Refuse("no")))
		cannot   = func(f state.Fault) state.Look { return state.Look{Fault: &f, Retries: 2} }
		blind    = state.Looked{Look: cannot(state.Fault{Text: "timeout"})}
		down     = fresh.times(2, blind, polled).then(blind)
		busy     = looked("id", provider.Wait(time.Minute, "provisioning").UpTo(2*time.Minute))
		waiting  = running(document("1", needsOther)).then(state.DependenciesRead{})
		deleting = ready().then(order(state.VerbDelete, 2), leased, polled)
		warned   = ready().then(swept(provider.Done("fine").Warn("Expiring", "in 9 days")))
		drifted  = ready().then(swept(differs("x")))
		repair   = []state.Event{swept(differs("x")), leased, polled, done}
	)
	dependency := state.Unused(other)
	dependency.Result.Phase = state.Ready
	rotated := swept(provider.Refuse("no"))
	rotated.Secrets = map[string]string{"s": "v2"}
	asSet := request(state.VerbApply, 1, document("1"))
	asSet.Owner = state.SetOwner("a")

	for _, c := range []struct {
		reason   string
		story    story
		status   state.Status
		message  string
		commands []state.Command
		posted   []string
		refusal  string
	}{
		{reason: "a new document joins the queue", story: fresh[:1], status: state.Pending, message: "waiting for a run", commands: dispatch},
		{reason: "a slot starts its run", story: fresh[:2], status: state.Working, message: "reading its current state", commands: []state.Command{state.StartRun{}}},
		{reason: "a second delivery repeats what the first may not have done", story: fresh[:1].then(fresh[0]), status: state.Pending, message: "waiting for a run", commands: dispatch},
		{reason: "a look names its step", story: fresh.then(create), status: state.Working, message: "creating", commands: []state.Command{state.RunStep{Name: "create"}}},
		{reason: "a run that is done says so and frees its slot", story: ready(), status: state.Ready, message: "fine", commands: ended, posted: []string{events.ResourceReady}},
		{reason: "an unchanged apply is answered at once", story: ready().then(request(state.VerbApply, 2, document("1"))), status: state.Ready, message: "fine", commands: deliver, posted: []string{events.ResourceReady}},
		{reason: "a reaffirmed one sends nothing", story: ready().then(state.Reaffirmed{Request: request(state.VerbApply, 9, document("1")).Request}), status: state.Ready, message: "fine"},
		{reason: "and keeps an older change out", story: ready().then(state.Reaffirmed{Request: request(state.VerbApply, 9, document("1")).Request}, request(state.VerbApply, 5, document("2"))), refusal: "superseded"},
		{reason: "a change cannot be reaffirmed", story: ready().then(state.Reaffirmed{Request: request(state.VerbApply, 9, document("2")).Request}), refusal: state.ErrStale.Error()},
		{reason: "a newer document rejects the request that it overtakes", story: fresh.then(request(state.VerbApply, 2, document("2"))), status: state.Working, message: "reading its current state", commands: deliver, posted: []string{events.RequestRejected}},
		{reason: "a step named for the old document does nothing", story: fresh.then(create, request(state.VerbApply, 2, document("2")), began), refusal: state.ErrStale.Error()},
		{reason: "a step that must not be repeated begins once", story: creating.then(began), refusal: state.ErrStale.Error()},
		{reason: "another owner is refused", story: story{asSet, request(state.VerbApply, 2, document("2"))}, refusal: "pass --set a"},
		{reason: "an object cannot change its connection", story: ready().then(request(state.VerbApply, 2, document("1", func(d *resource.Document) { d.Connection = "b" }))), refusal: "cannot move"},
		{reason: "a tombstone keeps an older apply out", story: story{order(state.VerbDelete, 5), request(state.VerbApply, 4, document("1"))}, refusal: "superseded"},

		{reason: "a create whose reply was lost is waited for", story: creating.then(state.StepEnded{Run: run, Fault: &state.Fault{Text: "reset", InDoubt: true}}, polled, create),
			status: state.Working, message: "waiting for the effect of create to show", commands: []state.Command{state.Sleep{Seconds: 1}}},
		{reason: "a terminal error fails at once", story: creating.then(state.StepEnded{Run: run, Fault: &state.Fault{Text: "forbidden", Terminal: true}}, polled, create),
			status: state.Failed, message: "forbidden", commands: ended, posted: []string{events.ResourceFailed}},
		{reason: "a run that has failed once sleeps without its slot", story: fresh.then(blind), status: state.Working, message: "trying again after: timeout", commands: []state.Command{passSlot, state.Sleep{Seconds: 1}}},
		{reason: "retries end", story: down, status: state.Failed, message: "timeout (tried 3 times)", commands: ended, posted: []string{events.ResourceFailed}},
		{reason: "a retry during the last of them counts afresh", story: fresh.times(2, blind, polled).then(order(state.VerbRetry, 2), polled, blind),
			status: state.Working, message: "trying again after: timeout", commands: []state.Command{passSlot, state.Sleep{Seconds: 1}}},
		{reason: "a long wait holds no slot", story: fresh.then(busy), status: state.Working, message: "provisioning", commands: []state.Command{passSlot, state.Sleep{Seconds: 60}}},
		{reason: "a run that wakes to full slots queues again", story: fresh.then(busy, state.Polled{Run: run}), status: state.Pending, message: "provisioning", commands: dispatch},
		{reason: "its timeout survives each handover", story: fresh.times(2, busy, state.Polled{Run: run}, leased, polled).then(busy),
			status: state.Failed, message: "provisioning (gave up after 2m0s)", commands: ended, posted: []string{events.ResourceFailed}},
		{reason: "a dead run is queued again", story: fresh.then(state.RunDied{Run: run}), status: state.Pending, message: "restarting after its run died", commands: []state.Command{passSlot, dispatch[0]}},
		{reason: "the next waits for its step to end", story: creating.then(state.RunDied{Run: run}, leased, polled), status: state.Working, message: "waiting for the step of a dead run to end", commands: []state.Command{passSlot, state.Sleep{Seconds: 120}}},
		{reason: "a run that keeps dying fails", story: fresh.times(5, state.RunDied{Run: run}, leased).then(state.RunDied{Run: run}),
			status: state.Failed, message: "its run died 6 times; the log of muster-test-poll-state has the cause", commands: ended, posted: []string{events.ResourceFailed}},
		{reason: "a dead run's poll is fenced", story: fresh.then(state.RunDied{Run: run}, polled), refusal: state.ErrStale.Error()},
		{reason: "a pause ends the run and keeps the request", story: fresh.then(order(state.VerbPause, 2), polled), status: state.Pending, message: "paused; go on with: muster resume test.Thing/a", commands: []state.Command{passSlot}},
		{reason: "a resume queues it", story: fresh.then(order(state.VerbPause, 2), polled, order(state.VerbResume, 3)), status: state.Pending, message: "waiting for a run", commands: []state.Command{state.Deliver{}, dispatch[0]}, posted: []string{state.Taken}},

		{reason: "a harmful step is held", story: held, status: state.Waiting, commands: ended, posted: []string{events.ActionNeeded},
			message: "held for deleteWorkloads: web goes. To go on, add allow: [deleteWorkloads] to the document, or run: muster retry test.Thing/a --allow deleteWorkloads"},
		{reason: "unless it is allowed", story: updating(document("2", allowsDelete)).then(looked("id", harmful)), status: state.Working, message: "updating", commands: []state.Command{state.RunStep{Name: "update"}}},
		{reason: "a hold whose harm has gone gets a run", story: held.then(swept(differs("x"))), status: state.Pending, message: "looking again", commands: dispatch},
		{reason: "new words for the same wait start nothing", story: parked.then(swept(provider.Park("Unsigned", "please sign it"))), status: state.Waiting, message: "please sign it"},
		{reason: "a new reason under the same words does", story: parked.then(swept(provider.Park("Lost", "sign it"))), status: state.Pending, message: "looking again", commands: dispatch},

		{reason: "a missing dependency ends the run without an outcome", story: waiting, status: state.Waiting, message: "waiting for test.Thing/b (not applied yet)", commands: []state.Command{passSlot}},
		{reason: "its change queues the dependant", story: waiting.then(state.DependencyChanged{Dependency: &dependency}), status: state.Pending, message: "test.Thing/b has changed", commands: dispatch},
		{reason: "one that uses nothing new of it is left alone", story: ready(needsOther).then(state.DependencyChanged{Dependency: &dependency}), status: state.Ready, message: "fine"},
		{reason: "a delete waits for dependants", story: deleting.then(state.DependantsRead{Dependants: []resource.Address{other}}), status: state.Waiting, message: "the delete waits for its dependants to go: test.Thing/b", commands: []state.Command{passSlot}},
		{reason: "and goes on when the last has left", story: deleting.then(state.DependantsRead{Dependants: []resource.Address{other}}, state.DependantLeft{}), status: state.Deleting, message: "waiting for a run", commands: dispatch},
		{reason: "a retained object is named", story: deleting.then(looked("id", provider.Retain("it holds keys."))), status: state.Deleted, commands: ended, posted: []string{events.ResourceDeleted},
			message: `it holds keys; a document with import: "id" manages the retained object again (see muster import test.Thing)`},
		{reason: "a release during a create keeps the id", story: creating.then(order(state.VerbRelease, 2), made, polled, done), status: state.Deleted, commands: ended, posted: []string{events.ResourceDeleted},
			message: `released; a document with import: "id" manages the retained object again (see muster import test.Thing)`},

		{reason: "a sweep reports drift", story: drifted, status: state.Drifted, message: "differs in value", commands: deliver, posted: []string{events.DriftDetected}},
		{reason: "once", story: drifted.then(swept(differs("x"))), status: state.Drifted, message: "differs in value"},
		{reason: "and its end", story: drifted.then(swept(provider.Done("fine"))), status: state.Ready, message: "fine", commands: deliver, posted: []string{events.DriftResolved}},
		{reason: "new words for drift in no field send nothing", story: ready().then(swept(provider.Act("fix", "one")), swept(provider.Act("fix", "two"))), status: state.Drifted, message: "not as declared; a repair would begin with: two"},
		{reason: "a run that nobody asked for keeps drift", story: drifted.then(state.Nudged{}, leased, polled, looked("id", differs("x"))), status: state.Drifted, message: "differs in value", commands: ended},
		{reason: "onDrift: repair queues one", story: ready(repairs).then(swept(differs("x"))), status: state.Pending, message: "repairing drift", commands: []state.Command{state.Deliver{}, dispatch[0]}, posted: []string{events.DriftDetected}},
		{reason: "repairs that keep being undone back off", story: ready(repairs).times(3, repair...).then(swept(differs("x"))), status: state.Drifted, commands: deliver, posted: []string{events.DriftDetected, events.ActionNeeded},
			message: "repairs are backing off, as another tool keeps undoing them; stop that tool or set onDrift: ignore, or repair now with: muster retry test.Thing/a"},
		{reason: "an error never means gone, and the first stands", story: ready().then(state.Swept{Look: cannot(state.Fault{Text: "one"})}, state.Swept{Look: cannot(state.Fault{Text: "two"})}), status: state.Unknown, message: "could not check: one"},
		{reason: "a warning raises Action Needed", story: warned, status: state.Ready, message: "fine", commands: deliver, posted: []string{events.ActionNeeded}},
		{reason: "but not for new words", story: warned.then(swept(provider.Done("fine").Warn("Expiring", "in 8 days"))), status: state.Ready, message: "fine"},
		{reason: "a transient failure is retried by a sweep", story: down.then(swept(differs("x"))), status: state.Pending, message: "trying again", commands: dispatch},
		{reason: "a refusal is not", story: refused.then(swept(provider.Refuse("no"))), status: state.Failed, message: "no"},
		{reason: "until a secret rotates", story: refused.then(rotated), status: state.Pending, message: "trying again", commands: dispatch},
	} {
		t.Run(c.reason, func(t *testing.T) {
			r, commands, posted, err := c.story.play(t)
			if c.refusal != "" || err != nil {
				if err == nil || c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("error = %v, want %q", err, c.refusal)
				}
				return
			}
			if d := gocmp.Diff([]any{c.status, c.message, c.commands, c.posted}, []any{r.Status(), r.Message(), commands, posted}); d != "" {
				t.Errorf("(-want +got):\n%s", d)
			}
		})
	}
}

func TestQueueingKeepsTheLastResultAndASuccessReplacesItWhole(t *testing.T) {
	queued := running(document("1")).then(looked("id", provider.Refuse("no")), order(state.VerbRetry, 2))
	if r, _, _, _ := queued.play(t); r.Result.Phase != state.Failed || r.Result.Secrets == "" {
		t.Errorf("while queued, the result is %+v", r.Result)
	}
	r, _, _, _ := queued.then(leased, polled, done).play(t)
	if d := gocmp.Diff(state.Result{Phase: state.Ready, Cause: state.Cause{Reason: state.Available, Detail: "fine"}}, r.Result); d != "" {
		t.Errorf("(-want +got):\n%s", d)
	}
}

func TestAMoveHandsOverTheObjectAndItsHistory(t *testing.T) {
	old, _, _, _ := ready().play(t)
	doc := document("1", func(d *resource.Document) { d.Name, d.MovedFrom = other.Name(), self })
	r := state.Unused(other)
	for _, event := range running(doc) {
		r, _, _ = state.Apply(r, event, start)
	}
	left, _, _ := state.Apply(old, state.MovedOut{To: &r}, start)
	r, _, _ = state.Apply(r, state.MovedIn{Old: &old}, start)

	if left.Live() || left.Remote.ID != "" {
		t.Errorf("the old address keeps %+v", left.Remote)
	}
	if r.Remote.ID != "id" || r.Remote.Mark != old.Remote.Mark || r.Remote.Name != "a" || r.Unlogged[len(r.Unlogged)-1].MovedFrom != self || r.AwaitsMove(doc) {
		t.Errorf("the new address has %s", encode.JSON(r))
	}
	if last := r.Outbox[len(r.Outbox)-1]; last.Type != events.ResourceDeleted || last.Outcome.Name != "a" {
		t.Errorf("the new address sends %+v for the old", last)
	}
}
