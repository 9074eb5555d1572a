package rancher

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

const exclusiveBindings = "exclusiveBindings"

func rowNamed(name string) *row {
	if i := slices.IndexFunc(rows(), func(r *row) bool { return r.name == name }); i >= 0 {
		return rows()[i]
	}
	return nil
}

// undeclaredBindings lists the bindings of a project or a cluster that neither Rancher nor a document made.
func (e engine) undeclaredBindings(ctx context.Context, v *view, s *subject, seen observation) (undeclared []located, err error) {
	// A step reads the object again, and has no use for these.
	if !seen.want.Is(exclusiveBindings) || s.Declared == nil {
		return nil, nil
	}
	filter := map[string]string{e.apiType + "Id": seen.at.ID}
	if e.apiType == provisioningType {
		if filter = map[string]string{"clusterId": seen.object.Text("status", "clusterName")}; filter["clusterId"] == "" {
			return nil, nil
		}
	}
	kind := rowNamed(e.bindings)
	in := managementPlace(kind.apiType, "")
	all, err := v.search(ctx, in, filter)
	if err != nil {
		return nil, err
	}
	for _, binding := range all {
		if binding.Removing() || kind.isSystem(binding) {
			continue
		}
		declared, err := s.Declared(ctx, kind.kind(), binding.ID(), binding.Text("labels", provider.MarkKey))
		if err == nil && !declared {
			declared, err = isNeeded(ctx, v, binding)
		}
		if err != nil {
			return nil, err
		}
		if !declared {
			undeclared = append(undeclared, located{in.of(binding), binding})
		}
	}
	slices.SortFunc(undeclared, func(a, b located) int { return cmp.Compare(a.at.ID, b.at.ID) })
	return undeclared, nil
}

// isNeeded reports whether a binding is for one of Rancher's system accounts, such as a cluster's
// agent, or for the connection's own user, who may have no other way in.
func isNeeded(ctx context.Context, v *view, binding api.Object) (bool, error) {
	id := binding.Text("userId")
	if id == "" {
		return false, nil
	}
	user, err := v.get(ctx, managementPlace("user", id))
	if api.Status(err) == http.StatusForbidden {
		// A standard user sees no other, so only the names that Rancher gives those bindings can tell.
		return binding.Text("name") == id+"-admin" || binding.Text("name") == id+"-member", nil
	}
	return user.Is("me") || hasPrincipal(user, func(id string) bool { return strings.HasPrefix(id, "system://") }), err
}

// revokeUndeclared adds the undeclared bindings to a decision about an object. The apply that turns
// the setting on only names them, so that they can be imported before any is drift.
func revokeUndeclared(s *subject, seen observation, d provider.Decision) provider.Decision {
	if !seen.want.Is(exclusiveBindings) {
		s.Memory.ExclusiveSince = 0
		return d
	}
	s.Memory.ExclusiveSince = cmp.Or(s.Memory.ExclusiveSince, s.Generation)
	var names []string
	var differences []events.Difference
	for _, binding := range seen.undeclared {
		o := binding.object
		grant := o.Text("roleTemplateId") + " for " + cmp.Or(o.Text("groupPrincipalId"), o.Text("groupId"), o.Text("userId"), o.Text("userPrincipalId"))
		names, differences = append(names, binding.at.ID+" ("+grant+")"), append(differences, diff.Of("(binding "+binding.at.ID+")", nil, grant))
	}
	switch {
	case len(names) == 0:
	case !s.Settled && s.Memory.ExclusiveSince == s.Generation:
		d.Notes = append(d.Notes, "these bindings are not declared, and will be drift: "+firstFew(names))
	case d.Action == provider.ActionDone:
		first := seen.undeclared[0]
		revoke := provider.Act(StepDelete, "revoking the undeclared binding "+names[0]).With(owned{first.at, first.object.UID()})
		d.Action, d.Message, d.Step, d.Change = revoke.Action, revoke.Message, revoke.Step, provider.Update
		fallthrough
	default:
		d.Diff = append(d.Diff, differences...)
	}
	return d
}
