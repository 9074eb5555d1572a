package rancher

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// rootMark stands for the scope's URL in JSON that is kept between requests.
const rootMark = "{root}"

func (s *Server) serveSchemas(c *call, path []string) (reply, error) {
	set := s.schemas(c.scope)
	if len(path) > 0 {
		sc := set.byPath[strings.ToLower(path[0])]
		if sc == nil {
			return reply{}, refuse(http.StatusNotFound, "NotFound", "no such schema")
		}
		return reply{http.StatusOK, s.describe(sc, c.scope, c.root())}, nil
	}
	var active strings.Builder
	active.WriteString(strings.Join(s.switches.UnknownFields, " "))
	for _, d := range set.drivers {
		if s.offers(set.types[d.On], d.Field) {
			active.WriteString(d.Field)
		}
	}
	listing, ok := set.listings.Load(active.String())
	if !ok {
		var data []Object
		for _, id := range slices.Sorted(maps.Keys(set.types)) {
			data = append(data, s.describe(set.types[id], c.scope, rootMark))
		}
		listing = marshal(Object{"type": "collection", "resourceType": "schema", "links": Object{"self": rootMark + "/schemas"}, "data": data})
		set.listings.Store(active.String(), listing)
	}
	root := bytes.Trim(marshal(c.root()), `"`)
	return reply{http.StatusOK, bytes.ReplaceAll(listing.([]byte), []byte(rootMark), root)}, nil
}

func (s *Server) describe(sc *schema, in scope, root string) Object {
	fields, filters := map[string]*field{}, Object{}
	for name, f := range sc.fields {
		if s.offers(sc, name) {
			fields[name] = f
		}
		if sc.filters(name) {
			filters[name] = Object{"modifiers": []string{"eq", "ne", "in", "notin"}}
		}
	}
	version := Object{"group": string(in) + ".cattle.io", "version": "v3", "path": strings.TrimSuffix("/v3/"+string(in), "/management")}
	described := Object{
		"id": sc.id, "type": "schema", "baseType": "schema", "pluralName": sc.plural, "version": version,
		"resourceFields": fields, "links": Object{"self": root + "/schemas/" + sc.id},
	}
	if sc.resource {
		child(described, "links")["collection"] = root + "/" + strings.ToLower(sc.plural)
		maps.Copy(described, Object{
			"collectionMethods": sc.collectionMethods, "resourceMethods": sc.resourceMethods, "collectionFilters": filters,
			"resourceActions": sc.actions, "collectionActions": sc.collectionActions,
		})
	}
	return described
}

// offers tells whether the type has the field now. A driver's block exists only while the driver is active.
func (s *Server) offers(sc *schema, name string) bool {
	f := sc.fields[name]
	if f == nil || slices.Contains(s.switches.UnknownFields, sc.id+"."+name) {
		return false
	}
	if f.driver == "" {
		return true
	}
	drivers := "nodeDriver"
	if sc.id == "cluster" {
		drivers = "kontainerDriver"
	}
	return slices.ContainsFunc(s.all(drivers).where("name", f.driver), func(d *record) bool {
		return d.Object["state"] == "active" || sc.id == "cloudCredential" && isTrue(d.Object, "addCloudCredential")
	})
}

// filters tells whether lists can be filtered by the field.
func (sc *schema) filters(name string) bool {
	f := sc.fields[name]
	if f == nil || !sc.resource || sc.id == "token" {
		return f == nil && name == "id"
	}
	outer, _ := splitType(f.Type)
	return slices.Contains([]string{"string", "enum", "dnsLabel", "hostname", "reference", "boolean", "int"}, outer) && !f.WriteOnly
}

func (s *Server) apiRoot(c *call) reply {
	links := Object{"self": c.root(), "schemas": c.root() + "/schemas"}
	for _, sc := range s.schemas(c.scope).types {
		if sc.resource {
			links[sc.plural] = c.root() + "/" + strings.ToLower(sc.plural)
		}
	}
	return reply{http.StatusOK, Object{"type": "apiRoot", "baseType": "apiRoot", "links": links}}
}
