package cloudformation_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox"
)

func TestAnUpdateThatIsHeldInAnEnrollmentsRegistrationFailsAndRollsBack(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	if err := r.ArgoCD.AddApplicationSet(`{metadata: {name: web}, spec: {generators: [{clusters: {selector: {matchLabels: {team: web}}}}],
  template: {metadata: {name: "web-{{name}}"}, spec: {project: default, destination: {server: "{{server}}"}}}}}`); err != nil {
		t.Fatal(err)
	}
	r.EKS.Add(sandbox.Account, sandbox.Region, "shop", map[string]string{"team": "web"})
	labelled := func(tag string) string {
		return "kind: eks.Enrollment\nname: fleet\nspec: {labelsFromTags: [" + tag + "], argocd: {roleArn: 'arn:aws:iam::{account}:role/argocd'}}\n"
	}
	r.succeeds(r.create(labelled("env")))
	wantApplications := func(n int) {
		t.Helper()
		if got := r.ArgoCD.Applications(); len(got) != n {
			t.Fatalf("Applications = %v, want %d", got, n)
		}
	}

	// What an Update brought about does not hold its rollback.
	r.succeeds(r.update(labelled("team")))
	r.succeeds(r.update(labelled("env")))
	wantApplications(0)

	r.succeeds(r.update(labelled("team, env")))
	r.fails(r.update(labelled("site")), "held for deleteWorkloads")
	r.succeeds(r.update(labelled("team, env")))
	wantApplications(1)
}

func TestAnUpdateThatStopsAtAWaveFailsAndRollsBackAtOnce(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	ids := map[string]string{}
	for _, env := range []string{"stage", "prod"} {
		ids[env] = r.Rancher.AddCluster(env)
		r.Apply("{kind: rancher.Cluster, name: " + env + ", import: " + ids[env] + ", spec: {labels: {env: " + env + "}}}")
	}
	r.Settle()
	described := func(text string) string {
		return "kind: fleet.Template\nname: web\n" + `spec: {rollout: {byLabel: env, order: [stage, prod]},
  resources: [{kind: rancher.Project, name: web, spec: {description: ` + text + `, clusterId: {fromCluster: "{rancherId}"}}}]}`
	}
	want := func(text string, n int) {
		t.Helper()
		r.Settle()
		r.Rancher.Settle()
		if got := strings.Count(fmt.Sprint(r.Rancher.Objects("project")), "description:"+text); got != n {
			t.Fatalf("%d projects are %s, want %d", got, text, n)
		}
	}
	r.succeeds(r.create(described("good")))
	want("good", 2)
	r.Faults.On("rancher", "PUT *").Containing("wrong").Always().Fail(http.StatusUnprocessableEntity, "no")
	r.fails(r.update(described("wrong")), "stopped at wave 1")
	r.succeeds(r.update(described("good")))
	want("good", 2)
	r.succeeds(r.delete())
	want("good", 0)
}
