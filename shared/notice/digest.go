package notice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/state"
)

// Notice is one message of the topic.
type Notice struct {
	Subject string
	// Message is a custom notification of AWS's chat integration, as JSON.
	Message string
	// Attributes are what a subscription can filter by. None is empty.
	Attributes map[string][]string
}

const (
	mostShown = 5
	// Twenty lines keep within the integration's 8,000 characters.
	longestLine = 200
	mostSets    = 50
)

// sorts is in order of urgency.
var sorts = []struct{ notice, heading, command string }{
	{events.ResourceFailed, "failed", "muster list --status Failed"},
	{events.ActionNeeded, "waiting for a person", "muster list --status Waiting"},
	{state.Unreachable, "unreachable", "muster list --status Unknown"},
	{events.DriftDetected, "drifted", "muster list --status Drifted"},
}

// digest is what one team, or the platform, has yet to be told.
type digest struct {
	team        string
	keys        []string
	first, last time.Time
	sets        []string
	lines       map[string][]*line
	byKey       map[[2]string]*line
}

// line is the news of one resource or, if it is unreachable, of one connection.
type line struct {
	subject, message string
	resources        int
}

func (d *digest) add(logged engine.Logged) {
	if d.keys = append(d.keys, logged.Key); d.lines == nil {
		d.first, d.lines, d.byKey = logged.Entries[0].At, map[string][]*line{}, map[[2]string]*line{}
	}
	for _, e := range logged.Entries {
		subject := string(e.Address)
		if e.Via == "" && subject == "" {
			subject = e.Owner.String()
		} else if e.Notice == state.Unreachable || subject == "" {
			subject = "connection " + string(e.Via)
		}
		key := [2]string{e.Notice, subject}
		if d.byKey[key] == nil {
			d.byKey[key] = &line{subject: subject}
			d.lines[e.Notice] = append(d.lines[e.Notice], d.byKey[key])
		}
		d.last, d.byKey[key].message = e.At, e.Message
		d.byKey[key].resources++
		if set := e.Owner.Set(); set != "" && len(d.sets) < mostSets && !slices.Contains(d.sets, set) {
			d.sets = append(d.sets, set)
		}
	}
}

func (d *digest) notice(prefix string) Notice {
	var counts, text, steps, types []string
	for _, sort := range sorts {
		lines := d.lines[sort.notice]
		if len(lines) == 0 {
			continue
		}
		count := fmt.Sprintf("%d %s", len(lines), sort.heading)
		counts, types, steps = append(counts, count), append(types, sort.notice), append(steps, code(sort.command))
		text = append(text, "*"+count+"*")
		slices.SortFunc(lines, func(a, b *line) int { return strings.Compare(a.subject, b.subject) })
		said := ""
		for _, l := range lines[:min(len(lines), mostShown)] {
			subject := code(l.subject)
			if sort.notice == state.Unreachable {
				subject += fmt.Sprintf(" (%d unchecked)", l.resources)
			}
			if general := strings.ReplaceAll(l.message, l.subject, ""); general == said {
				subject += " the same"
			} else {
				said, subject = general, subject+" "+code(clip(l.message))
			}
			text = append(text, "• "+subject)
		}
		if len(lines) > mostShown {
			text = append(text, fmt.Sprintf("• and %d more", len(lines)-mostShown))
		}
	}
	n := Notice{Attributes: map[string][]string{"type": types}}
	title := prefix
	if d.team != "" {
		title, n.Attributes["team"] = prefix+", team "+d.team, []string{d.team}
	}
	if len(d.sets) > 0 {
		n.Attributes["set"] = d.sets
	}
	title += ": " + strings.Join(counts, ", ")
	type content struct {
		TextType    string   `json:"textType"`
		Title       string   `json:"title"`
		Description string   `json:"description"`
		NextSteps   []string `json:"nextSteps"`
	}
	// SNS takes a subject of under 100 characters, and the integration a title of 250.
	n.Subject, n.Message = fmt.Sprintf("%.99s", title), string(encode.JSON(struct {
		Version string  `json:"version"`
		Source  string  `json:"source"`
		Content content `json:"content"`
	}{"1.0", "custom", content{"client-markdown", fmt.Sprintf("%.250s", title), strings.Join(text, "\n"), steps}}))
	return n
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > longestLine {
		head, tail := string(runes[:longestLine/2]), string(runes[len(runes)-longestLine/2:])
		return head[:cmp.Or(strings.LastIndex(head, " ")+1, len(head))] + "…" + tail[max(strings.Index(tail, " "), 0):]
	}
	return text
}

// inert swaps what Slack or Teams would obey even in code for look-alikes: they agree on no escape.
var inert = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "@", "＠")

// code keeps users' and servers' text from mentioning anyone, or passing for a link.
func code(text string) string { return "`" + inert.Replace(text) + "`" }
