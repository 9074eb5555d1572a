package argocd

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/muster/muster/shared/argocd/appset"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

type objectSubject = provider.Subject[tree, objectMemory]

type objectMemory struct {
	// Set is the fields that documents have set.
	Set diff.Outline `json:"set,omitempty"`
	// Sent stands for what a repository or credentials were last given.
	Sent provider.Stamps `json:"sent,omitempty"`
	// Creating is the id of the last create that was decided on. Made lists the ids, besides
	// the resource's own, of objects that it has made and not yet removed.
	Creating string   `json:"creating,omitempty"`
	Made     []string `json:"made,omitempty"`
	// UID tells an object that has lost its mark from another of the same name.
	UID string `json:"uid,omitempty"`
	// Before is the fingerprint of the look that led to the last write, and Basis the digest of the object that it was for.
	Before string `json:"before,omitempty"`
	Basis  string `json:"basis,omitempty"`
	// Pauses counts the looks for which a delete has let others go first.
	Pauses int `json:"pauses,omitempty"`
}

// objectSeen is what was read from Argo CD about one resource.
type objectSeen struct {
	// target is the id that the document asks for: none in a delete, nor in a plan that does not know it yet.
	target string
	// The object at target is current if it is the resource's, and else foreign.
	current, foreign *live
	// leaving are the resource's objects under any other id.
	leaving []*live
	// doubled says that several Secrets hold the target.
	doubled bool
	delta   objectDelta
	// apps and fleet are read only when a write could affect Applications.
	apps  []application
	fleet []appset.Cluster
}

func isImported(c *provider.Context) bool { return c.Imported || c.Import != "" }

// idsOf lists the ids that bear on a resource. A delete that touches nothing has none, and so finishes while Argo CD is down.
func (r *row) idsOf(s *objectSubject) []string {
	ids := append([]string{s.ID, s.Memory.Creating}, s.Memory.Made...)
	switch {
	case s.Deleting && s.ID != "" && !s.Destroys(true), !s.Deleting && s.ID == "" && s.Memory.Creating == "" && lacksAdmin(s):
		return nil
	case !s.Deleting:
		ids = append(ids, r.idOf(s), cmp.Or(s.ID, s.Import))
	}
	return without(sortedSet(ids), []string{""})
}

func (k objectKind) Observe(ctx context.Context, s *objectSubject) (objectSeen, error) {
	ids := k.idsOf(s)
	if len(ids) == 0 {
		return objectSeen{}, nil
	}
	store, err := k.argo.objectStore(ctx, s.Connection)
	if err != nil {
		return objectSeen{}, err
	}
	found, err := store.readObjects(ctx, k.row, ids)
	if err != nil {
		return objectSeen{}, err
	}
	return k.newLook(ctx, store, found).observe(ctx, s)
}

func (k objectKind) List(ctx context.Context, c connection.Connection, subjects []*objectSubject) ([]provider.Observation[objectSeen], error) {
	observations, wanted := make([]provider.Observation[objectSeen], len(subjects)), map[string]bool{}
	for _, s := range subjects {
		for _, id := range k.idsOf(s) {
			wanted[id] = true
		}
	}
	if len(wanted) == 0 {
		return observations, nil
	}
	store, err := k.argo.objectStore(ctx, c)
	if err != nil {
		return nil, err
	}
	found, err := store.listObjects(ctx, k.row, func(o *live) bool { return k.isSecret() || wanted[o.id] })
	if err != nil {
		return nil, err
	}
	look := k.newLook(ctx, store, found)
	for i, s := range subjects {
		if len(k.idsOf(s)) > 0 {
			observations[i].Seen, observations[i].Err = look.observe(ctx, s)
		}
	}
	return observations, nil
}

// objectLook looks at resources in one listing, and asks each further question once.
type objectLook struct {
	*row
	store objectStore
	byKey map[string][]*live
	// apps is by the project that it was asked for.
	apps      map[string][]application
	fleet     func() ([]appset.Cluster, error)
	templates func() ([]*live, error)
}

func (r *row) newLook(ctx context.Context, store objectStore, found []*live) *objectLook {
	look := &objectLook{row: r, store: store, byKey: map[string][]*live{}, apps: map[string][]application{}}
	for _, o := range found {
		look.byKey[r.key(o.id)] = append(look.byKey[r.key(o.id)], o)
	}
	look.fleet = sync.OnceValues(func() (fleet []appset.Cluster, err error) {
		entries, err := store.list(ctx, filter{})
		for _, e := range entries {
			fleet = append(fleet, e.asGenerated(e.builtIn()))
		}
		if !slices.ContainsFunc(fleet, func(c appset.Cluster) bool { return c.Server == inCluster }) {
			// A hub has no Secret for it.
			fleet = append(fleet, appset.Cluster{Name: "in-cluster", Server: inCluster, BuiltIn: true})
		}
		return fleet, err
	})
	look.templates = sync.OnceValues(func() ([]*live, error) {
		if err := store.checkShown(ctx, rowNamed(kindCredentials), ""); err != nil {
			return nil, err
		}
		return store.listObjects(ctx, rowNamed(kindCredentials), func(*live) bool { return true })
	})
	return look
}

// at picks the object of an id. Of several Secrets with one URL, it prefers the resource's own.
func (l *objectLook) at(s *objectSubject, id string) *live {
	all := l.byKey[l.key(id)]
	if len(all) == 0 {
		return nil
	}
	return all[max(0, slices.IndexFunc(all, func(o *live) bool { return isMarked(s, o) || o.uid != "" && o.uid == s.Memory.UID }))]
}

func isMarked(s *objectSubject, o *live) bool {
	return s.Mark.Nonce != "" && o.annotation(provider.MarkKey) == s.Mark.Nonce
}

func (r *row) owns(s *objectSubject, o *live) bool {
	is := func(id string) bool { return id != "" && r.key(id) == r.key(o.id) }
	switch {
	case isMarked(s, o), isImported(s.Context) && is(s.ID), s.ID == "" && !s.Deleting && is(s.Import):
		return true
	case o.shown == nil:
		return is(s.ID) && (s.Memory.UID == "" || o.uid == s.Memory.UID)
	}
	// The API takes no mark on a repository. One that has appeared since a create that may have landed is taken for its work.
	return is(s.ID) || slices.ContainsFunc(s.Memory.Made, is) || s.Unconfirmed == StepWriteObject && is(s.Memory.Creating)
}

func (l *objectLook) observe(ctx context.Context, s *objectSubject) (seen objectSeen, err error) {
	if !s.Deleting {
		seen.target = l.idOf(s)
	}
	for _, id := range l.idsOf(s) {
		o := l.at(s, id)
		switch atTarget := l.key(id) == l.key(seen.target); {
		case o == nil && (id == s.ID || id == s.Import):
			_, project := splitRepositoryID(id)
			err = cmp.Or(err, l.store.checkShown(ctx, l.row, cmp.Or(project, l.projectIn(s.Spec))))
		case o == nil:
		case atTarget && l.owns(s, o):
			seen.current = o
		case atTarget:
			seen.foreign = o
		case l.owns(s, o) && !slices.Contains(seen.leaving, o):
			seen.leaving = append(seen.leaving, o)
		}
	}
	if err = cmp.Or(err, l.confine(s, seen)); err != nil {
		return seen, err
	}
	if seen.current != nil {
		seen.delta, seen.doubled = l.deltaOf(s, seen.current), len(l.byKey[l.key(seen.target)]) > 1
	}
	return seen, l.readAffected(ctx, s, &seen)
}

// readAffected reads what a forecast of the next write needs.
func (l *objectLook) readAffected(ctx context.Context, s *objectSubject, seen *objectSeen) (err error) {
	if l.holds == "" || s.ClusterGone {
		return nil
	}
	holds := s.NeedsForecast(l.holds, true)
	narrows := len(seen.delta.changes) > 0
	if l.isSecret() {
		narrows = seen.current != nil && l.dropsCredentials(s)
	}
	// A delete also waits for Applications that are on their way out.
	waits := s.Deleting && (len(seen.leaving) > 0 || l.name == kindSet && s.ID != "")
	if forecasts := holds && (narrows || len(seen.leaving) > 0); !waits && !forecasts {
		return nil
	}
	project := s.ID
	if l.name != kindProject {
		_, project = splitRepositoryID(s.ID)
	}
	apps, read := l.apps[project]
	if !read {
		if err = l.store.checkShown(ctx, rowNamed(kindApplication), project); err == nil {
			apps, err = l.store.applications(ctx, applicationQuery{project: project, withOwners: true})
		}
		if failure.IsFinal(err) && s.Allows(l.holds) {
			return nil
		} else if err != nil {
			return err
		}
		l.apps[project] = apps
	}
	if seen.apps = apps; narrows && !l.isSecret() && len(apps) > 0 {
		seen.fleet, err = l.fleet()
	}
	return err
}

// fingerprint changes with every write that the server shows.
func (seen objectSeen) fingerprint() string {
	var parts []any
	for _, o := range append([]*live{seen.current}, seen.leaving...) {
		if o != nil {
			parts = append(parts, o.id, o.fields, o.secrets, o.terminating)
		}
	}
	return encode.Digest(string(encode.JSON(parts)))
}
