// Package kube stands in for a Kubernetes API server: bearer tokens, RBAC,
// discovery, server-side apply and the token controller, over a handful of
// built-in kinds. It runs no workloads, and a cluster costs a few small maps.
package kube

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is a Kubernetes object of any kind.
type Object = *unstructured.Unstructured

// Options configure a Cluster.
type Options struct {
	// AdminToken is a bearer token with every right. Empty means there is none.
	AdminToken string
	// CA is the PEM that token Secrets carry as ca.crt.
	CA []byte
	// Authenticate recognises further bearer tokens, as a webhook does.
	Authenticate func(token string) (User, bool)
	// TokenLag is for how many requests a service account's token Secret stays empty.
	TokenLag int
	// OnWrite is called, with no lock held, after a request stored an object.
	OnWrite func(*Cluster, Object)
}

// Cluster is one Kubernetes API server.
type Cluster struct {
	options Options

	mu       sync.Mutex
	objects  map[key]*stored
	revision int
	requests int
	// unfilled holds the request after which each empty token Secret is due.
	unfilled map[key]int
	// tokens holds the Secret behind each service account token.
	tokens map[string]key
}

type key struct{ kind, namespace, name string }

type stored struct {
	Object
	owners fieldOwners
}

// New returns a cluster that holds what a fresh one does.
func New(options Options) *Cluster {
	c := &Cluster{options: options, objects: map[key]*stored{}, unfilled: map[key]int{}, tokens: map[string]key{}}
	for _, name := range []string{"default", "kube-node-lease", "kube-public", "kube-system"} {
		c.AddNamespace(name)
	}
	c.Put(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": rbacVersion, "kind": "ClusterRole", "metadata": map[string]any{"name": "cluster-admin"},
		"rules": []any{
			map[string]any{"apiGroups": []any{"*"}, "resources": []any{"*"}, "verbs": []any{"*"}},
			map[string]any{"nonResourceURLs": []any{"*"}, "verbs": []any{"*"}},
		},
	}})
	return c
}

// AddNamespace makes a namespace behind the API's back.
func (c *Cluster) AddNamespace(name string) {
	c.Put(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name},
	}})
}

// Put stores an object behind the API's back, unchecked.
func (c *Cluster) Put(o Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store(&stored{Object: o.DeepCopy()})
}

// Get returns a copy of one object. A cluster-scoped one has no namespace.
func (c *Cluster) Get(kind, namespace, name string) (Object, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runTokenController()
	o, ok := c.objects[key{kind, namespace, name}]
	if !ok {
		return nil, false
	}
	return o.DeepCopy(), true
}

// List returns copies of a kind's objects, in every namespace if none is given.
func (c *Cluster) List(kind, namespace string) []Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runTokenController()
	objects := c.all(kind, namespace)
	for i, o := range objects {
		objects[i] = o.DeepCopy()
	}
	return objects
}

// Remove deletes an object behind the API's back, with whatever goes with it.
func (c *Cluster) Remove(kind, namespace, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key{kind, namespace, name})
}

func (c *Cluster) all(kind, namespace string) []Object {
	var objects []Object
	for k, o := range c.objects {
		if k.kind == kind && (namespace == "" || k.namespace == namespace) {
			objects = append(objects, o.Object)
		}
	}
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(position(a), position(b)) })
	return objects
}

// position orders a list, and is its continue token.
func position(o Object) string { return o.GetNamespace() + "/" + o.GetName() }

func keyOf(o Object) key { return key{o.GetKind(), o.GetNamespace(), o.GetName()} }
