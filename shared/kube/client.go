package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/muster/muster/shared/failure"
)

const (
	fieldManager = "muster"
	// A dead cluster must be noticed well within a step's own time.
	callTimeout = 10 * time.Second
	pageSize    = "250"
)

// Object is a Kubernetes object of any kind.
type Object = *unstructured.Unstructured

// Ref names an object or, with no Name, a kind's objects.
type Ref struct{ APIVersion, Kind, Namespace, Name string }

// RefOf names o.
func RefOf(o Object) Ref { return Ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()} }

func (r Ref) String() string {
	return strings.TrimSpace(r.Kind + " " + strings.Trim(r.Namespace+"/"+r.Name, "/"))
}

// Client calls one cluster, for one goroutine.
type Client struct {
	Endpoint
	rest *rest.RESTClient
	// refused sorts a 401 or 403, whose remedy depends on the credentials.
	refused    func(error) error
	discovered map[Ref]metav1.APIResource
	// downstream is false of a hub, whose silence is that of a whole connection.
	downstream bool
}

func (r Reach) newClient(endpoint Endpoint, config *rest.Config, refused func(error) error) (*Client, error) {
	endpoint.configure(config)
	config.UserAgent, config.QPS, config.WarningHandler = fieldManager, -1, rest.NoWarnings{}
	config.Wrap(r.services.Wrap)
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, failure.Finalf("use the CA and credentials for %s: %w", endpoint.Server, err)
	}
	// Credentials are added to every request, so a redirect would hand them on.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config),
		&http.Client{Transport: transport, Timeout: callTimeout, CheckRedirect: noRedirect})
	if err != nil {
		return nil, failure.Finalf("make a client for %s: %w", endpoint.Server, err)
	}
	return &Client{Endpoint: endpoint, rest: client, refused: refused, discovered: map[Ref]metav1.APIResource{}}, nil
}

// Apply makes the fields of o Muster's own, by server-side apply.
func (c *Client) Apply(ctx context.Context, o Object) (Object, error) {
	ref := RefOf(o)
	request, err := c.request(ctx, http.MethodPatch, ref)
	if err != nil {
		return nil, err
	}
	body, err := o.MarshalJSON()
	if err != nil {
		return nil, failure.Finalf("encode %s: %w", ref, err)
	}
	applied := &unstructured.Unstructured{}
	request.SetHeader("Content-Type", string(types.ApplyPatchType)).Param("fieldManager", fieldManager).Param("force", "true").Body(body)
	if err := send(ctx, request, applied); err != nil {
		return nil, c.sorted("apply "+ref.String(), err)
	}
	return applied, nil
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, ref Ref) (o Object, found bool, err error) {
	request, err := c.request(ctx, http.MethodGet, ref)
	if err != nil {
		return nil, false, err
	}
	o = &unstructured.Unstructured{}
	switch err := send(ctx, request, o); {
	case isAbsent(err):
		return nil, false, nil
	case err != nil:
		return nil, false, c.sorted("read "+ref.String(), err)
	}
	return o, true, nil
}

// List reads a kind's objects that match a label selector: those of every
// namespace, if ref has none.
func (c *Client) List(ctx context.Context, ref Ref, selector string) (objects []Object, err error) {
	if err := c.Each(ctx, ref, selector, func(o Object) { objects = append(objects, o) }); err != nil {
		return nil, err
	}
	return objects, nil
}

// Each is List that holds only a page at a time.
func (c *Client) Each(ctx context.Context, ref Ref, selector string, do func(Object)) error {
	for after := ""; ; {
		request, err := c.request(ctx, http.MethodGet, Ref{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace})
		if err != nil {
			return err
		}
		// This is decoded in one pass, where an UnstructuredList takes several.
		var page struct {
			Kind     string           `json:"kind"`
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []map[string]any `json:"items"`
		}
		err = send(ctx, request.Param("labelSelector", selector).Param("limit", pageSize).Param("continue", after), &page)
		if err == nil && !strings.HasSuffix(page.Kind, "List") {
			err = errNotKubernetes // a proxy's JSON would pass for an empty list
		}
		if err != nil {
			return c.sorted("list "+ref.String(), err)
		}
		for _, fields := range page.Items {
			o := &unstructured.Unstructured{Object: fields}
			// The items of a built-in kind's list leave these out.
			o.SetAPIVersion(ref.APIVersion)
			o.SetKind(ref.Kind)
			do(o)
		}
		if after = page.Metadata.Continue; after == "" {
			return nil
		}
	}
}

// Delete removes one object. That it is absent is no error.
func (c *Client) Delete(ctx context.Context, ref Ref) error {
	if ref.Name == "" {
		// Kubernetes would take it for the whole collection.
		return failure.Finalf("delete %s: the object has no name", ref)
	}
	request, err := c.request(ctx, http.MethodDelete, ref)
	if err != nil {
		return err
	}
	if err := request.Do(ctx).Error(); err != nil && !isAbsent(err) {
		return c.sorted("delete "+ref.String(), err)
	}
	return nil
}

// isAbsent takes only Kubernetes's own word: a proxy's 404 proves nothing.
func isAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

var errNotKubernetes = apierrors.NewBadRequest("the answer is not that of a Kubernetes API server")

func send(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	if json.Unmarshal(body, into) != nil {
		// The decoder's error would quote the body, which may be a Secret.
		return errNotKubernetes
	}
	return nil
}

// call starts a request that is not repeated, since a step never sleeps.
func (c *Client) call(method, apiVersion string) *rest.Request {
	root := "/apis"
	if !strings.Contains(apiVersion, "/") {
		root = "/api"
	}
	return c.rest.Verb(method).AbsPath(root, apiVersion).MaxRetries(0)
}

// request takes the scope from the kind, as manifests give some cluster-wide
// objects a stray namespace.
func (c *Client) request(ctx context.Context, method string, ref Ref) (*rest.Request, error) {
	kind, err := c.discover(ctx, Ref{APIVersion: ref.APIVersion, Kind: ref.Kind})
	if err != nil {
		return nil, err
	}
	request := c.call(method, ref.APIVersion).Resource(kind.Name)
	if ref.Name != "" {
		request.Name(ref.Name)
		ref.Namespace = cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	}
	if err := request.NamespaceIfScoped(ref.Namespace, kind.Namespaced).Error(); err != nil {
		return nil, failure.Finalf("%s: %w", ref, err)
	}
	return request, nil
}

// SkipDiscovery gives the resource name of a namespaced kind, which saves the call that would look it up.
func (c *Client) SkipDiscovery(apiVersion, kind, resource string) {
	c.discovered[Ref{APIVersion: apiVersion, Kind: kind}] = metav1.APIResource{Name: resource, Namespaced: true}
}

func (c *Client) discover(ctx context.Context, kind Ref) (metav1.APIResource, error) {
	if known, ok := c.discovered[kind]; ok {
		return known, nil
	}
	var list metav1.APIResourceList
	if err := send(ctx, c.call(http.MethodGet, kind.APIVersion), &list); err != nil {
		return metav1.APIResource{}, c.sorted(fmt.Sprintf("look up %s in %s", kind.Kind, kind.APIVersion), err)
	}
	for _, r := range list.APIResources {
		if subresource := strings.Contains(r.Name, "/"); !subresource {
			c.discovered[Ref{APIVersion: kind.APIVersion, Kind: r.Kind}] = r
		}
	}
	known, ok := c.discovered[kind]
	if !ok {
		return known, failure.Finalf("the cluster at %s has no kind %s in %s", c.Server, kind.Kind, kind.APIVersion)
	}
	return known, nil
}
