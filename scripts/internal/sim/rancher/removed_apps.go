package rancher

import (
	"maps"
	"slices"
	"strings"
	"time"
)

func (s *Server) catalogKind(namespace string) *kind {
	refresh := func(_ *call, r *record) (any, error) {
		r.Object["lastRefreshTimestamp"] = timestamp(time.Now())
		s.passThrough(r, "refreshed", "active")
		return Object{"type": "catalogRefresh", "catalogs": []any{r.Object["name"]}}, nil
	}
	return &kind{named: true, namespace: namespace, begins: "downloading", finalized: true, actions: map[string]actionFunc{"refresh": refresh}}
}

// revisions keeps, beside an app, the fields of each revision that it has had.
type revisions struct {
	fields []string
	// current is the path of the revision's id.
	current []string
}

func (v revisions) record(r *record) {
	revision := Object{}
	for _, field := range v.fields {
		revision[field] = cloneValue(r.Object[field])
	}
	id := "apprevision-" + randomName(5)
	ensure(r.Object, "revisions")[id] = revision
	v.point(r, id)
}

func (v revisions) point(r *record, id string) {
	last := len(v.current) - 1
	ensure(r.Object, v.current[:last]...)[v.current[last]] = id
}

func (v revisions) stored(_ *call, r *record, old Object) {
	if slices.ContainsFunc(v.fields, func(field string) bool { return string(marshal(old[field])) != string(marshal(r.Object[field])) }) {
		v.record(r)
	}
}

func (v revisions) rollback(c *call, r *record) (any, error) {
	id := text(c.body, "revisionId")
	id = id[strings.LastIndex(id, ":")+1:]
	revision := child(r.Object, "revisions", id)
	if revision == nil {
		return nil, notFound("apprevisions.project.cattle.io", id)
	}
	maps.Copy(r.Object, clone(revision))
	v.point(r, id)
	return nil, nil
}

func (s *Server) appKind() *kind {
	history := revisions{fields: []string{"externalId", "answers", "valuesYaml"}, current: []string{"appRevisionId"}}
	upgrade := func(c *call, r *record) (any, error) {
		input, err := s.read(c.schema.set.types["appUpgradeConfig"], c.body, updating)
		if err != nil {
			return nil, err
		}
		for _, field := range history.fields {
			r.Object[field] = input[field]
		}
		history.record(r)
		s.deployApp(r)
		s.passThrough(r, "deploying", "active")
		return nil, nil
	}
	return &kind{
		named: true, namespace: inProject, begins: "installing", finalized: true,
		stored: func(c *call, r *record, old Object) {
			history.stored(c, r, old)
			s.deployApp(r)
		},
		dropped: func(r *record) { s.drop(s.claimOf(r)) },
		actions: map[string]actionFunc{"upgrade": upgrade, "rollback": history.rollback},
	}
}

func (s *Server) claimOf(app *record) *record {
	return s.find(StevePrefix+claimType, text(app.Object, "clusterId")+"/"+text(app.Object, "targetNamespace")+"/"+text(app.Object, "name"))
}

// deployApp gives a chart a volume if its answers ask for one. The app itself lists
// nothing of its release, but Rancher labels what Helm makes.
func (s *Server) deployApp(app *record) {
	if text(app.Object, "answers", "persistence.enabled") == "true" && s.claimOf(app) == nil {
		s.insertSteve(text(app.Object, "clusterId"), claimType, Object{"metadata": Object{
			"name": app.Object["name"], "namespace": app.Object["targetNamespace"], "labels": Object{"io.cattle.field/appId": app.Object["name"]},
		}})
	}
}

// spreadApp gives each target an app in a namespace of its own, and takes it from a former target.
func (s *Server) spreadApp(r *record) {
	kept := map[any]bool{}
	for _, item := range items(r.Object, "targets") {
		target := item.(Object)
		clusterID, project, _ := strings.Cut(text(target, "projectId"), ":")
		name := text(r.Object, "name") + "-" + project
		target["appId"], kept[target["projectId"]] = name, true
		if key := clusterID + "/" + project + ":" + name; s.find("app", key) == nil {
			app := Object{"id": project + ":" + name, "name": name, "clusterId": clusterID, "projectId": target["projectId"], "targetNamespace": name, "multiClusterAppId": r.key}
			for _, answer := range items(r.Object, "answers") {
				maps.Copy(ensure(app, "answers"), child(answer.(Object), "values"))
			}
			s.deployApp(s.insert("app", key, app))
		}
	}
	for _, app := range s.all("app").where("multiClusterAppId", r.key) {
		if !kept[app.Object["projectId"]] {
			s.drop(app)
		}
	}
}

func (s *Server) multiClusterAppKind() *kind {
	history := revisions{fields: []string{"templateVersionId", "answers"}, current: []string{"status", "revisionId"}}
	remove := func(c *call, r *record) (any, error) {
		for _, field := range []string{"targets", "answers"} {
			r.Object[field] = slices.DeleteFunc(items(r.Object, field), func(item any) bool {
				return slices.Contains(items(c.body, "projects"), any(text(item.(Object), "projectId")))
			})
		}
		s.spreadApp(r)
		return nil, nil
	}
	return &kind{
		named: true, namespace: globalData, begins: "installing", finalized: true,
		stored: func(c *call, r *record, old Object) {
			history.stored(c, r, old)
			s.spreadApp(r)
		},
		dropped: func(r *record) { s.dropWhere("multiClusterAppId", r.key, "app") },
		actions: map[string]actionFunc{"addProjects": s.addProjects, "removeProjects": remove, "rollback": history.rollback},
	}
}

func (s *Server) addProjects(c *call, r *record) (any, error) {
	input, err := s.read(c.schema.set.types["updateMultiClusterAppTargetsInput"], c.body, updating)
	if err != nil {
		return nil, err
	}
	targets := items(r.Object, "targets")
	for _, id := range items(input, "projects") {
		if slices.ContainsFunc(targets, func(target any) bool { return text(target.(Object), "projectId") == id }) {
			return nil, invalid("InvalidBodyContent", "", "duplicate project %v in targets", id)
		}
		targets = append(targets, Object{"projectId": id})
	}
	r.Object["targets"], r.Object["answers"] = targets, append(items(r.Object, "answers"), items(input, "answers")...)
	s.spreadApp(r)
	return nil, nil
}
