package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
)

const receiptLife = 24 * time.Hour

// deliver sends the messages posted up to a time, and then takes them out of
// the outbox. A crash in between sends them twice.
func (d *Desk) deliver(ctx context.Context, r *Record, postedBy time.Time) error {
	due := slices.DeleteFunc(slices.Clone(r.Outbox), func(m Message) bool {
		return m.At.After(postedBy) || d.Replier == nil && slices.ContainsFunc(m.Askers, func(a Asker) bool { return a.ReplyTo != "" })
	})
	if len(due) == 0 {
		return nil
	}
	// Each destination is acknowledged alone, so one that refuses has no other repeated.
	notPublished, notAnswered, notWoken := d.publish(ctx, due), d.answerAskers(ctx, due), d.wakeOthers(ctx, r, due)
	_, err := d.update(ctx, r.Address(), r, func(r *Record) error {
		var left []Message
		for _, m := range r.Outbox {
			if slices.ContainsFunc(due, func(sent Message) bool { return sent.ID == m.ID }) {
				m.Published, m.Answered = m.Published || notPublished == nil, m.Answered || notAnswered == nil
				if notWoken == nil {
					m.Wake, m.WakeDependants, m.Parent = nil, false, ""
				}
				if m.Published && m.Answered && notWoken == nil {
					continue
				}
			}
			left = append(left, m)
		}
		r.Outbox = left
		return nil
	})
	if err := errors.Join(notPublished, notAnswered, notWoken, err); err != nil {
		return fmt.Errorf("send the outcome of %s: %w", r.Address(), err)
	}
	return nil
}

// send is for messages that no outbox holds.
func (d *Desk) send(ctx context.Context, messages []Message) error {
	return errors.Join(d.publish(ctx, messages), d.answerAskers(ctx, messages))
}

// receipts gives a message's outcome once for each asker, or once if nobody asked.
func (m Message) receipts(yield func(Asker, Receipt) bool) {
	if m.Outcome == nil {
		return
	}
	askers := slices.DeleteFunc(slices.Clone(m.Askers), func(a Asker) bool { return a == Asker{} })
	if len(askers) == 0 {
		askers = []Asker{{}}
	}
	for i, asker := range askers {
		receipt := Receipt{Type: m.Type, Outcome: *m.Outcome}
		receipt.Outcome.OutcomeID, receipt.Outcome.RequestID = fmt.Sprintf("%s-%d", m.ID, i), asker.RequestID
		if !yield(asker, receipt) {
			return
		}
	}
}

func (d *Desk) publish(ctx context.Context, messages []Message) error {
	var all []Receipt
	for _, m := range messages {
		for _, receipt := range m.receipts {
			if !m.Published && m.Type != Taken {
				all = append(all, receipt)
			}
		}
	}
	return d.Publisher.Publish(ctx, all)
}

func (d *Desk) answerAskers(ctx context.Context, messages []Message) error {
	var errs []error
	for _, m := range messages {
		for asker, receipt := range m.receipts {
			switch {
			case m.Answered:
			case asker.ReplyTo != "" && d.Replier != nil:
				errs = append(errs, d.Replier.Reply(ctx, asker.ReplyTo, receipt))
			case asker.RequestID != "":
				errs = append(errs, d.Store.PutReceipt(ctx, receipt, d.Now().Add(receiptLife)))
			}
		}
	}
	return errors.Join(errs...)
}

func (d *Desk) wakeOthers(ctx context.Context, r *Record, messages []Message) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	var queues sync.Map
	wake := func(address resource.Address, change func(*Record) error) {
		group.Go(func() error {
			woken, err := d.update(ctx, address, nil, change)
			if errors.Is(err, ErrUnreadable) {
				return nil
			}
			if err == nil && woken.Queued != nil {
				queues.Store(woken.Via, true)
			}
			return err
		})
	}
	var errs []error
	if slices.ContainsFunc(messages, func(m Message) bool { return m.WakeDependants }) {
		dependants, err := d.Store.Dependants(ctx, r.Address(), 0)
		errs = append(errs, err)
		for _, address := range dependants {
			wake(address, func(dependant *Record) error { d.wakeDependant(dependant, r); return nil })
		}
	}
	for _, m := range messages {
		if m.Parent != "" {
			wake(m.Parent, func(parent *Record) error { d.nudge(parent, string(r.Address())+" has changed"); return nil })
		}
		for _, address := range m.Wake {
			wake(address, func(dependency *Record) error { return d.wakeDelete(ctx, dependency) })
		}
	}
	errs = append(errs, group.Wait())
	for key := range queues.Range {
		via, _ := key.(connection.Key)
		d.leaveToJanitor(d.Dispatch(ctx, via))
	}
	return errors.Join(errs...)
}

func (d *Desk) wakeDependant(r, dependency *Record) {
	if !r.Live() || r.Deleting || r.Successor != "" {
		return
	}
	// A run under way may have read the dependency just before it changed.
	if r.Lease != nil || slices.Contains(r.WaitingOn, dependency.Address()) || dependency.Usable() && r.hasStaleInput(dependency) {
		d.enqueue(r, string(dependency.Address())+" has changed")
	}
}

func (d *Desk) wakeDelete(ctx context.Context, r *Record) error {
	if !r.Live() || !r.Deleting || r.Lease == nil && len(r.WaitingOn) == 0 {
		return nil
	}
	dependants, err := d.Store.Dependants(ctx, r.Address(), mostNamed+1)
	switch {
	case err != nil:
		return err
	case len(dependants) == 0:
		d.enqueue(r, "waiting for a run")
	case r.Lease == nil:
		waitForDependants(r, dependants)
	}
	return nil
}
