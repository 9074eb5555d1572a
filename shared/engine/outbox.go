package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const receiptLife = 24 * time.Hour

// Deliver sends what is in an address's outbox.
func (e *Engine) Deliver(ctx context.Context, address resource.Address) error {
	r, err := e.Store.Record(ctx, address)
	if err == nil && r != nil {
		_, err = e.deliver(ctx, r, r.Outbox)
	}
	return err
}

// deliver sends some of a record's messages, and then takes them out of the outbox.
// A crash in between sends them twice. It gives the newest record that it knows.
func (e *Engine) deliver(ctx context.Context, r *state.Record, messages []state.Message) (*state.Record, error) {
	due := slices.DeleteFunc(slices.Clone(messages), func(m state.Message) bool {
		return e.Replier == nil && slices.ContainsFunc(m.Askers, func(a state.Asker) bool { return a.ReplyTo != "" })
	})
	if len(due) == 0 {
		return r, nil
	}
	notPublished := e.publish(ctx, due)
	receipts, notAnswered := e.reply(ctx, due)
	notWoken := e.wakeOthers(ctx, r, due)
	sent := state.Delivered{Published: notPublished == nil, Answered: notAnswered == nil, Woken: notWoken == nil}
	for _, m := range due {
		sent.IDs = append(sent.IDs, m.ID)
	}
	err := e.withNewest(ctx, r.Address(), r, func(before *state.Record) error {
		after, _, err := e.apply(before, sent)
		if err == nil && !after.Same(before) {
			err = e.Store.WriteAll(ctx, Rewrite{Before: before, After: after, Receipts: receipts, Expires: e.Now().Add(receiptLife)})
		}
		if err == nil {
			r = after
		}
		return err
	})
	if err := errors.Join(notPublished, notAnswered, notWoken, err); err != nil {
		return r, fmt.Errorf("send the outcome of %s: %w", r.Address(), err)
	}
	return r, nil
}

// AskAbout sends Action Needed about a whole connection, or one team's share of it.
func (e *Engine) AskAbout(ctx context.Context, via connection.Key, owner state.Owner, message string) error {
	outcome := owner.Outcome(resource.Document{})
	_, outcome.Connection = via.Parts()
	outcome.Message = message
	entry := state.Entry{At: e.Now(), What: state.WhatDrift, Via: via, Owner: owner, Origin: state.Muster, Message: message, Notice: events.ActionNeeded}
	return errors.Join(e.Store.Log(ctx, entry.Fitted()), e.publish(ctx, []state.Message{{ID: randomID(), Type: events.ActionNeeded, Outcome: &outcome}}))
}

func (e *Engine) publish(ctx context.Context, messages []state.Message) error {
	var all []state.Receipt
	for _, m := range messages {
		for _, receipt := range m.Receipts {
			if !m.Published && m.Type != state.Taken {
				all = append(all, receipt)
			}
		}
	}
	return e.Publisher.Publish(ctx, all)
}

// reply answers the askers that named a ReplyTo, and gives the receipts to store for the others.
func (e *Engine) reply(ctx context.Context, messages []state.Message) (receipts []state.Receipt, err error) {
	for _, m := range messages {
		for asker, receipt := range m.Receipts {
			switch {
			case m.Answered:
			case asker.ReplyTo != "" && e.Replier != nil:
				err = errors.Join(err, e.Replier.Reply(ctx, asker.ReplyTo, receipt))
			case asker.RequestID != "":
				receipts = append(receipts, receipt)
			}
		}
	}
	return receipts, err
}

// wakeUp is an event for another resource. Without one, it is that a dependant has left.
type wakeUp struct {
	address resource.Address
	event   state.Event
}

func (e *Engine) wakeOthers(ctx context.Context, r *state.Record, messages []state.Message) error {
	var due []wakeUp
	if slices.ContainsFunc(messages, func(m state.Message) bool { return m.WakeDependants }) {
		dependants, err := e.Store.Dependants(ctx, r.Address(), 0)
		if err != nil {
			return err
		}
		for _, address := range dependants {
			due = append(due, wakeUp{address, state.DependencyChanged{Dependency: r}})
		}
	}
	if r.IsRegistration() && slices.ContainsFunc(messages, func(m state.Message) bool { return m.WakeDependants || m.Type == events.ResourceDeleted }) {
		templates, err := e.Store.Dependants(ctx, state.AnyCluster, 0)
		if err != nil {
			return err
		}
		// The cause names no cluster, as a team may read it.
		for _, address := range templates {
			due = append(due, wakeUp{address, state.Nudged{Why: state.Cause{Reason: state.OtherChanged, Key: "a cluster"}, Cluster: focusOf(r)}})
		}
	}
	for _, m := range messages {
		if m.Parent != "" {
			due = append(due, wakeUp{m.Parent, state.Nudged{Why: state.Cause{Reason: state.OtherChanged, Key: string(r.Address())}}})
		}
		for _, address := range m.Wake {
			due = append(due, wakeUp{address: address})
		}
	}
	if slices.ContainsFunc(due, func(w wakeUp) bool { return !e.mayWrite(w.address) }) {
		return errConfined
	}
	commands := make([][]state.Command, len(due))
	err := InParallel(due, func(i int, w wakeUp) (err error) {
		if commands[i], err = e.wake(ctx, w); errors.Is(err, state.ErrUnreadable) {
			return nil
		}
		return err
	})
	e.dispatchAll(ctx, slices.Concat(commands...))
	return err
}

// focusOf is empty for a registration that no enrollment made, as it does not say what its twin is.
func focusOf(r *state.Record) string {
	if len(r.Member.Twins) == 0 {
		return ""
	}
	return state.Join(r.Member.Twins, " ")
}

func (e *Engine) wake(ctx context.Context, w wakeUp) ([]state.Command, error) {
	r, err := e.Store.Record(ctx, w.address)
	if err != nil || !r.Live() || w.event == nil && !r.AwaitsDependants() {
		return nil, err
	}
	if w.event == nil {
		remaining, err := e.firstDependants(ctx, r)
		if err != nil {
			return nil, err
		}
		w.event = state.DependantLeft{Remaining: remaining}
	}
	_, commands, err := e.update(ctx, w.address, r, w.event)
	return commands, err
}

// dispatchAll carries out the Dispatch commands of many records, once for each connection.
func (e *Engine) dispatchAll(ctx context.Context, commands []state.Command) {
	done := map[state.Command]bool{}
	for _, command := range commands {
		if dispatch, ok := command.(state.Dispatch); ok && !done[command] {
			done[command] = true
			e.DispatchOrLeave(ctx, dispatch.Via)
		}
	}
}
