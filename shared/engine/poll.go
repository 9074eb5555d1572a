package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// round is one call of poll-state. Its events change a copy of the record, which is
// stored only if nobody else has written meanwhile.
type round struct {
	*Runner
	settings  Snapshot
	stored, r *state.Record
	commands  []state.Command
	// other is a second record that is written in the same transaction.
	other *Rewrite
}

// errReadAgain has a poll start over with a record that it has just changed.
var errReadAgain = fmt.Errorf("an object has moved: %w", ErrConflict)

// PollState compares the newest document with the remote object, stores what
// comes next, and names it.
func (n *Runner) PollState(ctx context.Context, p Payload) (Payload, error) {
	for range 3 {
		settings, err := n.load(ctx, p)
		if err != nil {
			return p, err
		}
		before := settings.Records[p.Address]
		if !before.HeldBy(p.Run) {
			p.Next = NextFinish
			return p, nil
		}
		o := &round{Runner: n, settings: settings, stored: before, r: before}
		if err := o.play(ctx); errors.Is(err, ErrConflict) || errors.Is(err, ErrTaken) {
			continue
		} else if err != nil {
			return p, fmt.Errorf("look at %s: %w", p.Address, err)
		}
		p.Via, p.Generation = before.Lease.Via, o.r.Generation
		p.Next, p.WaitSeconds = o.next(ctx)
		n.Log.Info("decided", "address", p.Address, "run", p.Run, "generation", p.Generation, "next", p.Next, "status", o.r.Status(), "message", o.r.Message())
		return p, nil
	}
	p.Next, p.WaitSeconds = NextWait, 1
	return p, nil
}

// load reads a run's record, its connection and the pause switch.
func (n *Runner) load(ctx context.Context, p Payload) (Snapshot, error) {
	want := Want{Addresses: []resource.Address{p.Address}, Paused: true}
	for via := p.Via; ; {
		if via != "" {
			want.Connections = append(want.Connections, via)
		}
		read, err := n.Store.Read(ctx, want)
		r := read.Records[p.Address]
		if err != nil || !r.HeldBy(p.Run) || slices.Contains(want.Connections, r.Via) {
			return read, err
		}
		via = r.Via
	}
}

// next carries out the round's commands, and names the workflow's next state.
func (o *round) next(ctx context.Context) (name string, wait int) {
	commands := o.commands
	if o.r.Lease != nil {
		commands = slices.DeleteFunc(slices.Clone(commands), func(c state.Command) bool { return c == state.Deliver{} })
	}
	r, err := o.carryOut(ctx, o.r, commands)
	o.leaveToJanitor(err)
	for _, command := range commands {
		switch command := command.(type) {
		case state.RunStep:
			return command.Name, 0
		case state.Sleep:
			return NextWait, command.Seconds
		}
	}
	if err != nil || len(r.Outbox) > 0 {
		return NextFinish, 0
	}
	return NextEnd, 0
}

func (o *round) apply(event state.Event) error {
	after, commands, err := o.Engine.apply(o.r, event)
	o.r = after
	for _, command := range commands {
		if !slices.Contains(o.commands, command) {
			o.commands = append(o.commands, command)
		}
	}
	return err
}

// over reports whether an event has ended the round.
func (o *round) over() bool {
	return o.r.Lease == nil || slices.ContainsFunc(o.commands, func(c state.Command) bool {
		_, sleeps := c.(state.Sleep)
		return sleeps
	})
}

func (o *round) write(ctx context.Context) error {
	rewrites := []Rewrite{{Before: o.stored, After: o.r}}
	if o.other != nil {
		rewrites = append(rewrites, *o.other)
	}
	err := o.Store.WriteAll(ctx, rewrites...)
	if errors.Is(err, ErrConflict) && o.other == nil && o.r.Address().IsParent() {
		return o.writePastNudges(ctx)
	}
	return err
}

// writePastNudges stores a parent's round even though it was called for another meanwhile.
func (o *round) writePastNudges(ctx context.Context) error {
	overtaken := false
	err := o.withNewest(ctx, o.r.Address(), nil, func(newest *state.Record) error {
		event, next := state.NudgedMeanwhile{Read: o.stored, Newest: newest}, *o
		if overtaken = !event.Holds(); overtaken {
			return nil
		}
		next.commands = slices.Clone(o.commands)
		if err := cmp.Or(next.apply(event), o.Store.WriteAll(ctx, Rewrite{Before: newest, After: next.r})); err != nil {
			return err
		}
		*o = next
		return nil
	})
	if overtaken {
		return ErrConflict
	}
	return err
}

func (o *round) play(ctx context.Context) error {
	stages := []func(context.Context) error{o.begin, o.reclaim, o.followMove, o.followRename, o.gatherMembers, o.awaitDependencies}
	switch {
	case o.r.Releasing:
		stages = stages[:1]
	case o.r.Deleting:
		stages = append(stages[:1], o.handBack, o.awaitDependants)
	}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return err
		}
		if o.over() {
			return o.write(ctx)
		}
	}
	return o.lookAndWrite(ctx)
}

func (o *round) begin(ctx context.Context) (err error) {
	event := state.Polled{Run: o.r.Lease.Run, AllPaused: o.settings.Paused}
	if o.r.Lease.Sleeping && o.r.Lease.Via == o.r.Via {
		if event.FreeSlots, err = o.freeSlots(ctx, o.r.Via, &o.settings); err != nil {
			return err
		}
	}
	return o.apply(event)
}

func (o *round) lookAndWrite(ctx context.Context) error {
	seen := o.look(ctx, o.r, o.settings)
	event := state.Looked{Look: seen.Look, Claims: slices.Collect(maps.Keys(seen.Claims))}
	// The write fails if another address holds a claim, so holders are read only then.
	// A refusal writes no claim, and its cause may be such a holder.
	if seen.Action != provider.ActionRefuse {
		hopeful := *o
		if err := cmp.Or(hopeful.apply(event), hopeful.write(ctx)); !errors.Is(err, ErrTaken) {
			*o = hopeful
			return err
		}
	}
	holder, claim, err := o.Rival(ctx, seen)
	if err == nil && holder != "" {
		event.Rival, err = o.contest(ctx, holder, claim)
	}
	if err == nil {
		err = o.apply(event)
	}
	if err != nil {
		return err
	}
	return o.write(ctx)
}
