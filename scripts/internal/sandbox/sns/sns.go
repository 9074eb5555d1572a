// Package sns serves the part of SNS that notices need: publishing, and subscriptions of queues with filter policies.
package sns

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/eventbridge"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/shared/encode"
)

// Message is what was published.
type Message struct {
	Topic, Subject, Text string
	// Attributes holds a string or a list of them.
	Attributes map[string]any
}

// Service holds a deployment's topics.
type Service struct {
	// Exists reports whether the stack has a topic.
	Exists func(arn string) bool
	// Deliver puts a message in a queue.
	Deliver func(ctx context.Context, queueARN string, body []byte)
	// Observe is shown each message.
	Observe func(Message)

	mu            sync.Mutex
	subscriptions []subscription
}

type subscription struct {
	topic, queue string
	raw          bool
	filter       func(map[string]any) bool
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	form := iam.Form(r)
	action, id := form.Get("Action"), uuid.NewString()
	var refusal *awsapi.Error
	var answer any
	switch {
	case action != "Publish" && action != "Subscribe" && action != "ListSubscriptionsByTopic":
		refusal = awsapi.Refuse("InvalidAction", "the sandbox does not serve %s", action)
	case !s.Exists(form.Get("TopicArn")):
		refusal = &awsapi.Error{Status: http.StatusNotFound, Code: "NotFound", Message: "Topic does not exist"}
	case action == "ListSubscriptionsByTopic":
		answer = struct {
			All []listed `xml:"ListSubscriptionsByTopicResult>Subscriptions>member"`
		}{s.list(form.Get("TopicArn"))}
	case action == "Publish":
		refusal, answer = s.publish(r.Context(), form, id), struct {
			ID string `xml:"PublishResult>MessageId"`
		}{id}
	default:
		refusal, answer = s.subscribe(form), struct {
			ARN string `xml:"SubscribeResult>SubscriptionArn"`
		}{form.Get("TopicArn") + ":" + id}
	}
	if refusal != nil {
		awsapi.WriteQueryError(w, refusal)
		return
	}
	awsapi.WriteXML(w, http.StatusOK, action+"Response", answer)
}

type listed struct{ SubscriptionArn, Protocol, Endpoint string }

func (s *Service) list(topic string) (all []listed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, sub := range s.subscriptions {
		if sub.topic == topic {
			all = append(all, listed{fmt.Sprint(topic, ":", i), "sqs", sub.queue})
		}
	}
	return all
}

func invalid(format string, args ...any) *awsapi.Error {
	return awsapi.Refuse("InvalidParameter", "Invalid parameter: "+format, args...)
}

func (s *Service) subscribe(form url.Values) *awsapi.Error {
	if form.Get("Protocol") != "sqs" {
		return invalid("Protocol: the sandbox delivers only to queues")
	}
	sub := subscription{topic: form.Get("TopicArn"), queue: form.Get("Endpoint"), filter: func(map[string]any) bool { return true }}
	for n := 1; form.Has(fmt.Sprintf("Attributes.entry.%d.key", n)); n++ {
		var err error
		switch name, value := form.Get(fmt.Sprintf("Attributes.entry.%d.key", n)), form.Get(fmt.Sprintf("Attributes.entry.%d.value", n)); name {
		case "RawMessageDelivery":
			sub.raw = value == "true"
		case "FilterPolicy":
			// The two services share one language of patterns.
			sub.filter, err = eventbridge.Matcher(value)
		default:
			err = fmt.Errorf("the sandbox does not know %s", name)
		}
		if err != nil {
			return invalid("Attributes: %v", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions = append(s.subscriptions, sub)
	return nil
}

func (s *Service) publish(ctx context.Context, form url.Values, id string) *awsapi.Error {
	m := Message{Topic: form.Get("TopicArn"), Subject: form.Get("Subject"), Text: form.Get("Message"), Attributes: map[string]any{}}
	switch {
	case m.Text == "" || len(m.Text) > 256<<10:
		return invalid("Message must have 1 byte to 256 KB")
	case len([]rune(m.Subject)) >= 100 || strings.ContainsFunc(m.Subject, unicode.IsControl):
		return invalid("Subject")
	}
	typed := awsapi.Object{}
	for n := 1; form.Has(fmt.Sprintf("MessageAttributes.entry.%d.Name", n)); n++ {
		field := func(name string) string { return form.Get(fmt.Sprintf("MessageAttributes.entry.%d.%s", n, name)) }
		name, sort, text := field("Name"), field("Value.DataType"), field("Value.StringValue")
		var value any = text
		if text == "" || sort == "String.Array" && json.Unmarshal([]byte(text), &value) != nil {
			return invalid("the message attribute %s must have a value of its type", name)
		}
		m.Attributes[name], typed[name] = value, awsapi.Object{"Type": sort, "Value": text}
	}
	s.Observe(m)
	s.send(ctx, m, id, typed)
	return nil
}

// Send publishes as another of AWS's services would. Observe is not shown it.
func (s *Service) Send(ctx context.Context, m Message) { s.send(ctx, m, uuid.NewString(), nil) }

func (s *Service) send(ctx context.Context, m Message, id string, typed awsapi.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.subscriptions {
		body := encode.JSON(awsapi.Object{
			"Type": "Notification", "MessageId": id, "TopicArn": m.Topic, "Subject": m.Subject, "Message": m.Text, "Timestamp": time.Now().UTC(), "MessageAttributes": typed,
		})
		if sub.raw {
			body = []byte(m.Text)
		}
		if sub.topic == m.Topic && sub.filter(m.Attributes) {
			s.Deliver(ctx, sub.queue, body)
		}
	}
}
