package migrate

import (
	"slices"
	"strings"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

// Found is what a connection has of one kind.
type Found struct {
	Kind    resource.Kind
	Objects []apiv1.Importable
}

// Findable is false of the kinds that an import of everything does not ask for.
func Findable(kind resource.Kind) bool {
	return !resource.AddressOf(kind.Name, "").IsParent() && rancherStays[kind.Name] == "" && kind.Name != "rancher.ClusterScan" && kind.Name != "rancher.Principal"
}

// Adopt makes the documents for what a connection has and no resource holds. They may refer to
// the resources that do hold one, and get none of the addresses that are taken.
func Adopt(found []Found, connection string, taken map[resource.Address]bool, options Options) *Result {
	var drafts, managed []*draft
	for _, f := range found {
		for _, object := range f.Objects {
			d := &draft{origin: f.Kind.Name + " " + object.ID, kind: f.Kind, names: []string{object.Document.Name}, connection: connection, id: object.ID, outputs: map[string]string{}}
			var outputs tree
			_ = decode(object.Outputs, &outputs) // without outputs, nothing refers to it
			for _, output := range linkedOutputs {
				d.outputs[output] = textOf(outputs[output])
			}
			if object.ManagedBy != "" {
				d.name, managed = object.ManagedBy.Name(), append(managed, d)
				continue
			}
			if object.Invalid != "" || decode(object.Document.Spec, &d.attributes) != nil {
				d.err = leftOut("no valid document describes it: " + object.Invalid)
			}
			drafts = append(drafts, d)
		}
	}
	drafts = withoutTwins(drafts, managed)
	qualifyNames(drafts, managed)
	nameAll(documented(drafts), options.NamePrefix, taken)
	fields := fieldIndex{}
	for _, d := range documented(drafts) {
		d.err = d.write(&converter{fields: fields, kind: d.kind, live: true}, options.Reader)
	}
	var result Result
	result.gather(drafts, managed)
	return &result
}

// withoutTwins drops the objects that Rancher shows under two kinds: the Cluster of each ClusterV2, and the
// SecretV2 behind each secret of a namespace or a project.
func withoutTwins(drafts, managed []*draft) (single []*draft) {
	shown, projectOf := map[[2]string]bool{}, map[string]string{}
	for _, d := range slices.Concat(managed, drafts) {
		switch d.kind.Name {
		case "rancher.ClusterV2":
			shown[[2]string{d.kind.Twin.Kind, d.outputs[d.kind.Twin.Output]}] = true
		case "rancher.Namespace":
			projectOf[d.id] = d.outputs["projectId"]
		case "rancher.Secret", "rancher.Registry", "rancher.Certificate":
			within := d.outputs["projectId"]
			if namespace := d.outputs["namespaceId"]; namespace != "" {
				within = clusterOf(within) + "/" + namespace
			}
			shown[[2]string{"rancher.SecretV2", within + "/" + d.outputs["name"]}] = true
		}
	}
	for _, d := range drafts {
		id := d.id
		if i := strings.LastIndex(id, "/"); d.kind.Name == "rancher.SecretV2" && i > 0 && !shown[[2]string{d.kind.Name, id}] {
			id = projectOf[id[:i]] + id[i:]
		}
		if !shown[[2]string{d.kind.Name, id}] {
			single = append(single, d)
		}
	}
	return single
}

// qualifyNames lets namesakes go by the names of their clusters and projects.
func qualifyNames(drafts, managed []*draft) {
	names := map[string]string{}
	for _, d := range slices.Concat(managed, drafts) {
		switch d.kind.Name {
		case "rancher.Cluster", "rancher.Project":
			names[d.id] = d.outputs["name"]
		case "rancher.ClusterV2":
			names[d.outputs["clusterV1Id"]] = d.outputs["name"]
		}
	}
	for _, d := range drafts {
		project := textOf(d.attributes["projectId"])
		cluster := names[textOf(d.attributes["clusterId"])+clusterOf(project)]
		d.names = append(d.names, cluster+"-"+d.names[0], cluster+"-"+names[project]+"-"+textOf(d.attributes["namespace"])+"-"+d.names[0])
	}
}
