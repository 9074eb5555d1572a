package service

import (
	"context"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// ReleaseAll goes in two rounds. A delete that waits for its dependants would otherwise go
// ahead when they are released, and an enrollment would make its members again.
func (s *session) ReleaseAll(ctx context.Context, req apiv1.ReleaseAllRequest) (out apiv1.Released, err error) {
	o, err := s.newOrders(req.Tracking)
	if err != nil {
		return out, err
	}
	first, rest, err := s.toRelease(ctx, req)
	if err != nil {
		return out, err
	}
	if out.Last = len(first) == 0; out.Last {
		first = rest
	}
	for _, address := range first {
		request := o.request(state.VerbRelease, address)
		request.Force = true
		o.add(apiv1.Sent(address), request)
	}
	out.Results, err = o.send(ctx)
	return out, err
}

// toRelease refuses the whole if, with neither a set nor force, any of it has another owner.
func (s *session) toRelease(ctx context.Context, req apiv1.ReleaseAllRequest) (first, rest []resource.Address, err error) {
	parents := map[resource.Address]state.Owner{}
	for r, err := range s.Store.Records(ctx, "") {
		if err != nil {
			return nil, nil, err
		}
		owner, err := s.ownerBehind(ctx, r, parents)
		switch kind, _ := s.Kinds.Kind(r.Document.Kind); {
		case err != nil:
			return nil, nil, err
		case s.isForeign(r), req.Set != "" && owner != s.owner(req.Set):
		case owner != s.owner(req.Set) && !req.Force:
			return nil, nil, refusal("%s belongs to %s, so nothing was released; release one set's resources with --set NAME, or everyone's with --force", r.Address(), owner)
		case r.Deleting || len(kind.Members) > 0:
			first = append(first, r.Address())
		default:
			rest = append(rest, r.Address())
		}
	}
	return first, rest, nil
}

// ownerBehind gives a member its enrollment's owner, which a tombstone keeps.
func (s *session) ownerBehind(ctx context.Context, r *state.Record, parents map[resource.Address]state.Owner) (state.Owner, error) {
	address, isMember := r.Owner.Parent()
	if !isMember {
		return r.Owner, nil
	}
	if _, known := parents[address]; !known {
		parent, err := s.Store.Record(ctx, address)
		if err != nil || parent == nil {
			return r.Owner, err
		}
		parents[address] = parent.Owner
	}
	return parents[address], nil
}
