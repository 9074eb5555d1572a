package proof_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/muster/muster/events"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/state"
)

// The versions of a subject's life. gone stands for its deletion.
const (
	first  = "first"
	second = "second"
	gone   = "gone"
)

// A door is a way to ask for a version. The version also serves as the request's id.
type door struct {
	ask func(t *testing.T, w world, s subject, version string)
	// answers lists what the asker was told, as Ready, Deleted or something else.
	answers func(w world, s subject, version string) []string
}

var eventDoor = door{
	ask: func(_ *testing.T, w world, s subject, version string) {
		if version == gone {
			w.Request(events.DeleteRequested, s.address, events.Tracking{RequestID: version})
			return
		}
		w.ApplyAs(s.document(version), events.Tracking{RequestID: version})
	},
	answers: func(w world, s subject, version string) (answers []string) {
		for _, o := range w.Outcomes(s.address, "") {
			if o.RequestID == version {
				answers = append(answers, told(o))
			}
		}
		return answers
	},
}

func told(o sandboxtest.Outcome) string {
	if o.Type == events.ResourceReady || o.Type == events.ResourceDeleted {
		return strings.TrimPrefix(o.Type, "Resource ")
	}
	return o.Type + ": " + o.Message
}

// presigned stands for the signature in a response URL, which lets its holder forge the answer.
const presigned = "5ec2e7c0ffee5ec2e7c0ffee5ec2e7c0ffee"

var stackDoor = door{
	ask: func(t *testing.T, w world, s subject, version string) {
		request := map[string]any{
			"RequestType": map[string]string{first: "Create", second: "Update", gone: "Delete"}[version],
			"StackId":     "arn:aws:cloudformation:us-east-1:000000000000:stack/app/1", "LogicalResourceId": "Subject",
			"RequestId": version, "ResponseURL": w.ResponseURL(version) + "?X-Amz-Signature=" + presigned, "ResourceType": "Custom::Muster",
			"ResourceProperties": w.Documents(s.document(strings.Replace(version, gone, second, 1)))[0],
		}
		if version != first {
			request["PhysicalResourceId"] = s.address
		}
		_, err := lambda.NewFromConfig(w.AWS()).Invoke(t.Context(), &lambda.InvokeInput{
			FunctionName: new(w.Prefix + "-custom-resource"), InvocationType: types.InvocationTypeEvent, Payload: encode.JSON(request),
		})
		if err != nil {
			t.Fatal(err)
		}
	},
	answers: func(w world, _ subject, version string) (answers []string) {
		for _, body := range w.Responses(version) {
			var answer struct{ Status string }
			if json.Unmarshal([]byte(body), &answer) == nil && answer.Status == "SUCCESS" {
				body = success(version)
			}
			answers = append(answers, body)
		}
		// An answer may be sent again, but never a different one.
		return slices.Compact(answers)
	},
}

func success(version string) string {
	if version == gone {
		return "Deleted"
	}
	return "Ready"
}

// settle waits for quiet. A run may be waiting for what only the janitor will start, so it comes by now and then.
func settle(w world) {
	last := time.Now()
	w.Eventually("the sandbox is idle", func() bool {
		if time.Since(last) > time.Second {
			janitor(w, 10*time.Second)
			last = time.Now()
		}
		return w.Idle()
	})
}

func janitor(w world, after time.Duration) {
	w.ShiftClock(after)
	// It too may be the one that is made to fail.
	_, _ = w.Sandbox.Invoke(functions.Janitor, []byte("{}"))
}

func fireSchedules(w world) {
	for _, schedule := range w.Stack().Schedules {
		// It may be the one that is made to fail.
		_ = w.Fire(schedule)
	}
}

// converge lets minutes pass, each with the janitor's round, until nothing is wrong.
func converge(t *testing.T, w world, wrong func() string) {
	t.Helper()
	for range 20 {
		if settle(w); wrong() == "" {
			return
		}
		janitor(w, time.Minute)
	}
	t.Fatal(wrong())
}

func (d door) live(t *testing.T, w world, s subject, version string) {
	t.Helper()
	d.ask(t, w, s, version)
	d.expect(t, w, s, version)
}

// expect waits until the remote system, the table and the asker all agree on a version.
func (d door) expect(t *testing.T, w world, s subject, version string) {
	t.Helper()
	converge(t, w, func() string {
		if got := d.answers(w, s, version); !slices.Equal(got, []string{success(version)}) {
			return fmt.Sprintf("request %q was answered with %q", version, got)
		}
		return s.differs(w, version)
	})
}

// differs says how the remote system or the table is not at rest at a version.
func (s subject) differs(w world, version string) string {
	want, status := []string{version}, state.Ready
	if version == gone {
		want, status = nil, state.Deleted
	}
	if r := w.Record(s.address); r == nil || r.Status() != status {
		return fmt.Sprintf("at %s the record is %s", version, encode.JSON(r))
	}
	if got := s.versions(w); !slices.Equal(got, want) {
		return fmt.Sprintf("at %s the remote objects are %q", version, got)
	}
	return unfinished(w)
}

// unfinished names an item that stands for a run, a place in a queue or an unsent message.
func unfinished(w world) string {
	for _, item := range w.Table.Items(w.Prefix) {
		if partition := item.Text("pk"); partition == "unfinished" || partition == "queue" || strings.HasPrefix(partition, "slots#") {
			return "the table still has " + partition + " " + item.Text("sk")
		}
	}
	return ""
}

// remains lists what a life has left in the table, the secrets and the cluster, without their random ids.
func (s subject) remains(w world) []string {
	var left []string
	for _, item := range w.Table.Items(w.Prefix) {
		if partition := item.Text("pk"); partition == "claim" || strings.HasPrefix(partition, "dependants#") {
			left = append(left, partition+" of "+item.Text("holder"))
		}
	}
	for _, name := range w.Secrets.Names() {
		left = append(left, "a secret under "+strings.Split(name, "/")[1])
	}
	if s.traces != nil {
		left = append(left, s.traces(w)...)
	}
	slices.Sort(left)
	return left
}
