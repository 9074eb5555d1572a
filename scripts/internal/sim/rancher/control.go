package rancher

import (
	"bytes"
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"
)

// Switches turn on the awkward things that a real server does now and then. Counts run down as they are used.
type Switches struct {
	// ControllerDelay is how long a controller takes to react, and ProvisionDelay how long Rancher takes to build a cluster.
	ControllerDelay, ProvisionDelay time.Duration
	// RaceDefaultToken has the controller make default-token just after a client has missed it: 404, then 409.
	RaceDefaultToken bool
	// EmptyManifestReads is how many reads of a registration token have no manifest URL,
	// and PlaceholderManifestReads how many after those have one that still holds "{token}".
	EmptyManifestReads, PlaceholderManifestReads int
	// ForbidGone answers 403 for a cluster or project that is gone, even to an admin.
	ForbidGone bool
	// RightsLost takes every role from every user: reads by id answer 403, and lists are empty.
	RightsLost bool
	// UnavailableCalls is how many calls into an active cluster answer 503.
	UnavailableCalls int
	// StartingLogins is how many logins fail, as while the server starts.
	StartingLogins int
	// LateSchemaCalls is how many /v1 calls find no schema for their type, as on a new cluster.
	LateSchemaCalls int
	// PageSize caps a page, whatever limit the client asks for.
	PageSize int
	// UnknownFields, each as type.field, are missing from the schemas and so dropped from writes, as on another release.
	UnknownFields []string
}

func spend(count *int) bool {
	if *count <= 0 {
		return false
	}
	*count--
	return true
}

// Set changes the switches.
func (s *Server) Set(change func(*Switches)) {
	defer s.lock()()
	change(&s.switches)
}

// Write is a request that was not a GET.
type Write struct {
	Method string
	// Path has the query too.
	Path string
	Body Object
}

const keptWrites = 1000

func (s *Server) noteWrite(c *call) {
	if c.method != http.MethodGet && c.userID == "" {
		path := strings.TrimSuffix("/"+strings.Join(c.path, "/")+"?"+c.query.Encode(), "?")
		s.writes = append(s.writes[max(0, len(s.writes)-keptWrites+1):], Write{c.method, path, clone(c.body)})
	}
}

// Writes returns the last thousand writes that came over HTTP, refused ones included.
func (s *Server) Writes() []Write {
	defer s.lock()()
	return slices.Clone(s.writes)
}

// Call makes a request as admin, the way another tool would, and returns the status and the JSON answer.
// It then lets the controllers finish what they have begun.
func (s *Server) Call(method, path string, body Object) (int, Object) {
	c, err := readCall(httptest.NewRequest(method, cmp.Or(s.options.URL, "https://rancher.invalid")+path, bytes.NewReader(marshal(body))))
	if err != nil {
		panic(err)
	}
	c.userID, c.admin = AdminID, true
	c.header.Set("Content-Type", "application/merge-patch+json")
	answer := s.serve(c)
	s.Settle()
	if answer.contentType != "application/json" || answer.body == nil {
		return answer.status, nil
	}
	return answer.status, unmarshal[Object](answer.body)
}

// Settle runs all the work that the controllers have before them, without the wait.
func (s *Server) Settle() {
	defer s.lock()()
	for len(s.agenda) > 0 {
		t := s.agenda[0]
		s.agenda = s.agenda[1:]
		t.run()
	}
}

// Objects returns copies of what is stored for a type, passwords included, in id order.
func (s *Server) Objects(typeID string) []Object {
	defer s.lock()()
	var objects []Object
	for _, r := range s.all(typeID).sorted {
		objects = append(objects, clone(r.Object))
	}
	return objects
}

// Object returns a copy of a stored object, or nil. The key is its id; for the types of
// the cluster and project scopes, and of /v1, it is "<clusterId>/<id>".
func (s *Server) Object(typeID, key string) Object {
	defer s.lock()()
	if o := s.object(typeID, key); o != nil {
		return clone(o)
	}
	return nil
}

// Edit changes an object behind the API's back, and tells whether it exists.
func (s *Server) Edit(typeID, key string, change func(Object)) bool {
	defer s.lock()()
	r := s.find(typeID, key)
	if r != nil {
		change(r.Object)
		r.changed()
	}
	return r != nil
}

// Remove deletes an object at once, with all that goes with it.
func (s *Server) Remove(typeID, key string) {
	defer s.lock()()
	s.drop(s.find(typeID, key))
}

// SetSetting sets a setting's value, even a read-only one.
func (s *Server) SetSetting(name, value string) {
	s.Edit("setting", name, func(o Object) { o["value"] = value })
}

// AddCluster makes an imported cluster whose agent is connected, and returns its id.
func (s *Server) AddCluster(name string) string {
	_, cluster := s.Call(http.MethodPost, "/v3/clusters", Object{"name": name})
	s.ConnectAgent(text(cluster, "id"))
	return text(cluster, "id")
}

// ConnectAgent makes a cluster active, as if someone had applied its manifest.
func (s *Server) ConnectAgent(clusterID string) {
	s.Settle()
	defer s.lock()()
	if r := s.find("cluster", clusterID); r != nil {
		s.connect(r)
	}
}

// DisconnectAgent makes a cluster unavailable.
func (s *Server) DisconnectAgent(clusterID string) {
	defer s.lock()()
	if r := s.find("cluster", clusterID); r != nil {
		setConditions(r, "unavailable", "Cluster agent is not connected", Object{"Ready": "False", "Connected": "False"})
		r.set(Object{"transitioning": "error"})
	}
}

// AddUser makes a user with some global roles, and returns an API token of theirs.
func (s *Server) AddUser(username string, globalRoles ...string) string {
	_, user := s.Call(http.MethodPost, "/v3/users", Object{"username": username, "password": randomName(16)})
	for _, role := range globalRoles {
		s.Call(http.MethodPost, "/v3/globalrolebindings", Object{"userId": user["id"], "globalRoleId": role})
	}
	defer s.lock()()
	return s.mint(s.freeName("token", "", "token-"), text(user, "id"), s.minutes("auth-token-max-ttl-minutes"), Object{"isDerived": true})
}

// AgeToken makes a token, given by name or as name:secret, as if it had been made that much earlier.
func (s *Server) AgeToken(token string, by time.Duration) {
	name, _, _ := strings.Cut(token, ":")
	s.Edit(tokenType(name), name, func(o Object) {
		for _, field := range []string{"created", "expiresAt"} {
			if date, err := time.Parse(time.RFC3339, text(o, field)); err == nil {
				o[field] = timestamp(date.Add(-by))
			}
		}
	})
}
