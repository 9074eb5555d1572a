package kube

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const maxBody = 3 << 20

// errNoSuchGroup is answered in plain text, and not with a Status.
var errNoSuchGroup = errors.New("no such API group")

// ServeHTTP answers as the API server does.
func (c *Cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, code, err := c.answer(r)
	if errors.Is(err, errNoSuchGroup) {
		http.NotFound(w, r)
		return
	}
	if err != nil {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			refusal = apierrors.NewInternalError(err)
		}
		status := refusal.ErrStatus
		status.Kind, status.APIVersion = "Status", "v1"
		answer, code = status, int(status.Code)
	} else if o, ok := answer.(Object); ok && r.Method != http.MethodGet && c.options.OnWrite != nil {
		c.options.OnWrite(c, o.DeepCopy())
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer) // Only a client that left makes it fail.
}

func (c *Cluster) answer(r *http.Request) (any, int, error) {
	urlPath, credentials := strings.TrimSuffix(r.URL.Path, "/"), r.Header.Get("Authorization")
	user, known := c.authenticate(credentials)
	switch {
	case !known && credentials != "":
		return nil, 0, apierrors.NewUnauthorized("Unauthorized")
	case urlPath == "/version":
		return serverVersion, http.StatusOK, nil
	case !known:
		return nil, 0, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`User "system:anonymous" cannot get path `+strconv.Quote(urlPath)))
	}
	if description, ok := discover(urlPath); ok {
		return description, http.StatusOK, nil
	}
	if urlPath == "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews" && r.Method == http.MethodPost {
		return c.review(user, r)
	}
	if !slices.ContainsFunc(kinds, func(k kind) bool { return strings.HasPrefix(urlPath, k.root()+"/") }) {
		return nil, 0, errNoSuchGroup
	}
	t, ok := parseTarget(urlPath)
	if !ok {
		return nil, 0, apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
	if err != nil {
		return nil, 0, apierrors.NewRequestEntityTooLargeError(err.Error())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runTokenController()
	c.requests++
	return c.serve(r, user, t, body)
}

var (
	collectionVerbs = map[string]string{http.MethodGet: "list", http.MethodPost: "create"}
	objectVerbs     = map[string]string{http.MethodGet: "get", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}
)

func (c *Cluster) serve(r *http.Request, user User, t target, body []byte) (any, int, error) {
	verb := objectVerbs[r.Method]
	if t.name == "" {
		verb = collectionVerbs[r.Method]
	}
	if verb == "" {
		return nil, 0, apierrors.NewMethodNotSupported(t.kind.groupResource(), r.Method)
	}
	if err := c.authorize(user, verb, t); err != nil {
		return nil, 0, err
	}
	switch o := c.objects[t.key()]; {
	case verb == "list":
		return c.list(t, r.URL.Query())
	case verb != "get" && verb != "delete":
		return c.write(r, user, t, body)
	case o == nil:
		return nil, 0, apierrors.NewNotFound(t.kind.groupResource(), t.name)
	case verb == "get":
		return o.DeepCopy(), http.StatusOK, nil
	default:
		c.remove(t.key())
		return metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusSuccess}, http.StatusOK, nil
	}
}

type objectList struct {
	metav1.TypeMeta
	Metadata metav1.ListMeta  `json:"metadata"`
	Items    []map[string]any `json:"items"`
}

func (c *Cluster) list(t target, query url.Values) (any, int, error) {
	selector, err := labels.Parse(query.Get("labelSelector"))
	if err != nil {
		return nil, 0, apierrors.NewBadRequest(err.Error())
	}
	limit, _ := strconv.Atoi(query.Get("limit"))
	page := objectList{TypeMeta: metav1.TypeMeta{Kind: t.kind.name + "List", APIVersion: t.kind.apiVersion}, Items: []map[string]any{}}
	page.Metadata.ResourceVersion = strconv.Itoa(c.revision)
	var last string
	for _, o := range c.all(t.kind.name, t.namespace) {
		if position(o) <= query.Get("continue") || !selector.Matches(labels.Set(o.GetLabels())) {
			continue
		}
		if limit > 0 && len(page.Items) == limit {
			page.Metadata.Continue = last
			break
		}
		// The items of a list do not repeat their kind.
		item := o.DeepCopy().Object
		delete(item, "kind")
		delete(item, "apiVersion")
		page.Items, last = append(page.Items, item), position(o)
	}
	return page, http.StatusOK, nil
}
