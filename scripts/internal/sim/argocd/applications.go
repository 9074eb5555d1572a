package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const resourcesFinalizer = "resources-finalizer.argocd.argoproj.io"

// Application is one as the API lists it.
type Application = Object

// Destination names an Application's cluster by URL or by name.
type Destination struct {
	Server    string `json:"server,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

type source struct{ RepoURL string }

type applicationSpec struct {
	Source      *source
	Sources     []source
	Destination Destination
	SyncPolicy  struct{ Automated *struct{ Enabled *bool } }
}

func (a applicationSpec) sources() []source {
	if len(a.Sources) == 0 && a.Source != nil {
		return []source{*a.Source}
	}
	return a.Sources
}

func projectOf(spec Fields) string {
	project, _ := spec["project"].(string)
	return cmp.Or(project, "default")
}

func destinationOf(app Object) (to Destination) {
	fields, _ := app.Spec["destination"].(Fields)
	to.Server, _ = fields["server"].(string)
	to.Name, _ = fields["name"].(string)
	return to
}

func rbacOfApplication(app Object) string { return projectOf(app.Spec) + "/" + app.Metadata.Name }

func isResourcesFinalizer(f string) bool { return strings.HasPrefix(f, resourcesFinalizer) }

// AddApplication stores an Application of the default project.
func (s *Server) AddApplication(name string, to Destination) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(s.applications, Object{Metadata: metav1.ObjectMeta{Name: name}, Spec: convert[Fields](Fields{"project": "default", "destination": to})})
}

// RemoveApplication deletes an Application.
func (s *Server) RemoveApplication(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.applications, name)
}

// Applications names those that exist, in order.
func (s *Server) Applications() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.applications))
}

func (s *Server) listApplications(caller token, r *http.Request) (any, error) {
	q := r.URL.Query()
	return listOf(s.applications, func(app Object) (Object, bool) {
		switch fields := q.Get("fields"); {
		case q.Has("name") && q.Get("name") != app.Metadata.Name, !s.allows(caller, "applications", "get", rbacOfApplication(app)):
			return app, false
		case fields == "":
			app.Status = s.reconcile(app)
		case strings.Contains(fields, "creationTimestamp"):
			app.Metadata = metav1.ObjectMeta{Name: app.Metadata.Name, CreationTimestamp: app.Metadata.CreationTimestamp}
		default:
			app.Metadata = metav1.ObjectMeta{Name: app.Metadata.Name}
		}
		return app, true
	}), nil
}

func (s *Server) clusterAt(to Destination) (Cluster, error) {
	if to.Server == "" {
		if c, ok := s.byName(to.Name); ok {
			return c, nil
		}
		return Cluster{}, fmt.Errorf("there are no clusters with this name: %s", to.Name)
	}
	if c, ok := s.byServer(to.Server); ok {
		return c, nil
	}
	return Cluster{}, fmt.Errorf("error getting cluster by server %q: rpc error: code = NotFound desc = cluster %[1]q not found", to.Server)
}

// violation is why a project does not permit an Application, if it does not.
func violation(name string, p projectSpec, app applicationSpec, c Cluster) string {
	if len(app.sources()) == 0 {
		return "spec.source.repoURL and either spec.source.path or spec.source.chart are required"
	}
	for _, from := range app.sources() {
		if !p.permitsSource(from.RepoURL) {
			return fmt.Sprintf("application repo %s is not permitted in project '%s'", from.RepoURL, name)
		}
	}
	if to := app.Destination; !p.permitsDestination(c, to.Namespace) {
		return fmt.Sprintf("application destination server '%s' and namespace '%s' do not match any of the allowed destinations in project '%s'", cmp.Or(to.Name, c.Server), to.Namespace, name)
	}
	return ""
}

// admitApplication checks all that Argo CD does without rendering the source, as with validate=false.
func (s *Server) admitApplication(caller token, action string, r *http.Request) (app Object, err error) {
	if err := decode(r, &app); err != nil {
		return app, err
	}
	if err := s.enforce(caller, "applications", action, rbacOfApplication(app)); err != nil {
		return app, err
	}
	name, project, spec := app.Metadata.Name, projectOf(app.Spec), convert[applicationSpec](app.Spec)
	old, exists := s.applications[name]
	p, hasProject := s.effectiveProject(project)
	c, err := s.clusterAt(spec.Destination)
	switch {
	case action == "update" && (!exists || !s.allows(caller, "applications", action, rbacOfApplication(old))):
		return app, errDenied
	case !hasProject:
		return app, invalid("app is not allowed in project %q, or the project does not exist", project)
	case name == "":
		return app, invalid("resource name may not be empty")
	case err != nil:
		return app, invalid("application destination spec for %s is invalid: %v", name, err)
	}
	if why := violation(project, p, spec, c); why != "" {
		return app, invalid("application spec for %s is invalid: InvalidSpecError: %s", name, why)
	}
	app.Spec, app.Status, app.Metadata.OwnerReferences = withoutEmpty(app.Spec), nil, old.Metadata.OwnerReferences
	app.Spec["project"] = project
	return app, nil
}

func (s *Server) createApplication(caller token, r *http.Request) (any, error) {
	app, err := s.admitApplication(caller, "create", r)
	switch old, exists := s.applications[app.Metadata.Name]; {
	case err != nil:
		return nil, err
	case !exists:
		return s.storeApplication(app), nil
	case sameObject(old, app):
		return old, nil
	}
	return nil, invalid("existing application spec is different, use upsert flag to force update")
}

func (s *Server) updateApplication(caller token, r *http.Request) (any, error) {
	app, err := s.admitApplication(caller, "update", r)
	if err != nil {
		return nil, err
	}
	return s.storeApplication(app), nil
}

func (s *Server) storeApplication(app Object) Object {
	app = s.put(s.applications, app)
	s.reconcile(app)
	s.finishDeletes()
	s.countApplications(destinationOf(app))
	return app
}

func (s *Server) deleteApplication(caller token, r *http.Request) (any, error) {
	app, ok := s.applications[r.PathValue("name")]
	if !ok || !s.allows(caller, "applications", "delete", rbacOfApplication(app)) {
		return nil, errDenied
	}
	if _, ok := s.projects[projectOf(app.Spec)]; !ok {
		return nil, invalid("app is not allowed in project %q, or the project does not exist", projectOf(app.Spec))
	}
	app.Metadata.Finalizers = slices.DeleteFunc(slices.Clone(app.Metadata.Finalizers), isResourcesFinalizer)
	if r.URL.Query().Get("cascade") != "false" {
		app.Metadata.Finalizers = append(app.Metadata.Finalizers, resourcesFinalizer)
	}
	s.terminate(app)
	s.countApplications(destinationOf(app))
	return struct{}{}, nil
}
