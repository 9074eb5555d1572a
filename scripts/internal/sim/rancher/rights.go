package rancher

import (
	"cmp"
	"slices"
	"strings"
)

type access string

const (
	reading access = "get"
	adding  access = "create"
	writing access = "update"
)

// may is a coarse RBAC. An admin may do anything. A standard user reads the shared types, makes clusters,
// and works where a binding lets them: the built-in read-only role reads, and any other role writes too.
func (s *Server) may(c *call, o Object, need access) bool {
	typeID := c.schema.baseType
	switch {
	case typeID == "token":
		return need == adding || o["userId"] == c.userID
	case c.admin:
		return true
	case typeID == "user":
		return need == reading && o["id"] == c.userID
	case typeID == "cluster" && need != adding:
		return s.member(c.userID, text(o, "id"), "", need)
	case typeID == "project" && need != adding:
		return s.member(c.userID, text(o, "clusterId"), text(o, "id"), need)
	case o["clusterId"] != nil || o["projectId"] != nil:
		clusterID, _, _ := strings.Cut(cmp.Or(text(o, "clusterId"), text(o, "projectId")), ":")
		return s.member(c.userID, clusterID, text(o, "projectId"), need)
	case slices.Contains([]string{"setting", "feature", "roleTemplate", "nodeDriver", "kontainerDriver", "catalog"}, typeID):
		return need == reading && s.hasGlobalRole(c.userID, "user")
	case slices.Contains([]string{"cluster", "cloudCredential", "nodeTemplate"}, typeID):
		return s.hasGlobalRole(c.userID, "user") && (need == adding || o["creatorId"] == c.userID)
	}
	return false
}

func (s *Server) hasGlobalRole(userID, role string) bool {
	return !s.switches.RightsLost && slices.ContainsFunc(s.all("globalRoleBinding").where("userId", userID), func(r *record) bool {
		return r.Object["globalRoleId"] == role
	})
}

// member tells whether a binding gives the user access to a project, or with no project to its cluster.
func (s *Server) member(userID, clusterID, projectID string, need access) bool {
	grants := func(r *record) bool {
		return r.Object["userId"] == userID && (need == reading || r.Object["roleTemplateId"] != "read-only")
	}
	projectBindings := s.all("projectRoleTemplateBinding")
	switch {
	case s.switches.RightsLost:
		return false
	case slices.ContainsFunc(s.all("clusterRoleTemplateBinding").where("clusterId", clusterID), grants):
		return true
	case projectID == "":
		return need == reading && slices.ContainsFunc(projectBindings.where("clusterId", clusterID), grants)
	}
	return slices.ContainsFunc(projectBindings.where("projectId", projectID), grants)
}
