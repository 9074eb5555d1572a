package service

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// PauseAll pauses or resumes the whole deployment.
func (s *session) PauseAll(ctx context.Context, req apiv1.PauseRequest) (out apiv1.Paused, err error) {
	verb := state.VerbResume
	if req.Paused {
		verb = state.VerbPause
	}
	if err := s.Config.SetPaused(ctx, req.Paused, s.entry(state.WhatRequest, string(verb)+" requested for the whole deployment")); err != nil || req.Paused {
		return out, err
	}
	if err := s.Functions.Janitor(ctx); err != nil {
		out.Delayed = s.Printable(err.Error())
	}
	return out, nil
}

// Examine checks the table, and each connection's reach and rights.
func (s *session) Examine(ctx context.Context, _ apiv1.None) (health apiv1.Health, err error) {
	connections, err := s.Store.Connections(ctx)
	if err != nil {
		return health, err
	}
	paused, err := s.Store.Paused(ctx)
	if paused {
		err = errors.New("all of Muster is paused; go on with: muster resume")
	}
	health.Table = []apiv1.Check{apiv1.Checked("table "+s.Deployment.Prefix, "readable, and Muster is not paused", err)}
	for r, err := range s.Store.Records(ctx, "") {
		if err != nil {
			health.Table = append(health.Table, apiv1.Checked("resources", "", err))
		} else if r.Unreadable() {
			health.Table = append(health.Table, apiv1.Checked("resource "+string(r.Address()), "", errors.New(r.Message())))
		}
	}
	checks := make([][]apiv1.Check, len(connections))
	err = engine.InParallel(connections, func(i int, c connection.Connection) error {
		checks[i] = s.checkConnection(ctx, c)
		return nil
	})
	health.Connections = slices.Concat(checks...)
	return health, err
}

// checkConnection asks each system that may use the connection.
func (s *session) checkConnection(ctx context.Context, c connection.Connection) (checks []apiv1.Check) {
	subject := "connection " + string(c.Key())
	for _, system := range catalog.Workflows() {
		allowed := len(c.Kinds) == 0 || slices.ContainsFunc(c.Kinds, func(kind string) bool { return resource.Address(kind).Workflow() == system.Name })
		if system.ConnectionSystem != c.System || !allowed {
			continue
		}
		out, err := s.inspect(ctx, system.Name, apiv1.Inspection{Check: c.Key()})
		if err != nil {
			checks = append(checks, apiv1.Checked(subject, "", err))
		}
		for _, check := range out.Checks {
			checks = append(checks, apiv1.Check{Subject: subject, Check: check})
		}
	}
	return checks
}
