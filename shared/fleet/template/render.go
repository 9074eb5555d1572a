package template

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/resource"
)

// resourceOf is the opposite of fleet.MemberAddress.
func resourceOf(m fleet.Member) resource.Address {
	return resource.Address(strings.TrimSuffix(string(m.Address()), "."+m.Cluster))
}

// render makes one of the template's documents into a cluster's own.
func (s spec) render(kinds resource.Kinds, doc resource.Document, c *fleet.Cluster, facts fleet.Facts) (_ resource.Document, err error) {
	own := func(address resource.Address) resource.Address {
		if s.has(address) {
			return fleet.MemberAddress(address, c.Name)
		}
		return address
	}
	doc.Spec = resource.Rewritten(withName(kinds, doc), func(object map[string]any) any {
		if pattern, is := object[resource.FromCluster].(string); is {
			text, missing := facts.Fill(pattern, nil)
			err = cmp.Or(err, missing)
			return text
		}
		if address, is := object["fromResource"].(string); is {
			object["fromResource"] = own(resource.Address(address))
		}
		return nil
	})
	doc.Name, doc.DependsOn = doc.Name+"."+c.Name, slices.Clone(doc.DependsOn)
	for i, address := range doc.DependsOn {
		doc.DependsOn[i] = own(address)
	}
	if doc.MovedFrom != "" {
		doc.MovedFrom = fleet.MemberAddress(doc.MovedFrom, c.Name)
	}
	inherited := cmp.Or(c.In(connection.ArgoCD), &fleet.Registration{}).Connection
	if doc.Address().System() == connection.Rancher {
		inherited = c.AnchorFor(connection.Rancher).Rancher
	}
	doc.Connection = cmp.Or(doc.Connection, inherited, resource.DefaultConnection)
	return doc, err
}

// withName gives a spec the name that it would default to outside a template. An object keeps its name through a move.
func withName(kinds resource.Kinds, doc resource.Document) json.RawMessage {
	kind, _ := kinds.Kind(doc.Kind)
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(doc.Spec, &fields) // a spec is an object
	// A look-up selects by name only if it says no more than where to look.
	selects := doc.ReadOnly && slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(field string) bool { return !isPlace(field) })
	if _, named := kind.Spec.Field("name"); !named || kind.NamesItself || fields["name"] != nil || selects {
		return doc.Spec
	}
	fields["name"] = encode.JSON(cmp.Or(doc.MovedFrom.Name(), doc.Name))
	return encode.JSON(fields)
}

func isPlace(field string) bool {
	return slices.Contains([]string{"clusterId", "projectId", "namespaceId", "namespace"}, field)
}

// livesInCluster reports whether a member's object goes when its cluster does. An Application is kept by Argo CD.
func livesInCluster(m fleet.Member) bool {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(m.Spec, &fields) // a spec is an object
	return m.Address().System() == connection.Rancher && (fields["clusterId"] != nil || fields["projectId"] != nil)
}
