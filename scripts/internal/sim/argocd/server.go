// Package argocd stands in for the API of an Argo CD server, traps
// included. It is held to recordings of real ones, and dials nothing.
package argocd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Version is a release of Argo CD whose behaviour was recorded.
type Version string

// The recorded releases.
const (
	V2 Version = "v2.14.15"
	V3 Version = "v3.5.1"
)

// Options configures a Server.
type Options struct {
	// Version defaults to V3.
	Version Version
	// Token, if set, is an API token of the account admin.
	Token string
	// Now is the clock of read lag. It defaults to time.Now.
	Now func() time.Time
}

// Server is the stand-in.
type Server struct {
	mux *http.ServeMux
	now func() time.Time

	mu        sync.Mutex
	version   Version
	secrets   map[string]Secret   // by Secret name
	holders   map[string][]string // sorted names of the cluster Secrets, by server
	stale     map[string]staleSecret
	readLag   time.Duration
	info      map[string]clusterInfo // what Redis holds, by server
	redisDown bool
	probe     func(Cluster) error
	tokens    map[string]token
	passwords map[string]string
	policy    []rule

	revision                     int
	projects, applications, sets map[string]Object
	repositories, templates      []Repository
	workloads                    map[string]Fields // what was synced, by Application
	health                       map[string]string // by Application
	down                         map[string]bool   // by server
}

// New returns a server that knows the built-in cluster alone.
func New(o Options) *Server {
	s := &Server{
		mux:          http.NewServeMux(),
		now:          o.Now,
		version:      cmp.Or(o.Version, V3),
		secrets:      map[string]Secret{},
		holders:      map[string][]string{},
		stale:        map[string]staleSecret{},
		info:         map[string]clusterInfo{},
		projects:     map[string]Object{},
		applications: map[string]Object{},
		sets:         map[string]Object{},
		workloads:    map[string]Fields{},
		health:       map[string]string{},
		down:         map[string]bool{},
		tokens:       map[string]token{},
		passwords:    map[string]string{},
	}
	s.put(s.projects, defaultProject())
	if s.now == nil {
		s.now = time.Now
	}
	if o.Token != "" {
		s.tokens[o.Token] = token{account: admin, issued: time.Now()}
	}

	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	s.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { routeNotFound(w) })
	s.open("GET /api/version", s.getVersion)
	s.open("POST /api/v1/session", s.logIn)
	s.open("GET /api/v1/session/userinfo", s.userInfo)
	s.guarded("POST /api/v1/account/{name}/token", s.createToken)
	s.guarded("GET /api/v1/account/can-i/{resource}/{action}/{object...}", s.canI)
	s.guarded("GET /api/v1/clusters", s.listClusters)
	s.guarded("POST /api/v1/clusters", s.createCluster)
	s.guarded("GET /api/v1/clusters/{id}", s.getCluster)
	s.guarded("PUT /api/v1/clusters/{id}", s.updateCluster)
	s.guarded("DELETE /api/v1/clusters/{id}", s.deleteCluster)
	s.guarded("POST /api/v1/clusters/{id}/invalidate-cache", s.invalidateCache)
	s.open("GET /api/v1/settings", func(*http.Request) (any, error) { return Fields{"controllerNamespace": namespace}, nil })
	for _, route := range objectRoutes {
		s.guarded(route.pattern, func(caller token, r *http.Request) (any, error) { return route.handle(s, caller, r) })
	}
	return s
}

// SetVersion switches the release that the server behaves as.
func (s *Server) SetVersion(v Version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version = v
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Header.Get("Content-Type") != "application/json" {
		http.Error(w, "Invalid content type", http.StatusUnsupportedMediaType)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// Operation names a request as Argo CD's API does, such as CreateCluster.
func (s *Server) Operation(r *http.Request) string {
	_, pattern := s.mux.Handler(r)
	for _, route := range objectRoutes {
		if route.pattern == pattern {
			return route.operation
		}
	}
	return cmp.Or(operations[pattern], pattern)
}

var operations = map[string]string{
	"GET /api/version":             "Version",
	"POST /api/v1/session":         "CreateSession",
	"GET /api/v1/session/userinfo": "GetUserInfo",
	"GET /api/v1/account/can-i/{resource}/{action}/{object...}": "CanI",
	"GET /api/v1/clusters":         "ListClusters",
	"POST /api/v1/clusters":        "CreateCluster",
	"GET /api/v1/clusters/{id}":    "GetCluster",
	"PUT /api/v1/clusters/{id}":    "UpdateCluster",
	"DELETE /api/v1/clusters/{id}": "DeleteCluster",
	"GET /api/v1/settings":         "GetSettings",
}

var objectRoutes = []struct {
	pattern, operation string
	handle             func(*Server, token, *http.Request) (any, error)
}{
	{"GET /api/v1/applications", "ListApplications", (*Server).listApplications},
	{"POST /api/v1/applications", "CreateApplication", (*Server).createApplication},
	{"PUT /api/v1/applications/{name}", "UpdateApplication", (*Server).updateApplication},
	{"DELETE /api/v1/applications/{name}", "DeleteApplication", (*Server).deleteApplication},
	{"GET /api/v1/applicationsets", "ListApplicationSets", (*Server).listApplicationSets},
	{"GET /api/v1/applicationsets/{name}", "GetApplicationSet", (*Server).getApplicationSet},
	{"POST /api/v1/applicationsets", "CreateApplicationSet", (*Server).createApplicationSet},
	{"DELETE /api/v1/applicationsets/{name}", "DeleteApplicationSet", (*Server).deleteApplicationSet},
	{"GET /api/v1/projects", "ListProjects", (*Server).listProjects},
	{"GET /api/v1/projects/{name}", "GetProject", (*Server).getProject},
	{"POST /api/v1/projects", "CreateProject", (*Server).createProject},
	{"PUT /api/v1/projects/{name}", "UpdateProject", (*Server).updateProject},
	{"DELETE /api/v1/projects/{name}", "DeleteProject", (*Server).deleteProject},
	{"GET /api/v1/repositories", "ListRepositories", (*Server).listRepositories},
	{"POST /api/v1/repositories", "CreateRepository", (*Server).createRepository},
	{"PUT /api/v1/repositories/{url}", "UpdateRepository", (*Server).updateRepository},
	{"DELETE /api/v1/repositories/{url}", "DeleteRepository", (*Server).deleteRepository},
	{"GET /api/v1/repocreds", "ListRepositoryCredentials", (*Server).listTemplates},
	{"POST /api/v1/repocreds", "CreateRepositoryCredentials", (*Server).createTemplate},
	{"PUT /api/v1/repocreds/{url}", "UpdateRepositoryCredentials", (*Server).updateTemplate},
	{"DELETE /api/v1/repocreds/{url}", "DeleteRepositoryCredentials", (*Server).deleteTemplate},
}

// open serves a route to any caller. Its handler runs under the lock.
func (s *Server) open(pattern string, handle func(*http.Request) (any, error)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		body, err := handle(r)
		s.mu.Unlock()
		answer(w, body, err)
	})
}

// guarded serves a route to callers with a valid token.
func (s *Server) guarded(pattern string, handle func(token, *http.Request) (any, error)) {
	s.open(pattern, func(r *http.Request) (any, error) {
		caller, err := s.authenticate(r)
		if err != nil {
			return nil, err
		}
		return handle(caller, r)
	})
}

// Error is a failure as Argo CD's gateway reports it.
type Error struct {
	Status  int // HTTP
	Code    int // gRPC
	Message string
}

func (e *Error) Error() string { return e.Message }

var (
	errDenied  = &Error{http.StatusForbidden, 7, "permission denied"}
	errNoRoute = errors.New("no such route")
)

func invalid(format string, args ...any) error {
	return &Error{http.StatusBadRequest, 3, fmt.Sprintf(format, args...)}
}

// statusOf keeps the status of a wrapped Error, as gRPC does.
func statusOf(err error) (status, code int) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status, e.Code
	}
	return http.StatusInternalServerError, 2
}

func answer(w http.ResponseWriter, body any, err error) {
	if errors.Is(err, errNoRoute) {
		routeNotFound(w)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status, code := statusOf(err)
		w.WriteHeader(status)
		body = map[string]any{"error": err.Error(), "code": code, "message": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

func routeNotFound(w http.ResponseWriter) { http.Error(w, "Not Found", http.StatusNotFound) }

func decode(r *http.Request, into any) error {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		return invalid("%v", err)
	}
	return nil
}

func (s *Server) getVersion(*http.Request) (any, error) {
	return map[string]Version{"Version": s.version}, nil
}
