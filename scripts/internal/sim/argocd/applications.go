package argocd

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Application is what the stand-in keeps of one. It deploys nothing.
type Application struct {
	Metadata struct {
		Name              string                  `json:"name"`
		CreationTimestamp time.Time               `json:"creationTimestamp,omitzero"`
		Finalizers        []string                `json:"finalizers,omitempty"`
		OwnerReferences   []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Source      json.RawMessage `json:"source,omitempty"`
		Destination Destination     `json:"destination"`
		Project     string          `json:"project"`
		SyncPolicy  json.RawMessage `json:"syncPolicy,omitempty"`
	} `json:"spec"`
}

// Destination names an Application's cluster by URL or by name.
type Destination struct {
	Server    string `json:"server,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

func (a Application) rbacObject() string {
	return cmp.Or(a.Spec.Project, "default") + "/" + a.Metadata.Name
}

// AddApplication stores an Application of the default project.
func (s *Server) AddApplication(name string, to Destination) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var app Application
	app.Metadata.Name, app.Spec.Project, app.Spec.Destination = name, "default", to
	app.Metadata.CreationTimestamp = time.Now().UTC().Truncate(time.Second)
	s.applications[name] = app
}

// RemoveApplication deletes an Application.
func (s *Server) RemoveApplication(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.applications, name)
}

func (s *Server) listApplications(caller token, r *http.Request) (any, error) {
	var items []Application // null when empty
	for _, name := range slices.Sorted(maps.Keys(s.applications)) {
		if app := s.applications[name]; s.allows(caller, "applications", "get", app.rbacObject()) {
			if r.URL.Query().Has("fields") { // which can name neither of these
				app.Metadata.Finalizers, app.Metadata.OwnerReferences = nil, nil
			}
			items = append(items, app)
		}
	}
	return map[string]any{"metadata": struct{}{}, "items": items}, nil
}

func (s *Server) createApplication(caller token, r *http.Request) (any, error) {
	var app Application
	if err := decode(r, &app); err != nil {
		return nil, err
	}
	if err := s.enforce(caller, "applications", "create", app.rbacObject()); err != nil {
		return nil, err
	}
	if app.Metadata.Name == "" {
		return nil, invalid("resource name may not be empty")
	}
	s.applications[app.Metadata.Name] = app
	s.runController(nil)
	return app, nil
}

func (s *Server) deleteApplication(caller token, r *http.Request) (any, error) {
	app, ok := s.applications[r.PathValue("name")]
	if !ok || !s.allows(caller, "applications", "delete", app.rbacObject()) {
		return nil, errDenied
	}
	delete(s.applications, app.Metadata.Name)
	s.runController(nil)
	return struct{}{}, nil
}
