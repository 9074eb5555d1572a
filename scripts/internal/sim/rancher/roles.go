package rancher

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

// bindingKind is the binding of a role template in a cluster or a project.
func (s *Server) bindingKind(context, prefix, namespace string) *kind {
	return &kind{named: true, prefix: prefix, namespace: namespace, finalized: true, admit: func(c *call, o, old Object) error {
		if old != nil {
			return nil
		}
		if isSet(o, "userId", "userPrincipalId") == isSet(o, "groupId", "groupPrincipalId") {
			return invalid("InvalidBodyContent", "", "must target a user [userId]/[userPrincipalId] OR a group [groupId]/[groupPrincipalId]")
		}
		role := s.object("roleTemplate", text(o, "roleTemplateId"))
		switch {
		case role == nil:
			return fmt.Errorf("roletemplates.management.cattle.io %q not found", o["roleTemplateId"])
		case isTrue(role, "locked"):
			return invalid("InvalidState", "", "Role is locked and cannot be assigned")
		case role["context"] != context:
			return invalid("InvalidBodyContent", "", "Cannot reference a %v context role template from a %s binding", role["context"], context)
		}
		s.completeSubject(o)
		for _, other := range s.all(c.schema.id).where(context+"Id", text(o, context+"Id")) {
			if !s.legacy() && other.Object["removed"] == nil && sameFields(o, other.Object, "roleTemplateId", "userId", "groupId", "groupPrincipalId") {
				return refuse(http.StatusConflict, "Conflict", "duplicate binding: %s grants the same role to the same subject", other.id())
			}
		}
		return nil
	}}
}

func isSet(o Object, fields ...string) bool {
	return slices.ContainsFunc(fields, func(field string) bool { return text(o, field) != "" })
}

func sameFields(a, b Object, fields ...string) bool {
	return !slices.ContainsFunc(fields, func(field string) bool { return text(a, field) != text(b, field) })
}

// completeSubject fills in the user field that was left out. A principal that is new gets a user.
func (s *Server) completeSubject(binding Object) {
	userID, principal := text(binding, "userId"), text(binding, "userPrincipalId")
	switch {
	case userID != "" && principal == "" && s.find("user", userID) != nil:
		binding["userPrincipalId"] = items(s.object("user", userID), "principalIds")[0]
	case userID == "" && principal != "":
		binding["userId"] = s.userOf(principal)
	}
}

func (s *Server) userOf(principal string) string {
	if id, ok := strings.CutPrefix(principal, "local://"); ok {
		return id
	}
	for _, user := range s.all("user").sorted {
		if slices.Contains(items(user.Object, "principalIds"), any(principal)) {
			return user.key
		}
	}
	id := "u-" + randomName(10)
	s.insert("user", id, Object{"principalIds": []any{principal, "local://" + id}})
	return id
}

func (s *Server) bindCreator(context, id, namespace, userID string) {
	name := "creator-" + context + "-owner"
	clusterID, _, _ := strings.Cut(id, ":")
	binding := Object{"name": name, "clusterId": clusterID, "roleTemplateId": context + "-owner", "userId": userID, "userPrincipalId": "local://" + userID}
	binding[context+"Id"] = id
	s.insert(context+"RoleTemplateBinding", namespace+":"+name, binding)
}

func (s *Server) admitGlobalBinding(_ *call, o, old Object) error {
	if old != nil {
		return nil
	}
	if isSet(o, "userId", "userPrincipalId") == isSet(o, "groupPrincipalId") {
		return invalid("InvalidBodyContent", "", "must contain field [groupPrincipalId] OR field [userId]")
	}
	if s.find("globalRole", text(o, "globalRoleId")) == nil {
		return notFound("globalroles.management.cattle.io", text(o, "globalRoleId"))
	}
	s.completeSubject(o)
	return nil
}

func (s *Server) admitRoleTemplate(_ *call, o, old Object) error {
	for _, id := range items(o, "roleTemplateIds") {
		if !s.legacy() && s.find("roleTemplate", fmt.Sprint(id)) == nil {
			return webhookDenies("roletemplates.management.cattle.io %q not found", id)
		}
	}
	keepBuiltIn(o, old, "name", "description", "context", "rules", "roleTemplateIds", "administrative", "external", "hidden")
	return nil
}

func (s *Server) admitGlobalRole(_ *call, o, old Object) error {
	for _, id := range items(o, "inheritedClusterRoles") {
		if s.object("roleTemplate", fmt.Sprint(id))["context"] != "cluster" {
			return webhookDenies("inheritedClusterRoles: %q is not a role template with the context cluster", id)
		}
	}
	keepBuiltIn(o, old, "name", "description", "rules", "inheritedClusterRoles", "namespacedRules")
	return nil
}

// keepBuiltIn undoes changes to the fields that a built-in role does not let go of.
func keepBuiltIn(o, old Object, fields ...string) {
	for _, field := range fields {
		if isTrue(old, "builtin") && !reflect.DeepEqual(o[field], old[field]) {
			o[field] = old[field]
		}
	}
}

func guardBuiltIn(_ *call, r *record) error {
	if isTrue(r.Object, "builtin") || isTrue(r.Object, "builtIn") {
		return refuse(http.StatusForbidden, "PermissionDenied", "cannot delete the built-in %s %s", r.collection.typeID, r.key)
	}
	return nil
}

func (s *Server) guardRoleTemplate(c *call, r *record) error {
	for _, other := range s.all("roleTemplate").sorted {
		if slices.Contains(items(other.Object, "roleTemplateIds"), any(r.key)) {
			return refuse(http.StatusConflict, "Conflict", "roletemplate [%s] cannot be deleted because roletemplate [%s] inherits from it", r.key, other.key)
		}
	}
	return guardBuiltIn(c, r)
}
