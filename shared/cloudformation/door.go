package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
	"github.com/muster/muster/shared/state"
)

// Door takes CloudFormation's requests and answers them.
type Door struct {
	*engine.Engine
	Exchanges Exchanges
	// Reminders is not needed to Reply.
	Reminders Reminders
}

// Take records a request and returns. The answer follows when the resource
// settles, or at once if there is nothing to wait for.
func (d Door) Take(ctx context.Context, payload []byte) error {
	req, err := ReadRequest(payload)
	if err != nil {
		return err
	}
	if err := d.checkDestination(req.ResponseURL); err != nil {
		return err
	}
	t := newExchange(req, d.Reader(), d.Now())
	d.Log.Info("stack request", "type", t.Type, "stack", req.StackID, "logicalId", req.LogicalResourceID, "requestId", req.RequestID)
	answer, err := d.admit(ctx, req, t)
	if err != nil {
		d.Log.Error("stack request failed", "requestId", req.RequestID, "error", err)
		answer = new(t.failure(d.Secrets.Scrub(err.Error())))
	}
	if answer == nil {
		return nil
	}
	if err := d.settle(ctx, t, *answer); err == nil || t.Version == 0 {
		return err
	}
	// The exchange is stored, and Lambda's own retry would take a minute.
	return d.Reminders.Remind(ctx, t.Key, resendAfter)
}

// admit gives the answer, or nil if the engine now owes it.
func (d Door) admit(ctx context.Context, req Request, t *Exchange) (answer *Answer, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			d.Log.Error("panic", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = fmt.Errorf("%v; this is a fault in Muster, and the log of %s-custom-resource has the details", cause, d.Deployment.Prefix)
		}
	}()
	others, err := persist(ctx, func() ([]*Exchange, error) { return d.Exchanges.Exchanges(ctx, req.keyPrefix()) })
	if err != nil {
		return nil, err
	}
	if t.overtaken(others) {
		d.Log.Info("stack request overtaken by a later one", "requestId", req.RequestID)
		return nil, nil
	}
	neverCreated := req.RequestType == remove && d.aimDelete(req, t, lastCreate(others))
	if req.RequestType == create && t.Address != "" {
		if err := insist(ctx, func() error { return d.aimRollback(ctx, t) }); err != nil {
			return nil, err
		}
	}
	if req.RequestType == update {
		if t.Undoes, err = persist(ctx, func() (*LastUpdate, error) { return d.noteUpdate(ctx, req, t) }); err != nil {
			return nil, err
		}
	}
	if err := insist(ctx, func() error { return d.open(ctx, t) }); err != nil || t.Answer != nil {
		return t.Answer, err
	}
	// The reminder comes first, so that no crash from here on leaves the stack waiting.
	if err := insist(ctx, func() error { return d.remind(ctx, t) }); err != nil {
		return nil, err
	}
	switch req.RequestType {
	case create, update:
		doc, err := req.document(d.Reader())
		if err != nil && t.Undoes != nil && t.Undoes.Before.Address() == t.Address {
			doc, err = t.Undoes.Before, nil // what stood once is not refused by a newer rule
		}
		if err != nil {
			return new(t.failure(err.Error())), nil
		}
		return persist(ctx, func() (*Answer, error) { return d.apply(ctx, t, doc, addressIn(d.Reader(), req.PhysicalResourceID)) })
	case remove:
		creating := slices.ContainsFunc(others, func(other *Exchange) bool { return other.Type == create && other.Answer == nil })
		return persist(ctx, func() (*Answer, error) { return d.delete(ctx, t, neverCreated, creating) })
	}
	return new(t.failure("RequestType must be Create, Update or Delete")), nil
}

// open stores the exchange. If a duplicate is in flight, t becomes that one's
// exchange, and the engine knows its request for a repeat.
func (d Door) open(ctx context.Context, t *Exchange) error {
	stored, err := d.Exchanges.Exchange(ctx, t.Key)
	switch {
	case err != nil:
		return err
	case stored == nil:
	case stored.delivered():
		t.Version, t.FailedID = stored.Version, stored.FailedID
	default:
		*t = *stored
		return nil
	}
	return d.Exchanges.PutExchange(ctx, t)
}

func (d Door) apply(ctx context.Context, t *Exchange, doc resource.Document, physical resource.Address) (*Answer, error) {
	r, err := d.Store.Record(ctx, doc.Address())
	if err != nil {
		return nil, err
	}
	pause, err := d.pauseOf(ctx, r)
	if err != nil {
		return nil, err
	}
	if pause != "" {
		// The rollback of an Update that the pause refused asks for what is there.
		if t.owns(r) && r.Document.Equal(doc) && !r.Busy() && !r.Deleting && r.Successor == "" && r.Status() != state.Failed {
			return new(d.success(t, r.Outputs, r.Message())), nil
		}
		return new(t.failure(pause)), nil
	}
	req := t.ask(state.VerbApply)
	if req.Document = doc; t.Undoes != nil {
		req.Rollback, req.UndoneAt = true, t.Undoes.At
	}
	// The rollback of a failed rename may have to take its object back.
	if req.Predecessor = t.Stray; t.Type == update && physical != doc.Address() {
		req.Predecessor = physical
	}
	if t.Type == create && doc.Import == "" {
		req.Resume = t.madeInAnEarlierTry
	}
	return nil, d.submit(ctx, req)
}

// submit passes over a rejection, whose outcome has come to Reply like any other.
func (d Door) submit(ctx context.Context, req state.Request) error {
	err := d.Submit(ctx, req)
	if _, rejected := errors.AsType[*state.Rejection](err); rejected {
		return nil
	}
	return err
}

// pauseOf says why nothing would be written for r, which may be nil. A stack
// is failed at once, as it cannot wait longer than an hour.
func (d Door) pauseOf(ctx context.Context, r *state.Record) (string, error) {
	if r.Live() && r.Paused {
		return fmt.Sprintf("%s is paused; run muster resume %s, then try again", r.Address(), shell.Quote(r.Address())), nil
	}
	if paused, err := d.Store.Paused(ctx); err != nil || !paused {
		return "", err
	}
	return fmt.Sprintf("the deployment %s is paused; run muster resume, then try again", d.Deployment.Prefix), nil
}

func (t *Exchange) ask(verb state.Verb) state.Request {
	return state.Request{
		Verb: verb, Document: resource.Document{Kind: t.Address.Kind(), Name: t.Address.Name()},
		Owner: t.Request.owner(), At: t.At, Asker: t.asker(), Origin: t.origin(),
	}
}

// origin is not verified, as the request carries no proof of its sender.
func (t *Exchange) origin() state.Origin {
	return state.Origin{Caller: state.Printable(t.Request.StackID)}
}

func (t *Exchange) asker() state.Asker {
	return state.Asker{RequestID: t.Request.RequestID, ReplyTo: t.Key}
}

func (t *Exchange) owns(r *state.Record) bool { return r.Live() && r.Owner == t.Request.owner() }
