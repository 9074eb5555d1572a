package sandbox

import (
	"context"
	"slices"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sandbox/sns"
	"github.com/muster/muster/scripts/internal/sandbox/template"
)

func (s *Sandbox) newTopics() *sns.Service {
	return &sns.Service{
		Exists: func(arn string) bool {
			return slices.ContainsFunc(s.Stack().Topics, func(t template.Topic) bool { return awsapi.ARN("sns", t.TopicName) == arn })
		},
		Deliver: func(ctx context.Context, queueARN string, body []byte) { s.deliver(ctx, queueARN, body, "") },
		Observe: func(m sns.Message) {
			if s.options.InProcess {
				s.note(func(j *journal) { j.notices = append(j.notices, m) })
			}
		},
	}
}

func topicNeeds(c AWSCall) []iam.Access { return c.On(iam.Form(c.Request).Get("TopicArn")) }

// Notices lists what was published on any topic, if the functions run in this process.
func (s *Sandbox) Notices() (notices []sns.Message) {
	s.note(func(j *journal) { notices = slices.Clip(j.notices) })
	return notices
}
