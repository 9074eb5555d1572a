package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

const rbacVersion = "rbac.authorization.k8s.io/v1"

// kind is one sort of object that the server has.
type kind struct {
	apiVersion, name, resource string
	namespaced                 bool
	validName                  validation.ValidateNameFunc
	// immutable is the path of a field that cannot be changed.
	immutable []string
}

var kinds = []kind{
	{"v1", "Namespace", "namespaces", false, validation.NameIsDNSLabel, nil},
	{"v1", "ServiceAccount", "serviceaccounts", true, validation.NameIsDNSSubdomain, nil},
	{"v1", "Secret", "secrets", true, validation.NameIsDNSSubdomain, []string{"type"}},
	{"v1", "ConfigMap", "configmaps", true, validation.NameIsDNSSubdomain, nil},
	{"v1", "Service", "services", true, validation.NameIsDNSLabel, nil},
	{"v1", "Pod", "pods", true, validation.NameIsDNSSubdomain, nil},
	{"apps/v1", "Deployment", "deployments", true, validation.NameIsDNSSubdomain, []string{"spec", "selector"}},
	{"apps/v1", "DaemonSet", "daemonsets", true, validation.NameIsDNSSubdomain, []string{"spec", "selector"}},
	{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", true, validation.NameIsDNSSubdomain, nil},
	{"scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", false, validation.NameIsDNSSubdomain, []string{"value"}},
	{rbacVersion, "ClusterRole", "clusterroles", false, nameIsPathSegment, nil},
	{rbacVersion, "ClusterRoleBinding", "clusterrolebindings", false, nameIsPathSegment, []string{"roleRef"}},
	{rbacVersion, "Role", "roles", true, nameIsPathSegment, nil},
	{rbacVersion, "RoleBinding", "rolebindings", true, nameIsPathSegment, []string{"roleRef"}},
	// As in a cluster where Argo CD is installed.
	{"argoproj.io/v1alpha1", "ApplicationSet", "applicationsets", true, validation.NameIsDNSSubdomain, nil},
	{"argoproj.io/v1alpha1", "AppProject", "appprojects", true, validation.NameIsDNSSubdomain, nil},
	{"argoproj.io/v1alpha1", "Application", "applications", true, validation.NameIsDNSSubdomain, nil},
}

func nameIsPathSegment(name string, _ bool) []string { return content.IsPathSegmentName(name) }

func (k kind) groupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(k.apiVersion, k.name).GroupKind()
}

func (k kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.groupKind().Group, Resource: k.resource}
}

func (k kind) root() string {
	if k.apiVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + k.apiVersion
}

var serverVersion = version.Info{Major: "1", Minor: "34", GitVersion: "v1.34.3", Platform: "linux/amd64"}

// discover answers the paths that describe the API.
func discover(urlPath string) (any, bool) {
	switch urlPath {
	case "/api":
		return metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}, true
	case "/apis":
		return groups(), true
	}
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"}}
	for _, k := range kinds {
		if k.root() != urlPath {
			continue
		}
		list.GroupVersion = k.apiVersion
		// A subresource shares its kind with the resource, which clients must tell apart.
		if k.name == "Namespace" || k.name == "Deployment" {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: k.resource + "/status", Kind: k.name, Namespaced: k.namespaced, Verbs: []string{"get"},
			})
		}
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: k.resource, SingularName: strings.ToLower(k.name), Kind: k.name, Namespaced: k.namespaced,
			Verbs: []string{"create", "delete", "get", "list", "patch", "update"},
		})
	}
	return list, list.GroupVersion != ""
}

func groups() metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupList", APIVersion: "v1"}}
	for _, k := range kinds {
		group, v, named := strings.Cut(k.apiVersion, "/")
		if named && !slices.ContainsFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == group }) {
			only := metav1.GroupVersionForDiscovery{GroupVersion: k.apiVersion, Version: v}
			list.Groups = append(list.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
		}
	}
	return list
}

// target is what a request's path names. With no name it is a collection.
type target struct {
	kind            kind
	namespace, name string
}

func (t target) key() key { return key{t.kind.name, t.namespace, t.name} }

func parseTarget(urlPath string) (target, bool) {
	for _, k := range kinds {
		rest, ok := strings.CutPrefix(urlPath, k.root()+"/")
		if !ok {
			continue
		}
		t, parts := target{kind: k}, strings.Split(rest, "/")
		if k.namespaced && len(parts) > 2 && parts[0] == "namespaces" {
			t.namespace, parts = parts[1], parts[2:]
		}
		if parts[0] != k.resource || len(parts) > 2 {
			continue
		}
		if len(parts) == 2 {
			t.name = parts[1]
		}
		return t, t.name == "" || k.namespaced == (t.namespace != "")
	}
	return target{}, false
}
