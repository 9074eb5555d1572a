package proof_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sandbox/stepfunctions"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/state"
)

// A mishap befalls one of the calls that it suits.
type mishap struct {
	name  string
	suits func(faults.Call) bool
	set   func(faults.Selection) *faults.Rule
}

// A read that lands changes nothing. So a crash after each write, and one before
// an invocation's first call, leave the world in every state that any crash can.
var (
	failedCalls = []mishap{
		{"refused", anyCall, func(s faults.Selection) *faults.Rule { return s.Always().Refuse() }},
		{"reply lost", writes, faults.Selection.DropReply},
	}
	allMishaps = slices.Concat(failedCalls, []mishap{
		{"crash before", func(c faults.Call) bool { return c.First }, faults.Selection.CrashBefore},
		{"crash after", writes, faults.Selection.CrashAfter},
	})
)

func anyCall(faults.Call) bool { return true }

func writes(c faults.Call) bool {
	return !slices.ContainsFunc([]string{"Get", "Query", "List", "Describe", http.MethodGet}, func(verb string) bool { return strings.HasPrefix(c.Operation, verb) })
}

// strike sets the mishap on the Nth call from now. The SDK's retries of a call count as that call.
func (m mishap) strike(w world, among func(faults.Call) bool, n int) *faults.Rule {
	var struck string
	return m.set(w.Faults.On("*", "*").Where(func(c faults.Call) bool {
		id := c.Header.Get("Amz-Sdk-Invocation-Id")
		// The janitor's visits during a slow run must not move the count.
		if !among(c) || !m.suits(c) || c.Function == functions.Janitor && running(w) {
			return false
		}
		if n--; n == 0 {
			struck = id
		}
		return n == 0 || id != "" && id == struck
	}))
}

func running(w world) bool {
	return slices.ContainsFunc(w.Workflows.Executions(), func(e stepfunctions.Execution) bool { return e.Status == stepfunctions.Running })
}

// A phase is one thing that Muster must see through. It returns once the world has converged.
type phase func(t *testing.T, w world)

// atEveryCall runs the phases once for each N and mishap, until N is past the last call of every phase.
func atEveryCall(t *testing.T, s subject, mishaps []mishap, among func(faults.Call) bool, phases []phase, before ...phase) {
	play := func(t *testing.T, strike func(world) *faults.Rule) (w world, hits int) {
		w = newWorld(t, s)
		for _, p := range before {
			p(t, w)
		}
		for _, p := range phases {
			rule := strike(w)
			t.Cleanup(func() {
				if calls := rule.Hits(); t.Failed() && len(calls) > 0 {
					t.Logf("struck %s's call %s %s", calls[0].Function, calls[0].Service, calls[0].Operation)
				}
			})
			p(t, w)
			rule.Release()
			hits += min(len(rule.Hits()), 1)
		}
		return w, hits
	}
	unharmed, _ := play(t, func(w world) *faults.Rule { return w.Faults.On("none", "").Refuse() })
	want := s.remains(unharmed)

	var total atomic.Int64
	past := make([]atomic.Bool, len(mishaps))
	run, wait := inParallel(t)
	for n, more := 1, true; more; n++ {
		more = false
		for i, m := range mishaps {
			if past[i].Load() {
				continue
			}
			more = true
			run(fmt.Sprintf("%s %d", m.name, n), func(t *testing.T) {
				w, hits := play(t, func(w world) *faults.Rule { return m.strike(w, among, n) })
				if total.Add(int64(hits)); hits == 0 {
					past[i].Store(true)
				}
				if missing := unlogged(w); missing != "" {
					t.Error(missing)
				}
				if got := s.remains(w); !slices.Equal(got, want) {
					t.Errorf("left behind %q, and a life without faults leaves %q", got, want)
				}
			})
		}
		// With a -run filter, or with every run failing, nothing else ends the loop.
		more = more && n < unharmed.Faults.On("*", "*").Where(among).Count()
	}
	wait()
	t.Logf("%d faults", total.Load())
}

func (d door) life(s subject) (phases []phase) {
	for _, version := range []string{first, second, gone} {
		phases = append(phases, func(t *testing.T, w world) { t.Helper(); d.live(t, w, s, version) })
	}
	return phases
}

var everyCall = flag.Bool("every-call", false, "strike every call in every way for every system, and answer each operation with every kind of echo")

// itsOwn keeps the calls that a subject's system makes. The others are the engine's, and the same for every system.
func (s subject) itsOwn(c faults.Call) bool {
	engine := slices.Contains([]string{"dynamodb", "states", "events"}, c.Service) || c.Service == "secretsmanager" && !writes(c)
	return !engine && strings.HasPrefix(c.Function, s.address.Workflow())
}

func TestEverySystemConvergesAfterAFaultAtAnyCall(t *testing.T) {
	for _, s := range subjects {
		mishaps, among := failedCalls, s.itsOwn
		if *everyCall || s.name == registration.name {
			mishaps, among = allMishaps, anyCall
		}
		t.Run(s.name, func(t *testing.T) { atEveryCall(t, s, mishaps, among, eventDoor.life(s)) })
	}
}

func TestAStackIsAnsweredAfterAFaultAtAnyCall(t *testing.T) {
	atEveryCall(t, registration, allMishaps, anyCall, stackDoor.life(registration))
}

func TestAStackTakesArgoCDsObjectsThroughTheirLives(t *testing.T) {
	for _, s := range []subject{argoCDProject, application, applicationSet, repository, credentials} {
		w := newWorld(t, s)
		for _, live := range stackDoor.life(s) {
			live(t, w)
		}
	}
}

func TestDriftIsRepairedAfterAFaultAtAnyCall(t *testing.T) {
	s := registration
	s.text += "\nonDrift: repair"
	repair := func(t *testing.T, w world) {
		w.ArgoCD.Edit("https://prod.example.com", func(c *argocd.Cluster) { c.Project = "tampered" })
		converge(t, w, func() string {
			wrong := s.differs(w, first)
			if wrong != "" {
				fireSchedules(w)
			}
			return wrong
		})
		var story []string
		for _, o := range w.Outcomes(s.address, "") {
			story = append(story, o.Type)
		}
		if !slices.Contains(story, "Drift Detected") || !slices.Contains(story, "Drift Resolved") {
			t.Errorf("the events were %q", story)
		}
	}
	atEveryCall(t, s, allMishaps, anyCall, []phase{repair}, eventDoor.life(s)[0])
}

func TestADeadRunIsTakenUpAfterAFaultAtAnyCall(t *testing.T) {
	s := registration
	kill := func(t *testing.T, w world) {
		held := w.Faults.On("argocd", "CreateCluster").HoldReply()
		eventDoor.ask(t, w, s, first)
		w.Reach(held)
		w.KillRun(s.address)
		w.RestartFunctions()
		w.Settle()
		if r := w.Record(s.address); r.Status() != state.Working {
			t.Fatalf("the dead run left its record %s", r.Status())
		}
	}
	atEveryCall(t, s, allMishaps, anyCall, []phase{func(t *testing.T, w world) { eventDoor.expect(t, w, s, first) }}, kill)
}

func TestAMoveKeepsItsObjectAfterAFaultAtAnyCall(t *testing.T) {
	old, moved := registration, registration
	moved.address, moved.text = "argocd.Cluster/moved", old.text+"\nmovedFrom: "+string(old.address)
	move := func(t *testing.T, w world) {
		eventDoor.live(t, w, moved, second)
		if from := w.Record(moved.address).Remote.Mark.Address; from != old.address || w.Record(old.address).Live() {
			t.Errorf("the object was made for %s, and the old address is %s", from, w.Record(old.address).Status())
		}
	}
	atEveryCall(t, moved, allMishaps, anyCall, []phase{move}, eventDoor.life(old)[0])
}
