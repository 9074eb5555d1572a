//go:build e2e

package argocd_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/test/e2e/servers"
	"github.com/muster/muster/shared/connection"
)

// The ApplicationSet follows GitOps Bridge's conventions. Without goTemplate, Argo CD leaves what it cannot fill in as it is.
const bridged = `
kind: eks.Enrollment
name: fleet
spec:
  argocd:
    name: "{name}"
    labels: {environment: "{tags.env}", enable_balancer: "true"}
    annotations:
      addons_repo_url: https://git.example.com/addons.git
      addons_repo_basepath: ""
      addons_repo_revision: main
      balancer_namespace: kube-system
      balancer_iam_role_arn: "arn:aws:iam::{account}:role/balancer-{name}"
---
kind: argocd.ApplicationSet
name: addons-balancer
spec:
  syncPolicy: {preserveResourcesOnDeletion: true}
  generators:
    - merge:
        mergeKeys: [server]
        generators:
          - clusters:
              values: {version: 1.0.0}
              selector: {matchExpressions: [{key: enable_balancer, operator: In, values: ["true"]}]}
          - clusters:
              values: {version: 2.0.0}
              selector: {matchLabels: {environment: prod}}
  template:
    metadata: {name: "addon-{{name}}-balancer"}
    spec:
      project: default
      destination: {name: "{{name}}", namespace: "{{metadata.annotations.balancer_namespace}}"}
      sources:
        - {repoURL: "{{metadata.annotations.addons_repo_url}}", targetRevision: "{{metadata.annotations.addons_repo_revision}}", ref: values}
        - repoURL: https://charts.example.com
          chart: balancer
          targetRevision: "{{values.version}}"
          helm:
            valueFiles: ["$values/{{metadata.annotations.addons_repo_basepath}}environments/{{metadata.labels.environment}}/values.yaml"]
            values: |
              cluster: {{metadata.annotations.aws_cluster_name}}
              place: {{metadata.annotations.aws_account_id}} {{metadata.annotations.aws_region}} {{metadata.annotations.aws_vpc_id}}
              issuer: {{metadata.annotations.aws_oidc_issuer}} {{metadata.annotations.kubernetes_version}}
              role: {{metadata.annotations.balancer_iam_role_arn}}
`

func TestAnApplicationSetInGitOpsBridgesStyleRendersForAnEnrolledCluster(t *testing.T) {
	r := newRig(t)
	u := r.newUser(t, realTime)
	u.EditConnection("argocd/default", func(c *connection.Settings) { c.Admin = true })
	u.EKS.Add(sandbox.Account, sandbox.Region, "shop", map[string]string{"env": "prod"})
	u.run(bridged, "apply", 0)

	var application struct{ Spec json.RawMessage }
	check(t, servers.Await(t.Context(), func(ctx context.Context) error {
		answer, err := r.Hub.Call(ctx, http.MethodGet, argoObjects+"/applications/addon-shop-balancer", nil)
		if err != nil {
			return err
		}
		return json.Unmarshal(answer, &application)
	}))
	spec := string(application.Spec)
	for _, want := range []string{"cluster: shop", sandbox.Account + " " + sandbox.Region + " vpc-", "issuer: https://oidc.eks.", "role/balancer-shop", "2.0.0", "$values/environments/prod/"} {
		if !strings.Contains(spec, want) || strings.Contains(spec, "{{") {
			t.Fatalf("want %q and no placeholder in %s", want, spec)
		}
	}
	u.run(bridged, "plan", 0)
}
