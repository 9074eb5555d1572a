package cli_test

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/resource"
)

// atWidth runs a command on a terminal, and fails if a line would wrap.
func (sh shell) atWidth(width int, args ...string) output {
	sh.t.Helper()
	person, terminal, err := pty.Open()
	if err == nil {
		err = pty.Setsize(terminal, &pty.Winsize{Cols: uint16(width), Rows: 40})
	}
	if err != nil {
		sh.t.Fatal(err)
	}
	defer person.Close()
	go func() {
		defer terminal.Close()
		cli.Run(sh.t.Context(), args, sh.environment(nil, terminal, terminal))
	}()
	shown, _ := io.ReadAll(person) // it ends in an error when the terminal closes
	text := colours.ReplaceAllString(string(shown), "")
	for line := range strings.Lines(text) {
		if len([]rune(strings.TrimRight(line, "\r\n"))) > width {
			sh.t.Errorf("muster %s has a line wider than %d:\n%s", args, width, line)
		}
	}
	return output{t: sh.t, stdout: strings.Join(strings.Fields(text), " ")}
}

var colours = regexp.MustCompile(`\x1b\[[0-9]*m`)

func (o output) addresses() (all []string) {
	for _, r := range decoded[[]apiv1.Result](o) {
		all = append(all, string(r.Address()))
	}
	return all
}

func TestStatusListAndRetryOnAFleetWithTrouble(t *testing.T) {
	sh := newShell(t)
	sh.run(0, "status").says("no resources yet", "muster apply")
	sh.createCluster("shop", "env", "prod")
	sh.createCluster("lab", "env", "stage")
	shop, lab := enrolled("shop"), enrolled("lab")
	sh.with(enrollmentOf("fleet", "labelsFromTags: [env], argocd: {}, rancher: {}"), 0, "apply")
	sh.with(templateOf("", checkoutsProject, checkoutsBinding), 0, "apply")
	sh.with(cluster("edge")+doc("Token/audit", "ttl: 86400, renew: false")+doc("Token/renewed", "ttl: 86400"), 0, "apply", "--set", "platform")
	sh.with(doc("Secret/key", "projectId: "+idOf("Project/checkout."+lab)+", data: {key: {fromSecret: muster/inputs/absent}}"), 1, "apply")
	for _, name := range []string{shop, lab} {
		sh.Rancher.Edit("project", sh.Output(resource.Address("rancher.Project/checkout."+name), "id"), func(o sim.Object) { o["name"] = "renamed" })
	}
	sh.ArgoCD.AddApplication("agent", argocd.Destination{Server: serverOf("edge")})
	sh.ArgoCD.RunController(map[string]string{serverOf("edge"): "no route"})
	sh.run(2, "drift")

	o := decoded[apiv1.Overview](sh.as("audit-reader").run(0, "status", "-o", "json"))
	var rows, needs []string
	for _, c := range o.Clusters {
		rows = append(rows, fmt.Sprintf("%s %s %t %d/%d %d", c.Title, c.ArgoCD.State(), c.Rancher != nil, c.Ready, c.Members, c.Drifted))
	}
	for _, a := range o.Attention {
		needs = append(needs, a.Command)
	}
	sh.equal("clusters", rows, "edge Unreachable false 0/0 0", "lab Ready true 1/3 1", "shop Ready true 1/2 1")
	if want := []string{"muster retry rancher.Secret/key", "muster retry rancher.Project/checkout." + lab + " rancher.Project/checkout." + shop, "muster get argocd.Cluster/edge", "muster get fleet.Template/checkout"}; !slices.Equal(needs, want) {
		t.Errorf("what needs a person is %q, want %q", needs, want)
	}
	if len(o.Expiring) != 1 || o.Expiring[0].Address != "rancher.Token/audit" {
		t.Errorf("what expires is %v, want only the token that is not renewed", o.Expiring)
	}
	const remedy = "store it with: muster secret set "
	for _, width := range []int{60, 80, 120} {
		sh.atWidth(width, "status").says(remedy, "3 clusters, 14 resources: 2 Drifted, 1 Failed, 11 Ready. 5 need a person.", "1.34")
		sh.atWidth(width, "list").says(remedy, "14 resources")
	}
	sh.run(0, "list").says("OWNER", "template:checkout", "set:platform").omits("is as declared")

	sh.console().everything().says("Unreachable", "/resources?parent=fleet.Template", "expires on")

	sh.equal("in stage", sh.run(0, "list", "rancher", "-l", "env=stage", "-o", "json").addresses(),
		"rancher.Cluster/"+lab, "rancher.Project/checkout."+lab, "rancher.ProjectRoleTemplateBinding/developers."+lab, "rancher.Secret/key")
	sh.equal("alternatives", sh.run(0, "list", "argocd", "-l", "env=prod", "-l", "env = stage", "-o", "json").addresses(), "argocd.Cluster/edge", "argocd.Cluster/"+lab, "argocd.Cluster/"+shop)
	sh.run(1, "list", "--label", "env!=prod").says("KEY=VALUE")

	sh.run(1, "retry").says("addresses or filters")
	sh.run(1, "retry", "rancher.Secret/key", "--status", "Failed").says("addresses or filters")
	sh.run(0, "retry", "--status", "Unknown").says("nothing was retried")
	sh.equal("retried", sh.run(0, "retry", "--status", "drifted", "--label", "env=prod", "-o", "json").addresses(), "rancher.Project/checkout."+shop)
	sh.equal("still drifted", sh.run(0, "list", "--status", "Drifted", "-o", "json").addresses(), "rancher.Project/checkout."+lab)
}

func TestWhatRetainedObjectsHaveInCommonIsSaidOnce(t *testing.T) {
	sh := newShell(t)
	documents := doc("Project/p", "clusterId: "+sh.Rancher.AddCluster("prod"))
	for _, name := range []string{"a", "b", "c"} {
		documents += doc("Namespace/"+name, "projectId: "+idOf("Project/p"))
	}
	sh.with(documents, 0, "apply")
	o := sh.run(0, "delete", "rancher.Namespace/a", "rancher.Namespace/b", "rancher.Namespace/c").says("3 objects retained")
	for _, boilerplate := range []string{"keep their cost", "onDelete: destroy", "muster import"} {
		if n := strings.Count(o.stdout+o.stderr, boilerplate); n != 1 {
			t.Errorf("%q is said %d times:\n%s%s", boilerplate, n, o.stderr, o.stdout)
		}
	}
}
