package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/plan"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/team"
)

// mostPlannedJoins bounds the new members that a template's plan tries out. They are much alike.
const mostPlannedJoins = 200

// plan asks the members' kinds what their changes would do, which only they can tell. An enrollment
// sums up its newcomers itself, and nothing follows from a change to a cluster in Rancher.
func (m Members) plan(ctx context.Context, r *Roster) (plans []apiv1.Planned, err error) {
	requests, isTemplate := map[string]apiv1.PlanRequest{}, r.Address.Kind() == resource.Template
	var joining []resource.Address
	for _, c := range slices.Concat(r.Changes, r.Later) {
		if c.Move == Joins && isTemplate && len(joining) < mostPlannedJoins {
			joining = append(joining, c.Address())
		}
	}
	tombstones, err := m.Read(ctx, joining...)
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Concat(r.Changes, r.Later) {
		system := c.Address().System()
		request := requests[system]
		switch {
		case c.Kind == RancherCluster, c.Stored.Kind != "" && c.Stored.Owner != r.Owner():
			continue
		case tombstones[c.Address()] != nil && r.resumes(tombstones[c.Address()]) && tombstones[c.Address()].Remote.ID != "":
			continue
		case c.Move == Changes, c.Move == Joins && slices.Contains(joining, c.Address()):
			request.Documents = append(request.Documents, c.Document)
		case c.Move == Leaves && !c.Gone:
			request.Deletes = append(request.Deletes, c.Address())
		default:
			continue
		}
		requests[system] = request
	}
	for _, system := range slices.Sorted(maps.Keys(requests)) {
		request := requests[system]
		request.Owner, request.AllowOnce = r.Owner(), slices.Concat(r.Allow, r.AllowOnce)
		some, err := plan.Make(ctx, engine.NewRunner(system, m.engine, m.system(system)), request)
		if err != nil {
			return nil, err
		}
		plans = append(plans, some...)
	}
	// Where only some are denied, the cause is their cluster's, and holds up no other.
	for _, alike := range engine.GroupBy(plans, func(p apiv1.Planned) string { return r.subjectOf(p.Address) }) {
		if !r.Deleting && !slices.ContainsFunc(alike, func(p apiv1.Planned) bool { return !p.Denied }) {
			return nil, team.Denyf("%s: %s", alike[0].Address, alike[0].Message)
		}
	}
	return plans, nil
}

// subjectOf is what a plan shows a member under: for a template's, the resource that it is made from.
func (r *Roster) subjectOf(address resource.Address) string {
	if r.subjects == nil {
		r.subjects = map[resource.Address]string{}
		for _, c := range slices.Concat(r.Changes, r.Later) {
			if r.Address.Kind() == resource.Template {
				r.subjects[c.Address()] = strings.TrimSuffix(string(c.Address()), "."+c.Membership.Cluster)
			}
		}
	}
	return cmp.Or(r.subjects[address], string(address))
}

// foresee gives a plan the consequences of the members' own runs. In a run
// each is weighed by its member, so one that is held stops no other.
func (r *Roster) foresee(plans []apiv1.Planned) []provider.Consequence {
	type caused struct {
		events.Consequence
		by resource.Address
	}
	var found []caused
	add := func(by resource.Address, consequences []events.Consequence) {
		for _, c := range consequences {
			found = append(found, caused{c, by})
		}
	}
	for _, planned := range plans {
		add(planned.Address, planned.Consequences)
		if planned.Error != "" {
			r.Problem("NotPlanned:"+string(planned.Address), "%s could not be planned: %s", planned.Address, planned.Error)
		} else if planned.Change == provider.ChangeRefuse {
			r.Problem("Refused:"+string(planned.Address), "%s: %s", planned.Address, planned.Message)
		}
	}
	for _, m := range r.held {
		add(m.Address(), m.Held)
	}
	for _, c := range r.Changes {
		if c.Move == Retried {
			add(c.Address(), c.Stored.Held)
		}
	}
	all := r.Foreseen
	// One with an id is approved by it, and so stands alone.
	for _, alike := range engine.GroupBy(found, func(c caused) [3]string {
		if c.ID != "" {
			return [3]string{string(c.by), c.ID, c.Message}
		}
		return [3]string{r.subjectOf(c.by), c.Name}
	}) {
		for _, c := range alike {
			if c.by != alike[0].by {
				all[len(all)-1].Message += fmt.Sprintf("; and the like in %d more", len(engine.GroupBy(alike, func(c caused) resource.Address { return c.by }))-1)
				break
			}
			c.Message = fmt.Sprintf("%s: %s", c.by, c.Message)
			all = append(all, provider.Foreseen(c.Consequence))
		}
	}
	return all
}

// differences lists for a plan each member that comes or goes, and each field that changes.
func (r *Roster) differences() (all []events.Difference) {
	changes := slices.DeleteFunc(slices.Concat(r.Changes, r.Later), func(c Change) bool { return c.Move == Noted && c.Stored.Owner == r.Owner() })
	if r.Address.Kind() == resource.Template {
		all = r.folded(changes)
		changes = nil
	}
	for _, c := range changes {
		address := string(c.Address())
		switch c.Move {
		case Joins:
			all = append(all, diff.Of(address, c.Cluster+" joins", nil))
		case Adopted:
			all = append(all, diff.Of(address, c.Cluster+" is adopted", c.Import))
		case Leaves:
			all = append(all, diff.Of(address, nil, c.Cluster+" leaves, as "+c.Why))
		case Released:
			all = append(all, diff.Of(address, "released, as "+c.Why, c.Cluster))
		case Retried:
			all = append(all, diff.Of(address, "as declared", "held"))
		case Changes, Noted:
			if c.Stored.Owner != r.Owner() {
				all = append(all, diff.Of(address+".owner", r.Owner(), c.Stored.Owner))
			}
			before := diff.Tree(c.Stored.Document)
			for _, d := range diff.Report(diff.Compare(diff.Tree(c.Document), before, diff.Paths(before))) {
				d.Path = address + "." + d.Path
				all = append(all, d)
			}
		}
	}
	for _, m := range r.held {
		all = append(all, diff.Of(string(m.Address()), "as declared", "held"))
	}
	return all
}

// folded gives a line for each resource of a template, with the clusters that it reaches. The
// fields are shown once, by the plan of the template's own document.
func (r *Roster) folded(changes []Change) (all []events.Difference) {
	for _, alike := range engine.GroupBy(changes, func(c Change) [3]string { return [3]string{r.subjectOf(c.Address()), string(c.Move), c.Why} }) {
		var clusters []string
		for _, c := range alike {
			clusters = append(clusters, c.Cluster)
		}
		first, where := alike[0], Count(len(clusters), "cluster")+": "+Some(clusters)
		switch subject := r.subjectOf(first.Address()); first.Move {
		case Joins:
			if from := first.MovedFrom; from != "" {
				where += ", or moves there from " + strings.TrimSuffix(string(from), "."+first.Membership.Cluster)
			}
			all = append(all, diff.Of(subject, "joins "+where, nil))
		case Leaves:
			all = append(all, diff.Of(subject, nil, fmt.Sprintf("leaves, as %s, %s", first.Why, where)))
		case Released:
			all = append(all, diff.Of(subject, nil, fmt.Sprintf("is released, as %s, in %s", first.Why, where)))
		default:
			all = append(all, diff.Of(subject, "changes in "+where, "changes in "+where))
		}
	}
	return all
}
