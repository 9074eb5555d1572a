package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/principal"
	"github.com/muster/muster/shared/state"
)

// auditTime bounds one call that finds few of the entries that it reads.
const auditTime = 20 * time.Second

// auditPage is a page while it is being filled.
type auditPage struct {
	*session
	apiv1.AuditPage
	request apiv1.AuditRequest
	since   time.Time
	size    int
}

// Audit gives a page of the log. A team sees the entries of its own resources and requests.
func (s *session) Audit(ctx context.Context, req apiv1.AuditRequest) (apiv1.AuditPage, error) {
	began, p := time.Now(), &auditPage{session: s, request: req}
	if req.Within > 0 {
		p.since = s.Now().Add(-req.Within)
	}
	if p.Rest = req.Rest; len(p.Rest) == 0 {
		p.Rest = []apiv1.AuditSpan{{Address: req.Address}}
		if err := p.addUnlogged(ctx); err != nil {
			return p.AuditPage, err
		}
	}
	for i := 0; i < len(p.Rest); i++ { //nolint:intrange // An entry of a move adds a span.
		span := p.Rest[i]
		if span.Done {
			continue
		}
		for logged, err := range s.Engine.Store.Audit(ctx, engine.AuditQuery{Address: span.Address, Since: p.since, After: span.After}) {
			if err != nil {
				return p.AuditPage, err
			}
			if logged.Expires.After(s.Now()) {
				p.add(logged.Entries, span.Until)
			}
			if p.Rest[i].After = logged.Key; p.size > largestPage || time.Since(began) > auditTime {
				return p.AuditPage, nil
			}
		}
		p.Rest[i].Done = true
	}
	p.Rest = nil
	return p.AuditPage, nil
}

// addUnlogged adds the history that an earlier release kept in the record, until its next write moves that to the log.
func (p *auditPage) addUnlogged(ctx context.Context) error {
	if p.request.Address == "" {
		return nil
	}
	if err := p.checkAddresses(p.request.Address); err != nil {
		return err
	}
	r, err := p.Store.Record(ctx, p.request.Address)
	if r != nil {
		p.add(r.Entries(), time.Time{})
	}
	return err
}

func (p *auditPage) add(entries []state.Entry, until time.Time) {
	for _, e := range entries {
		if p.team != nil && e.Owner.Team() != p.team.Name || !until.IsZero() && e.At.After(until) {
			continue
		}
		known := func(span apiv1.AuditSpan) bool { return span.Address == e.MovedFrom }
		if e.MovedFrom != "" && p.request.Address != "" && !slices.ContainsFunc(p.Rest, known) {
			p.Rest = append(p.Rest, apiv1.AuditSpan{Address: e.MovedFrom, Until: e.At})
		}
		if !p.selects(e) {
			continue
		}
		shown := apiv1.Entry{
			At: e.At, Address: e.Address, What: e.What, Caller: e.Caller, Verified: e.Verified, Note: e.Note, Changes: append([]events.Difference{}, e.Changes...),
			Message: e.Message, Refused: e.Refused, Generation: e.Generation, Connection: e.Via, Set: e.Owner.Set(), Team: e.Owner.Team(),
		}
		p.Entries, p.size = append(p.Entries, shown), p.size+len(encode.JSON(shown))
	}
}

func (p *auditPage) selects(e state.Entry) bool {
	req := p.request
	return !e.At.Before(p.since) && ownedAs(e.Owner, req.Set, req.Team) && (req.Caller == "" || isCaller(req.Caller, e.Origin))
}

// isCaller takes a caller as entries name it, a role's or a user's pattern, or that of the name alone.
func isCaller(wanted string, o state.Origin) bool {
	patterns := []string{wanted}
	if !strings.HasPrefix(wanted, "arn:") {
		patterns = []string{"arn:*:iam::*:*/" + wanted}
	}
	return wanted == o.Caller || o.Verified && principal.Of(wanted) == wanted && principal.Matches(patterns, o.Caller)
}

// ownedAs applies --set and --team, of which either may be empty.
func ownedAs(owner state.Owner, set, team string) bool {
	return (set == "" || set == owner.Set()) && (team == "" || team == owner.Team())
}
