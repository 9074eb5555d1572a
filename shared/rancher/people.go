package rancher

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

func users() behaviour {
	return behaviour{
		check: func(_ resource.Document, want api.Object) error {
			if want["isExternal"] != nil {
				return resource.Problem{Field: "spec.isExternal", Cause: "only selects in a look-up; remove it"}
			}
			return nil
		},
		derive: func(_ context.Context, _ *view, user, want api.Object) error {
			if want["isExternal"] != nil {
				user["isExternal"] = hasPrincipal(user, func(id string) bool {
					return !strings.HasPrefix(id, "local://") && !strings.HasPrefix(id, "system://")
				})
			}
			return nil
		},
		actions: []action{{[]string{"password"}, func(ctx context.Context, e *edit) error {
			password, err := e.secret(ctx, property.RefOf(e.want["password"]))
			if err != nil {
				return err
			}
			err = e.client.Act(ctx, e.at.path(), "setpassword", api.Object{"newPassword": strings.TrimSpace(password)})
			if err == nil && e.want.Is(mustChange) {
				// Setting a password clears the flag.
				_, err = e.client.Put(ctx, e.at.path(), api.Object{mustChange: true})
			}
			return err
		}}},
		inspect: allowChosenPassword,
		isSystem: func(user api.Object) bool {
			return user.Text("username") == "" || isBootstrapped(user) || user.Is("me")
		},
		// A new user would have another id, and none of this one's bindings.
		disablesImported: true,
	}
}

const mustChange = "mustChangePassword"

// allowChosenPassword asks for a new password once. Rancher clears the flag when the person has chosen one.
func allowChosenPassword(s *subject, seen *observation) {
	asked := s.Memory.PasswordChangeAsked || seen.have.Is(mustChange) || s.Settled || s.Import != "" && s.Memory.Place.ID == ""
	if s.Memory.PasswordChangeAsked = asked && seen.want.Is(mustChange); s.Memory.PasswordChangeAsked {
		seen.ignore(mustChange)
	}
}

func hasPrincipal(user api.Object, test func(id string) bool) bool {
	ids, _ := user["principalIds"].([]any)
	return slices.ContainsFunc(ids, func(id any) bool {
		text, _ := id.(string)
		return test(text)
	})
}

func isBootstrapped(object api.Object) bool {
	return object.Text("labels", "authz.management.cattle.io/bootstrapping") != ""
}

func bindings() behaviour {
	return behaviour{
		check: func(doc resource.Document, want api.Object) error {
			user := want.Text("userId")+want.Text("userPrincipalId") != ""
			group := want.Text("groupId")+want.Text("groupPrincipalId") != ""
			switch {
			case user && group:
				return resource.Problem{Field: "spec", Cause: "a binding is for a user or for a group, not both"}
			case !user && !group && doc.Import == "":
				return resource.Problem{Field: "spec", Cause: "needs a user or a group, such as userId or groupPrincipalId"}
			}
			return nil
		},
		inspect: func(_ *subject, seen *observation) {
			// Rancher refuses a second binding of one role, so the name cannot be had back without a gap.
			if standsFor(seen.have.Text("name"), seen.want.Text("name")) {
				seen.ignore("name")
			}
		},
		isSystem: func(binding api.Object) bool {
			name := binding.Text("name")
			// A global role's inheritedClusterRoles come as bindings with this label.
			inherited := binding.Text("labels", "authz.management.cattle.io/grb-owner") != ""
			return isBootstrapped(binding) || inherited || name == "creator-"+binding.Text("roleTemplateId") || strings.HasSuffix(name, "-fleet-default-owner") ||
				strings.HasPrefix(binding.Text("userPrincipalId"), "system://") || binding.Text("serviceAccount") != ""
		},
	}
}

func roleTemplates() behaviour {
	return behaviour{
		derive: func(_ context.Context, _ *view, role, _ api.Object) error {
			role["defaultRole"] = role.Is(role.Text("context") + "CreatorDefault")
			return nil
		},
		write: func(_ context.Context, e *edit, body api.Object) error {
			if e.want["defaultRole"] == nil && !e.differs("defaultRole") {
				return nil
			}
			for _, spec := range []api.Object{e.want, e.have} {
				if in := spec.Text("context"); in != "" {
					body[in+"CreatorDefault"] = e.want.Is("defaultRole")
					break
				}
			}
			return nil
		},
		isSystem: flagged("builtin"),
		contents: boundBy("roleTemplateId", "clusterRoleTemplateBinding", "projectRoleTemplateBinding"),
	}
}

func globalRoles() behaviour {
	// The API maps each namespace straight to its rules, and a PUT replaces that map whole.
	const inherited = "inheritedNamespacedRules"
	return behaviour{
		isSystem: flagged("builtin"), contents: boundBy("globalRoleId", "globalRoleBinding"),
		derive: func(_ context.Context, _ *view, role, _ api.Object) error {
			entries := api.Object{}
			for namespace, rules := range role.Object(inherited) {
				entries[namespace] = api.Object{"rules": rules}
			}
			role[inherited] = entries
			return nil
		},
		write: func(_ context.Context, e *edit, body api.Object) error {
			if e.object == nil && e.want[inherited] == nil || e.object != nil && !e.due(inherited) {
				return nil
			}
			all := overlay(e.object.Object(inherited), nil)
			for namespace := range e.s.Memory.Set[inherited] {
				delete(all, namespace)
			}
			for namespace, entry := range e.want.Object(inherited) {
				all[namespace] = e.properties().Get(inherited).Elem.Fields.Patch(api.AsObject(entry))["rules"]
			}
			body[inherited] = all
			return nil
		},
	}
}

// boundBy names the bindings that would lose their role. Muster's own have gone by then, as dependants.
func boundBy(field string, apiTypes ...string) objectCheck {
	return func(ctx context.Context, v *view, _ *subject, seen observation) (string, error) {
		var all []api.Object
		for _, apiType := range apiTypes {
			bindings, err := v.search(ctx, managementPlace(apiType, ""), map[string]string{field: seen.at.ID})
			if err != nil {
				return "", err
			}
			all = append(all, bindings...)
		}
		if bound := describeContents("the role has bindings", all); bound != "" {
			return bound, nil
		}
		// Lists leave out what the caller may not see, and only a server's administrators see everything.
		_, err := v.read(ctx, managementPlace("cluster", localCluster).path())
		if api.Status(err) == http.StatusForbidden {
			return "the connection's user cannot see every binding that may use the role", nil
		}
		return "", err
	}
}

func flagged(field string) func(api.Object) bool {
	return func(object api.Object) bool { return object.Is(field) }
}

func named(builtIn ...string) func(api.Object) bool {
	return func(object api.Object) bool { return slices.Contains(builtIn, object.ID()) }
}
