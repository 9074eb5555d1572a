package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

// Plan is a saved plan, with its changes folded as a pull request's comment has them.
type Plan struct {
	Summary, Command string
	SavedAt          time.Time
	Planned          []apiv1.Planned
	Changes          []Change
}

// Change is resources of one kind that change in the same fields.
type Change struct {
	// Verb is such as create or update.
	Verb, Kind string
	Names      []string
	Lines      []Line
	// Each has a line for each resource, with the values that differ too widely for Lines.
	Each []string
}

// Line is a line of a diff. One with no Sign is a remark.
type Line struct{ Sign, Text string }

type planView struct {
	Plan
	Consequences []caused
	// Changed lists the resources that have had a request since the plan was saved.
	Changed []resource.Address
}

// caused is one consequence, with all the resources that have it.
type caused struct {
	events.Consequence
	By []resource.Address
}

func (c *Console) planPage(_ *http.Request, f *frame) error {
	if f.Title = "Plan"; c.Plan == nil {
		return nil
	}
	plan, err := c.Plan()
	if err != nil {
		return &problem{Code: http.StatusNotFound, Title: "The saved plan cannot be read", Detail: err.Error(), Advice: "Save it again under the same name, and it shows here."}
	}
	v, places := &planView{Plan: plan}, map[[2]string]int{}
	for _, p := range plan.Planned {
		for _, one := range p.Consequences {
			key := [2]string{one.Name, one.Message}
			if at, seen := places[key]; !seen || v.Consequences[at].Held != one.Held {
				places[key], v.Consequences = len(v.Consequences), append(v.Consequences, caused{Consequence: one})
			}
			v.Consequences[places[key]].By = append(v.Consequences[places[key]].By, p.Address)
		}
		if f.need(true) == nil && p.MovedFrom == "" && hasChanged(p, f.Fleet.byAddress[p.Address]) {
			v.Changed = append(v.Changed, p.Address)
		}
	}
	rank := map[bool]int{false: 1}
	slices.SortStableFunc(v.Consequences, func(a, b caused) int { return rank[a.Held] - rank[b.Held] })
	f.View = v
	return nil
}

func hasChanged(p apiv1.Planned, now *apiv1.Summary) bool {
	if now == nil {
		return !p.Storage.New && p.Review.Generation > 0
	}
	return now.Generation != p.Review.Generation
}
