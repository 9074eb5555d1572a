package cli

import (
	"fmt"
	"html"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

const (
	// commentRoom keeps within the 65,536 characters that GitHub takes.
	commentRoom = 60_000
	// mostAlike is how many consequences of one name are spelled out above the fold.
	mostAlike = 5
)

// comment is a pull request's comment. All text that is not Muster's own stands in a code block or in
// <code>, where it can neither mention anyone nor change the page.
type comment struct {
	strings.Builder
	leftOut int
}

// block writes as many lines as there is room for.
func (c *comment) block(lines []string) {
	var text strings.Builder
	for _, line := range lines {
		if line = safe(line); c.Len()+text.Len()+len(line) > commentRoom {
			c.leftOut++
		} else {
			text.WriteString(line + "\n")
		}
	}
	// Each line starts with a sign or with four spaces, so none can close the block.
	fmt.Fprintf(c, "```diff\n%s```\n", &text)
}

// folded writes one line, which opens into many.
func (c *comment) folded(title string, lines []string) {
	text := fmt.Sprintf("<details><summary>%s</summary><pre><code>", html.EscapeString(title))
	for _, line := range lines {
		text += html.EscapeString(safe(line)) + "&#10;"
		if c.Len()+len(text) > commentRoom {
			c.leftOut += len(lines)
			return
		}
	}
	c.WriteString(text + "</code></pre></details>\n")
}

func (a *app) showPlanAsMarkdown(plan []apiv1.Planned, s *prepared) {
	var c comment
	fmt.Fprintf(&c, "### Muster plan: %s\n\n", summary(plan, s))
	shown, all := consequenceLines(plan)
	if len(shown) > 0 {
		c.WriteString("**Consequences**\n")
		c.block(shown)
		c.WriteString("**Changes**\n")
	}
	folds := foldPlan(plan, s)
	var lines []string
	varied := make([][]int, len(folds))
	for i, f := range folds {
		var own []string
		own, varied[i] = f.lines()
		lines = append(lines, own...)
	}
	if len(lines) > 0 {
		c.block(lines)
	} else {
		c.WriteString("Nothing would change.\n")
	}
	if len(all) > len(shown) {
		c.folded("All "+count(len(all), "consequence"), all)
	}
	for i, f := range folds {
		if len(f.members) > mostNames {
			c.folded(fmt.Sprintf("%s: %d × %s", f.word, len(f.members), f.kind), f.memberLines(varied[i]))
		}
	}
	if c.leftOut > 0 {
		fmt.Fprintf(&c, "\n**%s did not fit in a comment.** `muster plan` prints them all.\n", count(c.leftOut, "line"))
	}
	fmt.Fprint(a.out, c.String())
}

// consequenceLines puts the held ones first.
func consequenceLines(plan []apiv1.Planned) (shown, all []string) {
	type caused struct {
		events.Consequence
		by resource.Address
	}
	var held, others []caused
	for _, p := range plan {
		for _, c := range p.Consequences {
			one := caused{c, p.Address}
			if c.Name == events.MassDelete && p.Change == provider.Delete {
				one.by = "" // it is the whole prune's
			}
			if c.Held {
				held = append(held, one)
			} else {
				others = append(others, one)
			}
		}
	}
	heading := func(c caused) string {
		if c.Held {
			return "- " + c.Name + " (" + holdOf(c.Consequence) + ")"
		}
		return "! " + c.Name
	}
	for _, alike := range engine.GroupBy(append(held, others...), heading) {
		for i, c := range alike {
			if all = append(all, fmt.Sprintf("%s: %s", strings.TrimSpace(heading(c)+" "+string(c.by)), c.Message)); i < mostAlike || len(alike) == mostAlike+1 {
				shown = append(shown, all[len(all)-1])
			}
		}
		if len(alike) > mostAlike+1 {
			shown = append(shown, fmt.Sprintf("%s and %d more, listed below", heading(alike[0]), len(alike)-mostAlike))
		}
	}
	return shown, all
}
