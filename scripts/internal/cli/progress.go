package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

// progress shows what is happening to each resource. On a terminal the
// unfinished ones are redrawn in place; elsewhere each change is a plain line.
type progress struct {
	screen  screen
	started time.Time
	width   int // of the widest address
	shown   map[resource.Address]string
	drawn   int // lines to erase before drawing again
}

func newProgress(s screen, results []apiv1.Result) *progress {
	p := &progress{screen: s, started: time.Now(), shown: map[resource.Address]string{}}
	for _, r := range results {
		p.width = max(p.width, min(len(r.Address()), 48))
	}
	return p
}

// show writes each frame at once, so that it does not flicker.
func (p *progress) show(results []apiv1.Result) {
	width, height, live := p.screen.size()
	var text strings.Builder
	frame := screen{&text, p.screen.colour}
	p.eraseIn(frame)
	var working, idle []apiv1.Result
	for _, r := range results {
		now := fmt.Sprint(r.Status, r.Message)
		switch {
		case live && isOpen(r) && r.Running:
			working = append(working, r)
		case live && isOpen(r):
			idle = append(idle, r)
		case p.shown[r.Address()] != now && r.Status != apiv1.StatusSent:
			p.shown[r.Address()] = now
			p.writeIn(frame, r)
		}
	}
	if unfinished := slices.Concat(working, idle); len(unfinished) > 0 {
		p.drawIn(frame, unfinished, len(results), width, max(height-2, 1))
	}
	fmt.Fprint(p.screen, text.String())
}

// writeIn is for a line that stays. What a success has to say is left to the report that follows.
func (p *progress) writeIn(frame screen, r apiv1.Result) {
	const indent = "         "
	if r.Verdict == apiv1.Succeeded {
		r.Message = ""
	}
	room := p.screen.width()
	lines := wrap(safe(p.describe(r)), room)
	frame.line(statusColour(r.Status), "%s", lines[0])
	if len(lines) > 1 {
		for _, line := range wrap(strings.TrimLeft(safe(p.describe(r))[len(lines[0]):], " "), room-len(indent)) {
			frame.line(statusColour(r.Status), "%s%s", indent, line)
		}
	}
}

func (p *progress) drawIn(frame screen, unfinished []apiv1.Result, total, width, room int) {
	// A line that wrapped could not be erased by counting, and some characters
	// take two columns.
	const stopWrapping, wrapAgain = "\x1b[?7l", "\x1b[?7h"
	fmt.Fprint(frame, stopWrapping)
	for _, r := range unfinished[:min(room, len(unfinished))] {
		frame.line(statusColour(r.Status), "%s", clip(safe(p.describe(r)), width-1))
		p.drawn++
	}
	if len(unfinished) > room {
		frame.line(plain, "... and %d more; %d of %d done", len(unfinished)-room, total-len(unfinished), total)
		p.drawn++
	}
	fmt.Fprint(frame, wrapAgain)
}

// eraseIn goes line by line. Erasing from the top of the screen to its end would
// have tmux keep each frame in its history.
func (p *progress) eraseIn(s screen) {
	const upAndErase = "\x1b[A\x1b[2K"
	fmt.Fprint(s, strings.Repeat(upAndErase, p.drawn))
	p.drawn = 0
}

func (p *progress) describe(r apiv1.Result) string {
	elapsed := time.Since(p.started)
	clock := fmt.Sprintf("%.1fs", elapsed.Seconds())
	if elapsed >= time.Minute {
		clock = elapsed.Truncate(time.Second).String()
	}
	if r.Message == "" {
		return fmt.Sprintf("%7s  %-*s  %s", clock, p.width, r.Address(), r.Status)
	}
	return fmt.Sprintf("%7s  %-*s  %-8s  %s", clock, p.width, r.Address(), r.Status, oneLine(r.Message))
}
