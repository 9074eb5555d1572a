package argocd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/argocd/appset"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

const maxNamed = 20

type objectName struct{ Name, Namespace string }

type application struct {
	Metadata struct {
		Name, Namespace   string
		CreationTimestamp time.Time
		// The rest is read only withOwners.
		DeletionTimestamp *time.Time
		Finalizers        []string
		OwnerReferences   []struct{ Kind, Name string }
	}
	Spec struct {
		Project        string
		Destination    destination
		Source         sourceURL
		Sources        []sourceURL
		SourceHydrator struct{ DrySource sourceURL }
		SyncPolicy     struct{ Automated *automatedSync }
	}
	Status syncRecord
}

type sourceURL struct{ RepoURL string }

// repositories lists the URLs that a reads.
func (a application) repositories() (urls []string) {
	for _, s := range append([]sourceURL{a.Spec.Source, a.Spec.SourceHydrator.DrySource}, a.Spec.Sources...) {
		if s.RepoURL != "" {
			urls = append(urls, s.RepoURL)
		}
	}
	return urls
}

type applicationQuery struct {
	// project is that of the cluster, which may be all that the account sees.
	project string
	// withOwners is costly: Argo CD's API then sends each Application's status too.
	withOwners bool
}

// set names the ApplicationSet that generated a, if one did.
func (a application) set() objectName {
	for _, owner := range a.Metadata.OwnerReferences {
		if owner.Kind == "ApplicationSet" {
			return objectName{owner.Name, a.Metadata.Namespace}
		}
	}
	return objectName{}
}

func (a application) targets(e *entry) bool {
	to := a.Spec.Destination
	return trimServer(to.Server) == e.Server || to.Name != "" && to.Name == e.Name
}

func (a application) takesResources() bool {
	return slices.ContainsFunc(a.Metadata.Finalizers, isResourcesFinalizer)
}

func isResourcesFinalizer(finalizer string) bool {
	return strings.HasPrefix(finalizer, appset.ResourcesFinalizer)
}

// isHookFinalizer is true of those that the controller adds for an Application with delete hooks.
func isHookFinalizer(finalizer string) bool {
	return strings.Contains(finalizer, "-delete-finalizer.argocd.argoproj.io")
}

// applicationIndex spares a plan for many clusters from reading every Application for each.
type applicationIndex struct {
	byServer, byName map[string][]application
	bySet            map[objectName][]application
}

func indexOf(apps []application) applicationIndex {
	index := applicationIndex{map[string][]application{}, map[string][]application{}, map[objectName][]application{}}
	for _, app := range apps {
		if to := app.Spec.Destination; to.Server != "" {
			index.byServer[trimServer(to.Server)] = append(index.byServer[trimServer(to.Server)], app)
		} else if to.Name != "" {
			index.byName[to.Name] = append(index.byName[to.Name], app)
		}
		index.bySet[app.set()] = append(index.bySet[app.set()], app)
	}
	return index
}

func (index applicationIndex) targeting(e *entry) []application {
	return slices.Concat(index.byServer[e.Server], index.byName[e.Name])
}

func allNames(apps []application) []string {
	names := make([]string, len(apps))
	for i, app := range apps {
		names[i] = app.Metadata.Name
	}
	return names
}

// namesOf is for a message.
func namesOf(apps []application) string {
	names := allNames(apps)
	if slices.Sort(names); len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	return strings.Join(names, ", ")
}

// anyPreexisting reports whether an Application is older than the Update that a
// stack is rolling back. Kubernetes keeps times in whole seconds.
func anyPreexisting(s *provider.Context, apps []application) bool {
	return slices.ContainsFunc(apps, func(app application) bool {
		created := app.Metadata.CreationTimestamp
		return !created.IsZero() && created.Before(s.UndoneAt.Truncate(time.Second))
	})
}

// orphanedBy is the consequence of taking away the URL or the name that some
// Applications know their cluster by.
func orphanedBy(s *subject, apps []application, what string) []provider.Consequence {
	if len(apps) == 0 {
		return nil
	}
	c := provider.Holding(events.OrphanApplications, "%s, and would run on unmanaged: %s", what, namesOf(apps)).About(allNames(apps)...)
	c.Switched, c.Unrelated = s.Spec.OrphanApplications, anyPreexisting(s.Context, apps)
	return []provider.Consequence{c}
}

// orphanedByRemoval spares the Applications that use the name of e's successor, as they follow that.
func orphanedByRemoval(s *subject, seen observation, e *entry, successor string) []provider.Consequence {
	if !s.Deleting && isRebuilt(s, e) {
		return nil
	}
	users := seen.applications.byServer[e.Server]
	if e.Name != successor {
		users = seen.applications.targeting(e)
	}
	return orphanedBy(s, users, "Applications still target "+e.Server)
}

// isRebuilt is true of the entry of an EKS cluster that was rebuilt under its
// name: its old endpoint is dead, and ApplicationSets follow the entries.
func isRebuilt(s *subject, leaving *entry) bool {
	return slices.ContainsFunc(s.Memory.Grants, func(g grant) bool { return g.Server == leaving.Server && g.rebuiltAs(s.Spec.Access) })
}

// applicationsAtRisk reads the Applications when an entry, or its name, is about to go.
func (o *observer) applicationsAtRisk(ctx context.Context, s *subject, seen observation) (applicationIndex, error) {
	name := desiredStateOf(s, seen.at).spec.Name
	removes := len(seen.leaving) > 0 && (s.Deleting || !isRebuilt(s, seen.leaving[0]))
	renames := seen.current != nil && name != "" && name != seen.current.Name
	allowed := s.Spec.OrphanApplications && len(s.Guards) == 0 || s.Allows(events.OrphanApplications)
	if !removes && !renames || !s.NeedsForecast(events.OrphanApplications, !allowed) {
		return applicationIndex{}, nil
	}
	e := seen.current
	if removes {
		e = seen.leaving[0]
	}
	apps, err := o.applications(ctx, applicationQuery{project: e.Project})
	// A rename can be undone, so it does not demand the right to see Applications.
	if failure.IsFinal(err) && (allowed || !removes) {
		err = nil
	}
	return apps, err
}

func (o *observer) applications(ctx context.Context, q applicationQuery) (applicationIndex, error) {
	if index, read := o.apps[q]; read {
		return index, nil
	}
	apps, err := o.registry.applications(ctx, q)
	if err == nil {
		o.apps[q] = indexOf(apps)
	}
	return o.apps[q], err
}
