package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/shared/resource"
)

func (m *migration) fromArgoCD(d *draft, o *object, _ tree) error {
	if err := m.setKind(d, "argocd."+o.sort); err != nil {
		return err
	}
	if metadata := blockOf(get(d.attributes, "metadata")); get(d.attributes, "spec") != nil {
		// The other attributes, such as wait and cascade, only steer the provider.
		d.namespace, d.attributes = textAt(metadata, "namespace"), without(blockOf(get(d.attributes, "spec")))
		d.attributes["name"], d.attributes["metadata"] = metadata["name"], labelsAndAnnotations(metadata)
	}
	d.attributes = without(d.attributes, "connectionStateStatus", "inheritedCreds")
	identifyInArgoCD(d)
	return nil
}

func labelsAndAnnotations(metadata tree) tree {
	return tree{"labels": metadata["labels"], "annotations": metadata["annotations"]}
}

// identifyInArgoCD goes by the attributes, as the provider's own ids hold a name or a namespace too.
func identifyInArgoCD(d *draft) {
	name, project := textAt(d.attributes, "name"), textAt(d.attributes, "project")
	switch d.id, d.outputs["name"] = name, name; d.kind.Name {
	case "argocd.Cluster":
		d.id = strings.TrimRight(textAt(d.attributes, "server"), "/")
		d.outputs["server"] = d.id
	case "argocd.Repository":
		d.outputs["repo"] = cmp.Or(textAt(d.attributes, "repo"), textAt(d.attributes, "url"))
		d.id = strings.TrimSuffix(d.outputs["repo"]+"|"+project, "|")
	case "argocd.RepositoryCredentials":
		d.id = textAt(d.attributes, "url")
	}
}

const secretTypeLabel = "argocd.argoproj.io/secret-type"

var secretKinds = map[string]string{"cluster": "argocd.Cluster", "repository": "argocd.Repository", "repo-creds": "argocd.RepositoryCredentials"}

// declaredKind is the kind that a Kubernetes Secret declares to Argo CD, if any.
func declaredKind(secret tree) string {
	labels, _ := blockOf(get(secret, "metadata"))["labels"].(tree)
	return secretKinds[textOf(labels[secretTypeLabel])]
}

func (m *migration) fromSecret(d *draft, _ *object, _ tree) error {
	secret := d.attributes
	if err := m.setKind(d, declaredKind(secret)); err != nil {
		return err
	}
	// Terraform's data is plain. Pulumi's, as in a manifest, is not.
	layers := []any{decodedValues(secret["binary_data"]), secret["data"]}
	if secret["apiVersion"] != nil {
		layers = []any{decodedValues(secret["data"]), secret["stringData"]}
	}
	d.attributes = tree{}
	for _, layer := range layers {
		// All of it is marked, so only the kind can tell which fields are secret.
		for key, value := range blockOf(layer) {
			d.attributes[key] = textOf(value)
		}
	}
	if len(d.attributes) == 0 {
		return leftOut("the state does not hold its data, as happens with data_wo; take it over with muster import " + d.kind.Name)
	}
	if d.kind.Name == "argocd.Cluster" {
		var config tree
		if text := textAt(d.attributes, "config"); text != "" && decode([]byte(text), &config) != nil {
			return leftOut("its config is not a JSON object")
		}
		var namespaces []any
		for name := range strings.FieldsSeq(strings.ReplaceAll(textAt(d.attributes, "namespaces"), ",", " ")) {
			namespaces = append(namespaces, name)
		}
		d.attributes["config"], d.attributes["namespaces"] = config, namespaces
	}
	maps.DeleteFunc(d.attributes, func(key string, value any) bool {
		field, _ := d.kind.Spec.Field(key)
		return value == "false" && field.Type != nil && field.Type.Shape == resource.Boolean
	})
	d.attributes["metadata"] = labelsAndAnnotations(blockOf(get(secret, "metadata")))
	identifyInArgoCD(d)
	return nil
}

// isArgoCDsKey is true of the labels and annotations that come and go by themselves, and of Muster's marks.
func isArgoCDsKey(key string) bool {
	return strings.HasPrefix(key, "muster.dev/") || slices.Contains([]string{
		secretTypeLabel, "argocd.argoproj.io/kubernetes-version", "argocd.argoproj.io/refresh", "argocd.argoproj.io/hydrate",
		"argocd.argoproj.io/application-set-refresh", "notified.notifications.argoproj.io", "managed-by", "kubectl.kubernetes.io/last-applied-configuration",
	}, key)
}

// leaveOtherNamespaces leaves out the Applications and sets outside Argo CD's own namespace, whose
// names could be those of others inside it. A project is always inside.
func leaveOtherNamespaces(drafts []*draft) {
	home, used := map[string]string{}, map[string]map[string]bool{}
	for _, d := range drafts {
		if d.namespace == "" {
			continue
		}
		if used[d.connection] == nil {
			used[d.connection] = map[string]bool{}
		}
		if used[d.connection][d.namespace] = true; d.kind.Name == "argocd.Project" {
			home[d.connection] = d.namespace
		}
	}
	for _, d := range drafts {
		if own := cmp.Or(home[d.connection], "argocd"); d.namespace != "" && d.namespace != own && len(used[d.connection]) > 1 {
			d.err = leftOut(fmt.Sprintf("it is in the namespace %s, and Muster keeps only what is in Argo CD's own, %s", d.namespace, own))
		}
	}
}

// asArgoCDHasIt undoes the provider's own arrangement of one attribute of an object of type parent.
// It gives the type to read the value by, where Muster's is free-form.
func (c *converter) asArgoCDHasIt(parent *resource.Type, field resource.Field, value any) (resource.Field, any) {
	items, _ := value.([]any)
	_, hasSources := parent.Field("sources")
	switch name := field.Name; {
	case hasSources && (name == "source" || name == "sources"):
		if name = "sources"; len(items) == 1 {
			name = "source"
		}
		field, _ = parent.Field(name)
	case name == "target":
		value = camelCased(value)
	case field.Type.Shape != resource.JSON || name == "parameters":
	case name == "template":
		field, _ = c.kind.Spec.Field(name)
	case name == "matrix" || name == "merge":
		generators, _ := c.kind.Spec.Field("generators")
		field, _ = generators.Type.Elem.Field(name)
	case name == "maxUpdate":
		if number, err := strconv.Atoi(textOf(value)); err == nil {
			value = number
		}
	case name == "filters":
		value = mapChildren(value, func(_ string, filter any) any { return camelCased(filter) })
	default:
		value = camelCased(value)
	}
	return field, value
}
