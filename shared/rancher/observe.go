package rancher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

// observation is all that Next needs to know of an object.
type observation struct {
	// want is the spec, normalised and with its defaults.
	want api.Object
	// refusal is why the connection or the server cannot serve this resource at all.
	refusal string

	at place
	// object is nil unless the resource's own exists. have is the same in the form of a spec.
	object, have api.Object
	// foundByMark says that a create whose reply was lost made the object.
	foundByMark bool
	delta
	// cannotUpdate is why an update would do harm, or never take effect.
	cannotUpdate string
	// machines and grant are the consequences of the update or the create.
	machines []machineChange
	grant    string
	// undeclared holds the bindings that exclusiveBindings revokes.
	undeclared []located
	// inProgress describes an operation that must end before anything is written.
	inProgress string
	// ignoreProgress is set in a list, for a resource that has been Ready: an object
	// that is only busy has not drifted, and a list cannot wait for it.
	ignoreProgress bool
	// clusterDown says that any wait is for a cluster that has no agent.
	clusterDown bool

	// These are known only when a new object is needed.
	cannotCreate string
	newName      string
	// sameName is an object that already has newName.
	sameName api.Object
	// prerequisite describes what the create must wait for.
	prerequisite   string
	inactiveDriver string

	// contents says what a delete or a replacement would destroy with the object.
	contents string
}

func (e engine) observe(ctx context.Context, v *view, s *subject) (observation, error) {
	seen, err := e.observeOnce(ctx, v, s)
	if err == nil && seen.refusal == "" && v.bulk && seen.at.V1 && len(seen.changes) > 0 {
		// The lists of /v1 come from a cache that can lag a write, and its reads do not.
		seen, err = e.observeOnce(ctx, newView(v.client, false), s)
	}
	if seen.refusal != "" && v.sweep {
		return seen, failure.Finalf("%s", seen.refusal)
	}
	seen.ignoreProgress = v.bulk && s.Settled
	seen.clusterDown = err == nil && awaitsDownCluster(ctx, v, seen)
	return seen, err
}

func (e engine) observeOnce(ctx context.Context, v *view, s *subject) (observation, error) {
	want, err := e.wanted(s)
	if err != nil {
		return observation{}, err
	}
	seen := observation{want: want, refusal: e.forbidden(s, want)}
	if seen.refusal == "" && !isRetained(s) {
		err = e.findAndCompare(ctx, v, s, &seen)
	}
	if isNotOffered(err) {
		seen.refusal, err = e.unsupported(), nil
	}
	if s.Deleting && s.Memory.Deleted && api.Status(err) == http.StatusForbidden {
		// Rancher deletes the user's rights with the object, so this 403 means gone.
		return observation{want: want}, nil
	}
	return seen, err
}

// isRetained is true for a delete that need not look at the object.
func isRetained(s *subject) bool { return s.Deleting && s.OnDelete == resource.Retain && s.ID != "" }

func (e engine) findAndCompare(ctx context.Context, v *view, s *subject, seen *observation) (err error) {
	if err := e.confineSpec(ctx, v, s, seen.want); err != nil {
		return err
	}
	if err := e.locate(ctx, v, s, seen); err != nil {
		return err
	}
	if err := e.confineObject(ctx, v, s, seen); err != nil {
		return err
	}
	// An import's spec need not say where its object is.
	if seen.refusal = e.forbidden(s, seen.object, seen.at); seen.refusal != "" {
		return nil
	}
	if name := s.Address.Name(); name != defaultName(s) && name == cmp.Or(seen.object.Text("name"), seen.object.Text("metadata", "name")) {
		// The address was changed to match the object, and spec.name may have been dropped.
		s.Memory.Name = name
		if seen.want, err = e.wanted(s); err != nil {
			return err
		}
	}
	if seen.object != nil && !s.Deleting {
		if err := e.findDifferences(ctx, v, s, seen); err != nil {
			return err
		}
		if seen.undeclared, err = e.undeclaredBindings(ctx, v, s, *seen); err != nil {
			return err
		}
	}
	replacing := seen.fixed() != nil && e.replaceable
	if (s.Deleting && !s.Imported || replacing) && seen.object != nil && !seen.object.Removing() && e.contents != nil && s.OnDelete == "" {
		if seen.contents, err = e.contents(ctx, v, s, *seen); err != nil {
			return err
		}
	}
	if !s.Deleting && (seen.object == nil || replacing) && (s.Import == "" || s.ID != "" && e.isComplete(seen.want)) {
		return e.checkCreate(ctx, v, s, seen)
	}
	return nil
}

// findDifferences compares an object with its document.
func (e engine) findDifferences(ctx context.Context, v *view, s *subject, seen *observation) (err error) {
	if seen.have, err = e.read(ctx, v, seen.at, seen.object, seen.want); err != nil {
		return err
	}
	if s.AlreadySent {
		e.noteAlreadySent(s, *seen)
	}
	if seen.delta = e.compare(s, seen.at, seen.want, seen.have); e.inspect != nil {
		e.inspect(s, seen)
	}
	if seen.empty() || seen.fixed() != nil && !seen.needsUpkeep(s) {
		return nil
	}
	packed := e.properties().With(property.Together).Where(func(p *property.Property) bool {
		return seen.want[p.Name] != nil || p.Shape == resource.SecretText
	})
	if lacking := packed.Lacking(seen.want, !s.Imported); len(lacking) > 0 {
		seen.cannotUpdate = "Rancher rewrites this object's secrets on an update and never shows them, so the document must give spec." + strings.Join(lacking, " and spec.")
	} else if e.guard != nil {
		seen.cannotUpdate, err = e.guard(ctx, v, s, *seen)
	}
	if err != nil {
		return err
	}
	return e.findConsequences(ctx, v, seen)
}

func (r *row) unsupported() string {
	switch {
	case r.removedIn != "":
		return fmt.Sprintf("this server does not offer %s: it was removed in Rancher %s; its successor is %s", r.kind(), r.removedIn, r.successor)
	case r.since != "":
		return fmt.Sprintf("this server does not offer %s: it came with Rancher %s", r.kind(), r.since)
	}
	return fmt.Sprintf("this server does not offer the type %s to the connection's user; check the user's roles", r.apiType)
}

// read gives an object in the form of a spec, with whatever secrets it holds.
func (e engine) read(ctx context.Context, v *view, at place, object, want api.Object) (api.Object, error) {
	if object = maps.Clone(object); at.V1 && e.derive != nil {
		// These kinds' fields are nested, and what a view gives must not change.
		object = diff.Tree(object)
	}
	for name, apiType := range e.variants {
		if apiType != at.Type {
			delete(object, name)
		}
	}
	if e.derive != nil {
		if err := e.derive(ctx, v, object, want); err != nil {
			return nil, err
		}
	}
	maps.Copy(object, e.placeFields(at))
	return e.properties().Read(object), nil
}

// checkCreate finds what would refuse or delay a create.
func (e engine) checkCreate(ctx context.Context, v *view, s *subject, seen *observation) (err error) {
	if seen.cannotCreate, err = brokenReference(ctx, v, seen.want); err != nil || seen.cannotCreate != "" {
		return err
	}
	if err := e.dialect().checkSchema(ctx, v, s, seen); err != nil || seen.cannotCreate != "" {
		return err
	}
	// A plan may remove the obstacle too, by a document that this one comes after.
	if e.obstacle != nil && !v.bulk {
		if seen.cannotCreate, err = e.obstacle(ctx, v, seen.want); err != nil || seen.cannotCreate != "" {
			return err
		}
	}
	if e.missingFields != nil {
		seen.cannotCreate = e.missingFields(seen.want)
	}
	if err := e.findConsequences(ctx, v, seen); err != nil || seen.cannotCreate != "" {
		return err
	}
	home := e.home(seen.want)
	seen.newName = e.nameFor(s, seen)
	namesakes, err := v.search(ctx, home, e.selector(seen.want, seen.newName))
	if home.V1 && e.driver != nil && api.LacksSchema(err) {
		return e.checkDriver(ctx, v, s, seen)
	}
	if err != nil {
		return err
	}
	for _, other := range namesakes {
		// Display names may repeat among Muster's objects. Someone else's with the name was probably meant to be imported.
		isMusters := strings.HasPrefix(other.Text("annotations", provider.HolderKey), s.Mark.Deployment+":") &&
			(isMarked(other, s) || other.Text("annotations", provider.HolderKey) != s.Mark.Holder())
		if e.identity != displayName || !isMusters && !other.Removing() && other.ID() != seen.object.ID() {
			seen.sameName = other
		}
	}
	if e.prerequisite != nil {
		seen.prerequisite, err = e.prerequisite(ctx, v, seen.want)
	}
	return err
}

// nameFor names a new object. A replacement needs another name, as it comes first.
func (e engine) nameFor(s *subject, seen *observation) string {
	name := seen.want.Text(e.key())
	if name != "" && (e.identity != anyName || name != seen.object.Text("name")) {
		return name
	}
	name = cmp.Or(name, strings.Trim(strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(defaultName(s))), "-"))
	if e.apiType == anyMachineType {
		// Derived from the mark and not generated by the server, so that a lost reply cannot lose the name.
		return machineName(cmp.Or(seen.want.Text("generateName"), name), encode.Digest(s.Mark.Nonce)[:5])
	}
	if old := seen.object.Text("name"); old != "" || len(name) > longestStem {
		return stemOf(name) + encode.Digest(old + string(s.Mark.Address) + string(encode.JSON(seen.want)))[:6]
	}
	return name
}
