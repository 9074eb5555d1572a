// Package rancher stands in for a Rancher server: the /v3 API (Norman) in its
// three scopes, login, agent manifests and the /v1 API (Steve). Its schemas come
// from a list of the real API's fields, and it keeps the habits that trip
// clients up: unknown fields vanish, a PUT merges, and passwords never return.
package rancher

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// Version is a Rancher release.
type Version string

// The releases that the stand-in can be.
const (
	V2_5  Version = "v2.5.17"
	V2_15 Version = "v2.15.0"
)

// Options configure a Server.
type Options struct {
	// Version defaults to V2_15.
	Version Version
	// URL is the setting server-url.
	URL string
	// CA is the setting cacerts.
	CA []byte
	// AdminToken, as name:secret, is an API token of the user admin. Empty means there is none.
	AdminToken string
	// Fresh makes a server that nobody has logged in to: first-login is true and server-url is empty.
	Fresh bool
	// BootstrapPassword is admin's first password. It defaults to "admin".
	BootstrapPassword string
	// Now is the controllers' clock. Nil is the real one, which dates and tokens always use.
	Now func() time.Time
	// AgentRuns tells whether an agent that holds this registration token runs in some Kubernetes cluster.
	AgentRuns func(token string) bool
	// Downstream gives the Kubernetes API behind /k8s/clusters/ID, to be called with the rights of
	// the agent, which holds one of the tokens. With nil, Rancher proxies nothing but the version.
	Downstream func(clusterID string, agentTokens []string) http.Handler
}

// Server is one Rancher.
type Server struct {
	options Options
	kinds   map[string]*kind

	mu          sync.Mutex
	switches    Switches
	collections map[string]*collection
	agenda      []task
	writes      []Write
	revision    int
}

// New returns a server that holds what a new installation does.
func New(options Options) *Server {
	options.Version = cmp.Or(options.Version, V2_15)
	options.BootstrapPassword = cmp.Or(options.BootstrapPassword, "admin")
	if options.Now == nil {
		options.Now = time.Now
	}
	s := &Server{options: options, collections: map[string]*collection{}}
	s.switches = Switches{ControllerDelay: 50 * time.Millisecond, ProvisionDelay: 20 * time.Second}
	s.kinds = s.kindTable()
	s.seed()
	return s
}

func (s *Server) legacy() bool { return s.options.Version == V2_5 }

// call is one request, with what routing has learnt about it.
type call struct {
	method string
	path   []string
	query  url.Values
	header http.Header
	body   Object
	// origin is the start of every link in the answer.
	origin string

	userID  string
	tokenID string
	admin   bool

	scope     scope
	clusterID string
	projectID string
	schema    *schema
}

// reply is an answer. Its body is JSON, unless it is a string, which is plain text.
type reply struct {
	status int
	body   any
}

const maxBody = 2 << 20

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path := strings.Split(strings.Trim(r.URL.Path, "/"), "/"); proxied(path) && !isKubeTokens(path) && s.options.Downstream != nil {
		s.proxy(w, r, path)
		return
	}
	c, err := readCall(r)
	if err != nil {
		encode(c, reply{}, err).writeTo(w)
		return
	}
	s.serve(c).writeTo(w)
}

func readCall(r *http.Request) (*call, error) {
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	c := &call{
		method: r.Method, path: strings.Split(strings.Trim(r.URL.Path, "/"), "/"), query: r.URL.Query(), header: r.Header,
		origin: cmp.Or(r.Header.Get("X-Forwarded-Proto"), scheme) + "://" + cmp.Or(r.Header.Get("X-Forwarded-Host"), r.Host),
	}
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxBody))
	decoder.UseNumber()
	if err := decoder.Decode(&c.body); err != nil && err != io.EOF {
		return c, invalid("InvalidBodyContent", "", "Failed to parse body: %v", err)
	}
	if c.body == nil {
		c.body = Object{}
	}
	return c, nil
}

func (s *Server) serve(c *call) encoded {
	defer s.lock()()
	s.noteWrite(c)
	r, err := s.route(c)
	return encode(c, r, err)
}

// lock takes the server's lock, lets the controllers catch up, and returns the unlock.
func (s *Server) lock() func() {
	s.mu.Lock()
	s.runControllers()
	return s.mu.Unlock
}

func (s *Server) route(c *call) (reply, error) {
	switch path := strings.Join(c.path, "/"); {
	case path == "ping":
		return reply{http.StatusOK, "pong"}, nil
	case path == "rancherversion" && !s.legacy():
		return reply{http.StatusOK, Object{"Version": s.options.Version, "RancherPrime": "false"}}, nil
	case path == "v3/settings/cacerts" && c.method == http.MethodGet:
		c.admin = true
		return s.routeNorman(c, c.path[1:])
	case strings.HasPrefix(path, "v3/import/"):
		return s.manifest(c.path[2]), nil
	case c.path[0] == "v1-public" || c.path[0] == "v3-public":
		return s.routeLogin(c, path)
	}
	if err := s.authenticate(c); err != nil {
		return reply{}, err
	}
	switch {
	case isKubeTokens(c.path):
		return s.routeKubeTokens(c)
	case c.path[0] == "v3":
		return s.routeNorman(c, c.path[1:])
	case c.path[0] == "v1":
		return s.routeSteve(c, localCluster, c.path[1:])
	case len(c.path) > 3 && c.path[0] == "k8s" && c.path[1] == "clusters" && c.path[3] == "v1":
		return s.routeSteve(c, c.path[2], c.path[4:])
	case len(c.path) == 4 && c.path[0] == "k8s" && c.path[1] == "clusters" && c.path[3] == "version":
		return reply{http.StatusOK, s.kubernetesVersion()}, s.reachCluster(c, c.path[2])
	}
	return pageNotFound, nil
}

var pageNotFound = reply{http.StatusNotFound, "404 page not found\n"}

// encoded is a reply that no longer refers to the server's state.
type encoded struct {
	status      int
	contentType string
	schemasURL  string
	body        []byte
}

func encode(c *call, r reply, err error) encoded {
	if err != nil {
		r = errorReply(err)
	}
	e := encoded{status: r.status, contentType: "application/json"}
	if c.scope != "" {
		e.schemasURL = c.root() + "/schemas"
	}
	switch body := r.body.(type) {
	case nil:
	case string:
		e.contentType, e.body = "text/plain", []byte(body)
	case []byte:
		e.body = body
	default:
		e.body = marshal(body)
	}
	return e
}

func (e encoded) writeTo(w http.ResponseWriter) {
	w.Header().Set("Content-Type", e.contentType)
	if e.schemasURL != "" {
		w.Header().Set("X-Api-Schemas", e.schemasURL)
	}
	w.WriteHeader(e.status)
	_, _ = w.Write(e.body)
}
