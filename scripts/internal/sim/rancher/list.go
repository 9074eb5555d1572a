package rancher

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultLimit = 1000
	maxLimit     = 10000
)

func (s *Server) list(c *call) reply {
	records := s.selected(c)
	if field := c.query.Get("sort"); c.schema.filters(field) {
		slices.SortStableFunc(records, func(a, b *record) int { return cmp.Compare(c.shownValue(a, field), c.shownValue(b, field)) })
	}
	if c.query.Get("order") == "desc" {
		slices.Reverse(records)
	}
	limit, self := s.limit(c), c.root()+"/"+strings.ToLower(c.schema.plural)
	pagination := Object{"limit": limit, "total": len(records)}
	if marker := c.query.Get("marker"); marker != "" {
		// A marker whose object has gone starts again at the first page.
		records = records[max(0, slices.IndexFunc(records, func(r *record) bool { return r.id() == marker })):]
		pagination["partial"] = true
	}
	if len(records) > limit {
		next := maps.Clone(c.query)
		next.Set("marker", records[limit].id())
		next.Set("limit", strconv.Itoa(limit))
		pagination["next"], pagination["partial"] = self+"?"+next.Encode(), true
		records = records[:limit]
	}
	actions := Object{}
	for name := range c.schema.collectionActions {
		actions[name] = self + "?action=" + name
	}
	head := marshal(Object{
		"type": "collection", "resourceType": c.schema.id, "links": Object{"self": self}, "actions": actions,
		"createTypes": Object{c.schema.id: self}, "pagination": pagination, "filters": Object{}, "sort": Object{"order": cmp.Or(c.query.Get("order"), "asc")},
	})
	data := make([][]byte, len(records))
	for i, r := range records {
		data[i] = s.json(c, r)
	}
	return reply{http.StatusOK, slices.Concat(head[:len(head)-1], []byte(`,"data":[`), bytes.Join(data, []byte(",")), []byte("]}"))}
}

func (s *Server) limit(c *call) int {
	limit, err := strconv.Atoi(c.query.Get("limit"))
	switch {
	case err != nil:
		limit = defaultLimit
	case limit < 0:
		limit = maxLimit
	}
	return min(limit, cmp.Or(s.switches.PageSize, maxLimit))
}

// selected returns, in id order, what the caller may see and the filters let through.
func (s *Server) selected(c *call) []*record {
	k, filters := s.kindOf(c), c.filters()
	var records []*record
	for _, r := range s.candidates(c) {
		if !c.covers(r) {
			continue
		}
		if k.refresh != nil {
			k.refresh(r)
		}
		if !slices.ContainsFunc(filters, func(f filter) bool { return slices.Contains(f.values, c.shownValue(r, f.field)) == f.negated }) && s.may(c, r.Object, reading) {
			records = append(records, r)
		}
	}
	return records
}

// candidates narrows the search by an index where it can.
func (s *Server) candidates(c *call) []*record {
	all := s.all(c.schema.baseType)
	for _, field := range []string{"name", "username", "projectId", "userId", "clusterId"} {
		if value := c.query[field]; len(value) == 1 && value[0] != "" && c.schema.filters(field) {
			return all.where(field, value[0])
		}
	}
	switch c.scope {
	case projectScope:
		return all.where("projectId", c.projectID)
	case clusterScope:
		return all.where("clusterId", c.clusterID)
	default:
		return all.sorted
	}
}

type filter struct {
	field   string
	values  []string
	negated bool
}

// filters leaves out the ones that the schema lacks, as Norman does.
func (c *call) filters() []filter {
	var filters []filter
	for key, values := range c.query {
		field, modifier, _ := strings.Cut(key, "_")
		if c.schema.filters(field) && slices.Contains([]string{"", "eq", "ne", "in", "notin"}, modifier) {
			filters = append(filters, filter{field, values, modifier == "ne" || modifier == "notin"})
		}
	}
	return filters
}

func (c *call) shownValue(r *record, field string) string {
	if field == "me" {
		return strconv.FormatBool(r.key == c.userID)
	}
	switch value := r.Object[field].(type) {
	case string:
		return value
	case nil:
		if f := c.schema.fields[field]; f != nil && f.Default != nil {
			return fmt.Sprint(f.Default)
		}
		return ""
	default:
		return fmt.Sprint(value)
	}
}
