package argocd

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/shared/argocd/appset"
)

// AddApplicationSet stores an ApplicationSet, given as YAML or JSON. From then on
// its Applications follow the clusters at once.
func (s *Server) AddApplicationSet(manifest string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var set Object
	if err := yaml.Unmarshal([]byte(manifest), &set); err != nil {
		return err
	}
	s.put(s.sets, set)
	s.generateApplications()
	return nil
}

func templateOf(set Object) Object { return convert[Object](set.Spec["template"]) }

func rbacOfSet(set Object) string { return projectOf(templateOf(set).Spec) + "/" + set.Metadata.Name }

func (s *Server) createApplicationSet(caller token, r *http.Request) (any, error) {
	var set Object
	if err := decode(r, &set); err != nil {
		return nil, err
	}
	project, _ := templateOf(set).Spec["project"].(string)
	if strings.Contains(project, "{{") {
		return nil, errors.New("error validating ApplicationSets: the Argo CD API does not currently support creating ApplicationSets with templated `project` fields")
	}
	if err := s.enforce(caller, "applicationsets", "create", rbacOfSet(set)); err != nil {
		return nil, err
	}
	if _, ok := s.projects[project]; !ok {
		return nil, invalid("ApplicationSet references project %s which does not exist", project)
	}
	set.Spec, set.Status = withoutEmpty(set.Spec), nil
	addBlankTemplates(set.Spec["generators"])
	switch old, exists := s.sets[set.Metadata.Name]; {
	case !exists:
	case sameObject(old, set):
		return old, nil
	case r.URL.Query().Get("upsert") != "true":
		return nil, invalid("existing ApplicationSet spec is different, use upsert flag to force update")
	default:
		if err := s.enforce(caller, "applicationsets", "update", rbacOfSet(set)); err != nil {
			return nil, err
		}
		set.Metadata.Labels, set.Metadata.Annotations = merged(old.Metadata.Labels, set.Metadata.Labels), merged(old.Metadata.Annotations, set.Metadata.Annotations)
	}
	set = s.put(s.sets, set)
	s.generateApplications()
	return set, nil
}

func merged(old, added map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, old)
	maps.Copy(all, added)
	return all
}

func addBlankTemplates(generators any) {
	all, _ := generators.([]any)
	for _, g := range all {
		g, _ := g.(Fields)
		for sort, inner := range g {
			if inner, ok := inner.(Fields); ok && sort != "selector" {
				if addBlankTemplates(inner["generators"]); inner["template"] == nil {
					inner["template"] = Fields{"metadata": Fields{}, "spec": Fields{"destination": Fields{}, "project": ""}}
				}
			}
		}
	}
}

func (s *Server) listApplicationSets(caller token, _ *http.Request) (any, error) {
	return listOf(s.sets, func(set Object) (Object, bool) {
		return set, s.allows(caller, "applicationsets", "get", rbacOfSet(set))
	}), nil
}

func (s *Server) getApplicationSet(caller token, r *http.Request) (any, error) {
	set, ok := s.sets[r.PathValue("name")]
	if !ok {
		return nil, notFound("error getting ApplicationSet: applicationset.argoproj.io %q not found", r.PathValue("name"))
	}
	return set, s.enforce(caller, "applicationsets", "get", rbacOfSet(set))
}

func (s *Server) deleteApplicationSet(caller token, r *http.Request) (any, error) {
	name := r.PathValue("name")
	set, ok := s.sets[name]
	if !ok {
		return nil, notFound("error getting ApplicationSets: applicationsets.argoproj.io %q not found", name)
	}
	if err := s.enforce(caller, "applicationsets", "delete", rbacOfSet(set)); err != nil {
		return nil, err
	}
	delete(s.sets, name)
	s.deleteGenerated(name, nil)
	return struct{}{}, nil
}

func (s *Server) deleteGenerated(set string, kept map[string]bool) {
	for name, app := range s.applications {
		if owners := app.Metadata.OwnerReferences; len(owners) > 0 && owners[0].Name == set && !kept[name] {
			s.reconcile(app)
			s.terminate(app)
		}
	}
}

// generateApplications is one pass of the ApplicationSet controller. The generators are run by
// package appset, which the end-to-end suite holds to the real controller.
func (s *Server) generateApplications() {
	if s.finishDeletes(); len(s.sets) == 0 {
		return
	}
	var fleet []appset.Cluster
	for _, secret := range s.secrets {
		if c := secret.Cluster; !secret.Unlabelled {
			labels := merged(c.Labels, map[string]string{"argocd.argoproj.io/secret-type": "cluster"})
			fleet = append(fleet, appset.Cluster{Name: c.Name, Server: c.Server, Project: c.Project, Labels: labels, Annotations: c.Annotations})
		}
	}
	if _, declared := s.holder(inCluster); !declared {
		fleet = append(fleet, appset.Cluster{Name: "in-cluster", Server: inCluster, BuiltIn: true})
	}
	for name, set := range s.sets {
		set.Status = nil
		if err := s.generate(set, fleet); err != nil {
			set.Status = Fields{"conditions": []Fields{{"type": "ErrorOccurred", "status": "True", "message": err.Error()}}}
		}
		s.sets[name] = set
	}
}

func (s *Server) generate(stored Object, fleet []appset.Cluster) error {
	set := convert[appset.Set](stored)
	if len(set.Opaque()) > 0 {
		return errors.New("the stand-in runs only clusters, list, matrix and merge generators")
	}
	generated, err := set.Generate(fleet)
	if err != nil {
		return err
	}
	kept, policy := map[string]bool{}, set.Spec.SyncPolicy.ApplicationsSync
	for _, g := range generated {
		rendered, err := render(stored.Spec["template"], g)
		if err != nil {
			return fmt.Errorf("render %s: %w", g.Name, err)
		}
		kept[g.Name] = true
		if _, exists := s.applications[g.Name]; exists && (policy == "create-only" || policy == "create-delete") {
			continue
		}
		app := convert[Object](rendered)
		app.Metadata.Name, app.Metadata.Finalizers = g.Name, set.Finalizers()
		app.Metadata.OwnerReferences = []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "ApplicationSet", Name: set.Metadata.Name}}
		s.put(s.applications, app)
	}
	if set.Deletes() {
		s.deleteGenerated(set.Metadata.Name, kept)
	}
	return nil
}

func render(value any, app appset.Application) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return app.Render(value)
	case Fields:
		value = maps.Clone(value)
		for key := range value {
			if value[key], err = render(value[key], app); err != nil {
				break
			}
		}
		return value, err
	case []any:
		value = slices.Clone(value)
		for i := range value {
			if value[i], err = render(value[i], app); err != nil {
				break
			}
		}
		return value, err
	}
	return value, nil
}
