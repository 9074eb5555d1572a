package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/template"
)

// kumoEndpoint starts the queue URLs that kumo makes up. It is never dialled.
const kumoEndpoint = "http://localhost:4566"

const (
	traceAttribute   = "AWSTraceHeader"
	mostDelaySeconds = 900
)

func kumoQueueURL(name string) string { return kumoEndpoint + "/" + Account + "/" + name }

// QueueURL is the URL of one of the deployment's queues, such as requests.
func (s *Sandbox) QueueURL(name string) string {
	return s.URL + "/" + Account + "/" + s.Prefix + "-" + name
}

func createQueue(ctx context.Context, q template.Queue) error {
	attributes := map[string]string{"VisibilityTimeout": strconv.Itoa(cmp.Or(q.VisibilityTimeout, 30))}
	if q.RedrivePolicy != nil {
		var policy struct {
			DeadLetterTargetArn string      `json:"deadLetterTargetArn"`
			MaxReceiveCount     json.Number `json:"maxReceiveCount"`
		}
		if err := json.Unmarshal(q.RedrivePolicy, &policy); err != nil {
			return err
		}
		attributes["RedrivePolicy"] = string(must(json.Marshal(policy)))
	}
	return awsapi.SQS.Call(ctx, "CreateQueue", awsapi.Object{"QueueName": q.QueueName, "Attributes": attributes}, nil)
}

func (s *Sandbox) serveQueues(w http.ResponseWriter, r *http.Request) {
	var in struct {
		QueueURL, MessageBody string
		DelaySeconds          int
	}
	_ = json.Unmarshal(awsapi.Body(r), &in)
	operation, fed := awsapi.Target(r), s.mappingOf(path.Base(in.QueueURL))
	if in.DelaySeconds < 0 || in.DelaySeconds > mostDelaySeconds {
		awsapi.WriteError(w, awsapi.Refuse("InvalidParameterValue", "DelaySeconds must be from 0 to %d.", mostDelaySeconds))
		return
	}
	if fed != nil && in.DelaySeconds > 0 {
		fed.delay(in.MessageBody, time.Duration(in.DelaySeconds)*time.Second)
		awsapi.WriteJSON(w, http.StatusOK, awsapi.Object{"MessageId": uuid.NewString(), "MD5OfMessageBody": fmt.Sprintf("%x", md5.Sum([]byte(in.MessageBody)))})
		return
	}
	reply := awsapi.SQS.Send(r.Context(), operation, awsapi.Body(r))
	body := reply.Body.Bytes()
	if strings.Contains(operation, "Queue") {
		body = bytes.ReplaceAll(body, []byte(kumoEndpoint), []byte(s.URL))
	}
	if fed != nil && strings.HasPrefix(operation, "SendMessage") {
		fed.wake()
	}
	awsapi.WriteJSON(w, reply.Code, json.RawMessage(body))
}

func (s *Sandbox) enqueue(ctx context.Context, queue string, body []byte, trace string) error {
	in := awsapi.Object{"QueueUrl": kumoQueueURL(queue), "MessageBody": string(body)}
	if trace != "" {
		// kumo keeps no system attributes, so the trace rides as an ordinary one.
		in["MessageAttributes"] = awsapi.Object{traceAttribute: awsapi.Object{"DataType": "String", "StringValue": trace}}
	}
	err := awsapi.SQS.Call(ctx, "SendMessage", in, nil)
	if fed := s.mappingOf(queue); fed != nil {
		fed.wake()
	}
	return err
}

func (s *Sandbox) mappingOf(queue string) *mapping {
	for _, m := range s.deployment.Load().mappings {
		if nameIn(m.EventSourceArn) == queue {
			return m
		}
	}
	return nil
}
