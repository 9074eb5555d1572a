package store

import (
	"context"
	"slices"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// ConfigPartition is what only an administrator may write.
const ConfigPartition = "config"

const (
	connections = "connection/"
	teams       = "team/"
)

var pausedKey = key{ConfigPartition, "paused"}

func connectionKey(k connection.Key) key { return key{ConfigPartition, connections + string(k)} }

// Connection reads a connection. One that is not found has only its name.
func (t *Table) Connection(ctx context.Context, k connection.Key) (c connection.Connection, found bool, err error) {
	i, stored, err := t.get(ctx, connectionKey(k))
	if err != nil {
		return c, false, err
	}
	return connectionOf(k, i, stored)
}

func connectionOf(k connection.Key, i item, stored bool) (c connection.Connection, found bool, err error) {
	if stored {
		c, err = bodyOf[connection.Connection](i)
		return c, err == nil, err
	}
	c.System, c.Name = k.Parts()
	return c, k == connection.OwnAccount().Key() || c.System == connection.None, nil
}

// Connections lists every connection, Muster's own account included.
func (t *Table) Connections(ctx context.Context) ([]connection.Connection, error) {
	all, err := bodies[connection.Connection](t.query(ctx, ConfigPartition, connections, 0))
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(c connection.Connection) bool {
		_, is := c.Key().CandidateFor()
		return is
	})
	for _, c := range all {
		if c.Key() == connection.OwnAccount().Key() {
			return all, nil
		}
	}
	return append(all, connection.OwnAccount()), nil
}

// PutConnection checks and stores a connection's settings, with their entries in the audit log.
// Its credentials go to the secret named by Connection.SecretName.
func (t *Table) PutConnection(ctx context.Context, c connection.Connection, entries ...state.Entry) error {
	if err := c.Validate(); err != nil {
		return err
	}
	return t.transactLogged(ctx, entries, t.putIf(connectionItem(c), "", nil))
}

func connectionItem(c connection.Connection) item {
	return item{key: connectionKey(c.Key()), Body: string(encode.JSON(c))}
}

// PutCandidate stores a checked connection that has been given its Key's Candidate.
func (t *Table) PutCandidate(ctx context.Context, c connection.Connection) error {
	return t.put(ctx, connectionItem(c))
}

// DeleteConnection removes a connection's settings.
func (t *Table) DeleteConnection(ctx context.Context, k connection.Key, entries ...state.Entry) error {
	return t.transactLogged(ctx, entries, t.deleteIf(connectionKey(k), "", nil))
}

func teamKey(name string) key { return key{ConfigPartition, teams + name} }

// Team gives nil for one that is not stored.
func (t *Table) Team(ctx context.Context, name string) (*team.Team, error) {
	i, found, err := t.get(ctx, teamKey(name))
	if !found {
		return nil, err
	}
	return bodyOf[*team.Team](i)
}

// Teams lists the teams in order of name.
func (t *Table) Teams(ctx context.Context) ([]team.Team, error) {
	return bodies[team.Team](t.query(ctx, ConfigPartition, teams, 0))
}

// PutTeam stores a checked team.
func (t *Table) PutTeam(ctx context.Context, rules team.Team, entry state.Entry) error {
	return t.transactLogged(ctx, []state.Entry{entry}, t.putIf(item{key: teamKey(rules.Name), Body: string(encode.JSON(rules))}, "", nil))
}

// DeleteTeam removes a team's rules, and leaves its resources.
func (t *Table) DeleteTeam(ctx context.Context, name string, entry state.Entry) error {
	return t.transactLogged(ctx, []state.Entry{entry}, t.deleteIf(teamKey(name), "", nil))
}

// Paused reports whether the whole deployment is paused.
func (t *Table) Paused(ctx context.Context) (bool, error) {
	_, found, err := t.get(ctx, pausedKey)
	return found, err
}

// SetPaused pauses or resumes the whole deployment. After a resume the janitor
// starts the runs that were kept.
func (t *Table) SetPaused(ctx context.Context, paused bool, entries ...state.Entry) error {
	if paused {
		return t.transactLogged(ctx, entries, t.putIf(item{key: pausedKey}, "", nil))
	}
	return t.transactLogged(ctx, entries, t.deleteIf(pausedKey, "", nil))
}
