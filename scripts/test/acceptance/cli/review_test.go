package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/state"
)

func (sh shell) rewrite(path, text string) {
	sh.t.Helper()
	if err := os.WriteFile(path, []byte(sh.Local(text)), 0o600); err != nil {
		sh.t.Fatal(err)
	}
}

func relabelled(name, env string, more ...string) string {
	return strings.Replace(cluster(name, more...), "env: prod", "env: "+env, 1)
}

func TestASavedPlanAppliesNothingOnceAnythingHasChanged(t *testing.T) {
	sh := newShell(t)
	documents, plan := sh.file("fleet.yaml", ""), sh.file("fleet.plan", "")
	stored, wanted := cluster("a")+cluster("b")+cluster("old"), relabelled("a", "new")+cluster("b")+cluster("c")
	for says, change := range map[string]func(){
		"argocd.Cluster/a: its document has changed":          func() { sh.rewrite(documents, strings.Replace(wanted, "new", "newer", 1)) },
		"argocd.Cluster/d: its document is new":               func() { sh.rewrite(documents, wanted+cluster("d")) },
		"argocd.Cluster/c: is no longer among":                func() { sh.rewrite(documents, relabelled("a", "new")+cluster("b")) },
		"argocd.Cluster/b: the stored resource has changed":   func() { sh.with(cluster("b", "onDrift: repair"), 0, "apply", "--set", "fleet") },
		"argocd.Cluster/old: the stored resource has changed": func() { sh.with(cluster("old", "onDrift: repair"), 0, "apply", "--set", "fleet") },
		"argocd.Cluster/e: would now be pruned":               func() { sh.with(cluster("e"), 0, "apply", "--set", "fleet") },
		"argocd.Cluster/a: its planned fields":                func() { sh.relabel("a", "by-hand") },
		"argocd.Cluster/b: its planned fields":                func() { sh.relabel("b", "by-hand") },
	} {
		sh.with(stored, 0, "apply", "--set", "fleet", "--prune")
		sh.rewrite(documents, wanted)
		sh.run(2, "plan", "-f", documents, "--set", "fleet", "--prune", "--out", plan)
		change()
		sh.Settle()
		writes, generation := sh.writesToArgoCD(), sh.Record("argocd.Cluster/a").Generation
		sh.run(1, "apply", "--plan", plan).says(says, "nothing was written")
		if sh.Settle(); sh.writesToArgoCD() != writes || sh.Record("argocd.Cluster/a").Generation != generation || sh.Record("argocd.Cluster/c") != nil {
			t.Errorf("it wrote though %s", says)
		}
	}

	sh.rewrite(documents, wanted)
	sh.run(2, "plan", "-f", documents, "--set", "fleet", "--prune", "--out", plan)
	sh.run(1, "apply", "--plan", plan, "--set", "other").says("come from the saved plan")
	sh.run(1, "apply", "--plan", documents).says("not a saved plan")
	sh.run(1, "plan", "-f", documents, "--out", documents).says("among the documents")
	sh.with(wanted, 0, "apply", "--plan", plan)
	sh.wantLabel("a", "new")
	sh.wantRegistered("old", false)
}

func TestAConflictStopsTheRestOfASavedPlanAndNamesWhatWasApplied(t *testing.T) {
	sh := newShell(t)
	chain := func(env string) string {
		return relabelled("a", env) + relabelled("b", env, "dependsOn: [argocd.Cluster/a]") + relabelled("c", env, "dependsOn: [argocd.Cluster/b]")
	}
	plan := sh.file("p.plan", "")
	sh.with(chain("one"), 0, "apply")
	sh.with(chain("two"), 2, "plan", "--out", plan)
	sh.Settle()
	earlier := sh.FunctionTime()
	first := sh.Faults.On("dynamodb", "Transact*").From("api-applier").Hold()
	go func() {
		<-first.Reached()
		sh.ApplyAs(relabelled("b", "other"), events.Tracking{RequestedAt: earlier})
		sh.AwaitRecord("argocd.Cluster/b", func(r *state.Record) bool { return r.ReadyGeneration == 2 })
		first.Release()
	}()

	results := decoded[[]apiv1.Result](sh.with(chain("two"), 1, "apply", "--plan", plan, "-o", "json"))

	if got := []state.Status{results[0].Status, results[1].Status, results[2].Status}; !slices.Equal(got, []state.Status{state.Ready, apiv1.StatusRejected, apiv1.StatusSkipped}) {
		t.Errorf("the results are %+v", results)
	}
	sh.Settle()
	for name, want := range map[string]string{"a": "two", "b": "other", "c": "one"} {
		sh.wantLabel(name, want)
	}
}

func TestASavedPlanHoldsNoSecretAndNoHiddenValue(t *testing.T) {
	sh := newShell(t)
	plan := sh.file("p.plan", "")
	documents := cluster("a") + doc("AppV2/web", "clusterId: local, namespace: web, repoName: rancher-charts, chartName: web, values: {password: hunter2-value}")
	sh.with(documents, 2, "plan", "--out", plan)
	if saved, _ := os.ReadFile(plan); !bytes.Contains(saved, []byte("rancher.AppV2/web")) || bytes.Contains(saved, []byte("hunter2")) || bytes.Contains(saved, []byte("cluster-token")) {
		t.Errorf("the plan is:\n%s", saved)
	}
	sh.run(1, "apply", "--plan", plan).says("name them with -f")
	sh.with(strings.Replace(documents, "hunter2", "hunter3", 1), 1, "apply", "--plan", plan).says("its document has changed")
	sh.with(documents, 0, "apply", "--plan", plan)
	sh.run(0, "audit", "-o", "json").says("values.password").omits("hunter2", "cluster-token")
}

func (sh shell) deployAnother() {
	sh.t.Helper()
	if err := sh.ArgoCD.AddApplicationSet(`{metadata: {name: db}, spec: {generators: [{clusters: {selector: {matchLabels: {env: prod}}}}],
  template: {metadata: {name: "{{name}}-db"}, spec: {destination: {server: "{{server}}"}}}}}`); err != nil {
		sh.t.Fatal(err)
	}
}

func TestAnApprovalIsForExactlyWhatWasShown(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	sh.with(cluster("shop")+cluster("mail"), 0, "apply")
	sh.run(1, "approve", "argocd.Cluster/shop").says("nothing to approve")
	plan := sh.file("p.plan", "")
	sh.with(relabelled("mail", "Prod"), 2, "plan", "--out", plan)
	sh.with(relabelled("shop", "Prod"), 3, "apply")

	sh.deployAnother()

	sh.with(relabelled("mail", "Prod"), 1, "apply", "--plan", plan).says("consequences")
	sh.run(3, "approve", "argocd.Cluster/shop").says("held for deleteWorkloads", "shop-db, shop-web")
	sh.wantLabel("shop", "prod")
	sh.run(0, "approve", "argocd.Cluster/shop")
	sh.with(relabelled("mail", "Prod"), 2, "plan", "--out", plan)
	sh.with(relabelled("mail", "Prod"), 0, "apply", "--plan", plan)
	if apps := sh.ArgoCD.Applications(); len(apps) != 0 {
		t.Errorf("the Applications are %q", apps)
	}
	// An approval ends with its change.
	sh.with(cluster("shop"), 0, "apply")
	sh.with(relabelled("shop", "Prod"), 3, "apply")
}

func TestWithApproversNothingElseLetsAHeldChangeGoOn(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	const shop = "argocd.Cluster/shop"
	ann, bob, ci := sh.as("oncall-ann-applier"), sh.as("oncall-bob-applier"), sh.as("ci-applier")
	switched := strings.Replace(cluster("mail"), "spec:", "spec:\n  orphanApplications: true", 1)
	sh.with(cluster("shop")+switched, 0, "apply")
	sh.run(1, "connect", "argocd", "default", "--approvers", "oncall").says("not the ARN")
	sh.run(0, "connect", "argocd", "default", "--approvers", sandboxtest.RoleARN("oncall-*"))
	edit, plan := relabelled("shop", "Prod", "allow: [deleteWorkloads]"), sh.file("p.plan", "")
	writes := sh.writesToArgoCD()

	ann.with(edit, 2, "plan", "--allow", "deleteWorkloads", "--out", plan).says("held for an approver of argocd/default")
	ann.with(edit, 3, "apply", "--plan", plan).says("muster approve " + shop)
	ci.with(edit, 3, "apply", "--allow", "deleteWorkloads")
	bob.run(3, "retry", shop, "--allow", "deleteWorkloads")
	sh.ApplyAs(relabelled("shop", "Prod", "onDrift: repair"), events.Tracking{AllowOnce: []string{events.DeleteWorkloads}})
	sh.AwaitRecord(shop, func(r *state.Record) bool { return r.Generation == 3 && len(r.Held()) > 0 })
	ci.run(3, "delete", "argocd.Cluster/mail").says("held for orphanApplications")
	ci.run(1, "approve", shop).says("not among the approvers", "muster connect")
	ann.run(1, "approve", shop).says("asked for this change")
	if sh.writesToArgoCD() != writes {
		t.Fatal("a held change was written")
	}

	bob.run(0, "approve", shop, "argocd.Cluster/mail", "--note", "agreed")
	sh.wantLabel("shop", "Prod")
	sh.wantRegistered("mail", false)
	sh.run(0, "audit", shop, "--caller", sandboxtest.RoleARN("oncall-bob-*")).says("approved deleteWorkloads", "shop-web", "note: agreed")
}

func TestALargePruneIsLoggedAndApprovedAsOne(t *testing.T) {
	sh := newShell(t)
	var many string
	for i := range 6 {
		many += cluster(fmt.Sprint("c", i))
	}
	prune := []string{"apply", "--set", "fleet", "--prune"}
	sh.with(cluster("kept")+many, 0, prune...)
	sh.with(cluster("kept"), 3, prune...)
	plan := sh.file("p.plan", "")
	sh.with(cluster("kept"), 2, "plan", "--set", "fleet", "--prune", "--out", plan, "-o", "markdown").says("- massDelete (held): the prune destroys 6")
	sh.with(cluster("kept"), 0, "apply", "--plan", plan)
	sh.run(0, "audit", "--set", "fleet").says("prune held for massDelete", "approved massDelete: the prune destroys 6")

	sh.with(cluster("kept")+many, 0, prune...)
	sh.run(0, "connect", "argocd", "default", "--approvers", sandboxtest.RoleARN("oncall-*"))
	sh.with(cluster("kept"), 3, prune...)
	if shown := sh.run(0, "status").stdout; strings.Count(shown, "the prune destroys") != 1 {
		t.Errorf("want one entry for the six:\n%s", shown)
	}
	sh.run(1, "list", "--status", "Held").says("Waiting")
	sh.as("oncall-applier").run(0, "approve", "--set", "fleet").says("6 Deleted")
	sh.run(1, "approve", "--set", "fleet").says("nothing is held")
}

func TestAnEnrollmentsEditWaitsForItsRegistrationsApprovers(t *testing.T) {
	sh := newShell(t)
	for i := range 6 {
		sh.EKS.Add(sandbox.Account, sandbox.Region, fmt.Sprint("c", i), map[string]string{"env": "prod"})
	}
	const enrollment = "{kind: eks.Enrollment, name: all, onDelete: destroy, allow: [massDelete], spec: {matchTags: {env: prod}, maxRemovals: 10, argocd: {}}}"
	sh.with(enrollment, 0, "apply")
	sh.run(0, "connect", "argocd", "default", "--approvers", sandboxtest.RoleARN("oncall-*"))

	sh.with(strings.Replace(enrollment, "prod", "Prod", 1), 3, "apply").says("approvers of connection argocd/default")
	sh.run(1, "approve", "eks.Enrollment/all")
	sh.as("oncall-applier").run(0, "approve", "eks.Enrollment/all")

	if sh.Settle(); len(sh.ArgoCD.Clusters()) > 1 {
		t.Errorf("Argo CD still has %v", sh.ArgoCD.Clusters())
	}
}

// atTerminal runs a command for a person who has typed the answers ahead.
func (sh shell) atTerminal(answers string, want int, args ...string) output {
	sh.t.Helper()
	person, terminal, err := pty.Open()
	if err != nil {
		sh.t.Fatal(err)
	}
	defer person.Close()
	shown := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(person) // it ends in an error when the terminal closes
		shown <- text
	}()
	_, _ = person.WriteString(answers)
	got := cli.Run(sh.t.Context(), args, sh.environment(terminal, terminal, terminal))
	terminal.Close()
	o := output{t: sh.t, stdout: string(<-shown)}
	if got != want {
		sh.t.Fatalf("muster %s exited with %d, want %d\n%s", strings.Join(args, " "), got, want, o.stdout)
	}
	return o
}

func TestOnATerminalApplyShowsAHeldConsequenceAndAsks(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	sh.with(cluster("shop"), 0, "apply")
	edit := sh.file("edit.yaml", sh.Local(relabelled("shop", "Prod")+relabelled("after", "dev", "dependsOn: [argocd.Cluster/shop]")))

	sh.atTerminal("\n", 3, "apply", "-f", edit).says("is held for deleteWorkloads", "shop-web", "Go on? [y/N]")
	sh.atTerminal("no\n", 3, "approve", "argocd.Cluster/shop").says("Approve? [y/N]")
	sh.wantLabel("shop", "prod")

	sh.atTerminal("Y\n", 0, "apply", "-f", edit).says("2 resources: 2 Ready")
	sh.wantLabel("shop", "Prod")
}

func TestAPlanInMarkdownIsOneScreenAndTextStaysText(t *testing.T) {
	sh := newShell(t)
	sh.deployToProd()
	sh.with(cluster("shop"), 0, "apply")
	documents, id := relabelled("shop", "Prod"), sh.Rancher.AddCluster("prod")
	for i := range 60 {
		pods := 100
		if i == 17 {
			pods = 1000
		}
		documents += doc(fmt.Sprint("Project/p", i), fmt.Sprintf(`clusterId: %s, description: "</code>\n`+"```"+`\n@everyone %d", labels: {"a\n`+"```"+`": b},
  resourceQuota: {projectLimit: {pods: %d}, namespaceDefaultLimit: {pods: 10}}`, id, i, pods))
	}

	comment := sh.with(documents, 2, "plan", "-o", "markdown").says("60 × rancher.Project", `"100" (59 of them)`, `"1000" (p17)`, "p59 ").stdout

	lines := strings.Split(comment, "\n")
	if len(lines) > 24 || !strings.HasPrefix(lines[4], "- deleteWorkloads (held) argocd.Cluster/shop") {
		t.Errorf("the comment has %d lines:\n%s", len(lines), comment)
	}
	inBlock := false
	for _, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			inBlock = !inBlock
		} else if code, _, _ := strings.Cut(line, "</code>"); !inBlock && strings.Count(line, "@") != strings.Count(code[max(0, strings.Index(code, "<code>")):], "@") {
			t.Errorf("users' text is loose in: %s", line)
		}
	}
	if inBlock || strings.Count(comment, "\n```") != 4 {
		t.Errorf("its blocks do not close:\n%s", comment)
	}
	sh.run(1, "list", "-o", "markdown").says("is for muster plan")

	documents = ""
	for i := range 400 {
		documents += doc(fmt.Sprint("Project/p", i), fmt.Sprintf("clusterId: %s, annotations: {k%d: %s}", id, i, strings.Repeat("x", 190)))
	}
	if long := sh.with(documents, 2, "plan", "-o", "markdown").says("did not fit"); len(long.stdout) > 65_536 {
		t.Errorf("the comment has %d characters", len(long.stdout))
	}
}
