package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"path"
	"slices"
	"time"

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
	used := usage{workflows: map[[2]string]bool{}}
	for r, err := range s.Store.Records(ctx, "") {
		if err != nil {
			health.Table = append(health.Table, apiv1.Checked("resources", "", err))
		} else if r.Unreadable() {
			health.Table = append(health.Table, apiv1.Checked("resource "+string(r.Address()), "", errors.New(r.Message())))
		} else {
			used.add(r)
		}
	}
	checks := make([][]apiv1.Check, len(connections))
	err = engine.InParallel(connections, func(i int, c connection.Connection) (err error) {
		if checks[i], err = s.checkConnection(ctx, c, used); used.enrolls(c) {
			checks[i] = append(checks[i], s.checkEvents(ctx, c))
		}
		return err
	})
	health.Connections = slices.Concat(checks...)
	return health, err
}

// usage is what the connections are used for.
type usage struct {
	// workflows has a connection's key and a workflow's name for each that it serves.
	workflows map[[2]string]bool
	// enrolled holds the names and patterns of the AWS connections that enrollments cover.
	enrolled []string
}

func (u *usage) add(r *state.Record) {
	u.workflows[[2]string{string(r.Via), r.Address().Workflow()}] = true
	if r.Document.Kind == resource.EKSEnrollment {
		spec := struct{ Connections []string }{[]string{r.Document.Connection}}
		_ = json.Unmarshal(r.Document.Spec, &spec) // a reference names no connection
		u.enrolled = append(u.enrolled, spec.Connections...)
	}
}

func (u *usage) enrolls(c connection.Connection) bool {
	return c.System == connection.AWS && slices.ContainsFunc(u.enrolled, func(pattern string) bool {
		matches, _ := path.Match(pattern, c.Name)
		return matches
	})
}

// checkConnection asks each system that may use the connection. An AWS connection that lists no kinds need
// not serve them all: a failure is only a warning if nothing needs that system, and the connection is sound.
func (s *session) checkConnection(ctx context.Context, c connection.Connection, used usage) (checks []apiv1.Check, err error) {
	subject, sound := "connection "+string(c.Key()), c.RoleARN == ""
	var unneeded []int
	for _, system := range catalog.Workflows() {
		allowed := len(c.Kinds) == 0 || slices.ContainsFunc(c.Kinds, func(kind string) bool { return resource.Address(kind).Workflow() == system.Name })
		if system.ConnectionSystem != c.System || !allowed {
			continue
		}
		out, err := s.inspect(ctx, system.Name, apiv1.Inspection{Check: c.Key()})
		if errors.Is(err, failure.ErrWaking) {
			return nil, err
		} else if err != nil {
			out.Checks = []provider.Check{{Message: err.Error()}}
		}
		needed := c.System != connection.AWS || len(c.Kinds) > 0 || used.workflows[[2]string{string(c.Key()), system.Name}] ||
			system.Name == resource.FleetWorkflow && used.enrolls(c)
		for _, check := range out.Checks {
			if sound = sound || check.OK; !check.OK && !needed {
				unneeded = append(unneeded, len(checks))
			}
			checks = append(checks, apiv1.Check{Subject: subject, Check: check})
		}
	}
	for _, i := range unneeded {
		if sound {
			checks[i] = apiv1.Warned(subject, "no resource needs this yet, and it would fail: %s", checks[i].Message)
		}
	}
	return checks, nil
}

// checkEvents only warns, as sweeps make up for events.
func (s *session) checkEvents(ctx context.Context, c connection.Connection) apiv1.Check {
	subject := "events of " + string(c.Key())
	last, err := s.Config.LastHeard(ctx, c.Place(s.Deployment.Account, s.Deployment.Region))
	if err != nil || !last.IsZero() {
		return apiv1.Checked(subject, "one from EKS arrived on "+last.UTC().Format(time.DateOnly), err)
	}
	remedy := "deploy infra/member-events.json there, and admit the account with memberAccounts or memberOrganization"
	if c.RoleARN == "" && cmp.Or(c.Region, s.Deployment.Region) == s.Deployment.Region {
		remedy = "see that a CloudTrail trail records management events"
	}
	return apiv1.Warned(subject, "none from EKS has arrived, so clusters join only at a sweep. Tag a cluster there to try; if none comes, %s", remedy)
}
