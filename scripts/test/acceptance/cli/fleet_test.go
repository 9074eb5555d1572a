package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sim/argocd"
)

func TestDriftExitsByWhatRemains(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("reported")+cluster("repaired", "onDrift: repair"), 0, "apply")
	sh.run(0, "drift").says("2 resources checked")
	sh.with("{kind: rancher.Cluster, name: typo, connection: nowhere}", 1, "apply")
	sh.run(0, "drift")

	sh.relabel("repaired", "dev")
	sh.run(0, "drift").says("argocd.Cluster/repaired had drifted, and is repaired")
	sh.wantLabel("repaired", "prod")

	sh.relabel("reported", "dev")
	sh.run(2, "drift").says(`~ metadata.labels.env: "dev" -> "prod"`)
	sh.wantLabel("reported", "dev")
	sh.run(0, "retry", "argocd.Cluster/reported")
	sh.wantLabel("reported", "prod")

	sh.Faults.On("argocd", "ListClusters").Always().Fail(503, "down")
	sh.run(1, "drift").says("2 could not be checked")
	sh.with(cluster("reported"), 1, "plan").says("could not check")
}

func TestImportedDocumentsChangeNothing(t *testing.T) {
	sh := newShell(t)
	labels := map[string]string{"team": "007", "live": "no", "example.com/tier": "1.10"}
	for server, name := range map[string]string{"a": "Prod EU", "b": "twin", "c": "twin", "d": "日本"} {
		sh.ArgoCD.Put(argocd.Cluster{Server: serverOf(server), Name: name, Labels: labels})
	}

	var names []string
	for _, doc := range decoded[[]shown](sh.run(0, "import", "argocd.Cluster", "-o", "json")) {
		names = append(names, doc.Name)
	}
	if len(slices.Compact(names)) != 4 || !slices.Contains(names, "prod-eu") || slices.Contains(names, "twin") {
		t.Errorf("the names are %v", names)
	}
	documents := sh.run(0, "import", "argocd.Cluster").stdout
	sh.with(documents, 2, "plan").says("4 import")
	sh.with(documents, 0, "apply")
	sh.with(documents, 0, "plan")

	if n := sh.writesToArgoCD(); n != 0 {
		t.Errorf("%d writes to Argo CD", n)
	}
	if again := sh.run(0, "import", "argocd.Cluster").stdout; again != documents {
		t.Errorf("a second import prints\n%s\nafter\n%s", again, documents)
	}
	sh.run(1, "import", "argocd.Cluster", serverOf("absent")).says("has no argocd.Cluster with the id")

	sh.run(0, "lookup", "argocd.Cluster", "name=Prod EU", "metadata.labels.example.com/tier=1.10").says(serverOf("a"), "managed as argocd.Cluster/prod-eu")
	sh.run(1, "lookup", "argocd.Cluster", "name=twin").says(serverOf("b"), serverOf("c"))
	sh.run(1, "lookup", "argocd.Cluster", "nme=twin").says("did you mean name?")
}

func TestARetainedObjectIsNamedAndSoIsTheWayBack(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("a", "onDelete: retain")+cluster("b"), 0, "apply")

	sh.run(0, "delete", "argocd.Cluster/a", "argocd.Cluster/b").says("1 object retained, not destroyed: argocd.Cluster/a\n")

	sh.with(cluster("a"), 1, "apply")
	sh.run(0, "import", "argocd.Cluster").says("argocd.Cluster/a exists", "add import:")
}

func TestAFleetCanLeaveAndComeBack(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("a")+cluster("b", "dependsOn: [argocd.Cluster/a]"), 0, "apply", "--set", "fleet")
	sh.run(3, "delete", "argocd.Cluster/a", "--set", "fleet")

	exported := sh.run(0, "export").says("import: " + serverOf("b")).stdout
	sh.run(0, "import", "argocd.Cluster", serverOf("b")).says("name: b", "import: "+serverOf("b"))
	sh.run(1, "release", "argocd.Cluster/b", "argocd.Cluster/typo", "--set", "fleet").says("there is no resource argocd.Cluster/typo")
	sh.run(1, "release", "--all").says("belongs to set fleet", "--force")
	sh.run(0, "release", "--all", "--force").says("2 Released")
	sh.Settle()
	sh.wantRegistered("a", true)
	sh.wantRegistered("b", true)
	sh.run(1, "history", "argocd.Cluster/b").says("released", serverOf("b"))

	sh.with(cluster("a"), 1, "apply").says("import")
	sh.with(cluster("a", "import: "+serverOf("a"))+"---\n"+exported, 0, "apply")
}

func TestRemoteTextCannotDriveTheTerminal(t *testing.T) {
	sh := newShell(t)
	const text = "x\x1b[2J\u009b\u202e\r\nargocd.Cluster/forged Ready"
	sh.ArgoCD.Put(argocd.Cluster{Server: serverOf("a"), Name: text, Annotations: map[string]string{"note": text}})

	for _, format := range []string{"text", "json"} {
		out := sh.run(0, "lookup", "argocd.Cluster", "id="+serverOf("a"), "-o", format).omits("\x1b", "\u009b", "\u202e", "\r", "\nargocd.Cluster/forged")
		if format == "json" && decoded[shown](out).Name != text {
			t.Errorf("JSON changed the text: %s", out.stdout)
		}
	}
	imported := sh.run(0, "import", "argocd.Cluster").omits("\x1b", "\u009b", "\u202e", "\r")
	sh.with(imported.stdout, 2, "plan").says("1 import")
	if strings.Count(imported.stdout, "kind:") != 1 {
		t.Errorf("not one document:\n%s", imported.stdout)
	}
}

func TestPlanUsesTheOutputsOfWhatIsYetToBeImportedOrLookedUp(t *testing.T) {
	sh := newShell(t)
	sh.ArgoCD.Put(argocd.Cluster{Server: serverOf("a"), Name: "theirs"})
	sh.ArgoCD.Put(argocd.Cluster{Server: serverOf("b"), Name: "b", Labels: map[string]string{"peer": "theirs"}})
	follower := "\n---\n{kind: argocd.Cluster, name: b, import: '" + serverOf("b") + "', spec: {metadata: {labels: {peer: {fromResource: argocd.Cluster/a, output: name}}}}}"

	sh.with("{kind: argocd.Cluster, name: a, import: '"+serverOf("a")+"'}"+follower, 2, "plan").says("Plan: 2 import.")
	sh.with("{kind: argocd.Cluster, name: a, readOnly: true, spec: {name: theirs}}"+follower, 2, "plan").says("Plan: 1 import, 1 store.")
}

func TestPlanRefusesTwoDocumentsForOneObject(t *testing.T) {
	sh := newShell(t)

	sh.with(cluster("a")+strings.Replace(cluster("a"), "name: a", "name: b", 1), 1, "plan").says("! argocd.Cluster/b: refuse", "argocd.Cluster/a stands for", "1 create, 1 refuse")
}
