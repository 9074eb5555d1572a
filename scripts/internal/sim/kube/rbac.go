package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
)

// User is whom a bearer token stands for.
type User struct {
	Name   string
	Groups []string
	// AdminOf lists the namespaces in which the user may do anything, whatever
	// RBAC says, as an EKS access policy grants. "*" is the whole cluster.
	AdminOf []string
}

type rule struct {
	Verbs         []string `json:"verbs"`
	APIGroups     []string `json:"apiGroups"`
	Resources     []string `json:"resources"`
	ResourceNames []string `json:"resourceNames"`
}

type subject struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// rbacObject reads roles and bindings alike.
type rbacObject struct {
	Rules    []rule    `json:"rules"`
	Subjects []subject `json:"subjects"`
	RoleRef  subject   `json:"roleRef"`
}

func readRBAC(o Object) (rbacObject, error) {
	var r rbacObject
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &r)
	return r, err
}

func (c *Cluster) authenticate(header string) (User, bool) {
	token, ok := strings.CutPrefix(header, "Bearer ")
	if !ok || token == "" {
		return User{}, false
	}
	if token == c.options.AdminToken {
		return User{Name: "admin", AdminOf: []string{"*"}}, true
	}
	if user, ok := c.serviceAccountUser(token); ok || c.options.Authenticate == nil {
		return user, ok
	}
	return c.options.Authenticate(token)
}

func (c *Cluster) serviceAccountUser(token string) (User, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	secret, ok := c.tokens[token]
	if !ok {
		return User{}, false
	}
	account := accountOf(c.objects[secret].Object)
	return User{
		Name:   accountUserName(account.namespace, account.name),
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + account.namespace},
	}, true
}

func accountUserName(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

func (u User) is(s subject) bool {
	switch s.Kind {
	case "ServiceAccount":
		return u.Name == accountUserName(s.Namespace, s.Name)
	case "Group":
		return s.Name == "system:authenticated" || slices.Contains(u.Groups, s.Name)
	default:
		return u.Name == s.Name
	}
}

// rulesOf gathers what a user may do in a namespace, or cluster-wide with none.
func (c *Cluster) rulesOf(u User, namespace string) []rule {
	if holds(u.AdminOf, namespace) {
		return []rule{{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}}}
	}
	bindings := c.all("ClusterRoleBinding", "")
	if namespace != "" {
		bindings = append(bindings, c.all("RoleBinding", namespace)...)
	}
	var rules []rule
	for _, o := range bindings {
		if binding, err := readRBAC(o); err == nil && slices.ContainsFunc(binding.Subjects, u.is) {
			rules = append(rules, c.rulesOfRole(binding.RoleRef, namespace)...)
		}
	}
	return rules
}

func (c *Cluster) rulesOfRole(ref subject, namespace string) []rule {
	if ref.Kind == "ClusterRole" {
		namespace = ""
	}
	o, ok := c.objects[key{ref.Kind, namespace, ref.Name}]
	if !ok {
		return nil
	}
	role, _ := readRBAC(o.Object) // It was read when it was admitted.
	return role.Rules
}

func holds(list []string, value string) bool {
	return slices.Contains(list, "*") || slices.Contains(list, value)
}

func allows(rules []rule, verb, group, resource, name string) bool {
	return slices.ContainsFunc(rules, func(r rule) bool {
		return holds(r.Verbs, verb) && holds(r.APIGroups, group) && holds(r.Resources, resource) &&
			(len(r.ResourceNames) == 0 || slices.Contains(r.ResourceNames, name))
	})
}

func (c *Cluster) authorize(u User, verb string, t target) error {
	resource := t.kind.groupResource()
	if allows(c.rulesOf(u, t.namespace), verb, resource.Group, resource.Resource, t.name) {
		return nil
	}
	scope := "at the cluster scope"
	if t.namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", t.namespace)
	}
	return apierrors.NewForbidden(resource, t.name, fmt.Errorf("User %q cannot %s resource %q in API group %q %s", u.Name, verb, resource.Resource, resource.Group, scope))
}

// review tells a user whether it has a right.
func (c *Cluster) review(u User, r *http.Request) (any, int, error) {
	var question struct {
		Spec struct {
			ResourceAttributes struct{ Namespace, Verb, Group, Resource, Name string }
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&question); err != nil {
		return nil, 0, apierrors.NewBadRequest(err.Error())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a := question.Spec.ResourceAttributes
	allowed := allows(c.rulesOf(u, a.Namespace), a.Verb, a.Group, a.Resource, a.Name)
	return map[string]any{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": map[string]bool{"allowed": allowed}}, http.StatusCreated, nil
}

// preventEscalation refuses a role or binding that grants more than its author has.
func (c *Cluster) preventEscalation(u User, t target, o Object) error {
	if t.kind.apiVersion != rbacVersion {
		return nil
	}
	granted, err := readRBAC(o)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	held := c.rulesOf(u, t.namespace)
	for _, r := range append(granted.Rules, c.rulesOfRole(granted.RoleRef, t.namespace)...) {
		for _, verb := range r.Verbs {
			for _, group := range r.APIGroups {
				if slices.ContainsFunc(r.Resources, func(resource string) bool { return !allows(held, verb, group, resource, "") }) {
					return apierrors.NewForbidden(t.kind.groupResource(), t.name, errors.New("user "+u.Name+" is attempting to grant RBAC permissions not currently held"))
				}
			}
		}
	}
	return nil
}
