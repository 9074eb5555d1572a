package sandbox

import (
	"context"
	"fmt"
	"github.com/muster/muster/scripts/internal/sandbox/sns"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sim"
)

const responsePath = "/cloudformation-response/"

// journal is what the sandbox has seen happen.
type journal struct {
	mu        sync.Mutex
	events    []sim.Event
	notices   []sns.Message
	problems  []error
	uses      map[Use]bool
	responses map[string][]string
}

// Use is an action that a role was allowed.
type Use struct{ RoleARN, Action, Resource string }

func (s *Sandbox) note(change func(*journal)) {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	if s.journal.uses == nil {
		s.journal.uses, s.journal.responses = map[Use]bool{}, map[string][]string{}
	}
	change(&s.journal)
}

func (s *Sandbox) noteEvent(_ string, e sim.Event) {
	if s.options.InProcess {
		s.note(func(j *journal) { j.events = append(j.events, e) })
		s.work.signal()
	}
}

func (s *Sandbox) noteUse(roleARN string, a iam.Access) {
	if s.options.InProcess {
		s.note(func(j *journal) { j.uses[Use{roleARN, a.Action, a.Resource}] = true })
	}
}

func (s *Sandbox) noteProblem(err error) {
	_, _ = fmt.Fprintln(s.options.Log, "sandbox:", err)
	s.note(func(j *journal) { j.problems = append(j.problems, err) })
}

// Events lists what was put on any bus, if the functions run in this process.
func (s *Sandbox) Events() (events []sim.Event) {
	s.note(func(j *journal) { events = slices.Clip(j.events) })
	return events
}

// Uses lists what each role was allowed, if the functions run in this process.
func (s *Sandbox) Uses() (uses []Use) {
	s.note(func(j *journal) { uses = slices.Collect(maps.Keys(j.uses)) })
	return uses
}

// TakeProblems returns and forgets what should never happen: a panic, or a
// call that a role of the deployment was refused.
func (s *Sandbox) TakeProblems() (problems []error) {
	s.note(func(j *journal) { problems, j.problems = j.problems, nil })
	return problems
}

// PutEvent sends a whole envelope to a bus, as an AWS service would.
func (s *Sandbox) PutEvent(ctx context.Context, bus string, e sim.Event) error {
	_, err := s.bus.Put(ctx, bus, e, "")
	return err
}

// ResponseURL is an address that keeps the answers to a CloudFormation request.
func (s *Sandbox) ResponseURL(id string) string { return s.URL + responsePath + id }

// Responses lists every body that was PUT to ResponseURL(id).
func (s *Sandbox) Responses(id string) (bodies []string) {
	s.note(func(j *journal) { bodies = slices.Clip(j.responses[id]) })
	return bodies
}

func (s *Sandbox) serveResponse(w http.ResponseWriter, r *http.Request) {
	id := strings.TrimPrefix(r.URL.Path, responsePath)
	switch bodies := s.Responses(id); {
	case r.Method == http.MethodPut:
		body := string(awsapi.Body(r))
		s.note(func(j *journal) { j.responses[id] = append(j.responses[id], body) })
		s.work.signal()
	case r.Method != http.MethodGet:
		http.Error(w, "use PUT or GET", http.StatusMethodNotAllowed)
	case len(bodies) == 0:
		http.Error(w, "no answer yet", http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(bodies[len(bodies)-1]))
	}
}
