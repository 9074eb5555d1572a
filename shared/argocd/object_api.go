package argocd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/shared/argocd/appset"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

var errNoObject = errors.New("it does not exist")

// right is the line of policy.csv that allows an action on every object of the kind.
func (r *row) right(action string) right {
	if r.name == kindApplication || r.name == kindSet {
		return right{r.rbac, action, "*/*"}
	}
	return right{r.rbac, action, "*"}
}

func (r *row) request(action, method, id string) request {
	call := request{doing: strings.TrimSpace(action + " " + r.name + " " + id), method: method, path: r.path, query: url.Values{}, object: new(r.right(action))}
	if address, _ := splitRepositoryID(id); method != http.MethodPost && id != "" {
		call.path += "/" + url.QueryEscape(address)
	}
	if action != "get" {
		call.needs = action
	}
	return call
}

func (r *row) fromAPI(text json.RawMessage) (*live, error) {
	if !r.isSecret() {
		var m manifest
		err := json.Unmarshal(text, &m)
		return m.live(), err
	}
	o := &live{shown: r.shown}
	if err := json.Unmarshal(text, &o.fields); err != nil {
		return nil, err
	}
	if o.inherits = o.fields["inheritedCreds"] == true; o.inherits {
		o.shown = without(r.shown, inheritedFields)
	}
	maps.DeleteFunc(o.fields, func(field string, _ any) bool { return !o.shows(field) })
	o.id = repositoryID(textAt(o.fields, r.urlField), textAt(o.fields, "project"))
	return o, nil
}

func (a *api) readObjects(ctx context.Context, r *row, ids []string) (found []*live, err error) {
	if r.isSecret() {
		return a.listObjects(ctx, r, func(*live) bool { return true })
	}
	for _, id := range ids {
		some, err := a.readObject(ctx, r, id)
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	return found, nil
}

func (a *api) readObject(ctx context.Context, r *row, name string) ([]*live, error) {
	if r.name == kindApplication {
		// Asked by name, Argo CD denies the right to one that is missing, and refuses one whose project is.
		return a.someObjects(ctx, r, url.Values{"name": {name}}, func(o *live) bool { return o.id == name })
	}
	var text json.RawMessage
	call := r.request("get", http.MethodGet, name)
	call.read = into(&text)
	if err := a.call(ctx, call); errors.Is(err, errNoObject) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	o, err := r.fromAPI(text)
	if err != nil || o.id != name {
		return nil, a.notArgoCD(call, "another object")
	}
	o.raw = as[tree](text)
	return []*live{o}, nil
}

func (a *api) listObjects(ctx context.Context, r *row, keeps func(*live) bool) ([]*live, error) {
	return a.someObjects(ctx, r, nil, keeps)
}

func (a *api) someObjects(ctx context.Context, r *row, query url.Values, keeps func(*live) bool) (found []*live, err error) {
	var unreadable error
	call := r.request("get", http.MethodGet, "")
	call.query, call.read = query, someItemsInto(new([]json.RawMessage), func(text json.RawMessage) bool {
		if o, err := r.fromAPI(text); err != nil {
			unreadable = fmt.Errorf("read a list of kind %s: %w", r.name, err)
		} else if keeps(o) {
			found = append(found, o)
		}
		return false
	})
	if err := errors.Join(a.call(ctx, call), unreadable); err != nil {
		return nil, err
	}
	if r.name != kindApplication && r.name != kindSet || len(found) == 0 {
		return found, nil
	}
	// Those in other namespaces are listed too, and can have the same names.
	own := found[0].status.ControllerNamespace
	if own == "" {
		var settings struct{ ControllerNamespace string }
		err = a.call(ctx, request{doing: "ask for Argo CD's namespace", method: http.MethodGet, path: "/api/v1/settings", read: into(&settings)})
		own = settings.ControllerNamespace
	}
	return slices.DeleteFunc(found, func(o *live) bool { return own != "" && o.namespace != own }), err
}

func (a *api) checkShown(ctx context.Context, r *row, project string) error {
	return a.require(ctx, r.right("get"), project, "one that is missing cannot be told from one that is hidden")
}

func (a *api) writeObject(ctx context.Context, r *row, id string, old *live, fields tree) error {
	call := r.request("create", http.MethodPost, id)
	switch {
	case old == nil:
	case r.name == kindSet, r.name == kindCredentials:
		// The one has no update call, and that of the other does not unescape the URL in its path.
		call = r.request("update", http.MethodPost, id)
		call.query.Set("upsert", "true")
		fields = withDroppedKeysBlank(old.fields, fields)
	default:
		call = r.request("update", http.MethodPut, id)
	}
	switch r.name {
	case kindRepository, kindCredentials:
		body := maps.Clone(fields)
		delete(body, "metadata")
		call.body = body
	case kindProject:
		call.body = tree{"project": r.manifestWith(id, old, fields)}
	case kindApplication:
		// Or Argo CD would render the source and call the cluster, and store nothing while either is down.
		call.query.Set("validate", "false")
		fallthrough
	default:
		call.body = r.manifestWith(id, nil, fields)
	}
	return a.call(ctx, call)
}

// withDroppedKeysBlank does what can be done for an ApplicationSet, whose labels and annotations the API only ever adds to.
func withDroppedKeysBlank(old, fields tree) tree {
	fields = as[tree](fields)
	for _, part := range []string{"labels", "annotations"} {
		for key := range treeAt(old, "metadata", part) {
			if _, kept := treeAt(fields, "metadata", part)[key]; !kept {
				setAt(fields, []string{"metadata", part, key}, "")
			}
		}
	}
	return fields
}

func (a *api) deleteObject(ctx context.Context, r *row, o *live, how removalMode) error {
	call := r.request("delete", http.MethodDelete, o.id)
	if _, project := splitRepositoryID(o.id); project != "" {
		call.query.Set("appProject", project)
	}
	if r.name == kindApplication {
		// Left to itself, Argo CD deletes the resources even of an Application without the finalizer.
		call.query.Set("cascade", fmt.Sprint(how == deleteResources))
		if how == deleteResources && slices.Contains(finalizersIn(o.fields), appset.ResourcesFinalizer+"/background") {
			call.query.Set("propagationPolicy", "background")
		}
	}
	if how == abandon && slices.ContainsFunc(finalizersIn(o.fields), isHookFinalizer) {
		// This is refused once the cluster is deregistered, and then the controller lifts them itself.
		if err := a.writeObject(ctx, r, o.id, o, withoutFinalizers(o.fields, how)); failure.InDoubt(err) || err == nil && o.terminating {
			return err
		}
	}
	if err := a.call(ctx, call); !errors.Is(err, errNoObject) {
		return err
	}
	return nil
}

func (a *api) checkAdmin(ctx context.Context) (checks []provider.Check) {
	for _, r := range objectRows() {
		if r.name == kindCredentials {
			continue // it shares the rights of repositories
		}
		var missing []string
		for _, action := range []string{"get", "create", "update", "delete"} {
			if allowed, err := a.can(ctx, r.right(action)); err != nil {
				return append(checks, provider.Check{Message: err.Error()})
			} else if !allowed {
				missing = append(missing, r.right(action).String())
			}
		}
		if len(missing) > 0 {
			checks = append(checks, provider.Check{Message: fmt.Sprintf("the connection is marked admin, and its account lacks rights that %s needs; add to Argo CD's policy.csv: %s", r.Name(), strings.Join(missing, "; "))})
		}
	}
	if len(checks) > 0 {
		return checks
	}
	return []provider.Check{{OK: true, Message: "the account may write projects, repositories, Applications and ApplicationSets"}}
}

// refusedObject sorts the refusals that are special to the five kinds, and gives nil for any other.
func (c *client) refusedObject(r request, status int, says string, has func(...string) bool) error {
	refusal := fmt.Errorf("%s: Argo CD refused: %s", r.doing, says)
	switch {
	// Argo CD tries a repository that is in no project before it stores it. To repeat a wrong password could lock its account.
	case has("error testing repository") && has("authenticat", "authoriz", "not found"):
		return failure.Finalf("%w; check the URL and the credentials", refusal)
	case has("error testing repository"):
		return failure.NoEffect(refusal)
	case status == http.StatusNotFound && has("not found"):
		return failure.NoEffect(fmt.Errorf("%s: %w", r.doing, errNoObject))
	case status == http.StatusForbidden && has("permission denied"):
		return failure.Finalf("%w; the account of connection %s needs this in Argo CD's policy.csv: %s", refusal, c.via.Key(), r.object)
	case has("project does not exist", "which does not exist", "destination spec for", "is not permitted in project", "allowed destinations"):
		// The same apply may be about to supply it.
		return failure.NoEffect(fmt.Errorf("%w; if a document declares what is missing, refer to it or list it in dependsOn", refusal))
	case has("spec is different"):
		return failure.NoEffect(fmt.Errorf("%s: Argo CD has one already that the account of connection %s does not see or, for credentials, a repository of this very URL", r.doing, c.via.Key()))
	case has("templated `project`"):
		return failure.Finalf("%w; a connection with a hub can write it", refusal)
	case has("error validating applicationsets", "duplicate source name"), status == http.StatusConflict && has("already exists"):
		return failure.Final(refusal)
	}
	return nil
}
