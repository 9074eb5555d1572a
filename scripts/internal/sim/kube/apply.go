package kube

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// fieldOwners holds the managers that applied each field. Every list counts as
// one field, where Kubernetes merges some by key.
type fieldOwners map[string][]string

const pathSeparator = "\x00"

// leaves flattens an object to its fields.
func leaves(object map[string]any, prefix string, into map[string]any) map[string]any {
	for name, value := range object {
		if nested, ok := value.(map[string]any); ok {
			leaves(nested, prefix+name+pathSeparator, into)
		} else if value != nil {
			into[prefix+name] = value
		}
	}
	return into
}

func setAt(object map[string]any, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		nested, ok := object[name].(map[string]any)
		if !ok {
			nested = map[string]any{}
			object[name] = nested
		}
		object = nested
	}
	object[path[len(path)-1]] = value
}

// serverSideApply returns old, which may be nil, with a manager's fields set as
// in config. Fields that only this manager had, and no longer sends, go.
func serverSideApply(old *stored, config Object, manager string, force bool) (*stored, error) {
	next := &stored{Object: &unstructured.Unstructured{Object: map[string]any{}}, owners: fieldOwners{}}
	if old != nil {
		next.Object = old.DeepCopy()
		maps.Copy(next.owners, old.owners)
	}
	have := leaves(next.UnstructuredContent(), "", map[string]any{})
	want := leaves(config.Object, "", map[string]any{})
	others := func(field string) []string {
		return slices.DeleteFunc(slices.Clone(next.owners[field]), func(m string) bool { return m == manager })
	}
	for field, managers := range next.owners {
		if _, kept := want[field]; kept || !slices.Contains(managers, manager) {
			continue
		}
		if next.owners[field] = others(field); len(next.owners[field]) == 0 {
			unstructured.RemoveNestedField(next.UnstructuredContent(), strings.Split(field, pathSeparator)...)
		}
	}
	for field, value := range want {
		sharers := others(field)
		if !reflect.DeepEqual(have[field], value) {
			if len(sharers) > 0 && !force {
				return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
					Status: metav1.StatusFailure, Code: http.StatusConflict, Reason: metav1.StatusReasonConflict,
					Message: fmt.Sprintf("Apply failed with 1 conflict: conflict with %q: .%s", sharers[0], strings.ReplaceAll(field, pathSeparator, ".")),
				}}
			}
			sharers = nil
		}
		next.owners[field] = append(sharers, manager)
		setAt(next.UnstructuredContent(), strings.Split(field, pathSeparator), value)
	}
	return next, nil
}

// mergePatch applies an RFC 7386 patch.
func mergePatch(object, patch map[string]any) {
	for name, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(object, name)
		case map[string]any:
			nested, ok := object[name].(map[string]any)
			if !ok {
				nested = map[string]any{}
				object[name] = nested
			}
			mergePatch(nested, value)
		default:
			object[name] = value
		}
	}
}
