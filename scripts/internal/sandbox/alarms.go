package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/cloudwatch"
	"github.com/muster/muster/scripts/internal/sandbox/sns"
	"github.com/muster/muster/shared/encode"
)

func (s *Sandbox) countInvocation(function string, err error) {
	metric := cloudwatch.Metric{Namespace: "AWS/Lambda", MetricName: "Invocations", Dimensions: []cloudwatch.Dimension{{Name: "FunctionName", Value: function}}}
	if s.metrics.Put(metric, 1); err != nil {
		metric.MetricName = "Errors"
		s.metrics.Put(metric, 1)
	}
}

// Alarms evaluates the stack's alarms by the functions' clock, and names those that fire. One that
// has begun to is announced on its topics and in the log.
func (s *Sandbox) Alarms(ctx context.Context) (firing []string) {
	for _, alarm := range s.Stack().Alarms {
		if alarm.Namespace == "AWS/SQS" {
			s.measureQueue(ctx, alarm.Metric)
		}
		fires, err := s.metrics.Fires(alarm)
		if err != nil {
			s.noteProblem(err)
		}
		if !fires {
			s.firing.Delete(alarm.AlarmName)
			continue
		}
		firing = append(firing, alarm.AlarmName)
		if _, announced := s.firing.LoadOrStore(alarm.AlarmName, true); announced {
			continue
		}
		_, _ = fmt.Fprintf(s.options.Log, "sandbox: the alarm %s fires: %s\n", alarm.AlarmName, alarm.AlarmDescription)
		text := encode.JSON(awsapi.Object{"AlarmName": alarm.AlarmName, "AlarmDescription": alarm.AlarmDescription, "NewStateValue": "ALARM"})
		for _, topic := range alarm.AlarmActions {
			s.topics.Send(ctx, sns.Message{Topic: topic, Subject: fmt.Sprintf("ALARM: %q", alarm.AlarmName), Text: string(text)})
		}
	}
	return slices.Sorted(slices.Values(firing))
}

func (s *Sandbox) measureQueue(ctx context.Context, depth cloudwatch.Metric) {
	const name = "ApproximateNumberOfMessages"
	var out struct{ Attributes map[string]string }
	if awsapi.SQS.Call(ctx, "GetQueueAttributes", awsapi.Object{"QueueUrl": kumoQueueURL(depth.Dimensions[0].Value), "AttributeNames": []string{name}}, &out) == nil {
		messages, _ := strconv.ParseFloat(out.Attributes[name], 64)
		s.metrics.Put(depth, messages)
	}
}
