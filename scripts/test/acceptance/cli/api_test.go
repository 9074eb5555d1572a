package cli_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/shared/identity"
	"github.com/muster/muster/shared/state"
)

func tableWrites(c faults.Call) bool {
	return c.Service == "dynamodb" && !strings.Contains(c.Operation, "Get") && c.Operation != "Query"
}

func TestUnchangedDocumentsShareAWriteSendNoEventAndStillKeepOlderRequestsOut(t *testing.T) {
	sh := newShell(t)
	files := cluster("a") + cluster("b", "dependsOn: [argocd.Cluster/a]") + cluster("c", "dependsOn: [argocd.Cluster/b]")
	sh.with(files, 0, "apply")
	sh.Settle()
	between, sent := sh.FunctionTime(), len(sh.Events())
	sh.Faults.Forget()

	sh.with(files, 0, "apply").says("3 resources: 3 Ready")

	if writes := sh.Faults.On("*", "*").Where(tableWrites).Count(); writes != 1 || len(sh.Events()) != sent {
		t.Errorf("%d table writes and %d events, want 1 and none", writes, len(sh.Events())-sent)
	}
	sh.ApplyAs(strings.Replace(cluster("b"), "env: prod", "env: late", 1), events.Tracking{RequestedAt: between})
	if o := sh.AwaitOutcome("argocd.Cluster/b", events.RequestRejected); !strings.Contains(o.Message, "superseded") {
		t.Errorf("the older request came to: %s", o.Message)
	}
	sh.wantLabel("b", "prod")
}

func TestAnUnchangedDocumentThatAnotherRequestOvertakesIsAppliedAfterAll(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("a")+cluster("b"), 0, "apply")
	sh.Settle()
	earlier := sh.FunctionTime()
	shared := sh.Faults.On("dynamodb", "Transact*").From("api-applier").Hold()
	go func() {
		<-shared.Reached()
		sh.ApplyAs(strings.Replace(cluster("a"), "env: prod", "env: early", 1), events.Tracking{RequestedAt: earlier})
		sh.AwaitRecord("argocd.Cluster/a", func(r *state.Record) bool { return r.ReadyGeneration == 2 })
		shared.Release()
	}()

	sh.with(cluster("a")+cluster("b"), 0, "apply")

	sh.wantLabel("a", "prod")
}

// following has each cluster's label refer to the name of the one before.
func following(n int, padding string) string {
	var files strings.Builder
	for i := range n {
		doc := strings.Replace(cluster(fmt.Sprint("c", i)), "{labels:", "{annotations: {pad: '"+padding+"'}, labels:", 1)
		if i > 0 {
			doc = strings.Replace(doc, "env: prod", fmt.Sprintf("env: {fromResource: argocd.Cluster/c%d, output: name}", i-1), 1)
		}
		files.WriteString(doc)
	}
	return files.String()
}

func TestADeepChainOfReferencesIsPlannedInOneGoUntilAnOutputChanges(t *testing.T) {
	sh := newShell(t)
	files := following(6, "")
	sh.with(files, 0, "apply")
	sh.Faults.Forget()

	sh.with(files, 0, "plan").says("Plan: 6 no change.")
	if calls := sh.Faults.On("lambda", "Invoke").Count(); calls != 1 {
		t.Errorf("the plan took %d calls of inspect, want 1", calls)
	}

	renamed := strings.Replace(files, "  server: "+serverOf("c2"), "  name: renamed\n  server: "+serverOf("c2"), 1)
	sh.with(renamed, 2, "plan").says("argocd.Cluster/c3: update", "(known after apply)", "argocd.Cluster/c1: no change")
	sh.with(renamed, 0, "apply")
	sh.wantLabel("c3", "renamed")
}

func TestWhatIsTooLargeForOneCallGoesOnInTheNext(t *testing.T) {
	sh := newShell(t)
	const documents = 22
	files := following(documents, strings.Repeat("x", 150<<10))
	sh.with(files, 2, "plan").says(fmt.Sprintf("Plan: %d create.", documents))
	// Paused, they are stored and no more, which is all that a list needs.
	sh.run(0, "pause")
	sh.with(files, 0, "apply", "--no-wait")
	sh.Faults.Forget()

	listed := decoded[[]apiv1.Resource](sh.run(0, "list", "-o", "json"))

	inOrder := slices.IsSortedFunc(listed, func(a, b apiv1.Resource) int { return strings.Compare(a.Name, b.Name) })
	distinct := len(slices.CompactFunc(listed, func(a, b apiv1.Resource) bool { return a.Name == b.Name }))
	pages := sh.Faults.On("*", "*").From("api-reader").Where(func(c faults.Call) bool { return c.First }).Count()
	if len(listed) != documents || distinct != documents || !inOrder || pages < 2 {
		t.Errorf("%d pages listed %d resources, %d distinct, in order: %t", pages, len(listed), distinct, inOrder)
	}
}

func TestAFunctionServesOnlyItsLevelAndOnlyCallersWhomAWSNames(t *testing.T) {
	sh := newShell(t)
	unchecked := `{"requestId": "a", "documents": [{"kind": "argocd.Cluster", "name": "a", "spec": {"server": "https://a.example.com", "config": {"bearerToken": {"fromSecret": "muster/connections/argocd/default"}}}}]}`
	for _, c := range []struct {
		level           apiv1.Level
		operation, body string
		anonymous       bool
		problem         string
	}{
		{apiv1.Reader, apiv1.List.Name, "{}", false, ""},
		{apiv1.Reader, apiv1.List.Name, "{}", true, "who is calling"},
		{apiv1.Reader, apiv1.Export.Name, "{}", false, "no such operation"},
		{apiv1.Applier, apiv1.PauseAll.Name, "{}", false, "no such operation"},
		{apiv1.Reader, apiv1.Get.Name, `{"address": "nonsense"}`, false, "nonsense"},
		{apiv1.Applier, apiv1.Submit.Name, `{"requestId": "a", "verb": "delete", "dryRun": true}`, false, "dryRun"},
		{apiv1.Applier, apiv1.Apply.Name, unchecked, false, "inputs/"},
	} {
		request := apiv1.Request{Operation: c.operation, Body: apiv1.Body{JSON: []byte(c.body)}}
		if !c.anonymous {
			request.Identity, _ = identity.Prove(t.Context(), sh.Holding(c.level), sh.Prefix+"-"+c.level.Function())
		}
		var answer apiv1.Answer
		if sh.Invoke(c.level.Function(), request, &answer); !strings.Contains(answer.Problem, c.problem) || (answer.JSON != nil) != (c.problem == "") || answer.Transient {
			t.Errorf("%s %s: %+v", c.level, c.operation, answer)
		}
	}
	if logs := sh.Logs(); !strings.Contains(logs, "assumed-role/person-applier/") || strings.Contains(logs, "X-Amz-Signature") {
		t.Errorf("the log must name the applier, and hold no proof:\n%s", logs)
	}
}

func TestACallThatIsMadeAgainHasItsEffectOnce(t *testing.T) {
	sh := newShell(t)
	sh.Faults.On("dynamodb", "Transact*").From("api-applier").CrashAfter()
	sh.with(cluster("a", "onDelete: retain"), 0, "apply")
	sh.Settle()
	if r := sh.Record("argocd.Cluster/a"); r.Generation != 1 || len(sh.Runs(r.Address())) != 1 {
		t.Errorf("generation %d and %d runs, want one of each", r.Generation, len(sh.Runs(r.Address())))
	}

	sh.Faults.On("dynamodb", "Transact*").From("api-applier").CrashAfter()
	released := decoded[[]apiv1.Result](sh.run(0, "release", "argocd.Cluster/a", "-o", "json"))
	if deleted := sh.Outcomes("argocd.Cluster/a", events.ResourceDeleted); released[0].Retained != serverOf("a") || len(deleted) != 1 {
		t.Errorf("the release gave %+v, and the events %+v", released, deleted)
	}
}

func TestNoWaitSucceedsOnceTheRequestsAreTakenAndStillGivesOutputs(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("a"), 0, "apply")
	sh.run(0, "pause")

	results := decoded[[]apiv1.Result](sh.with(cluster("a", "onDrift: repair"), 0, "apply", "--no-wait", "-o", "json"))

	if results[0].Status != state.Pending || !strings.Contains(string(results[0].Outputs), serverOf("a")) {
		t.Errorf("got %+v", results[0])
	}
}

func TestAServerThatHangsDoesNotHoldUpTheChangedDocuments(t *testing.T) {
	sh := newShell(t)
	project := func(text string) string { return doc("Project/p", "clusterId: local, description: "+text) }
	sh.with(cluster("a")+project("one"), 0, "apply")
	hung := sh.Faults.On("argocd", "*").From("argocd-inspect").Hold()
	go func() {
		sh.AwaitRecord("rancher.Project/p", func(r *state.Record) bool { return r.ReadyGeneration == 2 })
		sh.Faults.On("argocd", "*").Always().Fail(http.StatusUnauthorized, "Unauthorized")
		hung.Release()
	}()

	sh.with(cluster("a")+project("two"), 0, "apply", "--timeout", "25s").omits("canceled")

	if len(hung.Hits()) != 1 {
		t.Error("the unchanged document was not compared")
	}
	sh.with(cluster("a"), 0, "apply").says("could not be compared", "connection argocd/default")
}

func TestApplyingAChainAgainWhileItWaitsReadsNoLinkTwice(t *testing.T) {
	sh := newShell(t)
	const links = 20
	sh.run(0, "pause")
	sh.with(following(links, ""), 0, "apply", "--no-wait")
	sh.Faults.Forget()
	sh.with(following(links, ""), 0, "apply", "--no-wait")
	if reads := sh.Faults.On("dynamodb", "BatchGetItem").Count(); reads > links {
		t.Errorf("%d reads for %d documents", reads, links)
	}
}
