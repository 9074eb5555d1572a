package engine

import (
	"context"
	"sync"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// A team's rules are checked in every look that could lead to a write. A check at the door
// would not do: references get their values later, and objects move.

// once is a value that the looks of one sweep or plan work out together.
type once[T any] struct {
	sync.Once
	value T
	err   error
}

func noted[T any](ctx context.Context, key string, read func() (T, error)) (T, error) {
	note := provider.Note[once[T]](ctx, key)
	note.Do(func() { note.value, note.err = read() })
	return note.value, note.err
}

// TeamOf gives nil for an owner who is of no team, or of one that has been removed.
func (e *Engine) TeamOf(ctx context.Context, owner state.Owner) (*team.Team, error) {
	name := owner.Team()
	if name == "" {
		return nil, nil
	}
	return noted(ctx, name, func() (*team.Team, error) { return e.Store.Team(ctx, name) })
}

// Inherits reports whether an owner may take a record, which may be nil, because its team has been removed.
func (e *Engine) Inherits(ctx context.Context, owner state.Owner, r *state.Record) (bool, error) {
	if !r.Live() || r.Owner.Team() == "" || owner.Team() != "" || owner.IsDeclarative() {
		return false, nil
	}
	rules, err := e.TeamOf(ctx, r.Owner)
	return rules == nil && err == nil, err
}

// Sees reports whether a record is a team's own, is shared with it, or is a cluster that it may use.
func (e *Engine) Sees(t *team.Team, r *state.Record) bool {
	if r.IsSharedWith(state.Owner("").In(t.Name)) {
		return true
	}
	kind, _ := e.Kinds.Kind(r.Document.Kind)
	if kind.ClusterLabels == nil || !r.Live() || r.Owner.Team() != "" || !t.UsesConnection(r.Via) {
		return false
	}
	labels, offered := kind.ClusterLabels(r.Outputs)
	return offered && t.UsesCluster(labels)
}

// Unseen refuses a dependency that a team does not see, in the same words whether or not it exists.
func Unseen(t *team.Team, dependant, dependency resource.Address) error {
	return team.Denyf("%s depends on %s, which is not among team %s's resources or the clusters that its rule clusters allows; an administrator can change that rule with muster team set, and another owner can list the team in shareWith",
		dependant, dependency, t.Name)
}

// CheckDependencies gives a denial if a resource depends on what its owner may not use.
func (e *Engine) CheckDependencies(ctx context.Context, r *state.Record, records state.Records) error {
	rules, err := e.TeamOf(ctx, r.Owner)
	if err != nil {
		return err
	}
	for _, address := range r.Document.Dependencies() {
		switch d := records[address]; {
		case !d.Live():
		case rules != nil && !e.Sees(rules, d):
			return Unseen(rules, r.Address(), address)
		case !d.Admits(r.Owner):
			return team.Denyf("%s belongs to team %s, and is not shared with this document's owner; %s", address, d.Owner.Team(), d.WayToShare(r.Owner))
		}
	}
	for _, ref := range r.Document.AllReferences() {
		if d := records[ref.FromResource]; d.Live() && guardsSecrets(d, r) && resource.IsSecretOutput(e.Kinds, ref) {
			return team.Denyf("the %s is a secret, and crosses to another owner only if it is shared; %s", ref, d.WayToShare(r.Owner))
		}
	}
	return nil
}

// guardsSecrets reports whether a dependency keeps its secret outputs from a resource. Between
// sets and stacks, what has been accepted once goes on working, and a template is checked for its members.
func guardsSecrets(d, from *state.Record) bool {
	parent, _ := from.Owner.Parent()
	accepted := from.Rollback || from.ReadyGeneration == from.Generation || parent.Kind() == resource.Template
	return !d.IsSharedWith(from.Owner) && (from.Owner.Team() != "" || d.Owner != "" && from.Owner != "" && !accepted)
}

// checkTeam holds a team's document to the rules that are the same for every kind.
func (e *Engine) checkTeam(ctx context.Context, r *state.Record) error {
	rules, err := e.TeamOf(ctx, r.Owner)
	switch {
	case err != nil, r.Owner.Team() == "", rules == nil && r.Settled(), r.Deleting:
		// A team may clean up what it may no longer make.
		return err
	case rules == nil:
		return team.Denyf("team %s has been removed; an applier can hand the resource on with: muster transfer %s --set NAME", r.Owner.Team(), shell.Quote(r.Address()))
	}
	kind, _ := e.Kinds.Kind(r.Document.Kind)
	return rules.CheckDocument(kind, r.Document, e.Deployment.Prefix)
}

// confine has a kind keep to a team's own objects. With checkSpec, it also applies the system's rules that need no call.
func (n *Runner) confine(ctx context.Context, r *state.Record, to Route, s resolved, checkSpec bool) error {
	rules, err := n.TeamOf(ctx, r.Owner)
	if rules == nil {
		return err
	}
	if s.Tenant = n.Tenant(rules, to); r.Deleting || r.Document.ReadOnly || !checkSpec {
		return nil
	}
	return n.System.CheckForTeam(rules, to.Kind.Name, s.RawSubject)
}

// Tenant is a team on a route's connection.
func (n *Runner) Tenant(rules *team.Team, to Route) *provider.Tenant {
	return &provider.Tenant{Team: rules, Owns: func(ctx context.Context, kind, id string) (bool, error) {
		key := n.claimKey(to.Connection, objectClaim(kind, id))
		owner, err := noted(ctx, key, func() (state.Owner, error) {
			holder, err := n.Store.ClaimHolder(ctx, key)
			if err != nil || holder == "" {
				return "", err
			}
			r, err := n.Store.Record(ctx, holder)
			return orUnused(r, holder).Owner, err
		})
		return owner.Team() == rules.Name, err
	}}
}
