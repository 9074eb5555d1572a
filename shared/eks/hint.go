package eks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/state"
)

// TakeHint asks EKS about the cluster that an event names, and starts a run of
// each enrollment that then has something to do. An account or region that no
// enrollment's connection leads to gets no call at all.
func TakeHint(ctx context.Context, members fleet.Members, event json.RawMessage, heard func(context.Context, connection.Place, time.Time) error) error {
	e := enrollment{members}
	h, ok := readHint(event)
	if !ok {
		return nil
	}
	connections, err := e.AllConnections(ctx)
	if err != nil {
		return err
	}
	connections = slices.DeleteFunc(connections, func(c connection.Connection) bool {
		return c.System != connection.AWS || e.placeOf(c) != h.place
	})
	if len(connections) == 0 {
		e.Log.Warn("ignored an event from where no connection leads", "account", h.account, "region", h.region)
		return nil
	}
	errs := []error{heard(ctx, connections[0].Place(e.Deployment.Account, e.Deployment.Region), e.Now())}
	for r, err := range e.Records(ctx, kindName+"/") {
		if err != nil {
			return err
		}
		due, err := e.concerns(ctx, r, h, connections)
		if due {
			err = e.Nudge(ctx, r, h.focus(), fmt.Sprint("an event came from ", h.place))
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// concerns compares one cluster with its own registrations, which costs far less
// than the run's look at the whole fleet.
func (e enrollment) concerns(ctx context.Context, r *state.Record, h hint, connections []connection.Connection) (bool, error) {
	if r.Deleting || r.Paused {
		return false, nil
	}
	s := &subject{Context: r.Context()}
	if s.Connection.Name = r.Document.Connection; fleet.ReadSpec(e.Describe(), r, &s.Spec) != nil {
		return true, nil //nolint:nilerr // The spec holds references, which a run resolves.
	}
	if !slices.ContainsFunc(e.accountsOf(s.Spec.connections(s.Connection.Name), connections), func(a *account) bool { return a.err == nil }) {
		return false, nil
	}
	if h.name == "" {
		return true, nil
	}
	view, err := e.readClusters(ctx, s, []string{h.focus()})
	if err != nil {
		return false, err
	}
	// The sweep reports an account that cannot be read, and makes up for the event.
	roster := e.kind().Roster(s, fleet.Sight[seen]{Seen: view, Self: *r})
	return len(roster.Failures) == 0 && (len(roster.Changes)+roster.Awaited > 0 || roster.Troubled() && r.Status() == state.Ready), nil
}

// focus is empty if the event names no cluster.
func (h hint) focus() string {
	if h.name == "" {
		return ""
	}
	return clusterID(h).focus()
}
