package cli_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/muster/muster/events"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/resource"
)

// chat is a custom notification of AWS's chat integration.
type chat struct {
	Version, Source string
	Content         struct {
		TextType, Title, Description string
		NextSteps                    []string
	}
}

// subscribe gives what a channel with a filter policy has been sent since it last looked.
func (sh shell) subscribe(name, filter string) func() []chat {
	sh.t.Helper()
	ctx, queues := sh.t.Context(), sqs.NewFromConfig(sh.AWS())
	name = sh.Prefix + "-" + name
	queue, err := queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name})
	if err == nil {
		_, err = sns.NewFromConfig(sh.AWS()).Subscribe(ctx, &sns.SubscribeInput{
			TopicArn: new(awsapi.ARN("sns", sh.Prefix+"-notices")), Protocol: new("sqs"), Endpoint: new(awsapi.ARN("sqs", name)),
			Attributes: map[string]string{"RawMessageDelivery": "true", "FilterPolicy": filter},
		})
	}
	if err != nil {
		sh.t.Fatal(err)
	}
	return func() (sent []chat) {
		out, err := queues.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: queue.QueueUrl, MaxNumberOfMessages: 10, VisibilityTimeout: 3600})
		if err != nil {
			sh.t.Fatal(err)
		}
		for _, m := range out.Messages {
			sent = append(sent, decoded[chat](output{t: sh.t, stdout: *m.Body}))
		}
		return sent
	}
}

func (sh shell) nextMinute() {
	sh.Settle()
	sh.ShiftClock(time.Minute)
	sh.Janitor()
}

func TestABurstBecomesOneDigestForEachTeam(t *testing.T) {
	w := newTenants(t)
	ofSearch, ofCheckout := w.subscribe("search", `{"team": ["search"]}`), w.subscribe("checkout", `{"team": ["checkout"]}`)
	ofPlatform := w.subscribe("platform", `{"team": [{"exists": false}], "type": ["Connection Unreachable"]}`)
	var files string
	for i := range 12 {
		files += doc(fmt.Sprint("Project/p", i), "clusterId: "+w.prod+", description: one")
	}
	w.search.with(files, 0, "apply")
	w.Settle()
	for i := range 12 {
		w.Rancher.Edit("project", w.Output(resource.Address(fmt.Sprint("rancher.Project/p", i)), "id"), func(p sim.Object) { p["description"] = "two" })
	}
	w.Sweep()
	w.search.with(doc("Secret/s", "projectId: '"+w.ours+"', data: {k: {fromSecret: muster/inputs/search/db, key: '`<!channel> @here'}}"), 1, "apply")
	refused := w.Faults.On("sns", "Publish").Fail(http.StatusForbidden, "AuthorizationError")
	w.ShiftClock(time.Minute)
	if _, err := w.Sandbox.Invoke(functions.Janitor, []byte("{}")); err == nil || len(refused.Hits()) != 1 {
		t.Errorf("the janitor did not report a notice that was refused: %v", err)
	}
	w.nextMinute()
	w.nextMinute()

	sent := ofSearch()
	if len(sent) != 1 || len(ofCheckout()) != 0 {
		t.Fatalf("search was sent %+v", w.Notices())
	}
	if m := sent[0]; m.Version != "1.0" || m.Source != "custom" || m.Content.TextType != "client-markdown" || m.Content.Title != w.Prefix+", team search: 1 failed, 12 drifted" {
		t.Errorf("the notice is %+v", m)
	}
	output{t: t, stdout: sent[0].Content.Description}.says("`rancher.Secret/s`", "and 7 more", "channel").omits("<!channel>", "@here", "`‹")

	w.Faults.On("rancher", "*").Always().Fail(http.StatusUnauthorized, "Unauthorized")
	w.Sweep()
	w.nextMinute()
	w.Sweep()
	w.nextMinute()
	if sent := slices.Concat(ofPlatform(), ofCheckout()); len(sent) != 2 || !strings.Contains(sent[0].Content.Description, "`connection rancher/default` (2 unchecked)") {
		t.Errorf("of the outage, the platform and checkout were sent %+v", sent)
	}
}

func TestAHeldChangeIsANoticeOnceItsBurstIsOver(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	sh.with(cluster("shop"), 0, "apply", "--set", "fleet")
	sh.with(relabelled("shop", "Prod"), 3, "apply", "--set", "fleet")
	sh.Settle()
	// However slow the machine, the hold has only just begun.
	sh.ShiftClock(-time.Minute)
	if sh.Janitor(); len(sh.Notices()) > 0 {
		t.Fatal("a notice went out in the middle of a burst")
	}
	sh.ShiftClock(time.Minute)
	sh.nextMinute()
	if sent := sh.Notices(); len(sent) != 1 || sent[0].Attributes["set"] != "fleet" || sent[0].Attributes["type"] != events.ActionNeeded || !strings.Contains(sent[0].Text, "--allow deleteWorkloads") {
		t.Errorf("the notices are %+v", sent)
	}
}
