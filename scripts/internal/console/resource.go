package console

import (
	"net/http"
	"slices"
	"sync"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

type resourceView struct {
	Address resource.Address
	// Detail is nil for a resource that is gone, and Gone then has its last outcome.
	Detail        *apiv1.Detail
	Gone          error
	Cluster       string
	Parent        resource.Address
	Members       int
	Attention     *apiv1.Attention
	Spec, Outputs []field
	Graph         *graph
	// Timeline has the newest first, and Earlier counts those that are left out.
	Timeline   []apiv1.Entry
	Earlier    int
	NoTimeline error
}

func (c *Console) resourcePage(r *http.Request, f *frame) error {
	const mostEntries = 30
	v := &resourceView{Address: resource.AddressOf(r.PathValue("kind"), r.PathValue("name"))}
	f.Title, f.Tab, f.View = string(v.Address), "resources", v
	var audit sync.WaitGroup
	audit.Go(func() { v.Timeline, v.NoTimeline = c.API.Audit(r.Context(), v.Address) })
	detail, err := c.API.Get(r.Context(), v.Address)
	audit.Wait()
	slices.Reverse(v.Timeline)
	// A template ends a run in the same words for each cluster that it hears of.
	v.Timeline = slices.CompactFunc(v.Timeline, func(a, b apiv1.Entry) bool {
		return a.What == state.WhatOutcome && b.What == a.What && b.Message == a.Message && b.Generation == a.Generation
	})
	if f.Param("history") != "all" && len(v.Timeline) > mostEntries {
		v.Timeline, v.Earlier = v.Timeline[:mostEntries], len(v.Timeline)-mostEntries
	}
	switch {
	// A refusal, such as that of this very read, does not show that there ever was a resource.
	case failure.IsFinal(err) && slices.ContainsFunc(v.Timeline, func(e apiv1.Entry) bool { return !e.Refused }):
		v.Gone = err
		return nil
	case failure.IsFinal(err):
		return &problem{Code: http.StatusNotFound, Title: "No such resource", Detail: err.Error(), Advice: "Search for it under Resources."}
	case err != nil:
		return err
	}
	v.Detail, v.Spec, v.Outputs = &detail, fieldsOf(detail.Spec, detail.Dependencies()), fieldsOf(detail.Outputs, nil)
	if parent, isMember := detail.Owner.Parent(); isMember {
		v.Parent = parent
	}
	if f.need(true) == nil {
		v.place(f.Fleet)
	}
	return nil
}

// place adds what only the whole fleet can tell.
func (v *resourceView) place(s *snapshot) {
	own := s.byAddress[v.Address]
	if own == nil {
		return
	}
	v.Cluster, v.Graph = own.Cluster, s.graphAround(v.Address)
	// The snapshot may be older than the detail.
	if i := slices.IndexFunc(s.Attention, func(a apiv1.Attention) bool { return slices.Contains(a.Addresses, v.Address) }); i >= 0 && own.Status == v.Detail.Status {
		v.Attention = new(s.Attention[i].About(v.Address))
	}
	for _, r := range s.Resources {
		if parent, _ := r.Owner.Parent(); parent == v.Address {
			v.Members++
		}
	}
}
