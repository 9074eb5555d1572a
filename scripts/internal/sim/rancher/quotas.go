package rancher

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// admitNamespace goes by the request alone, and not by what the namespace has: in a
// project with a quota, a limit that the request leaves out is the project's default.
func (s *Server) admitNamespace(c *call, o, _ Object) error {
	project := s.object("project", text(o, "projectId"))
	total := child(project, "resourceQuota", "limit")
	if total == nil {
		return nil
	}
	asked := child(c.body, "resourceQuota", "limit")
	if c.body["resourceQuota"] == nil {
		asked = child(project, "namespaceDefaultResourceQuota", "limit")
	}
	for _, name := range slices.Sorted(maps.Keys(total)) {
		if text(total, name) == "" {
			continue
		}
		if asked[name] == nil {
			return invalid("MissingRequired", "resourceQuota", "does not have all fields defined on a project quota")
		}
		used := quantity(asked, name)
		for _, other := range s.all("namespace").where("projectId", text(o, "projectId")) {
			if other.id() != o["id"] {
				used.Add(quantity(child(other.Object, "resourceQuota", "limit"), name))
			}
		}
		if used.Cmp(quantity(total, name)) > 0 {
			return invalid("MaxLimitExceeded", "resourceQuota", "exceeds projectLimit on fields: %s=%s", name, &used)
		}
	}
	if len(child(c.body, "containerDefaultResourceLimit")) == 0 {
		o["containerDefaultResourceLimit"] = cloneValue(project["containerDefaultResourceLimit"])
	}
	return nil
}

func quantity(limits Object, name string) resource.Quantity {
	amount, _ := resource.ParseQuantity(text(limits, name)) // one that is not set counts for nothing
	return amount
}
