package stepfunctions_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/sandbox/stepfunctions"
)

const loop = `{"StartAt": "work", "States": {
	"work": {"Type": "Task", "Resource": "arn:aws:lambda:work", "Next": "choose",
		"Retry": [{"ErrorEquals": ["Busy"], "IntervalSeconds": 2, "MaxAttempts": 2}],
		"Catch": [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.error", "Next": "done"}]},
	"choose": {"Type": "Choice", "Choices": [{"Variable": "$.next", "StringEquals": "wait", "Next": "wait"}], "Default": "done"},
	"wait": {"Type": "Wait", "SecondsPath": "$.seconds", "Next": "work"},
	"done": {"Type": "Succeed"}}}`

func TestAnExecutionEndsAsOnAWS(t *testing.T) {
	for name, c := range map[string]struct {
		answers []string
		waits   []time.Duration
		want    string
	}{
		"waits as the task says":      {[]string{`{"next":"wait","seconds":7}`, `{"next":""}`}, []time.Duration{7 * time.Second}, `SUCCEEDED {"next":""}`},
		"retries, then catches":       {[]string{"Busy", "Busy", "Busy"}, []time.Duration{2 * time.Second, 4 * time.Second}, `SUCCEEDED {"error":{"Cause":"","Error":"Busy"}}`},
		"catches another at once":     {[]string{"Broken"}, nil, `SUCCEEDED {"error":{"Cause":"","Error":"Broken"}}`},
		"fails on a missing variable": {[]string{`{}`}, nil, "FAILED States.Runtime"},
		"fails on a broken wait":      {[]string{`{"next":"wait","seconds":0.5}`}, nil, "FAILED States.Runtime"},
		"fails on a large result":     {[]string{`{"a":"` + strings.Repeat("x", 256<<10) + `"}`}, nil, "FAILED States.DataLimitExceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			var waits []time.Duration
			var run func(context.Context)
			s := stepfunctions.New(stepfunctions.Options{
				Go:    func(f func(context.Context)) { run = f },
				Sleep: func(_ context.Context, d time.Duration) error { waits = append(waits, d); return nil },
				Invoke: func(stepfunctions.Task) ([]byte, error) {
					answer := c.answers[0]
					if c.answers = c.answers[1:]; answer[0] != '{' {
						return nil, &stepfunctions.Failure{Name: answer}
					}
					return []byte(answer), nil
				},
			})
			if err := s.Create("m", loop, ""); err != nil {
				t.Fatal(err)
			}
			if _, err := s.Operations["StartExecution"](t.Context(), []byte(`{"stateMachineArn": "arn:aws:states:us-east-1:000000000000:stateMachine:m"}`)); err != nil {
				t.Fatal(err)
			}
			run(t.Context())
			e := s.Executions()[0]
			if got := e.Status + " " + e.Output + e.Failure.Name; got != c.want || !slices.Equal(waits, c.waits) {
				t.Errorf("got %s after waits %v, want %s after %v", got, waits, c.want, c.waits)
			}
		})
	}
}

func TestADefinitionOutsideTheSubsetIsRefused(t *testing.T) {
	for _, edit := range [][2]string{
		{`"StartAt"`, `"QueryLanguage": "JSONata", "StartAt"`},
		{`"Next": "choose"`, `"Next": "choose", "OutputPath": "$.Payload"`},
		{`"Next": "choose"`, `"Next": "choose", "Parameters": {}`},
		{`"Next": "choose"`, `"Next": "nowhere"`},
		{`"Default": "done"`, `"Default": "done"}, "island": {"Type": "Succeed"`},
		{"arn:aws:lambda:work", "arn:aws:states:::dynamodb:getItem"},
		{"$.seconds", "$.seconds[0]"},
		{"Succeed", "Parallel"},
	} {
		if _, err := stepfunctions.Parse(strings.Replace(loop, edit[0], edit[1], 1)); err == nil {
			t.Errorf("%s was accepted", edit[1])
		}
	}
}
