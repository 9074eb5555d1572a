package rancher

import (
	"net/http"
	"slices"
	"strings"
)

func (s *Server) routeNorman(c *call, path []string) (reply, error) {
	c.scope = managementScope
	if len(path) >= 2 {
		switch strings.ToLower(path[0]) {
		case "cluster", "clusters":
			return s.routeScope(c, clusterScope, path)
		case "project", "projects":
			return s.routeScope(c, projectScope, path)
		}
	}
	return s.routeType(c, path)
}

// routeScope serves a cluster or a project, and what lies below it.
func (s *Server) routeScope(c *call, in scope, path []string) (reply, error) {
	id, below := path[1], path[2:]
	if len(below) == 0 {
		r, err := s.routeType(c, path)
		// Clients find a scope's schemas by this answer's X-Api-Schemas header.
		c.enter(in, id)
		return r, err
	}
	c.schema = s.schemas(managementScope).types[string(in)]
	if _, err := s.lookUp(c, id, reading); err != nil {
		return reply{}, err
	}
	typeName := strings.ToLower(below[0])
	if sc := s.schemas(managementScope).byPath[typeName]; sc != nil && sc.resource && s.schemas(in).byPath[typeName] == nil {
		c.query.Set(string(in)+"Id", id)
	} else {
		c.enter(in, id)
	}
	return s.routeType(c, below)
}

func (c *call) enter(in scope, id string) {
	c.scope = in
	c.clusterID, _, _ = strings.Cut(id, ":")
	if in == projectScope {
		c.projectID = id
	}
}

func (s *Server) routeType(c *call, path []string) (reply, error) {
	if len(path) == 0 {
		return s.apiRoot(c), nil
	}
	typeName := strings.ToLower(path[0])
	if typeName == "schemas" || typeName == "schema" {
		return s.serveSchemas(c, path[1:])
	}
	c.schema = s.schemas(c.scope).byPath[typeName]
	if c.schema == nil || !c.schema.resource {
		return reply{}, refuse(http.StatusNotFound, "NotFound", "failed to find schema %s", path[0])
	}
	if s.kindOf(c).downstream {
		if err := s.reachCluster(c, c.clusterID); err != nil {
			return reply{}, err
		}
	}
	switch len(path) {
	case 1:
		return s.serveCollection(c)
	case 2:
		return s.serveObject(c, path[1])
	}
	return reply{}, refuse(http.StatusNotFound, "NotFound", "Link not found")
}

func (s *Server) kindOf(c *call) *kind { return s.kinds[c.schema.baseType] }

func (s *Server) serveCollection(c *call) (reply, error) {
	switch {
	case c.method == http.MethodPost && c.query.Has("action"):
		return s.act(c, c.schema.collectionActions, nil)
	case !slices.Contains(c.schema.collectionMethods, c.method):
		return reply{}, notAllowed("Method %s not supported", c.method)
	case c.method == http.MethodPost:
		return s.create(c)
	}
	return s.list(c), nil
}

func (s *Server) serveObject(c *call, id string) (reply, error) {
	acting := c.method == http.MethodPost && c.query.Has("action")
	if !acting && !slices.Contains(c.schema.resourceMethods, c.method) {
		return reply{}, notAllowed("Method %s not supported", c.method)
	}
	need := writing
	if c.method == http.MethodGet || c.query.Get("action") == "generateKubeconfig" {
		need = reading
	}
	r, err := s.lookUp(c, id, need)
	switch {
	case err != nil:
		return reply{}, err
	case acting:
		return s.act(c, c.schema.actions, r)
	case c.method == http.MethodPut:
		return s.update(c, r)
	case c.method == http.MethodDelete:
		return s.remove(c, r)
	}
	return reply{http.StatusOK, s.json(c, r)}, nil
}

func (c *call) key(id string) string {
	if c.scope == managementScope {
		return id
	}
	return c.clusterID + "/" + id
}

func (s *Server) lookUp(c *call, id string, need access) (*record, error) {
	k, resource := s.kindOf(c), c.schema.resourceName()
	name := id[strings.LastIndex(id, ":")+1:]
	r := s.find(c.schema.baseType, c.key(id))
	if r == nil || !c.covers(r) {
		if k.missed != nil {
			k.missed(id)
		}
		// The right to a cluster or project goes with it, and Kubernetes checks rights first.
		if (!c.admin || s.switches.ForbidGone) && (c.schema.id == "cluster" || c.schema.id == "project") {
			return nil, forbidden(c, "get", resource, name)
		}
		return nil, notFound(resource, name)
	}
	if !s.may(c, r.Object, need) {
		if c.schema.id == "token" {
			return nil, notFound(resource, name)
		}
		return nil, forbidden(c, string(need), resource, name)
	}
	if k.refresh != nil {
		k.refresh(r)
	}
	return r, nil
}

// covers tells whether a record of the call's base type belongs under the call's path.
func (c *call) covers(r *record) bool {
	switch c.scope {
	case projectScope:
		return r.Object["projectId"] == c.projectID
	case clusterScope:
		return r.Object["clusterId"] == c.clusterID
	default:
		return c.schema.id == c.schema.baseType || r.Object["type"] == c.schema.id
	}
}

func (s *Server) act(c *call, offered map[string]action, r *record) (reply, error) {
	name := c.query.Get("action")
	if _, ok := offered[name]; !ok {
		return reply{}, invalid("InvalidAction", "", "Invalid action: %s", name)
	}
	handlers := s.kindOf(c).actions
	if r == nil {
		handlers = s.kindOf(c).collectionActions
	}
	if handlers[name] == nil {
		return reply{}, refuse(http.StatusNotImplemented, "NotImplemented", "the stand-in does not simulate the action %s", name)
	}
	if input := c.schema.set.types[offered[name].Input]; input != nil {
		for field, f := range input.fields {
			if f.Required && f.Default == nil && c.body[field] == nil {
				return reply{}, invalid("InvalidBodyContent", field, "must specify %s", field)
			}
		}
	}
	answer, err := handlers[name](c, r)
	if r != nil && r.exists() {
		r.changed()
	}
	return reply{http.StatusOK, answer}, err
}
