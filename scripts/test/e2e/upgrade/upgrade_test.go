//go:build e2e

package upgrade_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/store"
)

var seeds = flag.Int("seeds", 6, "how many orders of updates to try")

// The sandbox's waits pass a thousand times faster, so to retries and queues these
// deployments last for over an hour. What a quick one would ride out fails here, and must recover.
func TestOldAndNewFunctionsRunSideBySide(t *testing.T) {
	old := buildRelease(t)
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed)
			updates := old.install(t, w.World, seed%2 == 0)
			w.workAsOld()
			w.deploy(updates, seed%3 != 2)
			w.recover()
			w.report()
			w.wantEveryAnswer()
			w.wantTidyTable()
		})
	}
}

type world struct {
	*sandboxtest.World
	t     *testing.T
	dice  *rand.Rand
	users []*user
	// bystanders ask only while everything is old.
	bystanders []*user
	// Argo CD does not answer the registration of "held" until release is called.
	holding, released chan struct{}
	release           func()
	redriven          int

	mu         sync.Mutex
	registered map[string]int
}

func newWorld(t *testing.T, seed int) *world {
	w := &world{
		World: sandboxtest.New(t, sandboxtest.NoSchedules), t: t, dice: rand.New(rand.NewPCG(uint64(seed), 0)),
		holding: make(chan struct{}), released: make(chan struct{}), registered: map[string]int{},
	}
	w.release = sync.OnceFunc(func() { close(w.released) })
	t.Cleanup(w.release)
	w.PutSecret("muster/inputs/token", "not-a-real-token")
	front, err := w.Listen(t.Context(), "argocd", w.ArgoCD.Operation)
	check(t, err)
	front.Serve(http.HandlerFunc(w.serveArgoCD))
	// Few slots, so that there is a queue.
	w.EditConnection("argocd/default", func(s *connection.Settings) { s.URL, s.MaxRuns = front.URL, 3 })
	w.EditConnection("rancher/default", func(s *connection.Settings) { s.MaxRuns = 2 })
	return w
}

// serveArgoCD counts registrations, as Faults does not see the old functions' calls.
func (w *world) serveArgoCD(out http.ResponseWriter, r *http.Request) {
	names := func() map[string]bool {
		all := map[string]bool{}
		for _, c := range w.ArgoCD.Clusters() {
			all[c.Name] = true
		}
		return all
	}
	reply, hold := httptest.NewRecorder(), false
	w.mu.Lock()
	before := names()
	w.ArgoCD.ServeHTTP(reply, r)
	for name := range names() {
		if !before[name] {
			w.registered[name]++
			hold = name == "held" && w.registered[name] == 1
		}
	}
	w.mu.Unlock()
	if hold {
		close(w.holding)
		<-w.released
	}
	maps.Copy(out.Header(), reply.Header())
	out.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(out)
}

func (w *world) add(to *[]*user, kind, name string) *user {
	u := &user{world: w, address: resource.AddressOf(kind, name), inStack: strings.HasPrefix(name, "stack")}
	*to = append(*to, u)
	return u
}

func (w *world) everyone() []*user { return slices.Concat(w.users, w.bystanders) }

// workAsOld leaves idle records, tombstones, a waiting dependant, a queue, and a step whose call has not returned.
func (w *world) workAsOld() {
	var leaving []*user
	for _, kind := range []string{"argocd.Cluster", "rancher.Project"} {
		for _, name := range []string{"one", "large", "stack1"} {
			w.add(&w.users, kind, name).apply()
		}
		w.add(&w.bystanders, kind, "idle").apply()
		leaving = append(leaving, w.add(&w.bystanders, kind, "gone"), w.add(&w.users, kind, "back"))
		for _, name := range []string{"new1", "new2", "stack2"} {
			w.add(&w.users, kind, name)
		}
	}
	for _, u := range leaving {
		u.apply()
	}
	w.Settle()
	for _, u := range leaving {
		w.Await(u.address, state.Ready)
		u.ask("")
	}
	w.Settle()
	w.add(&w.bystanders, "argocd.Cluster", "held").apply()
	waiting := w.add(&w.bystanders, "rancher.Project", "waiting")
	waiting.more = "dependsOn: [argocd.Cluster/held]"
	waiting.apply()
	w.Await(waiting.address, state.Waiting)
	select {
	case <-w.holding:
	case <-time.After(time.Minute):
		w.t.Fatal("the old release did not register the held cluster")
	}
	for _, item := range w.Table.Items(w.Prefix) {
		if strings.HasPrefix(item.Text("pk"), "resource#") {
			w.t.Fatalf("%s was not written by the old release", item.Text("sk"))
		}
	}
	if problems := w.TakeProblems(); len(problems) > 0 {
		w.t.Fatalf("the old release does not run cleanly by itself: %v", problems)
	}
	for range 8 {
		w.someoneAsks()
	}
}

func (w *world) someoneAsks() {
	switch u := w.users[w.dice.IntN(len(w.users))]; {
	case w.dice.IntN(4) == 0 && u.free() && u.want != "":
		u.ask("")
	case u.free():
		u.apply()
	}
}

// deploy makes the updates in a random order. CloudFormation updates a role before its
// function, but IAM may take longer to show that than Lambda does, so rolesFirst is not always so.
func (w *world) deploy(updates []update, rolesFirst bool) {
	w.dice.Shuffle(len(updates), func(i, j int) { updates[i], updates[j] = updates[j], updates[i] })
	for i, u := range updates {
		if j := slices.IndexFunc(updates, func(other update) bool { return other.function == u.function && other.role }); rolesFirst && j > i {
			updates[i], updates[j] = updates[j], updates[i]
		}
	}
	var schedules sync.WaitGroup
	releaseAt := w.dice.IntN(len(updates))
	for i, u := range updates {
		if u.do(); i == releaseAt {
			w.release()
		}
		w.someoneAsks()
		// Either may fail, on a record that it cannot read or may not write.
		if function := map[int]string{0: "janitor", 5: "janitor", 10: "janitor", 3: "argocd-sweep", 8: "rancher-sweep"}[i%15]; function != "" {
			schedules.Go(func() { _, _ = w.Sandbox.Invoke(function, []byte("{}")) })
		}
		time.Sleep(80 * time.Millisecond)
	}
	schedules.Wait()
	w.Eventually("the old functions have ended", func() bool { w.janitor(); return w.Idle() })
	for _, problem := range w.TakeProblems() {
		if !strings.Contains(problem.Error(), "dynamodb:") {
			w.t.Errorf("during the deployment: %v", problem)
		}
	}
}

func (w *world) janitor() {
	w.Janitor()
	time.Sleep(100 * time.Millisecond)
}

// recover leaves everything to the schedules, apart from the dead-letter queue.
func (w *world) recover() {
	var wrong []string
	for range 12 {
		w.redrive()
		w.ShiftClock(10 * time.Minute)
		w.Janitor()
		w.Sweep()
		w.Eventually("the sandbox is idle", func() bool { w.janitor(); return w.Idle() })
		wrong = nil
		for _, u := range w.everyone() {
			if why := u.differs(); why != "" {
				wrong = append(wrong, fmt.Sprintf("%s: %s", u.address, why))
			}
		}
		if len(wrong) == 0 {
			return
		}
	}
	w.t.Errorf("two hours after the deployment:\n%s", strings.Join(wrong, "\n"))
}

// redrive does what the dead-letter alarm asks of a person.
func (w *world) redrive() {
	api, ctx := sqs.NewFromConfig(w.AWS()), w.t.Context()
	urlOf := func(name string) *string {
		return new(w.URL + "/" + sandbox.Account + "/" + w.Prefix + "-" + name)
	}
	for {
		dead, err := api.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: urlOf("requests-dead"), MaxNumberOfMessages: 10})
		if check(w.t, err); len(dead.Messages) == 0 {
			return
		}
		for _, m := range dead.Messages {
			_, err = api.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: urlOf("requests"), MessageBody: m.Body})
			check(w.t, err)
			_, err = api.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: urlOf("requests-dead"), ReceiptHandle: m.ReceiptHandle})
			check(w.t, err)
			w.redriven++
		}
	}
}

// differs says how the last request has not won.
func (u *user) differs() string {
	if !u.free() {
		return "its stack waits for " + u.open
	}
	var want []string
	if u.want != "" {
		want = []string{u.want}
	}
	r, got := u.Record(u.address), u.remote()
	if slices.Equal(got, want) && r.Live() == (u.want != "") && (!r.Live() || r.Status() == state.Ready) {
		return ""
	}
	why := fmt.Sprintf("the remote objects are %q, want %q", got, want)
	if r != nil {
		why += fmt.Sprintf("; it is %s (%s), after", r.Status(), r.Message())
		for _, entry := range r.Unlogged {
			why += fmt.Sprintf("\n\t%d %s", entry.Generation, entry.Message)
		}
	}
	return why
}

func (w *world) wantEveryAnswer() {
	for _, u := range w.everyone() {
		outcomes := w.Outcomes(u.address, "")
		for _, id := range u.requests {
			if u.inStack {
				if answers := slices.Compact(u.answers(id)); len(answers) != 1 {
					w.t.Errorf("the stack's request %s was answered with %+v", id, answers)
				}
			} else if !slices.ContainsFunc(outcomes, func(o sandboxtest.Outcome) bool { return o.RequestID == id }) {
				w.t.Errorf("request %s has no outcome", id)
			}
		}
		if made := u.made(); made > u.lives || made == 0 && u.want != "" {
			w.t.Errorf("%s was made %d times, and asked for anew %d times", u.address, made, u.lives)
		}
	}
}

func (w *world) wantTidyTable() {
	records := map[string]int{}
	for _, item := range w.Table.Items(w.Prefix) {
		pk, sk := item.Text("pk"), item.Text("sk")
		switch sort, _, _ := strings.Cut(pk, "#"); {
		case pk == store.Format1Partition:
			if item.Text("body") != "" {
				w.t.Errorf("%s is still in format 1", sk)
			}
		case sort == "queue", sort == "slots", sort == "unfinished":
			w.t.Errorf("the table still has %s %s", pk, sk)
		case sort == "resource", sort == "deleted":
			if records[sk]++; records[sk] > 1 {
				w.t.Errorf("%s has two records", sk)
			}
		case sort == "claim":
			if holder := item.Text("holder"); !w.Record(resource.Address(holder)).Live() {
				w.t.Errorf("%s is gone, and holds a claim", holder)
			}
		}
	}
}

var particulars = regexp.MustCompile(`\w+\.(Cluster|Project)/\w+|\d[\w:.-]*`)

// report logs what users saw other than success.
func (w *world) report() {
	seen, requests := map[string]int{}, 0
	for _, u := range w.everyone() {
		requests += len(u.requests)
		for _, id := range u.requests {
			if answers := u.answers(id); len(answers) > 0 && answers[0].Status != "SUCCESS" {
				seen["stack FAILED: "+particulars.ReplaceAllString(answers[0].Reason, "_")]++
			}
		}
		for _, o := range w.Outcomes(u.address, "") {
			if o.Type == events.ResourceFailed || o.Type == events.RequestRejected {
				seen[o.Type+": "+particulars.ReplaceAllString(o.Message, "_")]++
			}
		}
	}
	w.t.Logf("%d requests, %d of them from the dead-letter queue", requests, w.redriven)
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		w.t.Logf("%d times %s", seen[what], what)
	}
}
