package cloudformation_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// selecting adds an ApplicationSet that makes the Application prod-V for the cluster with the label v.
func (w *world) selecting(v string) {
	w.t.Helper()
	if err := w.ArgoCD.AddApplicationSet(fmt.Sprintf(`{metadata: {name: %q}, spec: {generators: [{clusters: {selector: {matchLabels: {v: %[1]q}}}}],
  template: {metadata: {name: "{{name}}-%[1]s"}, spec: {destination: {server: "{{server}}"}}}}}`, v)); err != nil {
		w.t.Fatal(err)
	}
}

func TestAHeldUpdateFailsEachTimeItIsTriedAndRollsBack(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	r.selecting("one")
	r.succeeds(r.create(registration("prod", "a", "one")))
	for range 2 {
		r.fails(r.update(registration("prod", "a", "two")), "held for deleteWorkloads")
		r.succeeds(r.update(registration("prod", "a", "one")))
		r.wantRegistered("prod a one")
	}
	r.succeeds(r.update(registration("prod", "a", "two") + "allow: [deleteWorkloads]\n"))
	r.wantRegistered("prod a two")
}

func TestARollbackIsNotHeldForWhatItsUpdateBroughtAbout(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	r.selecting("two")
	r.succeeds(r.create(registration("prod", "a", "one")))
	r.succeeds(r.update(registration("prod", "a", "two")))
	if apps := r.ArgoCD.Applications(); len(apps) != 1 {
		t.Fatalf("the update brought about %q", apps)
	}
	r.succeeds(r.update(registration("prod", "a", "one")))
	r.wantRegistered("prod a one")
}

func TestARollbackSparesWorkloadsThatAreOlderThanItsUpdate(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	set := func(values string) {
		if err := r.ArgoCD.AddApplicationSet(`{metadata: {name: s}, spec: {generators: [{clusters: {selector: {matchExpressions: [{key: v, operator: In, values: ` + values +
			`}]}}}], template: {metadata: {name: old}, spec: {destination: {server: "{{server}}"}}}}}`); err != nil {
			t.Fatal(err)
		}
	}
	set("[one, two]")
	r.succeeds(r.create(registration("prod", "a", "one")))
	r.ShiftClock(time.Minute)
	r.succeeds(r.update(registration("prod", "a", "two")))
	set("[two]")
	if a := r.succeeds(r.update(registration("prod", "a", "one"))); !strings.Contains(a.Reason, "held for deleteWorkloads") {
		t.Errorf("the rollback says: %s", a.Reason)
	}
	r.wantRegistered("prod a two")
}

func TestARevertSparesTheWorkloadsOfASetThatCameAfterItsUpdate(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	r.ShiftClock(-time.Hour)
	r.succeeds(r.create(registration("prod", "a", "one")))
	r.succeeds(r.update(registration("prod", "a", "two")))
	r.ShiftClock(time.Hour)
	r.selecting("two")
	if a := r.succeeds(r.update(registration("prod", "a", "one"))); !strings.Contains(a.Reason, "prod-two") || strings.Contains(a.Reason, "muster retry") {
		t.Errorf("the revert says: %s", a.Reason)
	}
	r.wantRegistered("prod a two")
}
