package service

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// teamView is the table as a team sees it: what it may not see is not there.
type teamView struct {
	engine *engine.Engine
	team   *team.Team
}

// show leaves only the status and the outputs of another owner's resource, as its messages may name anyone's.
func (v teamView) show(r *state.Record) *state.Record {
	switch {
	case r == nil || r.Owner.Team() == v.team.Name:
		return r
	case !v.engine.Sees(v.team, r):
		return nil
	}
	shown := state.Unused(r.Address())
	shown.Document.Connection, shown.Document.Spec, shown.Document.OnDrift = r.Document.Connection, json.RawMessage("{}"), r.Document.OnDrift
	shown.Via, shown.Generation, shown.ReadyGeneration, shown.Deleting = r.Via, r.Generation, r.ReadyGeneration, r.Deleting
	shown.Remote.ID, shown.Outputs, shown.Queued, shown.Lease, shown.Stored = r.Remote.ID, r.Outputs, r.Queued, r.Lease, r.Stored
	shown.Result.Phase = r.Result.Phase
	return &shown
}

func (v teamView) Record(ctx context.Context, address resource.Address) (*state.Record, error) {
	r, err := v.engine.Store.Record(ctx, address)
	return v.show(r), err
}

func (v teamView) Read(ctx context.Context, want engine.Want) (engine.Snapshot, error) {
	read, err := v.engine.Store.Read(ctx, want)
	for address, r := range read.Records {
		read.Records[address] = v.show(r)
	}
	return read, err
}

func (v teamView) Records(ctx context.Context, prefix string) iter.Seq2[*state.Record, error] {
	return v.Scan(ctx, engine.Scan{Prefix: prefix})
}

func (v teamView) Scan(ctx context.Context, scan engine.Scan) iter.Seq2[*state.Record, error] {
	return func(yield func(*state.Record, error) bool) {
		for r, err := range v.engine.Store.Scan(ctx, scan) {
			if r = v.show(r); (r != nil || err != nil) && !yield(r, err) {
				return
			}
		}
	}
}

func (v teamView) Connections(ctx context.Context) (own []connection.Connection, err error) {
	all, err := v.engine.Store.Connections(ctx)
	for _, c := range all {
		if v.team.UsesConnection(c.Key()) {
			own = append(own, connection.Connection{System: c.System, Name: c.Name, Settings: connection.Settings{URL: c.URL, Kinds: c.Kinds, Admin: c.Admin, Hosts: c.Hosts, Approvers: c.Approvers}})
		}
	}
	return own, err
}

func (v teamView) Paused(ctx context.Context) (bool, error) { return v.engine.Store.Paused(ctx) }
