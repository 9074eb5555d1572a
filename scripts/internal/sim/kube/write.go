package kube

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// write serves create, update and patch. It returns the status to answer with.
func (c *Cluster) write(r *http.Request, u User, t target, body []byte) (Object, int, error) {
	sent := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(body, &sent.Object); err != nil || sent.Object == nil {
		return nil, 0, apierrors.NewBadRequest("the body is not an object in JSON or YAML")
	}
	if r.Method == http.MethodPost {
		t.name = sent.GetName()
	}
	old := c.objects[t.key()]
	if v := sent.GetResourceVersion(); old != nil && v != "" && v != old.GetResourceVersion() {
		return nil, 0, apierrors.NewConflict(t.kind.groupResource(), t.name,
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
	next, err := c.combine(r, u, t, old, sent)
	if err != nil {
		return nil, 0, err
	}
	if err := c.admit(u, t, old, next.Object); err != nil {
		return nil, 0, err
	}
	if old != nil && reflect.DeepEqual(old.Object, next.Object) {
		old.owners = next.owners
		return old.DeepCopy(), http.StatusOK, nil
	}
	c.store(next)
	if old == nil {
		return next.DeepCopy(), http.StatusCreated, nil
	}
	return next.DeepCopy(), http.StatusOK, nil
}

// combine works out the object that a request asks for.
func (c *Cluster) combine(r *http.Request, u User, t target, old *stored, sent Object) (*stored, error) {
	resource, patchType := t.kind.groupResource(), r.Header.Get("Content-Type")
	switch {
	case r.Method == http.MethodPost && old != nil:
		return nil, apierrors.NewAlreadyExists(resource, t.name)
	case r.Method == http.MethodPost:
		return &stored{Object: sent}, nil
	case r.Method == http.MethodPatch && patchType == "application/apply-patch+yaml":
		manager := r.URL.Query().Get("fieldManager")
		if manager == "" {
			return nil, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "PatchOptions"}, "",
				field.ErrorList{field.Required(field.NewPath("fieldManager"), "is required for apply patch")})
		}
		if old == nil {
			if err := c.authorize(u, "create", t); err != nil {
				return nil, err
			}
		}
		unstructured.RemoveNestedField(sent.Object, "metadata", "resourceVersion")
		return serverSideApply(old, sent, manager, r.URL.Query().Get("force") == "true")
	case old == nil:
		return nil, apierrors.NewNotFound(resource, t.name)
	case r.Method == http.MethodPut:
		return &stored{Object: sent, owners: old.owners}, nil
	case patchType == "application/merge-patch+json":
		next := &stored{Object: old.DeepCopy(), owners: old.owners}
		mergePatch(next.UnstructuredContent(), sent.Object)
		return next, nil
	default:
		return nil, apierrors.NewGenericServerResponse(http.StatusUnsupportedMediaType, r.Method, resource, t.name, "", 0, false)
	}
}

// admit fills in defaults, and refuses what the API server does.
func (c *Cluster) admit(u User, t target, old *stored, o Object) error {
	switch {
	case o.GetAPIVersion() != t.kind.apiVersion || o.GetKind() != t.kind.name:
		return apierrors.NewBadRequest(fmt.Sprintf("invalid object type: %s, Kind=%s", o.GetAPIVersion(), o.GetKind()))
	case o.GetName() != t.name:
		return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", o.GetName(), t.name))
	case t.kind.namespaced && o.GetNamespace() != "" && o.GetNamespace() != t.namespace:
		return apierrors.NewBadRequest("the namespace of the provided object does not match the namespace sent on the request")
	case t.kind.namespaced && c.objects[key{"Namespace", "", t.namespace}] == nil:
		return apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, t.namespace)
	}
	o.SetNamespace(t.namespace)
	problems := validation.ValidateObjectMetaAccessor(o, t.kind.namespaced, t.kind.validName, field.NewPath("metadata"))
	if t.kind.name == "Secret" {
		problems = append(problems, admitSecret(o)...)
	}
	if path := t.kind.immutable; old != nil && path != nil {
		was, _, _ := unstructured.NestedFieldNoCopy(old.UnstructuredContent(), path...)
		is, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
		problems = append(problems, validation.ValidateImmutableField(is, was, field.NewPath(path[0], path[1:]...))...)
	}
	if len(problems) > 0 {
		return apierrors.NewInvalid(t.kind.groupKind(), t.name, problems)
	}
	return c.preventEscalation(u, t, o)
}

func admitSecret(o Object) field.ErrorList {
	var problems field.ErrorList
	if text(o, "type") == "" {
		o.Object["type"] = "Opaque"
	}
	plain, _, _ := unstructured.NestedStringMap(o.Object, "stringData")
	for name, value := range plain {
		setAt(o.Object, []string{"data", name}, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	delete(o.Object, "stringData")
	data, _, _ := unstructured.NestedStringMap(o.Object, "data")
	for name, value := range data {
		if _, err := base64.StdEncoding.DecodeString(value); err != nil {
			problems = append(problems, field.Invalid(field.NewPath("data").Key(name), "<secret contents redacted>", err.Error()))
		}
	}
	if isTokenSecret(o) && accountOf(o).name == "" {
		problems = append(problems, field.Required(field.NewPath("metadata", "annotations").Key(accountAnnotation), ""))
	}
	return problems
}
