package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// screen is stdout or stderr.
type screen struct {
	io.Writer
	colour bool
}

func newScreen(w io.Writer) screen {
	s := screen{Writer: w}
	_, _, live := s.size()
	s.colour = live && os.Getenv("NO_COLOR") == ""
	return s
}

// size is that of the terminal, if this is one whose cursor can be moved.
func (s screen) size() (width, height int, live bool) {
	file, ok := s.Writer.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	return width, height, err == nil && width > 0 && height > 0
}

type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// line writes one line. Whatever its arguments hold, it cannot move the cursor
// or pass for two lines.
func (s screen) line(c colour, format string, args ...any) {
	fmt.Fprintln(s, s.paint(c, safe(fmt.Sprintf(format, args...))))
}

func (s screen) paint(c colour, text string) string {
	if !s.colour || c == plain || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// paragraph writes a text of several lines, each after the indent.
func (s screen) paragraph(c colour, indent, text string) {
	for line := range strings.Lines(text) {
		s.line(c, "%s%s", indent, strings.TrimRight(line, "\r\n"))
	}
}

// safe spells out the characters that a terminal would obey instead of showing.
// Messages and outputs hold text that remote systems and their users chose.
func safe(text string) string {
	if !strings.ContainsFunc(text, obeyed) {
		return strings.ToValidUTF8(text, "\ufffd")
	}
	var out strings.Builder
	for _, r := range text {
		if obeyed(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func obeyed(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xfffe || r == 0xffff
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-3, 0)]) + "..."
	}
	return text
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// canAsk reports whether a person would see a question, and could answer it.
func (a *app) canAsk() bool {
	isTerminal := func(stream any) bool {
		file, ok := stream.(*os.File)
		return ok && term.IsTerminal(int(file.Fd()))
	}
	return isTerminal(a.env.Stdin) && isTerminal(a.env.Stderr)
}

// confirm takes anything but yes for no.
func (a *app) confirm(ctx context.Context, question string) bool {
	fmt.Fprint(a.log, question+" [y/N] ")
	typed := make(chan string, 1)
	go func() {
		// A terminal gives a line at a time, so the reader takes nothing of the next answer.
		line, _ := bufio.NewReader(a.env.Stdin).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
