package argocd

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
)

// observation is what was read from Argo CD about one resource.
type observation struct {
	listing
	// at is where spec.access leads, if that is known.
	at *location
	// target is the server that the document asks for: none in a delete, nor in a
	// plan that does not know it yet.
	target string
	// existing is the entry at the resource's id, and current its entry at target. They
	// differ while the cluster moves to another server.
	existing, current *entry
	// leaving are its entries at any other server, which are to be removed.
	leaving []*entry
	// applications is read only when an entry, or its name, is about to go.
	applications applicationIndex
	// deletions is what the next write would have ApplicationSets delete.
	deletions []deletion
	// tokenRefused says that the cluster was tried with the entry's token, and does not know it.
	tokenRefused bool
}

func (k cluster) Observe(ctx context.Context, s *subject) (observation, error) {
	if followProxy(s); needsNoRead(s) {
		return observation{}, nil
	}
	at, err := k.locate(ctx, s)
	if err != nil {
		return observation{}, err
	}
	r, err := k.registry(ctx, s.Connection)
	if err != nil {
		return observation{}, err
	}
	l, err := listFor(ctx, r, s, at)
	if err != nil {
		return observation{}, err
	}
	seen, err := newObserver(r, l).observe(ctx, s, at)
	if err == nil && s.Unconfirmed == "" && !isChecked(s) {
		k.tryToken(ctx, s, &seen)
	}
	return seen, err
}

func lookupOf(s *subject, at *location) lookup {
	q := lookup{expected: existingServer(s)}
	q.servers = slices.Concat([]string{q.expected, targetOf(s, at, q.expected)}, s.Memory.Attempted)
	q.servers = slices.DeleteFunc(sortedSet(q.servers), func(server string) bool { return server == "" })
	if !s.Deleting {
		q.name = cmp.Or(desiredStateOf(s, at).spec.Name, s.Memory.Name)
	}
	return q
}

// listFor reads the entries that bear on one resource.
func listFor(ctx context.Context, r registry, s *subject, at *location) (listing, error) {
	q := lookupOf(s, at)
	// A write was checked against the other entries a moment ago, so all that is left is to see its effect.
	switch h, isHub := r.(*hub); {
	case s.Unconfirmed == "" || len(q.servers) != 1:
	case !s.Deleting:
		l, err := listFiltered(ctx, r, q.servers, "")
		if e := marked(s, l.exact(q.servers[0])); err != nil || e != nil && e.Name == q.name {
			return l, err
		}
	case isHub && s.Unconfirmed == StepDeregister && s.Memory.Removing != "":
		entries, err := h.read(ctx, s.Memory.Removing)
		return listingOf(entries), err
	}
	return r.around(ctx, q)
}

func (k cluster) List(ctx context.Context, c connection.Connection, subjects []*subject) ([]provider.Observation[observation], error) {
	r, err := k.registry(ctx, c)
	if err != nil {
		return nil, err
	}
	observations := make([]provider.Observation[observation], len(subjects))
	for i, s := range subjects {
		followProxy(s)
		observations[i].Err = k.relocate(ctx, s)
	}
	entries, err := r.list(ctx, filter{keeps: bearsOn(subjects)})
	if err != nil {
		return nil, err
	}
	o := newObserver(r, listingOf(entries))
	for i, s := range subjects {
		if !needsNoRead(s) && observations[i].Err == nil {
			observations[i].Seen, observations[i].Err = o.observe(ctx, s, lastLocation(s))
		}
	}
	k.takeTurns(ctx, subjects, observations)
	return observations, nil
}

// relocate brings access.rancher up to date for a list, as its connection alone says where it leads.
func (k cluster) relocate(ctx context.Context, s *subject) error {
	if s.Deleting || valueOf(valueOf(s.Spec.Access).Rancher).ClusterID == "" {
		return nil
	}
	at, err := k.locate(ctx, s)
	if err == nil {
		s.Memory.Location = at
	}
	return err
}

// bearsOn picks the entries that some resources need, so that memory does not follow the whole list.
func bearsOn(subjects []*subject) func(*entry) bool {
	servers, names := map[string]bool{}, map[string]bool{}
	for _, s := range subjects {
		q := lookupOf(s, lastLocation(s))
		for _, server := range q.servers {
			servers[canonical(server)] = true
		}
		names[q.name] = true
	}
	return func(e *entry) bool { return names[e.Name] || servers[canonical(e.Server)] }
}

// needsNoRead lets a delete that touches no entry finish while Argo CD is down.
func needsNoRead(s *subject) bool {
	return s.Deleting && (s.ID == "" && len(s.Memory.Attempted) == 0 || s.ID != "" && !s.Destroys(true))
}

func (k cluster) locate(ctx context.Context, s *subject) (*location, error) {
	if s.Spec.Access == nil || s.Deleting {
		return lastLocation(s), nil
	}
	target := targetFor(s, *s.Spec.Access)
	target.Detours = detours(s.Spec)
	endpoint, err := k.reach.Locate(ctx, target)
	if err != nil {
		return nil, err
	}
	return locationOf(s, endpoint), nil
}

func lastLocation(s *subject) *location {
	if s.Spec.Access == nil {
		return nil
	}
	return s.Memory.Location
}

// targetFor uses the address in the mark, which stays when a stack renames its resource.
func targetFor(s *subject, access kube.Access) kube.Target {
	return kube.Target{Access: access, Address: s.Mark.Address, Connection: s.Connection}
}

// existingServer is the server of the entry that the resource has, or is told to adopt.
func existingServer(s *subject) string {
	if s.Deleting {
		return s.ID
	}
	return cmp.Or(s.ID, trimServer(s.Import))
}

func targetOf(s *subject, at *location, existing string) string {
	if s.Deleting {
		return ""
	}
	target := cmp.Or(trimServer(s.Spec.Server), valueOf(at).Server)
	if managed(s) {
		target = cmp.Or(valueOf(at).ARN, target)
	}
	// Applications spell the server as the entry does, so only a document that
	// chose the spelling may change it.
	if target == "" || sameServer(target, existing) && (imported(s) || s.Spec.Server == "") {
		return existing
	}
	return target
}

// observer looks at resources in one listing, and asks each further question once.
type observer struct {
	registry registry
	listing  listing
	rights   map[string]error // by project
	apps     map[applicationQuery]applicationIndex
	sets     *knownSets
}

func newObserver(r registry, l listing) *observer {
	return &observer{registry: r, listing: l, rights: map[string]error{}, apps: map[applicationQuery]applicationIndex{}}
}

func (o *observer) observe(ctx context.Context, s *subject, at *location) (observation, error) {
	seen := observation{listing: o.listing, at: at, existing: o.existing(s)}
	seen.target = targetOf(s, at, cmp.Or(valueOf(seen.existing).Server, existingServer(s)))
	own := []*entry{seen.existing}
	for _, server := range s.Memory.Attempted {
		if server != s.ID {
			own = append(own, marked(s, o.listing.exact(server)))
		}
	}
	for _, e := range own {
		switch {
		case e == nil:
		case e.Server == seen.target:
			seen.current = e
		default:
			seen.leaving = append(seen.leaving, e)
		}
	}

	if seen.existing == nil && existingServer(s) != "" || s.Deleting && len(seen.leaving) == 0 {
		if err := o.confirmAbsence(ctx, s); err != nil {
			return seen, err
		}
	}
	var err error
	if seen.applications, err = o.applicationsAtRisk(ctx, s, seen); err == nil {
		seen.deletions, err = o.forecastDeletions(ctx, s, seen)
	}
	return seen, err
}

// confirmAbsence fails unless what the list leaves out is really gone.
func (o *observer) confirmAbsence(ctx context.Context, s *subject) error {
	project := cmp.Or(s.Memory.Project, valueOf(s.Spec.Project))
	if err := o.checkVisible(ctx, project); err != nil || s.Unconfirmed != "" && !s.Deleting {
		return err // a new entry can take a moment to be listed
	}
	for _, server := range append([]string{s.ID}, s.Memory.Attempted...) {
		if server == "" || len(o.listing.exact(server)) > 0 {
			continue
		}
		if err := o.registry.checkAbsent(ctx, server); err != nil {
			return err
		}
	}
	return nil
}

func (o *observer) checkVisible(ctx context.Context, project string) error {
	if _, asked := o.rights[project]; !asked {
		o.rights[project] = o.registry.checkVisible(ctx, project)
	}
	return o.rights[project]
}

// existing finds the entry at the resource's id. The URL is its identity, so it stays
// the resource's when a full update by someone else drops the mark.
func (o *observer) existing(s *subject) *entry {
	entries := o.listing.exact(existingServer(s))
	if others := o.listing.anySpelling(existingServer(s)); s.ID == "" && len(entries) == 0 && len(others) == 1 {
		entries = others // an import may spell the server differently
	}
	if e := marked(s, entries); e != nil || len(entries) == 0 || existingServer(s) == "" {
		return e
	}
	if e := entries[0]; (e.mark() == "" || imported(s)) && (!e.builtIn() || imported(s) && !s.Deleting) {
		return e
	}
	return nil
}

func marked(s *subject, entries []*entry) *entry {
	if i := slices.IndexFunc(entries, func(e *entry) bool { return e.mark() != "" && e.mark() == s.Mark.Nonce }); i >= 0 {
		return entries[i]
	}
	return nil
}

// reread gives a step the entry at a server as it is now, so that what others
// wrote since the last look is kept.
func reread(ctx context.Context, r registry, server string) (*entry, error) {
	entries, err := r.list(ctx, filter{server: server})
	if found := listingOf(entries).exact(server); len(found) > 0 {
		return found[0], err
	}
	return nil, err
}
