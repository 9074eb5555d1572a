package argocd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/argocd/appset"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

// ApplicationSets select clusters by label and name Applications after them, so a
// change to a cluster's entry can have Argo CD delete what runs there.

var readSets = right{"applicationsets", "get", "*/*"}

const heldOnDoubt = "a change to the labels, annotations or name of a cluster that has generated Applications is held on doubt"

// deletion is an Application that a change would have Argo CD delete.
type deletion struct {
	application
	certainty certainty
	// setMade is when its ApplicationSet was made, if that is known.
	setMade time.Time
}

type certainty int

const (
	// certain is worked out from the ApplicationSet.
	certain certainty = iota
	// likely depends on git, an SCM or a plugin.
	likely
	// doubtful is of an ApplicationSet that Muster may not read.
	doubtful
)

// selectableChange gives the entry before and after a write that ApplicationSets could notice,
// or nothing if there is no such write.
func selectableChange(s *subject, seen observation) (before, after *entry, changes []diff.Change) {
	before = cmp.Or(seen.current, seen.existing)
	if before == nil || s.Deleting || before != seen.current && isRebuilt(s, before) {
		return nil, nil, nil
	}
	want := desiredStateOf(s, seen.at)
	changes = slices.DeleteFunc(want.changesTo(before, s.Memory.Set), func(c diff.Change) bool { return !isSelectable(c.Path) })
	if len(changes) == 0 {
		return nil, nil, nil
	}
	after = before.editable()
	want.write(after, changes)
	return before, after, changes
}

func isSelectable(field diff.Path) bool {
	return field[0] == "name" || field[0] == "metadata" || field[0] == "project"
}

// asGenerated is e as a cluster generator sees it: with what Argo CD hides from its API.
func (e *entry) asGenerated(builtIn bool) appset.Cluster {
	c := e.editable()
	if !builtIn {
		c.Labels[secretTypeLabel] = "cluster"
	}
	if !builtIn && e.secret == nil {
		c.Annotations[managedByAnnotation] = "argocd.argoproj.io"
	}
	return appset.Cluster{Name: c.Name, Server: c.Server, Project: c.Project, Labels: c.Labels, Annotations: c.Annotations, BuiltIn: builtIn}
}

func nameOf(set *appset.Set) objectName { return objectName{set.Metadata.Name, set.Metadata.Namespace} }

// knownSets are the ApplicationSets that Muster may read.
type knownSets struct {
	appset.Forecaster
	names map[objectName]bool
	all   bool
}

func (o *observer) readSets(ctx context.Context) (*knownSets, error) {
	if o.sets != nil {
		return o.sets, nil
	}
	sets, all, err := o.registry.applicationSets(ctx)
	if err != nil {
		return nil, err
	}
	o.sets = &knownSets{names: map[objectName]bool{}, all: all}
	for _, set := range sets {
		o.sets.names[nameOf(&set)] = true
	}
	o.sets.Forecaster = appset.NewForecaster(sets, sync.OnceValues(func() (fleet []appset.Cluster, err error) {
		entries, err := o.registry.list(ctx, filter{})
		for _, e := range entries {
			fleet = append(fleet, e.asGenerated(e.builtIn()))
		}
		return fleet, err
	}))
	return o.sets, nil
}

// forecastDeletions lists the Applications that the resource's next write would delete.
func (o *observer) forecastDeletions(ctx context.Context, s *subject, seen observation) ([]deletion, error) {
	if !s.NeedsForecast(events.DeleteWorkloads, true) {
		return nil, nil
	}
	before, after, changes := selectableChange(s, seen)
	if len(changes) == 0 {
		return nil, nil
	}
	sets, err := o.readSets(ctx)
	if err != nil {
		return nil, err
	}
	losses, err := sets.Losses(appset.Change{Before: before.asGenerated(before.builtIn()), After: after.asGenerated(false)})
	inDoubt := !sets.all && slices.ContainsFunc(changes, func(c diff.Change) bool { return isRequested(s, c) })
	if err != nil || len(losses) == 0 && !inDoubt {
		return nil, err
	}
	apps, err := o.applications(ctx, applicationQuery{project: before.Project, withOwners: true})
	if failure.IsFinal(err) {
		return deletionsWithoutApplications(losses, before, inDoubt), nil
	}
	var all []deletion
	for _, loss := range losses {
		for _, app := range apps.bySet[nameOf(loss.Set)] {
			if _, named := slices.BinarySearch(loss.Applications, app.Metadata.Name); named {
				all = append(all, deletion{app, certain, loss.Set.Metadata.CreationTimestamp})
			} else if loss.Unsure && (app.targets(before) || loss.Set.HasFixedDestination()) {
				all = append(all, deletion{app, likely, loss.Set.Metadata.CreationTimestamp})
			}
		}
	}
	for _, app := range apps.targeting(before) {
		if set := app.set(); inDoubt && set.Name != "" && !sets.names[set] {
			all = append(all, deletion{application: app, certainty: doubtful})
		}
	}
	return all, err
}

// deletionsWithoutApplications stands in for the Applications of an account that may not see them.
func deletionsWithoutApplications(losses []appset.Loss, e *entry, inDoubt bool) (all []deletion) {
	add := func(name string, finalizers []string, how certainty) {
		var app application
		app.Metadata.Name, app.Metadata.Finalizers = name, finalizers
		all = append(all, deletion{application: app, certainty: how})
	}
	for _, loss := range losses {
		for _, name := range loss.Applications {
			add(name, loss.Set.Finalizers(), certain)
		}
		if loss.Unsure {
			add("those of "+loss.Set.Metadata.Name, loss.Set.Finalizers(), likely)
		}
	}
	if count := e.Info.ApplicationsCount; inDoubt && count > 0 {
		add(fmt.Sprint("any of the ", count, " that target it"), []string{appset.ResourcesFinalizer}, doubtful)
	}
	return all
}

// isRequested is false of a repair, and of Muster's own annotations.
func isRequested(s *subject, c diff.Change) bool {
	isOwn := len(c.Path) == 3 && c.Path[1] == "annotations" && strings.HasPrefix(c.Path[2], "muster.dev/")
	isRepair := s.Settled || c.Desired != nil && s.Memory.Declared[c.Path.String()] == shortDigest(c.Desired)
	return !isOwn && !isRepair && c.Path[0] != "project"
}

// deletedWorkloads gives a consequence for each sort of loss.
func deletedWorkloads(s *subject, seen observation) (all []provider.Consequence) {
	if len(seen.deletions) == 0 {
		return nil
	}
	grant := fmt.Sprintf("add to Argo CD's policy.csv: %s", readSets)
	if s.Connection.Hub != nil {
		grant = "let the connection's user list applicationsets in the hub"
	}
	for how, verb := range []string{certain: "would delete", likely: "may delete", doubtful: "may delete"} {
		why := map[certainty]string{
			likely:   " (their ApplicationSet is one that Muster cannot run, such as one that reads git)",
			doubtful: " (Muster may not read their ApplicationSets; " + grant + ")",
		}[certainty(how)]
		var destroyed, preserved []application
		ofLaterSet := false
		for _, d := range seen.deletions {
			switch {
			case d.certainty != certainty(how):
			case d.takesResources():
				destroyed = append(destroyed, d.application)
				ofLaterSet = ofLaterSet || !s.UndoneAt.IsZero() && d.setMade.After(s.UndoneAt)
			default:
				preserved = append(preserved, d.application)
			}
		}
		if len(destroyed) > 0 {
			c := provider.Holding(events.DeleteWorkloads, "Argo CD %s these Applications with their resources: %s%s", verb, namesOf(destroyed), why).About(allNames(destroyed)...)
			c.Unrelated = ofLaterSet || anyPreexisting(s.Context, destroyed)
			all = append(all, c)
		}
		if len(preserved) > 0 {
			all = append(all, provider.Showing(events.DeleteWorkloads, "Argo CD %s these Applications, and preserve their resources: %s%s", verb, namesOf(preserved), why))
		}
	}
	return all
}
