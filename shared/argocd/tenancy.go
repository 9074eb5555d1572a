package argocd

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/team"
)

// The connection's account may do far more than a team, and Argo CD checks only that account. So Muster
// keeps a team to the projects in its rules, and each project keeps its Applications to their clusters.

func mayUse(t *provider.Tenant, project string) bool {
	return slices.Contains(t.ArgoCDProjects, project)
}

func checkTeamsProject(t *team.Team, project string) error {
	switch {
	case project == "":
		return t.NotListed("argocdProjects", "a repository that is in no project, as it serves them all", t.ArgoCDProjects)
	case !slices.Contains(t.ArgoCDProjects, project):
		return t.NotListed("argocdProjects", fmt.Sprintf("the Argo CD project %q", project), t.ArgoCDProjects)
	}
	return nil
}

// checkForTeam applies the rules that need no call.
func checkForTeam(t *team.Team, kind string, s *provider.RawSubject) error {
	var spec tree
	if err := json.Unmarshal(s.Spec, &spec); err != nil {
		return err
	}
	isRepository := kind == "argocd."+kindRepository
	// An import need not say where its object is, and a plan may not know yet. The object itself is checked.
	if project, given := spec["project"].(string); given || isRepository && s.ID+s.Import == "" {
		if err := checkTeamsProject(t, project); err != nil {
			return err
		}
	}
	metadata := as[objectMetadata](spec["metadata"])
	if err := checkTeamsKeys(t, "metadata", metadata.Metadata); err != nil {
		return err
	}
	if others := filtered(metadata.Finalizers, func(f string) bool { return !isResourcesFinalizer(f) }); len(others) > 0 {
		return t.Never(fmt.Sprintf("set the finalizer %q", others[0]), "it could keep the Application, and so its project, from being deleted")
	}
	if isRepository {
		return checkTeamsRepository(t, as[repositoryDocument](spec))
	}
	return checkTeamsApplication(t, as[applicationSpec](spec))
}

// checkTeamsKeys refuses the keys that make a controller act with its own rights, move a namespace, lift pod security, or pass for another's.
func checkTeamsKeys(t *team.Team, field string, m Metadata) error {
	reserved := []string{"argoproj.io", "muster.dev", "cattle.io", "pod-security.kubernetes.io"}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(m.Labels)), slices.Sorted(maps.Keys(m.Annotations))) {
		domain, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(key)), "/")
		isReserved := slices.ContainsFunc(reserved, func(suffix string) bool { return strings.HasSuffix("."+domain, "."+suffix) })
		if isReserved && key != "argocd.argoproj.io/manifest-generate-paths" || key == "app.kubernetes.io/instance" {
			return t.Never(fmt.Sprintf("set the key %q in spec.%s", key, field), "such keys lead out of its own projects")
		}
	}
	return nil
}

func checkTeamsApplication(t *team.Team, app applicationSpec) error {
	if app.SourceHydrator != nil {
		return t.Never("set spec.sourceHydrator", "it pushes to git with Argo CD's credentials")
	}
	for _, from := range app.allSources() {
		if from.Helm.PassCredentials {
			return t.Never("set helm.passCredentials", "it sends a repository's credentials to other hosts")
		}
	}
	return checkTeamsKeys(t, "syncPolicy.managedNamespaceMetadata", valueOf(app.SyncPolicy.ManagedNamespaceMetadata))
}

func checkTeamsRepository(t *team.Team, repo repositoryDocument) error {
	switch address := canonicalRepo(repo.address()); {
	case repo.UseAzureWorkloadIdentity || repo.GCPServiceAccountKey != nil:
		return t.Never("set spec.useAzureWorkloadIdentity or spec.gcpServiceAccountKey", "either can log in with Argo CD's own identity")
	case strings.ContainsAny(address, `*?[]{}!\`):
		return t.Never("put a pattern in a repository's URL", "Argo CD would let its project read every repository that matches")
	case address != "" && (strings.HasPrefix(address, "file:") || strings.HasPrefix(address, ".") || repoHost(address) == ""):
		return t.Never("add a repository without a host", "it would read Argo CD's own disk")
	}
	return nil
}

// confine refuses a look at anything outside a team's projects, whoever made it.
func (l *objectLook) confine(s *objectSubject, seen objectSeen) error {
	t := s.Tenant
	if t == nil {
		return nil
	}
	outside := slices.ContainsFunc(append([]*live{seen.current}, seen.leaving...), func(o *live) bool { return o != nil && !mayUse(t, l.projectIn(o.fields)) })
	switch {
	case s.ID == "" && s.Import != "" && !s.Deleting && (seen.current == nil || outside):
		return t.Never(fmt.Sprintf("import %q", s.Import), "there is no such object in the projects that its rule argocdProjects lists")
	case outside:
		return team.Denyf("%s is no longer in a project that team %s may use, so it is neither read nor changed; muster release forgets it", s.ID, t.Name)
	case s.Deleting || !l.isSecret() || seen.target == "":
		return nil
	}
	return l.confineRepository(s, seen)
}

// confineRepository matters because a project's repository is also its leave to read that URL.
func (l *objectLook) confineRepository(s *objectSubject, seen objectSeen) error {
	t := s.Tenant
	address, project := splitRepositoryID(l.key(seen.target))
	if err := checkTeamsProject(t.Team, project); err != nil {
		return err
	}
	for key := range l.byKey {
		if other, in := splitRepositoryID(key); seen.current == nil && other == address && !mayUse(t, in) {
			return t.Never("add the repository "+address, "Argo CD has it already, outside the team's projects")
		}
	}
	borrows := as[repositoryAccess](s.Spec).inherits()
	if o := seen.current; o != nil && l.deltaOf(s, o).isEmpty() {
		// An import that is left as it is has only what an administrator gave it.
		borrows = o.inherits && !isImported(s.Context)
	}
	if seen.current != nil && !borrows {
		return nil
	}
	templates, err := l.templates()
	for _, template := range templates {
		switch prefix := canonicalRepo(template.id); {
		case strings.TrimRight(prefix, "/") == strings.TrimRight(address, "/"):
			return t.Never("add the repository "+address, "a credential template has this very URL, and Argo CD would lend it to the project's Helm dependencies")
		case borrows && strings.HasPrefix(address, prefix):
			return t.Never("have the repository "+address+" without credentials of its own", "Argo CD would lend it the platform's")
		}
	}
	return err
}
