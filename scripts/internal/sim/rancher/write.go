package rancher

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

func (s *Server) create(c *call) (reply, error) {
	k := s.kindOf(c)
	o, err := s.read(c.schema, c.body, creating)
	if err != nil {
		return reply{}, err
	}
	if c.scope != managementScope {
		o["clusterId"] = c.clusterID
	}
	if c.scope == projectScope {
		o["projectId"] = c.projectID
	}
	if !s.may(c, o, adding) {
		return reply{}, forbidden(c, "create", c.schema.resourceName(), text(o, "name"))
	}
	if err := s.assignID(c, k, o); err != nil {
		return reply{}, err
	}
	if err := s.admit(c, o, nil); err != nil {
		return reply{}, err
	}
	o["creatorId"] = c.userID
	ensure(o, "labels")["cattle.io/creator"] = "norman"
	r := s.insert(c.schema.baseType, c.key(text(o, "id")), o)
	if k.begins != "" {
		s.passThrough(r, k.begins, "active")
	}
	s.stored(c, r, nil)
	return reply{http.StatusCreated, s.render(c, r, true)}, nil
}

// insert stores a new object with the metadata that every one has.
func (s *Server) insert(typeID, key string, o Object) *record {
	if o["id"] == nil {
		o["id"] = key
	}
	o["uuid"], o["created"] = uuid.NewString(), timestamp(time.Now())
	ensure(o, "labels")
	ensure(o, "annotations")
	if o["state"] == nil {
		maps.Copy(o, stateOf("active", ""))
	}
	return s.all(typeID).add(key, o)
}

func (s *Server) assignID(c *call, k *kind, o Object) error {
	namespace, err := s.namespaceFor(k, o)
	if err != nil {
		return err
	}
	if k.named && text(o, "name") != "" {
		if o["id"] = namespace + text(o, "name"); s.find(c.schema.baseType, c.key(text(o, "id"))) != nil {
			return alreadyExists(c.schema.resourceName(), text(o, "name"))
		}
		return nil
	}
	name := s.freeName(c.schema.baseType, c.key(namespace), cmp.Or(k.prefix, strings.ToLower(c.schema.id)+"-"))
	o["id"] = namespace + name
	if k.named {
		o["name"] = name
	}
	return nil
}

func (s *Server) freeName(typeID, keyPrefix, namePrefix string) string {
	for {
		if name := namePrefix + randomName(5); s.find(typeID, keyPrefix+name) == nil {
			return name
		}
	}
}

// namespaceFor returns the start of the object's id, with its colon.
func (s *Server) namespaceFor(k *kind, o Object) (string, error) {
	switch k.namespace {
	case "":
		return "", nil
	case inCluster:
		id := text(o, "clusterId")
		if id == "" {
			return "", invalid("MissingRequired", "clusterId", "")
		}
		if cluster := s.object("cluster", id); cluster == nil || cluster["conditions"] == nil {
			return "", notFound("namespaces", id)
		}
		return id + ":", nil
	case inProject:
		id := text(o, "projectId")
		if id == "" {
			return "", invalid("MissingRequired", "projectId", "")
		}
		clusterID, name, _ := strings.Cut(id, ":")
		project := s.object("project", id)
		if project == nil || project["state"] == "initializing" {
			return "", notFound("namespaces", name)
		}
		o["clusterId"] = clusterID
		return cmp.Or(text(project, "backingNamespace"), name) + ":", nil
	case inNamespace:
		name := text(o, "namespaceId")
		namespace := s.object("namespace", text(o, "clusterId")+"/"+name)
		if namespace == nil {
			return "", notFound("namespaces", name)
		}
		o["projectId"] = namespace["projectId"]
		return name + ":", nil
	}
	return k.namespace + ":", nil
}

// admit checks an object before it is stored. On a create there is no old one.
func (s *Server) admit(c *call, o, old Object) error {
	k := s.kindOf(c)
	if err := checkMetadata(o); err != nil {
		return err
	}
	for _, name := range k.annotated {
		switch value := o[name].(type) {
		case nil:
		case string:
			ensure(o, "annotations")[fieldPrefix+name] = value
		default:
			ensure(o, "annotations")[fieldPrefix+name] = string(marshal(value))
		}
	}
	if k.admit == nil {
		return nil
	}
	return k.admit(c, o, old)
}

func (s *Server) stored(c *call, r *record, old Object) {
	if stored := s.kindOf(c).stored; stored != nil {
		stored(c, r, old)
	}
	r.changed()
}

func (s *Server) update(c *call, r *record) (reply, error) {
	k := s.kindOf(c)
	sent, err := s.read(c.schema, c.body, updating)
	if err != nil {
		return reply{}, err
	}
	old, o := r.Object, clone(r.Object)
	// Fields kept as annotations make Norman send an annotations map, which then replaces the user's.
	if sent["annotations"] == nil && slices.ContainsFunc(k.annotated, func(name string) bool { return sent[name] != nil }) {
		sent["annotations"] = Object{}
	}
	for _, part := range []string{"labels", "annotations"} {
		if _, ok := sent[part]; ok {
			sent[part] = mergeMetadata(child(old, part), child(sent, part))
		} else if c.schema.fields[part] != nil {
			sent[part] = o[part]
		}
	}
	if slices.ContainsFunc(k.packed, func(name string) bool { return sent[name] != nil }) {
		for _, name := range k.packed {
			delete(o, name)
		}
	}
	merge(c.schema, o, sent, c.query.Get("_replace") == "true")
	if err := s.admit(c, o, old); err != nil {
		return reply{}, err
	}
	r.Object = o
	s.stored(c, r, old)
	return reply{http.StatusOK, s.json(c, r)}, nil
}

func (s *Server) remove(c *call, r *record) (reply, error) {
	k := s.kindOf(c)
	if k.guard != nil {
		if err := k.guard(c, r); err != nil {
			return reply{}, err
		}
	}
	if !k.finalized {
		s.drop(r)
		return reply{status: http.StatusNoContent}, nil
	}
	if r.Object["removed"] == nil {
		r.Object["removed"] = timestamp(time.Now())
		r.set(stateOf("removing", ""))
		s.after(s.switches.ControllerDelay, r, func() { s.drop(r) })
	}
	return reply{http.StatusOK, s.json(c, r)}, nil
}

func stateOf(state, message string) Object {
	transitioning := "yes"
	if state == "active" || state == "inactive" {
		transitioning = "no"
	}
	return Object{"state": state, "transitioning": transitioning, "transitioningMessage": message}
}

// passThrough holds a record in one state for a controller's round, then moves it on.
func (s *Server) passThrough(r *record, state, then string) {
	r.set(stateOf(state, ""))
	s.soon(r, func() { r.set(stateOf(then, "")) })
}
