package argocd

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const namespace = "argocd"

// Fields is decoded JSON.
type Fields = map[string]any

// Object is a project, an Application or an ApplicationSet. Its maps are replaced, and never changed in place.
type Object struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Fields            `json:"spec"`
	Status   Fields            `json:"status,omitempty"`
}

// convert goes through JSON, and leaves out what does not fit.
func convert[T any](from any) (to T) {
	text, _ := json.Marshal(from)
	_ = json.Unmarshal(text, &to)
	return to
}

func (s *Server) objectsOf(kind string) map[string]Object {
	return map[string]map[string]Object{"Project": s.projects, "Application": s.applications, "ApplicationSet": s.sets}[kind]
}

// Object gives a copy of a Project, an Application or an ApplicationSet.
func (s *Server) Object(kind, name string) (Object, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, ok := s.objectsOf(kind)[name]
	return convert[Object](o), ok
}

// EditObject changes one as kubectl would, and reports whether there was one.
func (s *Server) EditObject(kind, name string, change func(*Object)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, ok := s.objectsOf(kind)[name]
	if ok {
		o = convert[Object](o)
		change(&o)
		s.put(s.objectsOf(kind), o)
		s.generateApplications()
	}
	return ok
}

// put stores an object as Kubernetes does.
func (s *Server) put(all map[string]Object, o Object) Object {
	old, exists := all[o.Metadata.Name]
	if !exists {
		old.Metadata.UID, old.Metadata.CreationTimestamp = types.UID(uuid.NewString()), metav1.Now().Rfc3339Copy()
	}
	s.revision++
	m := &o.Metadata
	m.Namespace, m.ResourceVersion, m.UID, m.CreationTimestamp, m.DeletionTimestamp = namespace, strconv.Itoa(s.revision), old.Metadata.UID, old.Metadata.CreationTimestamp, old.Metadata.DeletionTimestamp
	all[m.Name] = o
	return o
}

func listOf(all map[string]Object, shown func(Object) (Object, bool)) any {
	var items []Object // null when empty
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if o, ok := shown(all[name]); ok {
			items = append(items, o)
		}
	}
	return Fields{"metadata": struct{}{}, "items": items}
}

func notFound(format string, args ...any) error {
	return &Error{http.StatusNotFound, 5, fmt.Sprintf(format, args...)}
}

func sameJSON(a, b any) bool {
	x, _ := json.Marshal(a)
	y, _ := json.Marshal(b)
	return string(x) == string(y)
}

// sameObject is Argo CD's test of whether a create repeats an earlier one.
func sameObject(a, b Object) bool {
	return sameJSON(a.Spec, b.Spec) && maps.Equal(a.Metadata.Labels, b.Metadata.Labels) && maps.Equal(a.Metadata.Annotations, b.Metadata.Annotations) &&
		slices.Equal(a.Metadata.Finalizers, b.Metadata.Finalizers)
}

var (
	// keptWhenEmpty are the fields that Argo CD's types have as pointers, or always write.
	keptWhenEmpty = []string{
		"automated", "enabled", "prune", "selfHeal", "allowEmpty", "warn", "revisionHistoryLimit", "orphanedResources", "retry", "plugin",
		"group", "project", "destination", "clusters", "list", "count",
	}
	// verbatim are those whose keys are the user's own.
	verbatim = []string{"valuesObject", "elements", "labels", "annotations", "matchLabels", "values", "commonLabels", "commonAnnotations"}
)

// withoutEmpty is what is left of a spec after Argo CD has decoded, normalised and encoded it.
func withoutEmpty(spec Fields) Fields {
	kept := Fields{}
	for key, value := range spec {
		empty := value == nil || value == false || value == "" || value == 0.0
		switch inner := value.(type) {
		case Fields:
			if !slices.Contains(verbatim, key) {
				inner = withoutEmpty(inner)
			}
			value, empty = inner, len(inner) == 0
		case []any:
			inner = slices.Clone(inner)
			for i, item := range inner {
				if item, ok := item.(Fields); ok && !slices.Contains(verbatim, key) {
					inner[i] = withoutEmpty(item)
				}
			}
			value, empty = inner, len(inner) == 0
		}
		if !empty || value != nil && slices.Contains(keptWhenEmpty, key) {
			kept[key] = value
		}
	}
	return kept
}
