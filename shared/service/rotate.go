package service

import (
	"context"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func (s *session) isRotatable(r *state.Record) bool {
	kind, _ := s.Kinds.Kind(r.Document.Kind)
	return kind.Rotatable != nil && !r.Deleting && !r.Document.ReadOnly && !s.isForeign(r) && kind.Rotatable(r.Document)
}

// toRotate refuses an address whose credentials are not Muster's, as its sender would believe them replaced.
func (s *session) toRotate(ctx context.Context, req apiv1.SubmitRequest) (addresses []resource.Address, err error) {
	if req.Kind == "" {
		stored, err := s.read(ctx, req.Addresses)
		for _, address := range req.Addresses {
			if r := stored[address]; r.Live() && !s.isRotatable(r) {
				return nil, refusal("Muster makes no credentials for %s, so nothing was rotated; replace a secret of your own with muster secret set, or give an HSM cluster spec.activation", address)
			}
		}
		return req.Addresses, err
	}
	kind, err := s.Reader().FindKind(req.Kind)
	if err != nil {
		return nil, failure.Final(err)
	}
	for r, err := range s.Store.Records(ctx, kind.Name+"/") {
		if err != nil {
			return nil, err
		}
		if s.isRotatable(r) {
			addresses = append(addresses, r.Address())
		}
	}
	if len(addresses) == 0 {
		return nil, refusal("Muster makes credentials for no %s, so nothing was rotated", kind.Name)
	}
	return addresses, nil
}
