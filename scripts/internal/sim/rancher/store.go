package rancher

import (
	"maps"
	"slices"
	"sort"
	"time"
)

// record is a stored object, passwords included.
type record struct {
	collection *collection
	// key is the id, after "<clusterId>/" for what lives in one cluster.
	key string
	Object
	// indexed holds the values under which the collection's index has the record.
	indexed [len(indexedFields)]string
	// rendered is the object's JSON with links under renderedFor, kept so that long lists are cheap.
	rendered    []byte
	renderedFor string
}

func (r *record) id() string { return text(r.Object, "id") }

// indexedFields are those that clients and controllers search by.
var indexedFields = [...]string{"name", "username", "clusterId", "projectId", "userId", "namespaceId"}

type indexKey struct{ field, value string }

type collection struct {
	typeID  string
	records map[string]*record
	sorted  []*record
	index   map[indexKey]map[string]*record
}

func (s *Server) all(typeID string) *collection {
	c := s.collections[typeID]
	if c == nil {
		c = &collection{typeID: typeID, records: map[string]*record{}, index: map[indexKey]map[string]*record{}}
		s.collections[typeID] = c
	}
	return c
}

func (s *Server) find(typeID, key string) *record { return s.all(typeID).records[key] }

// object returns a stored object, or nil.
func (s *Server) object(typeID, key string) Object {
	if r := s.find(typeID, key); r != nil {
		return r.Object
	}
	return nil
}

func (c *collection) position(key string) int {
	return sort.Search(len(c.sorted), func(i int) bool { return c.sorted[i].key >= key })
}

func (c *collection) add(key string, o Object) *record {
	r := &record{collection: c, key: key, Object: o}
	c.records[key] = r
	c.sorted = slices.Insert(c.sorted, c.position(key), r)
	r.changed()
	return r
}

// where returns, in key order, the records whose field has the value.
func (c *collection) where(field, value string) []*record {
	if !slices.Contains(indexedFields[:], field) {
		return slices.DeleteFunc(slices.Clone(c.sorted), func(r *record) bool { return text(r.Object, field) != value })
	}
	matches := c.index[indexKey{field, value}]
	records := make([]*record, 0, len(matches))
	for _, key := range slices.Sorted(maps.Keys(matches)) {
		records = append(records, matches[key])
	}
	return records
}

func (r *record) exists() bool { return r.collection.records[r.key] == r }

// changed must follow every change to the object.
func (r *record) changed() {
	r.rendered = nil
	r.unindex()
	for i, field := range indexedFields {
		r.indexed[i] = text(r.Object, field)
		if key := (indexKey{field, r.indexed[i]}); key.value != "" {
			if r.collection.index[key] == nil {
				r.collection.index[key] = map[string]*record{}
			}
			r.collection.index[key][r.key] = r
		}
	}
}

func (r *record) set(fields Object) {
	maps.Copy(r.Object, fields)
	r.changed()
}

func (r *record) unindex() {
	for i, field := range indexedFields {
		key := indexKey{field, r.indexed[i]}
		delete(r.collection.index[key], r.key)
		if len(r.collection.index[key]) == 0 {
			delete(r.collection.index, key)
		}
	}
}

// drop takes a record away, with all that depends on it.
func (s *Server) drop(r *record) {
	if r == nil || !r.exists() {
		return
	}
	c := r.collection
	r.unindex()
	delete(c.records, r.key)
	at := c.position(r.key)
	c.sorted = slices.Delete(c.sorted, at, at+1)
	if k := s.kinds[c.typeID]; k != nil && k.dropped != nil {
		k.dropped(r)
	}
}

func (s *Server) dropWhere(field, value string, typeIDs ...string) {
	for _, typeID := range typeIDs {
		for _, r := range s.all(typeID).where(field, value) {
			s.drop(r)
		}
	}
}

// task is a controller's work. Tasks run when a request finds them due, so the server needs no goroutine.
type task struct {
	due time.Time
	run func()
}

// after runs work on a record later, unless the record has gone by then.
func (s *Server) after(delay time.Duration, r *record, work func()) {
	t := task{s.options.Now().Add(delay), func() {
		if r.exists() {
			work()
		}
	}}
	at := sort.Search(len(s.agenda), func(i int) bool { return s.agenda[i].due.After(t.due) })
	s.agenda = slices.Insert(s.agenda, at, t)
}

// soon is after, for one round of a controller. It leaves alone what is being removed.
func (s *Server) soon(r *record, work func()) {
	s.after(s.switches.ControllerDelay, r, func() {
		if r.Object["removed"] == nil {
			work()
		}
	})
}

func (s *Server) runControllers() {
	for len(s.agenda) > 0 && !s.agenda[0].due.After(s.options.Now()) {
		t := s.agenda[0]
		s.agenda = s.agenda[1:]
		t.run()
	}
}
