package service

import (
	"context"
	"errors"
	"iter"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/principal"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// Caller is who AWS says is calling, and what they say of their request.
type Caller struct{ ARN, Note string }

// session is one call. It answers each operation with the method of its name.
type session struct {
	*Service
	caller Caller
	level  apiv1.Level
	// team is nil unless the caller is held to a team's rules.
	team *team.Team
	// Store hides the engine's, so that no operation can read more than its caller may see.
	Store view
}

// view is what a caller may read of the table.
type view interface {
	Record(ctx context.Context, address resource.Address) (*state.Record, error)
	Read(ctx context.Context, want engine.Want) (engine.Snapshot, error)
	Records(ctx context.Context, prefix string) iter.Seq2[*state.Record, error]
	Scan(ctx context.Context, scan engine.Scan) iter.Seq2[*state.Record, error]
	Connections(ctx context.Context) ([]connection.Connection, error)
	Paused(ctx context.Context) (bool, error)
}

// joinTeam holds the session to its caller's team. Only a team's own function demands one.
func (s *session) joinTeam(ctx context.Context) error {
	teams, err := s.Engine.Store.Teams(ctx)
	if err == nil {
		s.team, err = team.Of(teams, s.caller.ARN)
	}
	switch {
	case s.team != nil:
		s.Store = teamView{s.Engine, s.team}
	case err == nil && s.level == apiv1.Team:
		return team.Denyf("%s has the team policy, but is in no team's rule principals; an administrator can add it with muster team set", principal.Of(s.caller.ARN))
	}
	return err
}

func (s *session) teamName() string {
	if s.team == nil {
		return ""
	}
	return s.team.Name
}

// owner is whose a request is that names a set, or none.
func (s *session) owner(set string) state.Owner { return state.SetOwner(set).In(s.teamName()) }

// requestID keeps a team's ids apart from all others, so that it can neither read nor replace their outcomes.
func (s *session) requestID(id string) string {
	if s.team == nil || id == "" {
		return id
	}
	return s.team.Name + "/" + id
}

func (s *session) origin() state.Origin {
	return state.Origin{Caller: s.caller.ARN, Verified: true, Note: s.caller.Note}
}

func (s *session) entry(what state.What, message string, changes ...events.Difference) state.Entry {
	return state.Entry{At: s.Now(), What: what, Owner: s.owner(""), Origin: s.origin(), Message: message, Changes: changes}.Fitted()
}

// logRefusal is for a call that is turned down whole.
func (s *session) logRefusal(ctx context.Context, operation string, why error) error {
	entry := s.entry(state.WhatRequest, s.Printable(operation+" refused: "+why.Error()))
	entry.Refused = true
	if about, ok := errors.AsType[addressed](why); ok {
		entry.Address = about.address
	}
	return s.Engine.Store.Log(ctx, entry)
}

// addressed is a refusal that belongs in one address's part of the log.
type addressed struct {
	error
	address resource.Address
}

func (a addressed) Unwrap() error { return a.error }

// WhoAmI names the level of the function that was called.
func (s *session) WhoAmI(context.Context, apiv1.None) (apiv1.Identity, error) {
	return apiv1.Identity{Caller: s.caller.ARN, Level: s.level, Team: s.teamName()}, nil
}
