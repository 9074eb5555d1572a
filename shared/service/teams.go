package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/principal"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// SetTeam stores a team's rules, and gives warnings about those that will have no effect.
func (s *session) SetTeam(ctx context.Context, next team.Team) (warnings []string, err error) {
	if err := next.Normalize(s.Reader()); err != nil {
		return nil, failure.Final(err)
	}
	teams, err := s.Engine.Store.Teams(ctx)
	if err != nil {
		return nil, err
	}
	var before team.Rules
	for _, other := range teams {
		switch {
		case other.Name == next.Name:
			before = other.Rules
		case strings.EqualFold(other.Name, next.Name):
			return nil, refusal("there is a team %s already; write its name in that case, or pick another", other.Name)
		case principal.Overlap(other.Principals, next.Principals):
			warnings = append(warnings, fmt.Sprintf("Its principals overlap with those of team %s, and a caller who matches both is refused.", other.Name))
		}
	}
	connections, err := s.Store.Connections(ctx)
	if err != nil {
		return nil, err
	}
	entry := s.entry(state.WhatTeam, "team "+next.Name+" set", rulesChanges(before, next.Rules)...)
	entry.Owner = entry.Owner.In(next.Name)
	return append(warnings, s.idleRules(next, connections)...), s.Config.PutTeam(ctx, next, entry)
}

func rulesChanges(before, after team.Rules) []events.Difference {
	changes := diff.Between(before, after)
	// An empty map has no field that could differ, and allows the most.
	if isAll := func(r team.Rules) bool { return r.Clusters != nil && len(r.Clusters) == 0 }; isAll(before) != isAll(after) {
		changes = append(changes, diff.Of("clusters", after.Clusters, before.Clusters))
	}
	return changes
}

func (s *session) idleRules(t team.Team, connections []connection.Connection) (warnings []string) {
	for _, name := range t.Kinds {
		switch kind, _ := s.Kinds.Kind(name); kind.Teams {
		case resource.NotForTeams:
			warnings = append(warnings, name+" reaches beyond a team's own projects, so the team is refused it all the same.")
		case resource.TeamsLookUp:
			warnings = append(warnings, "The team can look "+name+" up, and never write it.")
		case resource.TeamsWrite:
		}
	}
	for _, name := range t.Connections {
		if !slices.ContainsFunc(connections, func(c connection.Connection) bool { return c.Name == name || string(c.Key()) == name }) {
			warnings = append(warnings, "There is no connection "+name+" yet.")
		}
	}
	for _, pattern := range t.Principals {
		if account := strings.Split(pattern, ":")[4]; account != "*" && account != s.Deployment.Account {
			warnings = append(warnings, pattern+" is of another account, and only callers of Muster's own are served.")
		}
	}
	if t.Clusters == nil {
		warnings = append(warnings, "It has no rule clusters, so it may use none; clusters: {} allows all but Rancher's own.")
	}
	return warnings
}

// ListTeams gives every team's rules.
func (s *session) ListTeams(ctx context.Context, _ apiv1.None) ([]team.Team, error) {
	return s.Engine.Store.Teams(ctx)
}

// RemoveTeam leaves the team's resources and secrets as they are.
func (s *session) RemoveTeam(ctx context.Context, name string) (out apiv1.TeamRemoved, err error) {
	rules, err := s.existingTeam(ctx, name)
	if err != nil {
		return out, err
	}
	for r, err := range s.Store.Records(ctx, "") {
		if err != nil {
			return out, err
		}
		if r.Owner.Team() == name {
			out.Left++
		}
	}
	entry := s.entry(state.WhatTeam, fmt.Sprintf("team %s removed, leaving %s", name, count(out.Left, "resource")), rulesChanges(rules.Rules, team.Rules{})...)
	entry.Owner = entry.Owner.In(name)
	return out, s.Config.DeleteTeam(ctx, name, entry)
}

func (s *session) existingTeam(ctx context.Context, name string) (*team.Team, error) {
	if err := resource.CheckName(name); err != nil {
		return nil, failure.Final(err)
	}
	rules, err := s.Engine.Store.Team(ctx, name)
	if rules == nil && err == nil {
		err = refusal("there is no team %s; muster team list shows what exists", name)
	}
	return rules, err
}

func (s *session) checkTransfer(ctx context.Context, req apiv1.SubmitRequest) error {
	if s.team != nil {
		return s.team.Never("transfer resources", "it cannot choose what it or another team owns")
	}
	if req.Team == "" {
		return nil
	}
	for _, address := range req.Addresses {
		if kind, _ := s.Kinds.Kind(address.Kind()); kind.Teams != resource.TeamsWrite {
			return refusal("no team can own %s, as it reaches beyond a team's own projects; nothing was transferred", address)
		}
	}
	_, err := s.existingTeam(ctx, req.Team)
	return err
}
