package rancher

import (
	"strings"
	"testing"

	"github.com/muster/muster/shared/resource"
)

type ownKinds struct{}

func (ownKinds) Names() []string { return nil }

func (ownKinds) Kind(name string) (resource.Kind, bool) { return Kind(name) }

func TestMistakesAreCaughtOffline(t *testing.T) {
	const secret = "{fromSecret: muster/inputs/a}"
	for _, c := range []struct{ kind, spec, says string }{
		{"Project", "clusterId: c, descriptio: x", "did you mean description"},
		{"Project", "clusterId: c, resourceQuota: {projectLimit: {pods: 1}}", "namespaceDefaultLimit: is required"},
		{"Cluster", "name: Prod_EU", "lower-case"},
		{"Cluster", "rkeConfig: {}, eksConfig: {}", "keep one"},
		{"Cluster", "rkeConfig: {nodes: [{sshKey: literal}]}", "is a secret field"},
		{"Cluster", "rkeConfig: {services: {kubeApi: {eventRateLimit: {configuration: 'not an object'}}}}", "must be an object"},
		{"Cluster", "access: {}", "spec.access"},
		{"CloudCredential", "", "needs one of"},
		{"ClusterRoleTemplateBinding", "clusterId: c, roleTemplateId: r", "needs a user or a group"},
		{"GlobalRoleBinding", "globalRoleId: r, userId: u, groupPrincipalId: g", "not both"},
		{"Registry", "projectId: p, registries: [{address: a}, {address: a}]", "registries[1].address"},
		{"Secret", "projectId: p, data: {a: literal}", "is a secret field"},
		{"Secret", "name: My_Key, projectId: p, data: {}", "lower-case"},
		{"ConfigMapV2", "clusterId: c, namespace: My_Space", "spec.namespace"},
		{"MachineConfigV2", "", "needs one of"},
		{"MachineConfigV2", "azureConfig: {}, linodeConfig: {}", "keep one"},
		{"MachineConfigV2", "amazonec2Config: {accessKey: literal}", "is a secret field"},
		{"ClusterV2", "rkeConfig: {}", "spec.kubernetesVersion"},
		{"CatalogV2", "clusterId: c, url: 'https://ann:pw@charts.test'", "holds a password"},
		{"CatalogV2", "clusterId: c, url: 'https://charts.test', caBundle: '-----BEGIN X'", "exactly one certificate"},
		{"Catalog", "url: u, scope: project", "spec.scope"},
		{"ClusterLogging", "clusterId: c, kind: kafka, syslogConfig: {endpoint: e}", "the config block is for syslog"},
		{"MachineConfigV2", "generateName: Nodes, digitaloceanConfig: {}", "spec.generateName"},
		{"Token", "ttl: -1", "in seconds"},
		{"ClusterScan", "clusterId: c", "readOnly"},
		{"App", "projectId: p, targetNamespace: n, catalogName: c, templateName: t, valuesYaml: 'a: b', secretValuesYaml: " + secret, "keep one"},
	} {
		_, err := resource.Reader{Kinds: ownKinds{}, Prefix: "muster"}.ReadText("a.yaml", []byte("{kind: rancher."+c.kind+", name: it, spec: {"+c.spec+"}}"))
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s {%s}: got %v, want %q", c.kind, c.spec, err, c.says)
		}
	}
}
