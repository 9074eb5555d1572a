package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// A connection that resources depend on must go on leading to their objects.

// usersOf lists the resources that use a connection: as their own, to reach a cluster, or for copies of backups.
func (s *session) usersOf(ctx context.Context, key connection.Key) ([]*state.Record, error) {
	system, name := key.Parts()
	connections, err := s.Store.Connections(ctx)
	if err != nil {
		return nil, err
	}
	through := map[connection.Key]bool{key: true}
	for _, c := range connections {
		if system == connection.AWS && c.Hub != nil && c.Hub.EKSCluster != "" && cmp.Or(c.Hub.EKSConnection, resource.DefaultConnection) == name {
			through[c.Key()] = true
		}
	}
	var users []*state.Record
	for r, err := range s.Store.Records(ctx, "") {
		if err != nil {
			return nil, err
		}
		var spec struct {
			Connections []string
			Backups     struct{ CopyTo []string }
			Access      struct{ EKS, Rancher *struct{ Connection string } }
		}
		_ = json.Unmarshal(r.Document.Spec, &spec) // a reference in one of these names no connection
		access := map[string]*struct{ Connection string }{connection.AWS: spec.Access.EKS, connection.Rancher: spec.Access.Rancher}[system]
		if through[r.Via] || access != nil && cmp.Or(access.Connection, resource.DefaultConnection) == name || system == connection.AWS && slices.Contains(slices.Concat(spec.Connections, spec.Backups.CopyTo), name) {
			r.Document.Spec, r.Unlogged = nil, nil
			users = append(users, r)
		}
	}
	return users, nil
}

// checkRedefinition refuses a change that would lose track of objects, or that
// drops a setting only by leaving it out. It gives the places that the
// connection's objects are leaving, if the request allows that.
func (s *session) checkRedefinition(ctx context.Context, stored connection.Connection, req apiv1.ConnectRequest) ([]connection.Place, error) {
	next, key := req.Connection, stored.Key()
	var given map[string]any
	if err := json.Unmarshal(req.Given, &given); err != nil {
		return nil, refusal("given: %w", err)
	}
	users, err := s.usersOf(ctx, key)
	if users = slices.DeleteFunc(users, func(r *state.Record) bool { return !r.HoldsObject() }); err != nil || len(users) == 0 {
		return nil, err
	}
	inUse := fmt.Sprintf("connection %s is in use by %s, such as %s", key, count(len(users), "resource"), users[0].Address())
	to, left, err := s.placesOf(stored, next, req.Credentials.Kubeconfig, users)
	switch {
	case err != nil:
		return nil, failure.Final(err)
	case len(left) == 0:
	case stored.System == connection.AWS:
		return nil, refusal("%s, and would lead to %s instead of %s; give its roleArn and region as they were, or add a connection of another name", inUse, to, left[0])
	case !req.Moved:
		return nil, refusal("%s, and would lead to %s instead of %s; if that is the same server at a new address, add --moved, and otherwise add a connection of another name", inUse, to, left[0])
	}
	silent := slices.DeleteFunc(droppedSettings(stored.Settings, next.Settings), func(setting string) bool {
		name, _, _ := strings.Cut(setting, ".")
		// What says where the connection leads has been weighed above.
		return diff.At(given, strings.Split(setting, ".")) != nil || slices.Contains([]string{"url", "region"}, name) || name == "hub" && len(left) > 0
	})
	if len(silent) > 0 {
		return nil, refusal("%s, and would lose the settings %s; give them again, or give an empty value to drop one", inUse, strings.Join(silent, ", "))
	}
	for _, r := range users {
		if r.Via == key && stored.AllowsKind(r.Document.Kind) == nil && next.AllowsKind(r.Document.Kind) != nil {
			return nil, refusal("kinds: %s uses connection %s, and could be neither checked nor deleted; list its kind, or release it first", r.Address(), key)
		}
		if u, err := url.Parse(r.Remote.ID); err == nil && u.Host != "" && stored.AllowsHost(u.Hostname()) == nil && next.AllowsHost(u.Hostname()) != nil {
			return nil, refusal("hosts: %s uses connection %s for %s, and would be refused from now on; list that host, or release it first", r.Address(), key, u.Hostname())
		}
	}
	return left, nil
}

// placesOf gives where a connection would lead, and the other places that its
// objects are in. A record that has no place yet is where the connection leads now.
func (s *session) placesOf(stored, next connection.Connection, kubeconfig string, users []*state.Record) (to connection.Place, left []connection.Place, err error) {
	// The place of a hub is empty without its kubeconfig, which cannot be read back.
	placeOf := func(c connection.Connection) (connection.Place, error) {
		switch {
		case c.Hub == nil:
			return c.Place(s.Deployment.Account, s.Deployment.Region), nil
		case c.Hub.EKSCluster == "" && kubeconfig == "":
			return "", nil
		}
		return argocd.PlaceOf(c, kubeconfig)
	}
	if to, err = placeOf(next); err != nil {
		return "", nil, err
	}
	if to == "" {
		if stored.Hub != nil && stored.Hub.EKSCluster == "" && cmp.Or(stored.Hub.Namespace, "argocd") == cmp.Or(next.Hub.Namespace, "argocd") {
			return "", nil, nil
		}
		return "", nil, refusal("give --kubeconfig-file, so that Muster can tell which hub this is")
	}
	from, err := placeOf(stored)
	for _, r := range users {
		place := from
		if r.Via == stored.Key() && r.Remote.Place != "" && !slices.Contains(stored.FormerPlaces, r.Remote.Place) {
			place = r.Remote.Place
		}
		if place = cmp.Or(place, "another hub"); place != to && !slices.Contains(left, place) {
			left = append(left, place)
		}
	}
	return to, left, err
}

// findMarks looks for a connection's objects at its new address. Until they are
// found, the connection and its credentials stay as they are.
func (s *session) findMarks(ctx context.Context, req apiv1.ConnectRequest) (string, error) {
	next := req.Connection
	if req.Credentials == (connection.Credentials{}) && (next.Hub == nil || next.Hub.EKSCluster == "") {
		return "", refusal("--moved needs the credentials again, as those that are stored are never sent to another address")
	}
	key, candidate := next.Key(), next
	_, candidate.Name = key.Candidate().Parts()
	var out apiv1.Inspected
	_, err := s.Secrets.Put(ctx, candidate.SecretName(s.Deployment.Prefix), string(encode.JSON(connection.StoredCredentials{Credentials: req.Credentials, URL: next.URL})))
	if err == nil {
		err = s.Config.PutCandidate(ctx, candidate)
	}
	if err == nil {
		out, err = s.inspect(ctx, next.System, apiv1.Inspection{Moved: candidate.Key()})
	}
	ctx = context.WithoutCancel(ctx)
	if err := errors.Join(err, s.Config.DeleteConnection(ctx, candidate.Key()), s.Secrets.Delete(ctx, candidate.SecretName(s.Deployment.Prefix))); err != nil {
		return "", err
	}
	found := strings.ReplaceAll(out.Checks[0].Message, candidate.Name, next.Name)
	if !out.Checks[0].OK {
		return "", refusal("connection %s is not moved: %s", key, found)
	}
	return found, nil
}

// droppedSettings names, with dots, the settings that only before has.
func droppedSettings(before, after connection.Settings) []string {
	var dropped []string
	for _, path := range diff.Paths(diff.Tree(before)) {
		if diff.At(diff.Tree(after), path) == nil {
			dropped = append(dropped, path.String())
		}
	}
	return dropped
}
