package cloudformation_test

import (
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
