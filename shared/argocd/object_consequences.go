package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/provider"
)

// objectChange is a write that has been decided on.
type objectChange struct {
	*objectSubject
	seen objectSeen
	row  *row
	old  *live
	// fields is what the object will have, and nil for a removal.
	fields tree
}

func filtered[T any](all []T, keeps func(T) bool) (kept []T) {
	for _, item := range all {
		if keeps(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func isStaying(a application) bool { return a.Metadata.DeletionTimestamp == nil }

// affected picks among the Applications that are not being deleted anyway.
func (c objectChange) affected(keeps func(application) bool) []application {
	return filtered(c.seen.apps, func(a application) bool { return isStaying(a) && keeps(a) })
}

// holding gives a consequence that names some Applications, or none if there are none.
func (c objectChange) holding(name, what string, apps []application) []provider.Consequence {
	if len(apps) == 0 {
		return nil
	}
	held := provider.Holding(name, "%s: %s", what, namesOf(apps)).About(allNames(apps)...)
	held.Unrelated = anyPreexisting(c.Context, apps)
	return []provider.Consequence{held}
}

func showing(name, what string, apps []application) []provider.Consequence {
	if len(apps) == 0 {
		return nil
	}
	return []provider.Consequence{provider.Showing(name, "%s: %s", what, namesOf(apps))}
}

func applicationRemoval(c objectChange) []provider.Consequence {
	if !slices.ContainsFunc(finalizersIn(c.old.fields), isResourcesFinalizer) {
		return []provider.Consequence{provider.Showing(events.DeleteWorkloads, "Argo CD would delete the Application %s, and preserve its resources", c.old.id)}
	}
	held := provider.Holding(events.DeleteWorkloads, "Argo CD would delete the Application %s with its resources, as it has the resources finalizer", c.old.id).About(c.old.id)
	held.Unrelated = c.old.created.Before(c.UndoneAt)
	return []provider.Consequence{held}
}

// placement lists, for the destination and for each source, the fields that decide which resources an
// Application has and where. A revision or a value can drop a resource too, but only rendering would show that.
func (s applicationSpec) placement() [][]string {
	all := [][]string{{s.Destination.Server, s.Destination.Name, s.Destination.Namespace}}
	for _, from := range s.allSources() {
		if from.Path+from.Chart != "" || from.Ref == "" {
			all = append(all, []string{
				from.RepoURL, from.Path, from.Chart, from.Helm.ReleaseName, from.Helm.Namespace, from.Kustomize.NamePrefix, from.Kustomize.NameSuffix, from.Kustomize.Namespace,
				from.Directory.Include, from.Directory.Exclude, fmt.Sprint(from.Directory.Recurse), valueOf(from.Plugin).Name, valueOf(s.SourceHydrator).SyncSource.Path,
			})
		}
	}
	return all
}

// moves reports whether a destination or a source is given up. Adding a source prunes nothing.
func moves(before, after [][]string) bool {
	return slices.ContainsFunc(before, func(was []string) bool {
		return !slices.ContainsFunc(after, func(is []string) bool {
			return canonicalRepo(was[0]) == canonicalRepo(is[0]) && slices.Equal(was[1:], is[1:])
		})
	})
}

// startsPruning reports whether resources that were left over so far would now be deleted.
func startsPruning(before, after *automatedSync) bool {
	return after.prunes() && (!before.prunes() || after.AllowEmpty && !before.AllowEmpty)
}

func applicationUpdate(c objectChange) []provider.Consequence {
	before, after := as[applicationSpec](c.old.fields), as[applicationSpec](c.fields)
	var why string
	switch status := c.old.status; {
	case after.SyncPolicy.Automated.prunes() && status.mayRun() && moves(before.placement(), after.placement()):
		why = "gets a new source or destination under automated prune, so Argo CD may delete resources that it has now"
	case startsPruning(before.SyncPolicy.Automated, after.SyncPolicy.Automated) && status.hasLeftovers():
		why = "starts to prune, so Argo CD would delete its resources that are no longer in its source"
	default:
		return nil
	}
	return []provider.Consequence{provider.Holding(events.DeleteWorkloads, "the Application %s %s", c.old.id, why).About(c.old.id, shortDigest(after.placement()))}
}

// users lists the Applications that read through a repository or credentials of some id.
func (c objectChange) users(id string) []application {
	address, project := splitRepositoryID(c.row.key(id))
	return c.affected(func(a application) bool {
		return id != "" && cmp.Or(project, a.Spec.Project) == a.Spec.Project && slices.ContainsFunc(a.repositories(), func(url string) bool {
			return canonicalRepo(url) == address || c.row.name == kindCredentials && strings.HasPrefix(canonicalRepo(url), address)
		})
	})
}

func repositoryRemoval(c objectChange) []provider.Consequence {
	served := allNames(c.users(c.seen.target))
	users := filtered(c.users(c.old.id), func(a application) bool { return !slices.Contains(served, a.Metadata.Name) })
	// A project's own repository is also its leave to use that URL.
	if _, project := splitRepositoryID(c.old.id); project == "" && !c.row.sentSecret(c.objectSubject) && len(c.old.secrets) == 0 && (c.old.shown == nil || !isImported(c.Context)) {
		return showing(events.OrphanApplications, "these Applications read "+c.old.id+", which has no credentials to lose", users)
	}
	return c.holding(events.OrphanApplications, "without "+c.old.id+" these Applications may stop syncing, and run on unmanaged", users)
}

func (r *row) sentSecret(s *objectSubject) bool {
	for field := range s.Memory.Sent {
		if r.isSecretField(field) {
			return true
		}
	}
	return false
}

func (r *row) dropsCredentials(s *objectSubject) bool {
	return !as[repositoryAccess](s.Spec).hasSecret() && r.sentSecret(s)
}

func repositoryUpdate(c objectChange) []provider.Consequence {
	if !c.row.dropsCredentials(c.objectSubject) {
		return nil
	}
	return c.holding(events.OrphanApplications, "without the credentials of "+c.old.id+" these Applications may stop syncing, and run on unmanaged", c.users(c.old.id))
}
