package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The stand-in reads no git and deploys nothing. It notes what each Application was last synced to,
// and that stands for its workload.

// Workloads names the Applications whose resources run, whether or not they still exist themselves.
func (s *Server) Workloads() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, app := range s.applications {
		s.reconcile(app)
	}
	return slices.Sorted(maps.Keys(s.workloads))
}

// SetHealth gives the workload of an Application a health other than Healthy, such as Degraded.
func (s *Server) SetHealth(application, health string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.health[application] = health
}

// SetClusterDown has the controller fail to reach a cluster, or reach it again.
func (s *Server) SetClusterDown(server string, down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down[server] = down
	s.finishDeletes()
}

func unreachable(server string) string {
	return fmt.Sprintf("failed to get cluster info for %q: error synchronizing cache state : failed to get server version: Get %q: dial tcp: connect: connection refused", server, server+"/version?timeout=32s")
}

// reconcile is the application controller's pass over one Application, and gives its status.
func (s *Server) reconcile(app Object) Fields {
	name, project, spec := app.Metadata.Name, projectOf(app.Spec), convert[applicationSpec](app.Spec)
	compared := Fields{"destination": app.Spec["destination"], "source": Fields{"repoURL": ""}}
	for _, field := range []string{"source", "sources"} {
		if value, ok := app.Spec[field]; ok {
			compared[field] = value
		}
	}
	status := Fields{"controllerNamespace": namespace, "reconciledAt": time.Now().UTC().Format(time.RFC3339)}
	with := func(sync, health string) Fields {
		status["sync"], status["health"] = Fields{"status": sync, "comparedTo": compared}, Fields{"status": health}
		if _, runs := s.workloads[name]; runs {
			status["resources"] = []Fields{{"kind": "Deployment", "name": name}}
		}
		return status
	}
	failed := func(sort, message string) Fields {
		status["conditions"] = []Fields{{"type": sort, "message": message}}
		return with("Unknown", "Unknown")
	}
	p, hasProject := s.effectiveProject(project)
	c, err := s.clusterAt(spec.Destination)
	switch why := violation(project, p, spec, c); {
	case !hasProject:
		return failed("InvalidSpecError", fmt.Sprintf("Application referencing project %s which does not exist", project))
	case err != nil:
		return failed("InvalidSpecError", err.Error())
	case why != "":
		return failed("InvalidSpecError", why)
	case s.down[c.Server]:
		return failed("ComparisonError", "Failed to load live state: "+unreachable(c.Server))
	}
	if automated := spec.SyncPolicy.Automated; automated != nil && (automated.Enabled == nil || *automated.Enabled) {
		s.workloads[name], status["operationState"] = compared, Fields{"phase": "Succeeded"}
	}
	switch synced, runs := s.workloads[name]; {
	case !runs:
		return with("OutOfSync", "Missing")
	case !sameJSON(synced, compared):
		return with("OutOfSync", cmp.Or(s.health[name], "Healthy"))
	}
	return with("Synced", cmp.Or(s.health[name], "Healthy"))
}

// terminate is Kubernetes's delete of an Application, followed by the controller's work on its finalizer.
func (s *Server) terminate(app Object) {
	name := app.Metadata.Name
	if slices.ContainsFunc(app.Metadata.Finalizers, isResourcesFinalizer) {
		switch c, err := s.clusterAt(convert[applicationSpec](app.Spec).Destination); {
		case err == nil && s.down[c.Server]:
			app.Metadata.DeletionTimestamp = cmp.Or(app.Metadata.DeletionTimestamp, new(metav1.Now()))
			s.applications[name] = app
			return
		case err == nil:
			delete(s.workloads, name)
		}
	}
	delete(s.applications, name)
}

func (s *Server) finishDeletes() {
	for _, app := range s.applications {
		if app.Metadata.DeletionTimestamp != nil {
			s.terminate(app)
		}
	}
}
