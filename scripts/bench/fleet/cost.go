package main

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/bench/figure"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
)

// US East list prices in dollars, with no free tier.
const (
	perTransition = 0.025 / 1e3
	perInvocation = 0.20 / 1e6
	perGBSecond   = 0.0000133334
	perReadUnit   = 0.125 / 1e6
	perWriteUnit  = 0.625 / 1e6
	perSecretCall = 0.05 / 1e4
	perEvent      = 1.0 / 1e6
	perQueueCall  = 0.40 / 1e6
	perTrace      = 5.0 / 1e6
	perLogGB      = 0.50
	monthlyKey    = 1.00
	monthlySecret = 0.40
	monthlyAlarm  = 0.10
	monthlyMetric = 0.30
)

// What only AWS could measure is assumed, on the high side.
const (
	invocationTime = 500 * time.Millisecond
	callTime       = 200 * time.Millisecond
	logBytes       = 2000
	// Lambda keeps five long polls of 20 s open on each queue.
	idlePollsAMinute = 15
	minutesAMonth    = 30 * 24 * 60
	metrics          = 4
)

func costs(ctx context.Context) error {
	f, err := newFleet(ctx, "muster")
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.growTo(ctx, 1); err != nil {
		return err
	}
	// AWS also counts an execution's start and its end.
	transitions, invocations := 2, 1
	for _, step := range f.Workflows.Executions()[0].Steps {
		if transitions++; step.Type == "Task" {
			invocations++
		}
	}
	one := float64(transitions)*perTransition + perEvent + 3*perQueueCall + f.price(invocations, 128, 1)
	fmt.Printf("One registration: %d state transitions (target 12), %s; $%.5f (target $0.001), %s\n",
		transitions, figure.Verdict(transitions <= 12), one, figure.Verdict(one < 0.001))

	const clusters = 200
	if err := f.growTo(ctx, clusters); err != nil {
		return err
	}
	f.Faults.Forget()
	if _, err := f.Invoke(functions.DriftSweep, []byte("{}")); err != nil {
		return err
	}
	sweeps := (f.price(1+f.Faults.On("lambda", "*").Count(), 256, clusters) + perEvent + 3*perQueueCall) * minutesAMonth / 10
	f.Faults.Forget()
	if _, err := f.Invoke(functions.Janitor, []byte("{}")); err != nil {
		return err
	}
	janitor := (f.price(1, 128, 0) + perEvent) * minutesAMonth
	polls := float64(len(f.Stack().Mappings)) * idlePollsAMinute * minutesAMonth * perQueueCall
	alarms, err := countAlarms()
	if err != nil {
		return err
	}
	standing := float64(len(f.Stack().Keys))*monthlyKey + float64(alarms)*monthlyAlarm + metrics*monthlyMetric
	total := sweeps + janitor + polls + standing
	fmt.Printf("%d clusters checked every 10 minutes: $%.2f a month (target $5), %s\n", clusters, total, figure.Verdict(total < 5))
	fmt.Printf("  sweeps $%.2f, janitor $%.2f, idle queues $%.2f, key, alarms and metrics $%.2f\n", sweeps, janitor, polls, standing)
	fmt.Printf("  apart: $%.2f for each secret stored, a connection's too; NAT; $3 for the dashboard if the account has three already\n", monthlySecret)
	return nil
}

// price sums the calls since Forget, and the invocations that made them.
func (f *fleet) price(invocations, memoryMB, recordsListed int) float64 {
	calls := f.Faults.On("*", "*").Calls()
	busy := time.Duration(invocations)*invocationTime + time.Duration(len(calls))*callTime
	total := perTrace + float64(invocations)*(perInvocation+logBytes*perLogGB/1e9) + busy.Seconds()*float64(memoryMB)/1024*perGBSecond
	// A record is under 4 KB, which is one read unit.
	total += float64(recordsListed) * perReadUnit
	for _, call := range calls {
		total += priceOf(call)
	}
	return total
}

func priceOf(call faults.Call) float64 {
	kilobytes := math.Ceil(float64(len(call.Body)) / 1024)
	switch {
	case call.Service == "secretsmanager":
		return perSecretCall
	case call.Service == "events":
		return perEvent
	case call.Operation == "TransactWriteItems":
		return 2 * (kilobytes + float64(strings.Count(call.Body, `"TableName"`))) * perWriteUnit
	case call.Operation == "PutItem":
		return kilobytes * perWriteUnit
	case call.Service == "dynamodb":
		return perReadUnit
	}
	return 0
}

func countAlarms() (alarms int, err error) {
	t, err := sandbox.Template()
	if err != nil {
		return 0, err
	}
	for _, r := range t.Resources {
		if r.Type == "AWS::CloudWatch::Alarm" {
			alarms++
		}
	}
	return alarms, nil
}
