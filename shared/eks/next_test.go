package eks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func TestNextOfAnEnrollment(t *testing.T) {
	here, argoCD := place{"111111111111", "eu-west-1"}, target{argoCDCluster, "default"}
	built := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	e := enrollment{fleet.Members{Services: provider.Services{Kinds: onlyKinds(argocd.Kinds()), Deployment: provider.Deployment{Prefix: "muster"}}}}.kind()
	const address resource.Address = "eks.Enrollment/fleet"

	type world struct {
		*subject
		fleet.Sight[seen]
	}
	// enrolled has seven clusters that match, each with its registration.
	enrolled := func() *world {
		a := &account{place: here, connection: "default", clusters: map[string]cluster{}, gone: map[string]bool{}, allowsGrant: func(string) error { return nil }}
		w := &world{
			&subject{
				Context: &provider.Context{Address: address, StoredAs: address, Connection: connection.OwnAccount(), OnDelete: resource.Destroy, Purpose: provider.ForRun, Settled: true},
				Spec:    spec{MatchTags: resource.Selector{"env": {"prod"}}, ArgoCD: &argoCDBlock{}},
			},
			fleet.Sight[seen]{InRun: true, Seen: seen{accounts: []*account{a}, registrations: map[resource.Address]registration{}}},
		}
		w.Self.Generation = 1
		for i := range 7 {
			name := fmt.Sprint("c", i)
			a.clusters[name] = cluster{
				clusterID: clusterID{here, name}, arn: "arn:aws:eks:eu-west-1:111111111111:cluster/" + name, endpoint: "https://" + name + ".example.com",
				created: built, running: true, tags: map[string]string{"env": "prod"},
			}
		}
		for _, ch := range e.Roster(w.subject, w.Sight).Changes {
			w.Seen.registrations[ch.Address()] = registrationOf(fleet.MemberOf(&state.Record{
				Desired: state.Desired{Document: ch.Document, Member: ch.Membership, Owner: state.ParentOwner(address)}, Result: state.Result{Phase: state.Ready},
			}))
		}
		e.Next(w.subject, w.Sight)
		return w
	}
	first := argoCD.addressOf(clusterID{here, "c0"})
	editFirst := func(edit func(*registration)) func(*world) {
		return func(w *world) {
			child := w.Seen.registrations[first]
			edit(&child)
			w.Seen.registrations[first] = child
		}
	}
	asked := func(w *world) { w.Self.Askers = []state.Asker{{RequestID: "mine"}} }
	working := editFirst(func(r *registration) { r.Working = true })
	unreadable := func(w *world) { w.Seen.accounts[0].err, w.Seen.accounts[0].gone["c0"] = errors.New("timeout"), true }
	narrowed := func(w *world) { w.Spec.MatchTags, w.Settled = resource.Selector{"env": {"dev"}}, false }

	for _, c := range []struct {
		reason  string
		edits   []func(*world)
		action  provider.Action
		message string
		held    bool
	}{
		{"a fleet that is registered is done", nil, provider.ActionDone, "7 clusters enrolled", false},
		{"a cluster without a registration joins", []func(*world){func(w *world) { delete(w.Seen.registrations, first) }}, provider.ActionStep, "1 to join", false},
		{"it does so while drift is kept too", []func(*world){func(w *world) { delete(w.Seen.registrations, first); w.KeepDrift = true }}, provider.ActionStep, "1 to join", false},
		{"a cluster that is gone leaves", []func(*world){func(w *world) { w.Seen.accounts[0].gone["c0"] = true }}, provider.ActionStep, "1 to leave", false},
		{"so does one that was rebuilt", []func(*world){editFirst(func(r *registration) { r.created = built.Add(-time.Hour) })}, provider.ActionStep, "1 to leave", false},
		{"nothing leaves an account that could not be read", []func(*world){unreadable}, provider.ActionWait, "could not be read in full", false},
		{"a list cannot wait for that account, and asks a person", []func(*world){unreadable, func(w *world) { w.InRun = false }}, provider.ActionPark, "could not be read in full", false},
		{"an edit that drops most of the fleet is held", []func(*world){narrowed}, provider.ActionStep, "7 to leave", true},
		{"without onDelete: destroy they stay", []func(*world){narrowed, func(w *world) { w.OnDelete = "" }}, provider.ActionDone, "7 kept", false},
		{"removals are capped", []func(*world){narrowed, func(w *world) { w.Allow, w.Spec.MaxRemovals = []string{events.MassDelete}, new(2) }}, provider.ActionStep, "2 to leave", false},
		{"whoever asked waits for the members", []func(*world){working, asked}, provider.ActionWait, "waiting for 1 registration", false},
		{"a run that nobody follows does not", []func(*world){working}, provider.ActionDone, "7 clusters enrolled", false},
		{"a member that failed needs a person", []func(*world){editFirst(func(r *registration) { r.Stuck, r.FailedAt, r.Message = true, built, "forbidden" })}, provider.ActionPark, "forbidden", false},
		{"another's registration is never taken", []func(*world){editFirst(func(r *registration) { r.Owner = state.SetOwner("theirs") })}, provider.ActionPark, "belongs to set theirs", false},
		{"a delete that retains releases the members", []func(*world){func(w *world) { w.Deleting, w.OnDelete = true, resource.Retain }}, provider.ActionStep, "7 to release", false},
	} {
		w := enrolled()
		for _, edit := range c.edits {
			edit(w)
		}
		got := e.Next(w.subject, w.Sight).Choose(w.Context)
		if got.Action != c.action || !strings.Contains(got.Message, c.message) || w.AnyHeld(got.Consequences) != c.held || got.Upkeep != (c.action == provider.ActionStep) {
			t.Errorf("%s: got %s %q with %v", c.reason, got.Action, got.Message, got.Consequences)
		}
	}
}

type onlyKinds []resource.Kind

func (k onlyKinds) Kind(name string) (resource.Kind, bool) {
	i := slices.IndexFunc(k, func(kind resource.Kind) bool { return kind.Name == name })
	return k[max(i, 0)], i >= 0
}

func (onlyKinds) Names() []string { return nil }
