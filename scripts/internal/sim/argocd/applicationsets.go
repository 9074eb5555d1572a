package argocd

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

// ApplicationSet is one whose generators are all cluster generators, and whose
// template is in the default style. The stand-in refuses any other.
type ApplicationSet struct {
	Metadata struct {
		Name              string    `json:"name"`
		CreationTimestamp time.Time `json:"creationTimestamp,omitzero"`
	} `json:"metadata"`
	Spec struct {
		Generators []struct {
			Clusters *struct {
				Selector metav1.LabelSelector `json:"selector"`
			} `json:"clusters"`
		} `json:"generators"`
		Template   Application `json:"template"`
		SyncPolicy struct {
			PreserveResourcesOnDeletion bool `json:"preserveResourcesOnDeletion,omitempty"`
		} `json:"syncPolicy"`
	} `json:"spec"`
}

// AddApplicationSet stores an ApplicationSet, given as YAML or JSON. From then on
// its Applications follow the clusters at once.
func (s *Server) AddApplicationSet(manifest string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.addApplicationSet(token{account: admin}, []byte(manifest))
	return err
}

// Applications names those that exist, in order.
func (s *Server) Applications() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.applications))
}

func (s *Server) createApplicationSet(caller token, r *http.Request) (any, error) {
	manifest, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	return s.addApplicationSet(caller, manifest)
}

func (s *Server) addApplicationSet(caller token, manifest []byte) (set ApplicationSet, err error) {
	var written struct {
		Spec struct {
			GoTemplate bool
			Generators []map[string]map[string]json.RawMessage
		}
	}
	if err := errors.Join(yaml.Unmarshal(manifest, &set), yaml.Unmarshal(manifest, &written)); err != nil {
		return set, invalid("%v", err)
	}
	for i, g := range written.Spec.Generators {
		if delete(g["clusters"], "selector"); written.Spec.GoTemplate || len(g) > 1 || len(g["clusters"]) > 0 || set.Spec.Generators[i].Clusters == nil {
			return set, &Error{http.StatusNotImplemented, 12, "the stand-in runs only cluster generators with a selector, without goTemplate"}
		}
	}
	if err := s.enforce(caller, "applicationsets", "create", set.rbacObject()); err != nil {
		return set, err
	}
	set.Metadata.CreationTimestamp = cmp.Or(s.sets[set.Metadata.Name].Metadata.CreationTimestamp, time.Now().UTC().Truncate(time.Second))
	s.sets[set.Metadata.Name] = set
	s.generateApplications()
	return set, nil
}

func (set ApplicationSet) rbacObject() string {
	return cmp.Or(set.Spec.Template.Spec.Project, "default") + "/" + set.Metadata.Name
}

func (s *Server) listApplicationSets(caller token, _ *http.Request) (any, error) {
	var items []ApplicationSet // null when empty
	for _, name := range slices.Sorted(maps.Keys(s.sets)) {
		if set := s.sets[name]; s.allows(caller, "applicationsets", "get", set.rbacObject()) {
			items = append(items, set)
		}
	}
	return map[string]any{"metadata": struct{}{}, "items": items}, nil
}

// generateApplications is one pass of the ApplicationSet controller.
func (s *Server) generateApplications() {
	if len(s.sets) == 0 {
		return
	}
	generated := map[string]Application{}
	for _, set := range s.sets {
		for _, g := range set.Spec.Generators {
			selector, err := metav1.LabelSelectorAsSelector(&g.Clusters.Selector)
			for _, secret := range s.secrets {
				if err == nil && !secret.Unlabelled && selector.Matches(labels.Set(secret.Cluster.Labels)) {
					app := set.applicationFor(secret.Cluster)
					app.Metadata.CreationTimestamp = cmp.Or(s.applications[app.Metadata.Name].Metadata.CreationTimestamp, time.Now().UTC().Truncate(time.Second))
					generated[app.Metadata.Name] = app
				}
			}
		}
	}
	maps.DeleteFunc(s.applications, func(_ string, app Application) bool { return len(app.Metadata.OwnerReferences) > 0 })
	maps.Copy(s.applications, generated)
}

func (set ApplicationSet) applicationFor(c Cluster) Application {
	values := map[string]string{"name": c.Name, "server": c.Server}
	for key, value := range c.Labels {
		values["metadata.labels."+key] = value
	}
	for key, value := range c.Annotations {
		values["metadata.annotations."+key] = value
	}
	app := set.Spec.Template
	for _, field := range []*string{&app.Metadata.Name, &app.Spec.Destination.Server, &app.Spec.Destination.Name} {
		for key, value := range values {
			*field = strings.NewReplacer("{{"+key+"}}", value, "{{ "+key+" }}", value).Replace(*field)
		}
	}
	app.Metadata.OwnerReferences = []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "ApplicationSet", Name: set.Metadata.Name}}
	if !set.Spec.SyncPolicy.PreserveResourcesOnDeletion && len(app.Metadata.Finalizers) == 0 {
		app.Metadata.Finalizers = []string{"resources-finalizer.argocd.argoproj.io"}
	}
	return app
}
