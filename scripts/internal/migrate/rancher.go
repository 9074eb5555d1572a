package migrate

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/muster/muster/shared/rancher"
)

const tokenStays = "Muster cannot renew a token that it did not make; declare a new one, move its readers to that, and let the old tool destroy this one"

// rancherStays says why a kind is not taken over.
var rancherStays = map[string]string{
	"rancher.Bootstrap":       "it only set the server up, and the provider's token may come from it; Muster's connection needs a token of its own",
	"rancher.Token":           tokenStays,
	"rancher.CustomUserToken": tokenStays,
}

// rancherComputed lists attributes that Rancher or the provider fills in, and that are no outputs of Muster's.
var rancherComputed = map[string][]string{
	"rancher.AppV2":           {"annotations", "labels", "clusterName", "deploymentValues", "systemDefaultRegistry"},
	"rancher.App":             {"revisionId"},
	"rancher.Cluster":         {"istioEnabled"},
	"rancher.ClusterV2":       {"kubeConfig"},
	"rancher.MachineConfigV2": {"generateName"},
}

func (m *migration) fromRancher(d *draft, o *object, outputs tree) error {
	if err := m.setKind(d, "rancher."+o.sort); err != nil {
		return err
	}
	kind, id := d.kind.Name, textAt(outputs, "id")
	if why := rancherStays[kind]; why != "" {
		return leftOut(why)
	}
	d.attributes = without(d.attributes, append(rancher.Reported(kind), rancherComputed[kind]...)...)
	for _, output := range linkedOutputs {
		d.outputs[output] = textAt(outputs, output)
	}

	clusterID, projectID := textAt(outputs, "clusterId"), textAt(outputs, "projectId")
	switch d.id = id; kind {
	case "rancher.ClusterSync":
		d.absorbed = "it only waited for a cluster, and needs no document"
	case "rancher.Namespace":
		if d.id = clusterOf(projectID) + "/" + id; !strings.Contains(projectID, ":") {
			d.attributes = without(d.attributes, "projectId")
		}
	case "rancher.Secret":
		d.id = projectID + "/" + id
		d.attributes["data"] = decodedValues(d.attributes["data"])
	case "rancher.Certificate", "rancher.Registry", "rancher.App":
		d.id = projectID + "/" + id
	case "rancher.MachineConfigV2":
		d.id = strings.TrimSuffix(strings.ToLower(d.outputs["kind"]), "config") + "/" + id
	case "rancher.Cluster":
		leaveVersionOpen(d)
	default:
		if rest, dotted := strings.CutPrefix(id, clusterID+"."); dotted && clusterID != "" {
			d.id = clusterID + "/" + rest
		}
	}
	return nil
}

// leaveVersionOpen drops what the provider copies from any RKE2 or K3s cluster. In a document it
// would have Rancher undo an upgrade that was made on the nodes.
func leaveVersionOpen(d *draft) {
	for _, block := range []string{"k3sConfig", "rke2Config"} {
		if !holdsNothing(get(d.attributes, block)) {
			d.note(fmt.Sprintf("spec.%s is left out, as Rancher fills it in; add it if Rancher is to upgrade this cluster", block))
		}
		d.attributes = without(d.attributes, block)
	}
}

// dropSecondIdentity keeps one of the two names that Rancher gives a binding's user: a local
// user's id, or the principal that an auth provider knows.
func dropSecondIdentity(spec tree) {
	switch principal := textOf(spec["userPrincipalId"]); {
	case principal == "" || spec["userId"] == nil:
	case strings.HasPrefix(principal, "local://"):
		delete(spec, "userPrincipalId")
	default:
		delete(spec, "userId")
	}
}

func clusterOf(projectID string) string {
	cluster, _, _ := strings.Cut(projectID, ":")
	return cluster
}

// decodedValues undoes the base64 of a Secret's data, as Muster encodes what it sends.
func decodedValues(data any) any {
	return mapChildren(data, func(_ string, value any) any {
		if plain, err := base64.StdEncoding.DecodeString(textOf(value)); err == nil {
			return string(plain)
		}
		return value
	})
}
