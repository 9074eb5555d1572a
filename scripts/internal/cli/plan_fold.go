package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/engine"
)

// fold is resources of one kind that change in the same fields.
type fold struct {
	entry
	kind    string
	members []member
}

type member struct {
	name    string
	details []detail
}

// foldPlan leaves out consequences, which are shown apart, and puts what needs the closest look first.
func foldPlan(plan []apiv1.Planned, s *prepared) (folds []*fold) {
	byShape := map[string]*fold{}
	for _, p := range plan {
		e := entryOf(p, s)
		if p.Consequences = nil; e == unchanged && len(p.Notes) == 0 {
			continue
		}
		m, shape := member{p.Address.Name(), detailsOf(p, e)}, []string{e.word, p.Address.Kind()}
		for _, d := range m.details {
			shape = append(shape, d.sign, d.label)
		}
		key := fmt.Sprintf("%q", shape)
		if byShape[key] == nil {
			byShape[key] = &fold{entry: e, kind: p.Address.Kind()}
			folds = append(folds, byShape[key])
		}
		byShape[key].members = append(byShape[key].members, m)
	}
	order := []entry{refused, inDoubt, toDelete, toReplace, toUpdate, toCreate, toImport, toMove, toStore, unchanged}
	slices.SortStableFunc(folds, func(a, b *fold) int { return slices.Index(order, a.entry) - slices.Index(order, b.entry) })
	return folds
}

// mostVariants is how many values of one field are spelled out, so that the one which is unlike the rest stands out.
const mostVariants = 4

// lines gives the fold as a diff, and the places of the details whose values are too many to show in it.
func (f *fold) lines() (lines []string, varied []int) {
	subject := f.kind + "/" + f.members[0].name
	if len(f.members) > 1 {
		subject = fmt.Sprintf("%d × %s (%s)", len(f.members), f.kind, firstNames(f.members))
	}
	lines = []string{fmt.Sprintf("%s %s: %s", f.sign, subject, f.word)}
	for i, d := range f.members[0].details {
		add := func(value string) {
			lines = append(lines, fmt.Sprintf("%-4s%s", d.sign, detail{label: d.label, value: value}))
		}
		variants := engine.GroupBy(f.members, func(m member) string { return m.details[i].value })
		slices.SortStableFunc(variants, func(a, b []member) int { return len(b) - len(a) })
		switch {
		case len(variants) == 1:
			add(d.value)
		case len(variants) > mostVariants:
			add(fmt.Sprintf("%d different values, such as %s", len(variants), variants[0][0].details[i].value))
			varied = append(varied, i)
		default:
			for _, alike := range variants {
				who := firstNames(alike)
				if len(alike) > mostNames {
					who = strconv.Itoa(len(alike)) + " of them"
				}
				add(fmt.Sprintf("%s (%s)", alike[0].details[i].value, who))
			}
		}
	}
	return lines, varied
}

const mostNames = 3

func firstNames(members []member) string {
	var names []string
	for _, m := range members[:min(len(members), mostNames)] {
		names = append(names, m.name)
	}
	if len(members) > mostNames {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

// memberLines names each resource, with its values of some details.
func (f *fold) memberLines(varied []int) (lines []string) {
	for _, m := range f.members {
		line := m.name
		for _, i := range varied {
			line += "  " + m.details[i].String()
		}
		lines = append(lines, line)
	}
	return lines
}
