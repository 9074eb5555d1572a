package cloudformation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const (
	// checkEvery keeps an hour's reminders under the 16 calls at which Lambda
	// ends a chain that feeds itself.
	checkEvery  = 5 * time.Minute
	resendAfter = 2 * time.Second
)

// Reply answers the request whose exchange has the key. It is a engine.Replier.
func (d Door) Reply(ctx context.Context, key string, receipt state.Receipt) error {
	t, err := d.Exchanges.Exchange(ctx, key)
	if err != nil || t == nil || t.delivered() {
		return err
	}
	answer, err := d.answerTo(ctx, t, receipt)
	if err != nil {
		return err
	}
	return d.settle(ctx, t, answer)
}

func (d Door) answerTo(ctx context.Context, t *Exchange, receipt state.Receipt) (Answer, error) {
	outcome := receipt.Outcome
	cause := cmp.Or(outcome.Message, receipt.Type)
	switch {
	case t.Type == remove && receipt.Type == events.ResourceDeleted:
		return t.deleted(outcome.Message), nil
	case t.Type == remove && receipt.Type == events.RequestRejected:
		// Someone else has taken the address since the door looked.
		if r, err := d.Store.Record(ctx, t.Address); err != nil || !t.owns(r) {
			return t.deleted(cause), err
		}
	case receipt.Type == events.ActionNeeded && t.Undoes == nil && (len(outcome.Consequences) > 0 || outcome.Field != ""):
		// The change was not made, so the stack must not go on as if it had been.
	case t.Type != remove && (receipt.Type == events.ResourceReady || receipt.Type == events.ActionNeeded):
		return d.success(t, outcome.Outputs, outcome.Message), d.removeStray(ctx, t)
	}
	return t.failure(cause + t.leftBehind(outcome.Outputs)), nil
}

func (d Door) success(t *Exchange, outputs json.RawMessage, message string) Answer {
	kind, _ := d.Kinds.Kind(t.Address.Kind())
	answer := Answer{Status: Success, PhysicalResourceID: string(t.Address), Correlation: t.Request}.withOutputs(kind, outputs)
	if omitted := answer.Data[OmittedOutputs]; omitted != "" {
		message = fmt.Sprintf("too large for this answer, and shown by muster get: %s. %s", omitted, message)
	}
	return answer.withReason(message)
}

// leftBehind names the object of a Create that failed halfway.
func (t *Exchange) leftBehind(outputs json.RawMessage) string {
	id, _ := resource.Output(outputs, "id")
	if t.Type != create || textOf(id) == "" {
		return ""
	}
	return fmt.Sprintf(" (%s exists; if the rollback retains it, its outcome gives the cost, and this stack's next try takes it up)", textOf(id))
}

// removeStray runs only once the old name is settled: until then the stray may
// hold the old name's object.
func (d Door) removeStray(ctx context.Context, t *Exchange) error {
	if t.Stray == "" {
		return nil
	}
	r, err := d.Store.Record(ctx, t.Stray)
	if err != nil || !t.owns(r) {
		return err
	}
	return d.submit(ctx, state.Request{Verb: removalOf(r, true), Document: r.Document, Owner: r.Owner, At: t.At, Origin: t.origin()})
}

func (d Door) remind(ctx context.Context, t *Exchange) error {
	return d.Reminders.Remind(ctx, t.Key, min(max(t.deadline().Sub(d.Now()), 0), checkEvery))
}

// Check answers a request that has had no outcome, if its time is up or Muster
// has been paused since. Otherwise it sets the next reminder.
func (d Door) Check(ctx context.Context, key string) error {
	t, err := persist(ctx, func() (*Exchange, error) { return d.Exchanges.Exchange(ctx, key) })
	if err != nil || t == nil || t.delivered() {
		return err
	}
	if t.Answer != nil {
		return d.settle(ctx, t, *t.Answer)
	}
	answer, err := persist(ctx, func() (*Answer, error) { return d.lateAnswer(ctx, t) })
	switch {
	case err != nil && d.due(t):
		answer = new(t.failure(d.Secrets.Scrub(err.Error())))
	case answer == nil:
		return insist(ctx, func() error { return d.remind(ctx, t) })
	}
	return d.settle(ctx, t, *answer)
}

// due allows for reminders, which count in whole seconds.
func (d Door) due(t *Exchange) bool { return t.deadline().Sub(d.Now()) < time.Second }

func (d Door) lateAnswer(ctx context.Context, t *Exchange) (*Answer, error) {
	r, err := d.Store.Record(ctx, t.Address)
	if err != nil {
		return nil, err
	}
	r = cmp.Or(r, new(state.Unused(t.Address)))
	for _, unsent := range r.Outbox {
		if slices.Contains(unsent.Askers, t.asker()) {
			answer, err := d.answerTo(ctx, t, state.Receipt{Type: unsent.Type, Outcome: *unsent.Outcome})
			if err != nil {
				return nil, err
			}
			return &answer, nil
		}
	}
	pause, err := d.pauseOf(ctx, r)
	switch {
	case err != nil:
		return nil, err
	case pause != "":
		return new(t.failure(pause)), nil
	case !d.due(t):
		return nil, nil
	case !slices.Contains(r.Askers, t.asker()):
		return new(t.failure(fmt.Sprintf("the request could not be stored in time; the log of %s-custom-resource has the cause", d.Deployment.Prefix))), nil
	}
	return new(t.failure(fmt.Sprintf("%s; %s was still %s as its ServiceTimeout of %.0f seconds ran out%s",
		r.Message(), t.Address, r.Status(), t.Timeout.Seconds(), t.leftBehind(r.Outputs)))), nil
}
