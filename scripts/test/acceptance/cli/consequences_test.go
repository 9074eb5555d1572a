package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
)

func (sh shell) deployToProd() {
	sh.t.Helper()
	if err := sh.ArgoCD.AddApplicationSet(`{metadata: {name: web}, spec: {generators: [{clusters: {selector: {matchLabels: {env: prod}}}}],
  template: {metadata: {name: "{{name}}-web"}, spec: {destination: {server: "{{server}}"}}}}}`); err != nil {
		sh.t.Fatal(err)
	}
}

func TestAHeldChangeWritesNothingWhileOthersGoOn(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	sh.with(cluster("shop"), 0, "apply")
	edit := strings.Replace(cluster("shop"), "env: prod", "env: Prod", 1) + cluster("other")

	sh.with(edit, 2, "plan").says("! deleteWorkloads (held): Argo CD would delete these Applications with their resources: shop-web", "1 consequence, 1 held.")
	plan := decoded[[]struct{ Consequences []events.Consequence }](sh.with(edit, 2, "plan", "-o", "json", "--allow", "deleteWorkloads"))
	if all := slices.Concat(plan[0].Consequences, plan[1].Consequences); len(all) != 1 || all[0].Name != "deleteWorkloads" || all[0].Held {
		t.Errorf("with --allow, the plan's consequences are %v", all)
	}

	sh.with(edit, 3, "apply").says("1 Ready, 1 Waiting", "muster retry argocd.Cluster/shop --allow deleteWorkloads")
	sh.with(edit, 3, "apply", "--allow", "massDelete")
	sh.with(edit, 1, "apply", "--allow", "deleteWorkload").says("deleteWorkloads")
	sh.wantLabel("shop", "prod")
	sh.with(edit, 0, "apply", "--allow", "deleteWorkloads")
	if apps := sh.ArgoCD.Applications(); !slices.Equal(apps, []string{"other-web"}) {
		t.Errorf("the Applications are %q", apps)
	}

	sh.run(3, "delete", "argocd.Cluster/other").says("held for orphanApplications", "other-web")
	sh.run(0, "delete", "argocd.Cluster/other", "--allow", "orphanApplications")
}

func TestAnEKSTagThatWouldDeleteWorkloadsIsHeld(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	shop := sh.EKS.Add(sandbox.Account, sandbox.Region, "shop", map[string]string{"env": "prod"})
	const enrollment = "{kind: eks.Enrollment, name: all, spec: {labelsFromTags: [env], argocd: {}}}"
	sh.with(enrollment, 0, "apply")
	sh.Settle()
	sh.with(strings.Replace(enrollment, "labelsFromTags: [env], ", "", 1), 2, "plan").says("deleteWorkloads (held)", "us-east-1-web")

	sh.EKS.SetTags(shop.ARN, map[string]string{"env": "Prod"})
	sh.Sweep()
	sh.Settle()
	sh.run(0, "list", "--status", "Waiting").says("argocd.Cluster/shop-", "eks.Enrollment/all")
	if apps := sh.ArgoCD.Applications(); len(apps) != 1 {
		t.Fatalf("after the tag changed, the Applications are %q", apps)
	}
	sh.run(0, "retry", "argocd.Cluster/shop-000000000000-us-east-1", "--allow", "deleteWorkloads")
	sh.Settle()
	if sh.run(0, "wait", "eks.Enrollment/all"); len(sh.ArgoCD.Applications()) != 0 {
		t.Errorf("once allowed, the Applications are %q", sh.ArgoCD.Applications())
	}
}

func TestAPlanWithAnUnknownValueShowsTheConsequencesOfTheRest(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	sh.with(cluster("shop"), 0, "apply")
	const id = "{fromResource: rancher.Cluster/new, output: id}"
	documents := "{kind: rancher.Cluster, name: new}\n" + strings.Replace(cluster("shop"), "env: prod", "env: Prod, id: "+id, 1) +
		fmt.Sprintf("---\n{kind: cloudhsm.Cluster, name: pay, spec: {hsmType: hsm2m.medium, mode: FIPS, hsmCount: 1, subnetIds: [%s], tags: {id: %s}}}", sh.Getenv("SANDBOX_SUBNETS"), id)
	sh.with(documents, 2, "plan").says("deleteWorkloads (held)", "! cost:", "checked in full only at apply")
}
