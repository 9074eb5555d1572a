package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

func TestAHeldChangeWritesNothingWhileOthersGoOn(t *testing.T) {
	sh := newShell(t)
	if err := sh.ArgoCD.AddApplicationSet(`{metadata: {name: web}, spec: {generators: [{clusters: {selector: {matchLabels: {env: prod}}}}],
  template: {metadata: {name: "{{name}}-web"}, spec: {destination: {server: "{{server}}"}}}}}`); err != nil {
		t.Fatal(err)
	}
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
