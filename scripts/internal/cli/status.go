package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/state"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the fleet at a glance, and what needs a person",
		Long: `Prints what needs a person, what expires within 30 days, a row for each cluster,
the CloudHSM resources and totals. It shows what the last run or drift sweep saw,
and exits 0 whatever that is.`,
		Example: "  muster status\n  muster status -o json",
		Args:    arguments(0, 0),
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, _ []string) error {
			o, err := call(ctx, d, apiv1.Status, apiv1.StatusRequest{})
			if err != nil {
				return err
			}
			return a.print(o, func() { a.showOverview(o) })
		}),
	}
}

func (a *app) showOverview(o apiv1.Overview) {
	if o.AllPaused {
		a.out.wrapped(yellow, "", allPaused)
	}
	if o.Totals.Resources == 0 {
		a.out.wrapped(plain, "", "There are no resources yet. Apply some with: muster apply -f PATH")
		return
	}
	for _, section := range []struct {
		size int
		show func(apiv1.Overview)
	}{{len(o.Attention), a.showAttention}, {len(o.Expiring), a.showExpiring}, {len(o.Clusters), a.showClusters}, {len(o.HSMs), a.showHSMs}} {
		if section.size > 0 {
			section.show(o)
			fmt.Fprintln(a.out)
		}
	}
	people := "Nothing needs a person."
	if n := o.Totals.NeedAPerson; n == 1 {
		people = "1 needs a person."
	} else if n > 1 {
		people = fmt.Sprintf("%d need a person.", n)
	}
	a.out.wrapped(bold, "", fmt.Sprintf("%s, %s. %s", count(o.Totals.Clusters, "cluster"), tally(o.Totals.ByStatus), people))
}

// mostShown keeps each of the lists above the clusters to about a screen.
const mostShown = 10

func (a *app) showAttention(o apiv1.Overview) {
	a.out.line(bold, "Needs a person")
	for _, item := range o.Attention[:min(len(o.Attention), mostShown)] {
		tone, subject, command := yellow, state.Join(item.Addresses, ", "), item.Command
		if item.Need == apiv1.NeedsFix {
			tone = red
		}
		if len(item.Addresses) > mostNames {
			subject = fmt.Sprintf("%s and %d more", item.Addresses[0], len(item.Addresses)-1)
			if status, found := statusOfNeed[item.Need]; found {
				command = fmt.Sprintf("muster retry --kind %s --status %s", item.Addresses[0].Kind(), status)
			}
		}
		a.out.wrapped(tone, "  ", fmt.Sprintf("%s: %s", item.Need, subject))
		for _, c := range item.Consequences {
			a.out.wrapped(plain, hanging, c.Name+": "+c.Message)
			if len(c.ApproversOf) > 0 {
				a.out.wrapped(plain, hanging, "It is "+holdOf(c)+".")
			}
		}
		if len(item.Consequences) == 0 {
			a.out.wrapped(plain, hanging, item.Message)
		}
		if !strings.Contains(item.Message, command) || len(item.Consequences) > 0 {
			a.showCommand(command)
		}
	}
	if more := len(o.Attention) - mostShown; more > 0 {
		a.out.wrapped(plain, "  ", fmt.Sprintf("and %d more, which muster ui and muster status -o json show", more))
	}
}

var statusOfNeed = map[apiv1.Need]state.Status{apiv1.NeedsFix: state.Failed, apiv1.NeedsRepair: state.Drifted}

// showCommand breaks lines only where a shell joins them again, so that the command can be copied.
func (a *app) showCommand(command string) {
	line, room := hanging+"$", a.out.width()
	for word := range strings.FieldsSeq(command) {
		if room > 0 && len(line)+len(word)+len("  \\") > room {
			a.out.line(cyan, "%s \\", line)
			line = hanging + " "
		}
		line += " " + word
	}
	a.out.line(cyan, "%s", line)
}

func (a *app) showExpiring(o apiv1.Overview) {
	a.out.line(bold, "Expires soon")
	var rows [][]string
	for _, e := range o.Expiring[:min(len(o.Expiring), mostShown)] {
		rows = append(rows, []string{"  " + string(e.Address), e.Message})
	}
	if a.out.table(rows); len(o.Expiring) > mostShown {
		a.out.line(plain, "  and %d more", len(o.Expiring)-mostShown)
	}
}

func (a *app) showClusters(o apiv1.Overview) {
	stateIn := func(r *apiv1.Registration) string {
		if r == nil {
			return "-"
		}
		return string(r.State())
	}
	rows := [][]string{{"CLUSTER", "ARGO CD", "RANCHER", "VERSION", "MEMBERS", "DRIFTED"}}
	for _, c := range o.Clusters {
		members, drifted := "-", "-"
		if c.Members > 0 {
			members = fmt.Sprintf("%d/%d", c.Ready, c.Members)
		}
		if c.Drifted > 0 {
			drifted = strconv.Itoa(c.Drifted)
		}
		rows = append(rows, []string{c.Name, stateIn(c.ArgoCD), stateIn(c.Rancher), cmp.Or(c.Version, "-"), members, drifted})
	}
	a.out.table(rows)
}

func (a *app) showHSMs(o apiv1.Overview) {
	rows := [][]string{{"CLOUDHSM", "STATUS", "ID", "DETAILS"}}
	for _, h := range o.HSMs {
		rows = append(rows, []string{string(h.Address), string(h.Status), h.ID, strings.Join(h.Details, ", ")})
	}
	a.out.table(rows, 2)
}

// tally gives the number of resources, and of each status among them.
func tally(byStatus map[state.Status]int) string {
	var parts []string
	all := 0
	for _, status := range slices.Sorted(maps.Keys(byStatus)) {
		parts, all = append(parts, fmt.Sprintf("%d %s", byStatus[status], status)), all+byStatus[status]
	}
	return strings.TrimSuffix(count(all, "resource")+": "+strings.Join(parts, ", "), ": ")
}
