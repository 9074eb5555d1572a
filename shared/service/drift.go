package service

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Drift sweeps now. A team's sweep keeps to its own resources.
func (s *session) Drift(ctx context.Context, req apiv1.SweepRequest) (apiv1.SweepReport, error) {
	req.Team, req.Whole = s.teamName(), true
	// Any other sweep does only what the schedule would.
	if req.AllowRepairs && len(req.Rest) == 0 {
		if err := s.Engine.Store.Log(ctx, s.entry(state.WhatApproval, "drift requested, allowing repairs of any share of a connection")); err != nil {
			return apiv1.SweepReport{}, err
		}
	}
	return s.Functions.Sweep(ctx, req)
}

// Inventory says which kinds to list on which connections, to find what nobody declared. An
// AWS connection counts only for the kinds that are in use on it, as most have other uses.
func (s *session) Inventory(ctx context.Context, _ apiv1.None) (apiv1.Stocktaking, error) {
	out := apiv1.Stocktaking{Twins: map[string][]string{}}
	inUse := map[connection.Key][]string{}
	for r, err := range s.Store.Records(ctx, "") {
		if err != nil {
			return out, err
		}
		kind, _ := s.Kinds.Kind(r.Document.Kind)
		if !slices.Contains(inUse[r.Via], kind.Name) {
			inUse[r.Via] = append(inUse[r.Via], kind.Name)
		}
		var id string
		if value, _ := resource.Output(r.Outputs, kind.Twin.Output); kind.Twin.Kind != "" && !r.Document.ReadOnly && json.Unmarshal(value, &id) == nil {
			out.Twins[kind.Twin.Kind] = append(out.Twins[kind.Twin.Kind], id)
		}
	}
	connections, err := s.Store.Connections(ctx)
	for _, name := range s.Kinds.Names() {
		kind, _ := s.Kinds.Kind(name)
		for _, c := range connections {
			switch {
			case !kind.Inventoried, c.System != kind.ConnectionSystem, c.AllowsKind(name) != nil:
			case c.System == connection.AWS && !slices.Contains(inUse[c.Key()], name):
			case s.team != nil && s.team.CheckKind(kind, c.Name, resource.TeamsWrite) != nil:
			default:
				out.Searches = append(out.Searches, apiv1.FindRequest{Kind: name, Connection: c.Name, Partial: true})
			}
		}
	}
	return out, err
}
