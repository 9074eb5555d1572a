package argocd

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type projectSpec struct {
	SourceRepos  []string
	Destinations []Destination
}

func defaultProject() (o Object) {
	o.Metadata.Name = "default"
	o.Spec = convert[Fields](Fields{
		"sourceRepos": []string{"*"}, "destinations": []Destination{{Server: "*", Namespace: "*"}}, "clusterResourceWhitelist": []Fields{{"group": "*", "kind": "*"}},
	})
	return o
}

// permits knows only * and a leading !, of all that a project's patterns may hold.
func permits(pattern, text string) bool {
	pattern, negated := strings.CutPrefix(pattern, "!")
	return (pattern == "*" || glob(pattern).MatchString(text)) != negated
}

func (p projectSpec) permitsSource(address string) bool {
	passes := func(pattern string) bool { return permits(normalizeRepo(pattern), normalizeRepo(address)) }
	return slices.ContainsFunc(p.SourceRepos, passes) && !slices.ContainsFunc(p.SourceRepos, func(pattern string) bool { return strings.HasPrefix(pattern, "!") && !passes(pattern) })
}

func (p projectSpec) permitsDestination(c Cluster, namespace string) bool {
	return slices.ContainsFunc(p.Destinations, func(d Destination) bool {
		return (permits(d.Server, c.Server) || permits(d.Name, c.Name)) && permits(d.Namespace, namespace)
	})
}

// effectiveProject also permits the repositories that belong to the project.
func (s *Server) effectiveProject(name string) (projectSpec, bool) {
	o, ok := s.projects[name]
	p := convert[projectSpec](o.Spec)
	for _, repo := range s.repositories {
		if repo.text("project") == name {
			p.SourceRepos = append(p.SourceRepos, repo.text("repo"))
		}
	}
	return p, ok
}

func noProject(name string) error { return notFound("appprojects.argoproj.io %q not found", name) }

func (s *Server) listProjects(caller token, _ *http.Request) (any, error) {
	return listOf(s.projects, func(o Object) (Object, bool) { return o, s.allows(caller, "projects", "get", o.Metadata.Name) }), nil
}

func (s *Server) getProject(caller token, r *http.Request) (any, error) {
	return s.addressedProject(caller, "get", r.PathValue("name"))
}

func (s *Server) addressedProject(caller token, action, name string) (Object, error) {
	o, ok := s.projects[name]
	err := s.enforce(caller, "projects", action, name)
	if err == nil && !ok {
		err = noProject(name)
	}
	return o, err
}

var comma = regexp.MustCompile(` *, *`)

func decodeProject(r *http.Request) (Object, error) {
	var body struct{ Project *Object }
	if err := decode(r, &body); err != nil {
		return Object{}, err
	}
	if body.Project == nil {
		return Object{}, invalid("missing payload 'project' in request")
	}
	o := *body.Project
	o.Spec = withoutEmpty(o.Spec)
	roles, _ := o.Spec["roles"].([]any)
	for _, role := range roles {
		role, _ := role.(Fields)
		policies, _ := role["policies"].([]any)
		for i, policy := range policies {
			policies[i] = comma.ReplaceAllString(fmt.Sprint(policy), ", ")
		}
	}
	return o, nil
}

func (s *Server) createProject(caller token, r *http.Request) (any, error) {
	o, err := decodeProject(r)
	if err == nil {
		err = s.enforce(caller, "projects", "create", o.Metadata.Name)
	}
	switch old, exists := s.projects[o.Metadata.Name]; {
	case err != nil:
		return nil, err
	case !exists:
		return s.put(s.projects, o), nil
	case sameJSON(old.Spec, o.Spec):
		return old, nil
	}
	return nil, invalid("existing project spec is different; use upsert flag to force update")
}

func (s *Server) updateProject(caller token, r *http.Request) (any, error) {
	o, err := decodeProject(r)
	if err != nil {
		return nil, err
	}
	name := r.PathValue("name")
	old, err := s.addressedProject(caller, "update", name)
	if err != nil {
		return nil, err
	}
	if err := s.checkNoneShutOut(name, convert[projectSpec](old.Spec), convert[projectSpec](o.Spec)); err != nil {
		return nil, err
	}
	switch o.Metadata.ResourceVersion {
	case "":
		return nil, invalid("appprojects.argoproj.io %q is invalid: metadata.resourceVersion: Invalid value: 0: must be specified for an update", name)
	case old.Metadata.ResourceVersion:
		o.Metadata.Name = name
		return s.put(s.projects, o), nil
	}
	return nil, &Error{http.StatusConflict, 10, fmt.Sprintf(
		"Operation cannot be fulfilled on appprojects.argoproj.io %q: the object has been modified; please apply your changes to the latest version and try again", name)}
}

func (s *Server) checkNoneShutOut(name string, before, after projectSpec) error {
	var sources, destinations int
	for _, app := range s.membersOf(name) {
		if from := app.sources(); len(from) > 0 && before.permitsSource(from[0].RepoURL) && !after.permitsSource(from[0].RepoURL) {
			sources++
		}
		if c, err := s.clusterAt(app.Destination); err == nil && before.permitsDestination(c, app.Destination.Namespace) && !after.permitsDestination(c, app.Destination.Namespace) {
			destinations++
		}
	}
	var parts []string
	if sources > 0 {
		parts = append(parts, fmt.Sprint(sources, " applications source became invalid"))
	}
	if destinations > 0 {
		parts = append(parts, fmt.Sprint(destinations, " applications destination became invalid"))
	}
	if len(parts) > 0 {
		return invalid("as a result of project update %s", strings.Join(parts, " and "))
	}
	return nil
}

func (s *Server) membersOf(project string) (members []applicationSpec) {
	for _, app := range s.applications {
		if projectOf(app.Spec) == project {
			members = append(members, convert[applicationSpec](app.Spec))
		}
	}
	return members
}

func (s *Server) deleteProject(caller token, r *http.Request) (any, error) {
	name := r.PathValue("name")
	if name == "default" {
		return nil, invalid("name 'default' is reserved and cannot be deleted")
	}
	if _, err := s.addressedProject(caller, "delete", name); err != nil {
		return nil, err
	}
	if members := s.membersOf(name); len(members) > 0 {
		return nil, invalid("project is referenced by %d applications", len(members))
	}
	delete(s.projects, name)
	return struct{}{}, nil
}
