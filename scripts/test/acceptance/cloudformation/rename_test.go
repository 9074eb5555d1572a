package cloudformation_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sim/argocd"
)

func project(name, more string) string {
	return "kind: rancher.Project\nname: " + name + "\nonDelete: destroy\nspec: {clusterId: local" + more + "}\n"
}

func TestARenameThatMeansTheSameObjectTakesItOver(t *testing.T) {
	t.Parallel()
	for how, properties := range map[string][2]string{
		"by spec.name": {project("old", ", name: billing"), project("new", ", name: billing")},
		"by movedFrom": {project("old", ""), project("new", "") + "movedFrom: rancher.Project/old\n"},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			r := newWorld(t).inStack("app")
			id := r.succeeds(r.create(properties[0])).Data["id"]
			wantSame := func(a answer) {
				t.Helper()
				if r.Settle(); a.Data["id"] != id || r.Rancher.Object("project", id) == nil {
					t.Fatalf("the project went from %s to %s", id, a.Data["id"])
				}
			}
			wantSame(r.succeeds(r.update(properties[1])))

			t.Log("the stack rolls back, and cleans the new name up")
			abandoned := new(*r)
			back := r.succeeds(r.update(properties[0]))
			abandoned.succeeds(abandoned.delete())
			wantSame(back)

			t.Log("the stack tries again, and cleans the old name up")
			former := new(*r)
			again := r.succeeds(r.update(properties[1]))
			former.succeeds(former.delete())
			wantSame(again)
			r.wantManaged("new Ready")
		})
	}
}

func TestARollbackIsNeverRefusedByANewerRule(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	r.succeeds(r.create(registration("prod", "a", "1")))
	// These properties stand for any that an earlier release took and this one does not.
	lenient := registration("prod", "a", "1") + "onceAllowed: true\n"
	r.prepare("Create", lenient)
	r.succeeds(r.update(registration("prod", "a", "2")))
	r.succeeds(r.update(lenient))
	r.wantRegistered("prod a 1")

	r.succeeds(r.update(registration("prod", "a", "3")))
	r.succeeds(r.update(registration("prod", "a", "4")))
	r.fails(r.update(lenient), "onceAllowed")
}

func TestARollbackThatIsRefusedSucceedsAndSaysWhatStays(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	r.succeeds(r.create(registration("prod", "a", "1")))
	r.succeeds(r.update(registration("prod", "b", "2")))
	r.ArgoCD.Put(argocd.Cluster{Server: "https://a.example.com", Name: "theirs"})
	r.succeeds(r.update(registration("prod", "a", "1")))
	if got := r.AwaitOutcome("argocd.Cluster/prod", events.ActionNeeded).Message; !strings.Contains(got, "the rollback could not be carried out") {
		t.Errorf("Action Needed says: %s", got)
	}
}
