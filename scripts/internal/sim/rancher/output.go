package rancher

import (
	"slices"
	"strings"
	"time"
)

// root is the URL of the call's scope.
func (c *call) root() string {
	switch {
	case c.scope == clusterScope:
		return c.origin + "/v3/cluster/" + c.clusterID
	case c.scope == projectScope:
		return c.origin + "/v3/project/" + c.projectID
	case c.scope == steveScope && c.path[0] == "k8s":
		return c.origin + "/k8s/clusters/" + c.clusterID + "/v1"
	case c.scope == steveScope:
		return c.origin + "/v1"
	}
	return c.origin + "/v3"
}

// json is the object as a GET shows it.
func (s *Server) json(c *call, r *record) []byte {
	if !c.admin || s.kinds[r.collection.typeID].show != nil {
		return marshal(s.render(c, r, false))
	}
	if root := c.root(); r.rendered == nil || r.renderedFor != root {
		r.rendered, r.renderedFor = marshal(s.render(c, r, false)), root
	}
	return r.rendered
}

func (s *Server) render(c *call, r *record, justCreated bool) Object {
	sc := c.schema
	if own := sc.set.types[text(r.Object, "type")]; own != nil {
		sc = own
	}
	shown := present(sc, r.Object, justCreated)
	self := c.root() + "/" + strings.ToLower(sc.plural) + "/" + r.id()
	links, actions := Object{"self": self}, Object{}
	if s.may(c, r.Object, writing) {
		for method, link := range map[string]string{"PUT": "update", "DELETE": "remove"} {
			if slices.Contains(sc.resourceMethods, method) {
				links[link] = self
			}
		}
		for name := range sc.actions {
			actions[name] = self + "?action=" + name
		}
	}
	shown["id"], shown["type"], shown["baseType"], shown["links"], shown["actions"] = r.id(), sc.id, sc.baseType, links, actions
	if show := s.kinds[r.collection.typeID].show; show != nil {
		show(c, shown)
	}
	return shown
}

// present hides passwords and fills in what Norman does on the way out.
func present(sc *schema, o Object, justCreated bool) Object {
	shown := make(Object, len(o)+8)
	for name, f := range sc.fields {
		value := o[name]
		switch {
		case f.Type == "password", f.WriteOnly && !justCreated:
		case value != nil:
			shown[name] = presentValue(sc.set, f.Type, value, justCreated)
			if f.Type == "date" {
				date, _ := time.Parse(time.RFC3339, text(o, name))
				shown[name+"TS"] = date.UnixMilli()
			}
		case strings.HasPrefix(f.Type, "reference["):
			shown[name] = nil
		case f.Default != nil:
			shown[name] = f.Default
		}
	}
	return shown
}

func presentValue(set *schemaSet, fieldType string, value any, justCreated bool) any {
	outer, element := splitType(fieldType)
	switch v := value.(type) {
	case []any:
		shown := make([]any, len(v))
		for i, item := range v {
			shown[i] = presentValue(set, element, item, justCreated)
		}
		return shown
	case Object:
		if sc := set.types[outer]; sc != nil {
			shown := present(sc, v, justCreated)
			if sc.fields["type"] == nil {
				shown["type"] = "/v3/schemas/" + sc.id
			}
			return shown
		}
		shown := make(Object, len(v))
		for key, item := range v {
			shown[key] = presentValue(set, element, item, justCreated)
		}
		return shown
	}
	return value
}
