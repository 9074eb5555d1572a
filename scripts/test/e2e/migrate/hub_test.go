//go:build e2e

package migrate_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/test/e2e/servers"
)

func TestTheKubernetesProvidersClusterSecretsMoveUntouched(t *testing.T) {
	provider, err := servers.Install(t.Context(), "terraform-provider-kubernetes=3.1.0")
	check(t, err)
	group, err := servers.NewGroup()
	check(t, err)
	t.Cleanup(group.Close)
	kube, err := group.Kubernetes(t.Context())
	check(t, err)
	secrets := func() string {
		answer, err := kube.Call(t.Context(), http.MethodGet, "/api/v1/namespaces/argocd/secrets", nil)
		check(t, err)
		// The list's own version moves with the rest of the cluster.
		_, items, _ := strings.Cut(string(answer), `"items"`)
		return items
	}

	d := newDesk(t, "hub")
	for name, text := range map[string]string{
		"main.tf": "", "kubeconfig": kube.Kubeconfig, "terraform.tfvars": "ca = <<EOF\n" + sandbox.CA() + "EOF\n",
		"tofurc":   fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", filepath.Join(provider, "plugins")),
		"hub.yaml": "{system: argocd, name: hub, admin: true, hub: {namespace: argocd}, kubeconfig: {fromFile: kubeconfig}}",
	} {
		check(t, os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600))
	}
	// The provider would take the sandbox's KUBE_TOKEN, which is for the stand-in.
	d.run("unset KUBE_TOKEN; tofu init; tofu apply -auto-approve")
	// This hub has no Argo CD, so the connection is stored and fails its test.
	d.run("muster connect -f hub.yaml || true")
	before := secrets()
	d.printed = ""

	d.run("tofu state pull | muster migrate - --out fleet --store-secrets --connection kubernetes=hub", "4 documents written", "3 secrets stored")
	d.run("muster plan -f fleet # exits 2", "Plan: 4 import.")
	d.run("muster apply -f fleet; muster plan -f fleet; muster drift; cat fleet/*", "4 Ready", "Plan: 4 no change.", "roleArn: arn:aws:iam")
	d.run("sh fleet/forget.sh tofu", "Successfully removed 4")

	lacksSecrets(t, d.printed, "prod-bearer-t0ken", "aws-secret-k3y", "git-passw0rd")
	if after := secrets(); after != before || !strings.Contains(after, "cluster-prod") {
		t.Errorf("the Secrets were\n%s\nand are\n%s", before, after)
	}
}
