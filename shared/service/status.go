package service

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// smallFleet is how many resources are read whole in about the time that a part would take.
const smallFleet = 200

// Status sums up all that the caller may see. Of the records it holds only the registrations at once.
func (s *session) Status(ctx context.Context, req apiv1.StatusRequest) (apiv1.Overview, error) {
	o := overview{session: s, needs: map[sameCause]int{}, Overview: apiv1.Overview{
		Clusters: []apiv1.Cluster{}, HSMs: []apiv1.HSM{}, Attention: []apiv1.Attention{}, Expiring: []apiv1.Expiry{},
		Totals: apiv1.Totals{ByStatus: map[state.Status]int{}},
	}}
	if req.First < 0 || req.First > smallFleet {
		return o.Overview, refusal("first: must be from 0 to %d", smallFleet)
	}
	var err error
	if o.AllPaused, err = s.Store.Paused(ctx); err != nil {
		return o.Overview, err
	}
	if req.First > 0 {
		// Not through a team's view, which would read on to the end in search of its own.
		probe, err := collect(s.Engine.Store.Scan(ctx, engine.Scan{Limit: smallFleet}))
		if err != nil {
			return o.Overview, err
		}
		o.Partial = len(probe) == smallFleet
	}
	if o.Partial {
		err = o.addFirst(ctx, req.First)
	} else {
		err = o.addAll(ctx)
	}
	if o.finish(); !req.Resources {
		o.Resources = nil
	}
	return o.Overview, err
}

func collect(records iter.Seq2[*state.Record, error]) (all []*state.Record, err error) {
	for r, err := range records {
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

// registrations reads up to limit of each kind, or all of them if that is zero.
func (s *session) registrations(ctx context.Context, limit int) ([]*state.Record, error) {
	kinds := state.RegistrationKinds()
	found := make([][]*state.Record, len(kinds))
	err := engine.InParallel(kinds, func(i int, kind string) (err error) {
		found[i], err = collect(s.Store.Scan(ctx, engine.Scan{Prefix: kind + "/", Limit: limit}))
		return err
	})
	return slices.Concat(found...), err
}

// overview is an answer while it is being filled.
type overview struct {
	*session
	apiv1.Overview
	atlas *fleet.Atlas
	// rows and needs give places in Clusters and in Attention.
	rows       map[*fleet.Cluster]int
	needs      map[sameCause]int
	registered map[resource.Address]*state.Record
}

func (o *overview) addAll(ctx context.Context) error {
	registrations, err := o.registrations(ctx, 0)
	if err != nil {
		return err
	}
	o.addClusters(registrations, len(registrations))
	for r, err := range o.Store.Scan(ctx, engine.Scan{}) {
		if err != nil {
			return err
		}
		o.add(r)
	}
	return nil
}

// addFirst finds members by the addresses that their templates give them, and so needs no list of them.
func (o *overview) addFirst(ctx context.Context, clusters int) error {
	registrations, err := o.registrations(ctx, clusters)
	if err != nil {
		return err
	}
	templates, err := collect(o.Store.Scan(ctx, engine.Scan{Prefix: resource.Template + "/", Limit: smallFleet}))
	if err != nil {
		return err
	}
	o.addClusters(registrations, clusters)
	var members []resource.Address
	for _, template := range templates {
		for _, doc := range template.Document.Resources() {
			for _, c := range o.Clusters {
				members = append(members, fleet.MemberAddress(doc.Address(), c.Name))
			}
		}
	}
	// Expecting absent ones saves a second round of reads for the clusters that a template does not select.
	read, err := o.Store.Read(ctx, engine.Want{Addresses: members[:min(len(members), longestPage)], MayBeNew: true})
	for _, r := range registrations {
		if _, shown := o.rows[o.atlas.ClusterOf(r)]; shown {
			o.add(r)
		}
	}
	for _, r := range read.Records {
		if r.Live() {
			o.add(r)
		}
	}
	return err
}

func (o *overview) addClusters(registrations []*state.Record, most int) {
	o.atlas, o.rows, o.registered = fleet.NewAtlas(o.Kinds, registrations), map[*fleet.Cluster]int{}, map[resource.Address]*state.Record{}
	for _, r := range registrations {
		o.registered[r.Address()] = r
	}
	for i, c := range o.atlas.Clusters[:min(most, len(o.atlas.Clusters))] {
		facts := c.Facts()
		for name, value := range facts {
			if len(resource.PasswordsIn(value)) > 0 {
				facts[name] = resource.Placeholder
			}
		}
		o.rows[c], o.Clusters = i, append(o.Clusters, apiv1.Cluster{
			Name: c.Name, Title: facts[fleet.Name], Account: facts[fleet.Account], Region: facts[fleet.Region], Version: strings.TrimPrefix(facts[fleet.Version], "v"),
			Labels: facts.Under(fleet.Labels), ArgoCD: o.registration(c.In(connection.ArgoCD)), Rancher: o.registration(c.In(connection.Rancher)),
		})
	}
}

func (o *overview) registration(in *fleet.Registration) *apiv1.Registration {
	if in == nil {
		return nil
	}
	r := o.registered[in.Address()]
	down := slices.ContainsFunc(r.Warnings, func(w provider.Condition) bool { return w.Reason == provider.ClusterDown })
	return &apiv1.Registration{Address: r.Address(), Status: r.Status(), Unreachable: in.Down || down}
}

func (o *overview) add(r *state.Record) {
	summary := apiv1.Summary{Address: r.Address(), Status: r.Status(), Owner: r.Owner, Generation: r.Generation, DependsOn: r.Document.Dependencies()}
	if summary.Message = r.Warning(); summary.Status != state.Ready {
		summary.Message = cmp.Or(r.Message(), summary.Message)
	}
	if anchors := r.Member.Anchors; len(anchors) > 0 && o.registered[anchors[0]] != nil && !slices.Contains(summary.DependsOn, anchors[0]) {
		summary.DependsOn = append(summary.DependsOn, anchors[0])
	}
	if i, found := o.rows[o.atlas.ClusterOf(r)]; found {
		row := &o.Clusters[i]
		if summary.Cluster = row.Name; len(r.Drift) > 0 {
			row.Drifted++
		}
		if !r.IsRegistration() {
			if row.Members++; summary.Status == state.Ready {
				row.Ready++
			}
		}
	}
	if r.Address().System() == "cloudhsm" {
		o.HSMs = append(o.HSMs, apiv1.HSM{Address: r.Address(), Status: r.Status(), ID: r.Remote.ID, Details: hsmDetails(r.Outputs)})
	}
	// What another owner's resource needs is not for a team to give.
	if !o.isForeign(r) {
		summary.Need = o.addNeed(r)
		o.Expiring = append(o.Expiring, expiriesOf(r, o.Now())...)
	}
	o.Totals.ByStatus[summary.Status]++
	o.Resources = append(o.Resources, summary)
}

func (o *overview) finish() {
	o.Totals.Clusters, o.Totals.Resources = len(o.Clusters), len(o.Resources)
	slices.SortFunc(o.Resources, func(a, b apiv1.Summary) int { return cmp.Compare(a.Address, b.Address) })
	slices.SortStableFunc(o.Expiring, func(a, b apiv1.Expiry) int { return a.At.Compare(b.At) })
	o.rankNeeds()
}

// hsmDetails takes whichever of these outputs a kind has.
func hsmDetails(outputs json.RawMessage) []string {
	var seen struct {
		ClusterState, ConnectionState, Username, CertificateExpiresAt string
		Hsms                                                          []struct{}
		LatestBackup                                                  struct{ CreatedAt string }
	}
	_ = json.Unmarshal(outputs, &seen) // there may be none yet
	details := []string{}
	add := func(words, value string) {
		if value != "" {
			details = append(details, words+value)
		}
	}
	day := func(at string) string { date, _, _ := strings.Cut(at, "T"); return date }
	if add("", cmp.Or(seen.ClusterState, seen.ConnectionState)); seen.ClusterState != "" {
		add("", count(len(seen.Hsms), "HSM"))
	}
	add("user ", seen.Username)
	add("backed up ", day(seen.LatestBackup.CreatedAt))
	add("certificate until ", day(seen.CertificateExpiresAt))
	return details
}
