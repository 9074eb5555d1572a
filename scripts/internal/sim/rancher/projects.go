package rancher

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

const (
	defaultProjectLabel = "authz.management.cattle.io/default-project"
	systemProjectLabel  = "authz.management.cattle.io/system-project"
)

func (s *Server) projectKind() *kind {
	k := &kind{
		prefix: "p-", namespace: inCluster, begins: "initializing", finalized: true,
		admit: admitProject, dropped: s.projectDropped,
		stored: func(c *call, r *record, old Object) {
			if old == nil {
				s.startProject(r, c.userID)
			}
		},
		guard: func(_ *call, r *record) error {
			if text(r.Object, "labels", systemProjectLabel) == "true" {
				return notAllowed("System Project cannot be deleted")
			}
			return nil
		},
		actions: monitoringActions("enableProjectMonitoring"),
	}
	k.actions["setpodsecuritypolicytemplate"] = s.setProjectPolicy
	return k
}

func admitProject(_ *call, o, old Object) error {
	if old != nil {
		o["clusterId"] = old["clusterId"]
	}
	quota, perNamespace := child(o, "resourceQuota", "limit"), child(o, "namespaceDefaultResourceQuota", "limit")
	switch {
	case quota != nil && perNamespace == nil:
		return invalid("MissingRequired", "namespaceDefaultResourceQuota", "")
	case quota == nil && perNamespace != nil:
		return invalid("MissingRequired", "resourceQuota", "")
	case quota != nil:
		ensure(o, "resourceQuota", "usedLimit")
	}
	return nil
}

func (s *Server) startProject(r *record, creator string) {
	_, namespace, _ := strings.Cut(r.key, ":")
	if !s.legacy() {
		namespace = strings.Replace(r.key, ":", "-", 1)
		r.Object["backingNamespace"] = namespace
	}
	r.Object["conditions"] = []any{Object{"type": "BackingNamespaceCreated", "status": "True"}, Object{"type": "InitialRolesPopulated", "status": "True"}}
	maps.Copy(child(r.Object, "annotations"), Object{
		"authz.management.cattle.io/creator-role-bindings":    `{"created":["project-owner"],"required":["project-owner"]}`,
		"lifecycle.cattle.io/create.mgmt-project-rbac-remove": "true",
	})
	s.bindCreator("project", r.key, namespace, creator)
}

func (s *Server) addBuiltInProjects(clusterID, creator string) {
	for name, label := range map[string]string{"Default": defaultProjectLabel, "System": systemProjectLabel} {
		id := clusterID + ":" + s.freeName("project", clusterID+":", "p-")
		s.startProject(s.insert("project", id, Object{
			"name": name, "clusterId": clusterID, "description": name + " project created for the cluster",
			"labels": Object{label: "true", "cattle.io/creator": "norman"},
		}), creator)
	}
}

// projectDropped takes with the project its namespaces, except those that Rancher did not make.
func (s *Server) projectDropped(r *record) {
	for _, namespace := range s.all("namespace").where("projectId", r.key) {
		if namespace.Object["creatorId"] == nil {
			s.assignNamespace(namespace, "")
		}
	}
	s.dropWhere("projectId", r.key, slices.Collect(maps.Keys(s.collections))...)
}

func (s *Server) namespaceKind() *kind {
	return &kind{
		named: true, downstream: true, begins: "activating", finalized: true, admit: s.admitNamespace,
		annotated: []string{"description", "projectId", "resourceQuota", "containerDefaultResourceLimit"},
		stored: func(_ *call, r *record, old Object) {
			if old == nil {
				s.startNamespace(r)
			}
		},
		dropped: func(r *record) {
			for _, content := range s.namespaceContents(r, slices.Collect(maps.Keys(s.collections))) {
				s.drop(content)
			}
		},
		actions: map[string]actionFunc{"move": s.moveNamespace},
	}
}

func (s *Server) namespaceContents(namespace *record, typeIDs []string) []*record {
	var contents []*record
	for _, typeID := range typeIDs {
		for _, r := range s.all(typeID).where("namespaceId", namespace.id()) {
			if r.Object["clusterId"] == namespace.Object["clusterId"] {
				contents = append(contents, r)
			}
		}
	}
	return contents
}

func (s *Server) startNamespace(r *record) {
	if !s.legacy() {
		child(r.Object, "labels")["kubernetes.io/metadata.name"] = r.id()
	}
	maps.Copy(child(r.Object, "annotations"), Object{
		"cattle.io/status":                          `{"Conditions":[{"Type":"InitialRolesPopulated","Status":"True"}]}`,
		"lifecycle.cattle.io/create.namespace-auth": "true",
	})
	markProject(r, text(r.Object, "projectId"))
}

func markProject(namespace *record, projectID string) {
	labels, annotations := child(namespace.Object, "labels"), child(namespace.Object, "annotations")
	if _, name, ok := strings.Cut(projectID, ":"); ok {
		namespace.Object["projectId"], annotations[fieldPrefix+"projectId"], labels[fieldPrefix+"projectId"] = projectID, projectID, name
	} else {
		delete(namespace.Object, "projectId")
		delete(annotations, fieldPrefix+"projectId")
		delete(labels, fieldPrefix+"projectId")
	}
	namespace.changed()
}

func (s *Server) assignNamespace(namespace *record, projectID string) {
	markProject(namespace, projectID)
	for _, secret := range s.namespaceContents(namespace, namespacedSecretTypes) {
		secret.set(Object{"projectId": projectID})
	}
}

func (s *Server) moveNamespace(c *call, r *record) (any, error) {
	projectID := text(c.body, "projectId")
	if projectID != "" {
		project := s.object("project", projectID)
		if project == nil || project["clusterId"] != c.clusterID {
			return nil, notFound("projects.management.cattle.io", projectID)
		}
		if project["resourceQuota"] != nil {
			return nil, errors.New("can't move namespace. Project " + text(project, "name") + " has resource quota set")
		}
	}
	s.assignNamespace(r, projectID)
	return nil, nil
}

func (s *Server) addNamespace(clusterID, name, projectID string) {
	if key := clusterID + "/" + name; s.find("namespace", key) == nil {
		s.startNamespace(s.insert("namespace", key, Object{"id": name, "name": name, "clusterId": clusterID, "projectId": projectID}))
	}
}

func (s *Server) addBuiltInNamespaces(clusterID string) {
	for _, project := range s.all("project").where("clusterId", clusterID) {
		if text(project.Object, "labels", defaultProjectLabel) == "true" {
			s.addNamespace(clusterID, "default", project.key)
		}
		if text(project.Object, "labels", systemProjectLabel) == "true" {
			for _, name := range []string{"cattle-system", "kube-public", "kube-system"} {
				s.addNamespace(clusterID, name, project.key)
			}
		}
	}
}
