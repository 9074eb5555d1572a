// Package eks simulates Amazon EKS for any number of accounts and regions:
// clusters and their states, tags, access entries, events, and for each
// cluster a Kubernetes endpoint that checks presigned tokens.
package eks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/kube"
)

// How long EKS takes, roughly.
const (
	createTime = 8 * time.Minute
	deleteTime = 3 * time.Minute
	updateTime = time.Minute
	entryTime  = 5 * time.Second
)

const maxPage = 100

// Options configure a Simulator.
type Options struct {
	// After runs f once d of the simulator's time has passed.
	After func(d time.Duration, f func())
	// EndpointURL is where Endpoints is served, over TLS.
	EndpointURL string
	// Kube configures each cluster's API server. Its CA is the endpoints' CA.
	Kube kube.Options
	// Key tells the secret and the holder of an access key, to check tokens.
	Key func(accessKeyID string) (secret string, holder sim.Caller, ok bool)
	// Emit, which may be nil, is given each event, with no lock held.
	Emit func(sim.Event)
	// PageSize cuts pages shorter than callers ask, as EKS may.
	PageSize int
}

// Simulator is the EKS API.
type Simulator struct {
	options Options
	routes  *http.ServeMux

	mu       sync.Mutex
	clusters map[string]*cluster // by ARN
	serving  map[string]*cluster // by id, while the endpoint is up
	unsent   []sim.Event
}

// call is one request to the API.
type call struct {
	*http.Request
	caller sim.Caller
	body   []byte
}

type operation struct {
	name  string
	serve func(*Simulator, call) (any, error)
}

const entryPath = "/clusters/{name}/access-entries/{principal}"

var operations = map[string]operation{
	"POST /clusters":                         {"CreateCluster", (*Simulator).createCluster},
	"GET /clusters":                          {"ListClusters", (*Simulator).listClusters},
	"GET /clusters/{name}":                   {"DescribeCluster", (*Simulator).describeCluster},
	"DELETE /clusters/{name}":                {"DeleteCluster", (*Simulator).deleteCluster},
	"POST /clusters/{name}/update-config":    {"UpdateClusterConfig", (*Simulator).updateClusterConfig},
	"GET /clusters/{name}/updates/{id}":      {"DescribeUpdate", (*Simulator).describeUpdate},
	"POST /clusters/{name}/access-entries":   {"CreateAccessEntry", (*Simulator).createAccessEntry},
	"GET /clusters/{name}/access-entries":    {"ListAccessEntries", (*Simulator).listAccessEntries},
	"GET " + entryPath:                       {"DescribeAccessEntry", (*Simulator).describeAccessEntry},
	"DELETE " + entryPath:                    {"DeleteAccessEntry", (*Simulator).deleteAccessEntry},
	"POST " + entryPath + "/access-policies": {"AssociateAccessPolicy", (*Simulator).associateAccessPolicy},
	"GET " + entryPath + "/access-policies":  {"ListAssociatedAccessPolicies", (*Simulator).listAssociatedAccessPolicies},
	"POST /tags/{arn}":                       {"TagResource", (*Simulator).tagResource},
	"DELETE /tags/{arn}":                     {"UntagResource", (*Simulator).untagResource},
	"GET /tags/{arn}":                        {"ListTagsForResource", (*Simulator).listTagsForResource},
}

// New returns a simulator with no clusters.
func New(options Options) *Simulator {
	s := &Simulator{options: options, routes: http.NewServeMux(), clusters: map[string]*cluster{}, serving: map[string]*cluster{}}
	for pattern, op := range operations {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, op) })
	}
	s.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, &apiError{http.StatusNotFound, "UnknownOperationException", "The EKS simulator does not have " + r.Method + " " + r.URL.Path})
	})
	return s
}

func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// Operation names the call that a request makes, such as DescribeCluster.
func (s *Simulator) Operation(r *http.Request) string {
	_, pattern := s.routes.Handler(r)
	return operations[pattern].name
}

func (s *Simulator) answer(w http.ResponseWriter, r *http.Request, op operation) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	var reply []byte
	s.change(func() {
		var result any
		if result, err = op.serve(s, call{r, sim.CallerOf(r.Context()), body}); err == nil {
			reply, err = json.Marshal(result)
		}
	})
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(reply)
}

// change runs f under the lock, and then sends the events that it caused.
func (s *Simulator) change(f func()) {
	s.mu.Lock()
	f()
	events := s.unsent
	s.unsent = nil
	s.mu.Unlock()
	for _, event := range events {
		if s.options.Emit != nil {
			s.options.Emit(event)
		}
	}
}

func (s *Simulator) later(d time.Duration, f func()) {
	s.options.After(d, func() { s.change(f) })
}

func (c call) decode(into any) error {
	if err := json.Unmarshal(c.body, into); err != nil {
		return invalid("The request body is not valid: %v", err)
	}
	return nil
}

// page answers a list call with one page of names, under field.
func (s *Simulator) page(c call, field string, names []string) (any, error) {
	query := c.URL.Query()
	size, err := strconv.Atoi(cmp.Or(query.Get("maxResults"), strconv.Itoa(maxPage)))
	if err != nil || size < 1 || size > maxPage {
		return nil, invalid("maxResults must be between 1 and %d", maxPage)
	}
	size = min(size, cmp.Or(s.options.PageSize, maxPage))
	names = slices.DeleteFunc(append([]string{}, names...), func(name string) bool { return name <= query.Get("nextToken") })
	slices.Sort(names)
	if len(names) <= size {
		return map[string]any{field: names}, nil
	}
	return map[string]any{field: names[:size], "nextToken": names[size-1]}, nil
}

type apiError struct {
	status        int
	code, message string
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

func invalid(format string, args ...any) error {
	return &apiError{http.StatusBadRequest, "InvalidParameterException", fmt.Sprintf(format, args...)}
}

func notFound(message string) error {
	return &apiError{http.StatusNotFound, "ResourceNotFoundException", message}
}

func inUse(message string) error {
	return &apiError{http.StatusConflict, "ResourceInUseException", message}
}

func refuse(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*apiError](err)
	if !ok {
		refusal = &apiError{http.StatusInternalServerError, "ServerException", err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Amzn-Errortype", refusal.code)
	w.WriteHeader(refusal.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": refusal.message})
}

// epoch is now, as the API writes times.
func epoch() float64 { return float64(time.Now().UnixMilli()) / 1000 }
