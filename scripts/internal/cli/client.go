package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/identity"
)

// call makes one call of the API. A caller whom IAM refuses an operation's own function may hold the team policy.
func call[In, Out any](ctx context.Context, d *deployment, op apiv1.Operation[In, Out], in In) (Out, error) {
	level := op.Level
	if level == apiv1.Reader {
		level = d.level
	}
	if level != apiv1.Administrator && d.isTeam.Load() {
		level = apiv1.Team
	}
	out, err := callAt(ctx, d, level, op, in)
	if isAccessDenied(err) && apiv1.Team.Serves(level) && level != apiv1.Team {
		if out, err := callAt(ctx, d, apiv1.Team, op, in); !isAccessDenied(err) {
			d.isTeam.Store(true)
			return out, err
		}
	}
	return out, err
}

func isAccessDenied(err error) bool { return failure.AWSCode(err) == "AccessDeniedException" }

// callAt calls one level's function, and waits while Lambda wakes another that the call needs.
func callAt[In, Out any](ctx context.Context, d *deployment, level apiv1.Level, op apiv1.Operation[In, Out], in In) (out Out, err error) {
	const longestWait = 15 * time.Minute
	request := apiv1.Request{Operation: op.Name, Note: d.note, Body: apiv1.BodyOf(in)}
	answer, err := backoff.Retry(ctx, func() (apiv1.Answer, error) {
		answer, err := d.invoke(ctx, level, request)
		switch {
		case err != nil:
			return answer, backoff.Permanent(err)
		case answer.Waking:
			for line := range strings.SplitSeq(answer.Problem, "\n") {
				d.sayOnce(line)
			}
			return answer, errors.New(answer.Problem)
		case answer.Problem != "":
			return answer, backoff.Permanent(failure.Final(errors.New(answer.Problem)))
		}
		return answer, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(2*time.Second)), backoff.WithMaxElapsedTime(longestWait))
	if err != nil {
		return out, err
	}
	body, err := answer.Open()
	if err == nil {
		err = json.NewDecoder(body).Decode(&out)
	}
	return out, err
}

// invoke repeats a call after a transient failure, which is safe for each.
func (d *deployment) invoke(ctx context.Context, level apiv1.Level, request apiv1.Request) (_ apiv1.Answer, err error) {
	function := d.prefix + "-" + level.Function()
	if request.Identity, err = d.proofFor(ctx, function); err != nil {
		return apiv1.Answer{}, err
	}
	wait := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 3, MaxInterval: 5 * time.Second}
	return backoff.Retry(ctx, func() (answer apiv1.Answer, err error) {
		invoked, err := d.lambda.Invoke(ctx, &lambda.InvokeInput{FunctionName: &function, Payload: encode.JSON(request)})
		switch {
		case isAccessDenied(err):
			policy := string(level) + " policy"
			if level == apiv1.Applier {
				policy += " or the team policy"
			}
			return answer, backoff.Permanent(fmt.Errorf("this takes the %s, which whoever manages IAM can give your role: %w", policy, err))
		case err != nil:
			return answer, backoff.Permanent(fmt.Errorf("call the function %s: %w", function, err)) // the SDK has tried again
		case invoked.FunctionError != nil:
			return answer, fmt.Errorf("the function %s failed: %s", function, invoked.Payload)
		}
		if err = json.Unmarshal(invoked.Payload, &answer); err == nil && answer.Transient && !answer.Waking {
			err = errors.New(answer.Problem)
		}
		return answer, err
	}, backoff.WithBackOff(wait), backoff.WithMaxTries(4))
}

// proof lets a function ask AWS who is calling.
type proof struct {
	query string
	made  time.Time
}

// proofFor keeps to one proof for a while, which saves the function asking each time.
func (d *deployment) proofFor(ctx context.Context, function string) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.proofs[function].made) > identity.Life {
		query, err := identity.Prove(ctx, d.aws, function)
		if err != nil {
			return "", err
		}
		d.proofs[function] = proof{query, time.Now()}
	}
	return d.proofs[function].query, nil
}

// list gathers every page of List or Export.
func (d *deployment) list(ctx context.Context, op apiv1.Operation[apiv1.ListRequest, apiv1.Page], req apiv1.ListRequest) (all apiv1.Page, err error) {
	for {
		page, err := call(ctx, d, op, req)
		if all.Resources, all.AllPaused = append(all.Resources, page.Resources...), page.AllPaused; err != nil || page.Next == "" {
			return all, err
		}
		req.After = page.Next
	}
}
