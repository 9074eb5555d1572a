package service

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// A page keeps well inside Lambda's 6 MB, and its function's memory.
const (
	largestPage = 3 << 20
	longestPage = 2500
)

// Get shows a resource that must be there.
func (s *session) Get(ctx context.Context, req apiv1.GetRequest) (apiv1.Detail, error) {
	if err := s.checkAddresses(req.Address); err != nil {
		return apiv1.Detail{}, err
	}
	r, err := s.Store.Record(ctx, req.Address)
	if err != nil {
		return apiv1.Detail{}, err
	}
	if !r.Live() {
		return apiv1.Detail{}, s.absent(req.Address, r)
	}
	return s.hide(s.detailOf(r)), nil
}

// absent repeats a tombstone's last words, which name an object that was retained.
func (s *session) absent(address resource.Address, tombstone *state.Record) error {
	switch {
	case tombstone != nil && tombstone.Generation > 0:
		return refusal("there is no resource %s any more; after a request at %s: %s", address, tombstone.RequestedAt.Format(time.RFC3339), tombstone.Message())
	case s.team != nil:
		return addressed{team.Denyf("there is no resource %s that team %s may see: a team has only its own, and sees the clusters that its rule clusters allows; "+
			"muster list shows them, and an applier can hand one over with muster transfer", address, s.team.Name), address}
	}
	return addressed{refusal("there is no resource %s; muster list shows what exists", address), address}
}

func (s *session) isForeign(r *state.Record) bool {
	return s.team != nil && r.Owner.Team() != s.team.Name
}

// List gives a page of resources without their hidden values.
func (s *session) List(ctx context.Context, req apiv1.ListRequest) (apiv1.Page, error) {
	page, err := s.Export(ctx, req)
	for i, detail := range page.Resources {
		page.Resources[i] = s.hide(detail)
	}
	return page, err
}

// Export gives a page of resources as they are stored.
func (s *session) Export(ctx context.Context, req apiv1.ListRequest) (page apiv1.Page, err error) {
	if page.AllPaused, err = s.Store.Paused(ctx); err != nil {
		return page, err
	}
	hasLabels, err := s.labelFilter(ctx, req.Labels)
	if err != nil {
		return page, err
	}
	size := 0
	for r, err := range s.Store.Scan(ctx, engine.Scan{Prefix: req.Prefix, After: req.After}) {
		if err != nil {
			return page, err
		}
		if !selects(req, r) || !hasLabels(r) {
			continue
		}
		detail := s.detailOf(r)
		page.Resources = append(page.Resources, detail)
		size += len(detail.Spec) + len(detail.Outputs) + len(detail.Message) + len(detail.Warning) + len(encode.JSON(detail.Drift))
		if size > largestPage || len(page.Resources) == longestPage {
			page.Next = r.Address()
			break
		}
	}
	return page, nil
}

func selects(req apiv1.ListRequest, r *state.Record) bool {
	return (len(req.Statuses) == 0 || slices.Contains(req.Statuses, r.Status())) &&
		(req.Connection == "" || req.Connection == r.Document.Connection || req.Connection == string(r.Via)) &&
		ownedAs(r.Owner, req.Set, req.Team) &&
		(!req.Troubled || r.Status() != state.Ready || len(r.Drift) > 0)
}

func (s *session) labelFilter(ctx context.Context, wanted resource.Selector) (func(*state.Record) bool, error) {
	if len(wanted) == 0 {
		return func(*state.Record) bool { return true }, nil
	}
	records, err := s.registrations(ctx, 0)
	atlas := fleet.NewAtlas(s.Kinds, records)
	return func(r *state.Record) bool { return wanted.Matches(atlas.LabelsOf(r)) }, err
}

func (s *session) detailOf(r *state.Record) apiv1.Detail {
	return apiv1.Detail{
		Resource: apiv1.Resource{
			Document: r.Document, Status: r.Status(), Message: r.Message(), Generation: r.Generation, Outputs: r.Outputs, Drift: r.Drift,
			Unchecked: r.Unchecked, Warning: r.Warning(), WaitingOn: r.WaitingOn(), Owner: r.Owner, Paused: r.Paused,
		},
		ID: r.Remote.ID, Deleting: r.Deleting, Busy: r.Busy(), Unreadable: r.Unreadable(), Held: r.Held(), Foreign: s.isForeign(r),
	}
}

func (s *session) hide(detail apiv1.Detail) apiv1.Detail {
	detail.Document, detail.Hidden = resource.HidePaths(s.Kinds, detail.Document)
	return detail
}
