package cli_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/muster/muster/events"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/state"
)

// leaveIdle puts every function that would be in a VPC to sleep.
func (sh shell) leaveIdle(wakes time.Duration) {
	for _, system := range all.Systems() {
		for _, f := range system.Package().Functions {
			sh.LeaveIdle(wakes, f.Name)
		}
	}
}

func TestAPlanWaitsForAFunctionThatHasBeenIdleAndSaysWhy(t *testing.T) {
	sh := newShell(t)
	sh.leaveIdle(3 * time.Minute)
	sh.with(cluster("prod"), 2, "plan").says("waiting for Lambda to wake the function " + sh.Prefix + "-argocd-inspect").omits("Exception")
	sh.LeaveIdle(0, "cloudhsm-inspect", "fleet-inspect", "rancher-inspect")
	sh.run(0, "doctor").omits("Exception")
}

func TestARunWaitsForFunctionsThatHaveBeenIdleAndIsNotTakenForDead(t *testing.T) {
	sh := newShell(t)
	sh.leaveIdle(25 * time.Minute)
	sh.Apply(cluster("prod"))
	for _, function := range []string{"poll-state", "register"} {
		sh.AwaitRecord("argocd.Cluster/prod", func(r *state.Record) bool {
			return strings.HasPrefix(r.Message(), "waiting for Lambda to wake the function "+sh.Prefix+"-argocd-"+function)
		})
		sh.Janitor()
		sh.LeaveIdle(0, "argocd-"+function)
	}
	sh.Await("argocd.Cluster/prod", state.Ready)
	sh.run(0, "history", "argocd.Cluster/prod").omits("died", "failed")
	if runs := sh.Runs("argocd.Cluster/prod"); len(runs) != 1 {
		t.Errorf("it took %d runs", len(runs))
	}
}

func TestAFunctionThatNeverWakesFailsItsResourceWithTheCause(t *testing.T) {
	sh := newShell(t)
	sh.LeaveIdle(1000*time.Hour, "argocd-register")
	sh.with(cluster("prod"), 1, "apply").says("wake the function "+sh.Prefix+"-argocd-register", "gave up after 30m")
}

func TestAFormerServersTokenNeverGoesToAConnectionsNewOne(t *testing.T) {
	sh := newShell(t)
	sent := map[string][]string{}
	for _, name := range []string{"first", "second"} {
		server, err := sh.Listen(t.Context(), name, nil)
		if err != nil {
			t.Fatal(err)
		}
		server.Serve(argocd.New(argocd.Options{}))
		// Reads miss each write, but for the one that waits for it to show.
		sh.SecretLag.Set(false, true, true)
		sh.try("", "connect", "argocd", "other", "--url", server.URL, "--ca-file", sh.file("ca", sandbox.CA()), "--token-file", sh.file("token", "token-of-"+name))
		for range 3 {
			sh.try("", "doctor")
		}
		for _, call := range sh.Faults.On(name, "*").Calls() {
			sent[name] = append(sent[name], call.Header.Get("Authorization"))
		}
	}
	if got := fmt.Sprint(sent["second"]); strings.Contains(got, "first") || !strings.Contains(got, "token-of-second") {
		t.Errorf("the second server was sent %s", got)
	}
}

func TestASecretThatWasJustSetIsTheOneThatAnApplySends(t *testing.T) {
	sh := newShell(t)
	sh.SecretLag.Set(true, true, true)
	for _, token := range []string{"first-token", "second-token"} {
		sh.pipe(token, 0, "secret", "set", "new", "--replace")
		sh.with(strings.Replace(cluster("prod"), "inputs/token", "inputs/new", 1), 0, "apply")
		if c, _ := sh.ArgoCD.Cluster(serverOf("prod")); c.Config.BearerToken != token {
			t.Errorf("Argo CD has %q, want %q", c.Config.BearerToken, token)
		}
	}
}

func (sh shell) wantAlarms(names ...string) {
	sh.t.Helper()
	sh.Settle()
	var got []string
	for _, name := range sh.Alarms(sh.t.Context()) {
		got = append(got, strings.TrimPrefix(name, sh.Prefix+"-"))
	}
	if !slices.Equal(got, names) {
		sh.t.Fatalf("the alarms that fire are %v, want %v", got, names)
	}
}

// passTime has the schedules do their work for a while.
func (sh shell) passTime(d time.Duration) {
	for range d / (10 * time.Minute) {
		sh.ShiftClock(10 * time.Minute)
		sh.sweep()
		sh.Janitor()
	}
}

func TestEachAlarmFiresForItsCauseAndForNoOther(t *testing.T) {
	sh := newShell(t)
	sh.wantAlarms("janitor-failing", "sweep-missed")
	sh.passTime(10 * time.Minute)
	sh.run(0, "smoke")
	sh.with(cluster("prod"), 0, "apply")
	sh.wantAlarms()

	sh.with(doc("Project/lost", "clusterId: c-nowhere"), 1, "apply")
	sh.wantAlarms("failed")
	sh.run(0, "delete", "rancher.Project/lost")
	sh.relabel("prod", "dev")
	sh.passTime(10 * time.Minute)
	sh.wantAlarms("drift")
	sh.run(0, "retry", "argocd.Cluster/prod")

	down := sh.Faults.On("argocd", "*").Always().Fail(http.StatusForbidden, "no")
	sh.passTime(20 * time.Minute)
	sh.wantAlarms()
	sh.passTime(10 * time.Minute)
	sh.wantAlarms("unchecked")
	down.Release()
	sh.passTime(10 * time.Minute)

	sh.ArgoCD.AddApplication("web", argocd.Destination{Server: serverOf("prod")})
	sh.run(3, "delete", "argocd.Cluster/prod").says(events.OrphanApplications)
	sh.wantAlarms("action-needed")

	sh.CallAWS("sqs", "AmazonSQS.SendMessage", awsapi.Object{"QueueUrl": sh.URL + "/" + sandbox.Account + "/" + sh.Prefix + "-requests-dead", "MessageBody": "{}"})
	sh.Faults.On("dynamodb", "*").From(functions.Janitor).Always().Refuse()
	sh.ShiftClock(31 * time.Minute)
	if _, err := sh.Sandbox.Invoke(functions.Janitor, []byte("{}")); err == nil {
		t.Fatal("the janitor did not fail")
	}
	sh.wantAlarms("dead-letters", "janitor-failing", "sweep-missed")
}

func TestDoctorAndSmokePassForSomeoneWithoutCloudHSMUntilAResourceNeedsIt(t *testing.T) {
	sh := newShell(t).as("ops-administrator")
	sh.Faults.On("cloudhsm", "*").Always().Refuse()
	sh.run(0, "smoke").says("warn  connection aws/default: no resource needs this yet")
	sh.with("{kind: cloudhsm.Cluster, name: theirs, readOnly: true, spec: {tags: {a: b}}}", 1, "apply")
	sh.run(1, "doctor").says("FAIL  connection aws/default")

	// A role for EKS alone is enough, and one that cannot be assumed is not.
	sh.AddMember("eu", "222222222222", "eu-west-1")
	sh.run(0, "connect", "aws", "eu").says("warn", "EKS lists")
	sh.run(1, "connect", "aws", "eu", "--external-id", "wrong").omits("warn")
}

func TestDoctorStaysWithinLambdasRates(t *testing.T) {
	sh := newShell(t)
	sh.run(0, "doctor").says("functions: all", "workflows: all", "schedules", "can run at once", "-signing: enabled")
	var err error
	for api, i := lambda.NewFromConfig(sh.AWS()), 0; i < 200 && err == nil; i++ {
		_, err = api.GetFunctionConfiguration(t.Context(), &lambda.GetFunctionConfigurationInput{FunctionName: new(sh.Prefix + "-intake")})
	}
	if failure.AWSCode(err) != "TooManyRequestsException" {
		t.Errorf("the sandbox does not throttle: %v", err)
	}
}

func TestDoctorGivesARemedyForEachPartThatIsBroken(t *testing.T) {
	sh := newShell(t)
	sh.run(0, "doctor").says("the alarm topic has no subscribers", "aws sns subscribe")
	if _, err := sns.NewFromConfig(sh.AWS()).Subscribe(t.Context(), &sns.SubscribeInput{
		TopicArn: new(awsapi.ARN("sns", sh.Prefix+"-alarms")), Protocol: new("sqs"), Endpoint: new(awsapi.ARN("sqs", "mine")),
	}); err != nil {
		t.Fatal(err)
	}
	sh.run(0, "doctor").omits("warn")

	for service, answer := range pairs(
		"scheduler", `{"State": "DISABLED"}`, "kms", `{"KeyMetadata": {"KeyId": "k", "KeyState": "PendingDeletion"}}`, "events", `{"Rules": []}`,
		"lambda", `{"Configuration": {}, "Concurrency": {"ReservedConcurrentExecutions": 0}, "AccountLimit": {"UnreservedConcurrentExecutions": 10},
			"EventSourceMappings": [{"State": "Disabled", "UUID": "u"}], "problem": "it is down"}`,
	) {
		sh.Reroute(service, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(answer)) }))
	}
	sh.Workflows.Clear()
	sh.run(1, "doctor").says("FAIL  API: it is down", "enable it in EventBridge Scheduler", "cancel-key-deletion", "aws events enable-rule", "delete-function-concurrency",
		"request-service-quota-increase", "update-event-source-mapping --enabled --uuid u", "FAIL  workflow "+sh.Prefix+"-fleet")
}

func TestDoctorSaysThatAMembersEventsDoNotArrive(t *testing.T) {
	sh := newShell(t)
	sh.AddMember("prod-eu", "222222222222", "eu-west-1")
	sh.AddMember("lab", "333333333333", "eu-west-1")
	sh.with(enrollmentOf("fleet", `connections: ["prod-*"], argocd: {}`), 0, "apply")
	sh.run(0, "doctor").says("warn  events of aws/prod-eu: none from EKS has arrived", "member-events.json").omits("events of aws/lab")
	sh.CreateCluster("222222222222", "eu-west-1", "shop", nil)
	sh.Settle()
	sh.run(0, "doctor").says("ok    events of aws/prod-eu")
}
