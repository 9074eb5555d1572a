package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/muster/muster/shared/state"
)

const (
	gutter = 2
	// A last column with less room goes under its row, where it has the whole width.
	narrowestText = 32
	hanging       = "    "
)

// width is the terminal's, or else that in COLUMNS. Zero keeps each row on one line, for grep.
func (s screen) width() int {
	if width, _, live := s.size(); live {
		return width
	}
	width, _ := strconv.Atoi(os.Getenv("COLUMNS")) // anything else is no width
	return max(width, 0)
}

// table writes rows in aligned columns. To fit the width it wraps text and never cuts it, but
// first leaves out the spare columns, in the order given.
func (s screen) table(rows [][]string, spare ...int) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = safe(strings.ReplaceAll(cell, "\n", " ")); i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	room := s.width()
	if room > 0 {
		fit(widths, room, spare)
	}
	var text strings.Builder
	for _, row := range rows {
		s.writeRow(&text, row, widths, room)
	}
	fmt.Fprint(s, text.String())
}

// fit narrows the widths. It gives a column that is left out the width zero.
func fit(widths []int, room int, spare []int) {
	if len(widths) == 0 {
		return
	}
	last := len(widths) - 1
	taken := func() (sum int) {
		for _, width := range widths[:last] {
			if width > 0 {
				sum += width + gutter
			}
		}
		return sum
	}
	if widths[last] <= narrowestText/2 || last == 0 {
		// It is a word or a number, which would be lost on a line of its own.
		room, last = room+gutter, last+1
	}
	for _, column := range spare {
		if taken()-gutter > room || last == len(widths) && taken() > room {
			widths[column] = 0
		}
	}
	if last < len(widths) {
		room += gutter
	}
	for taken() > room {
		widest := slices.Index(widths, slices.Max(widths[:last]))
		if widths[widest] <= 2 {
			break
		}
		widths[widest]--
	}
	if last < len(widths) {
		widths[last] = min(widths[last], max(room-gutter-taken(), 0))
	}
}

func (s screen) writeRow(text *strings.Builder, row []string, widths []int, room int) {
	var under string
	cells, height := make([][]string, len(row)), 1
	for i, cell := range row {
		switch isLast := i == len(widths)-1; {
		case isLast && i > 0 && widths[i] < narrowestText && uniseg.StringWidth(cell) > widths[i] && (widths[i] == 0 || strings.Contains(cell, " ") || len(cell) > narrowestText/2):
			under = cell
		case widths[i] > 0:
			cells[i] = wrap(cell, widths[i])
			height = max(height, len(cells[i]))
		}
	}
	for n := range height {
		var line strings.Builder
		for i, lines := range cells {
			if widths[i] == 0 {
				continue
			}
			var part string
			if n < len(lines) {
				part = lines[n]
			}
			line.WriteString(s.paint(statusColour(state.Status(row[i])), part) + strings.Repeat(" ", max(widths[i]-uniseg.StringWidth(part), 0)+gutter))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	// A heading says nothing there.
	if under != "" && !isHeading(row) {
		for _, line := range wrap(under, room-len(hanging)) {
			text.WriteString(hanging + line + "\n")
		}
	}
}

func isHeading(row []string) bool {
	return !slices.ContainsFunc(row, func(cell string) bool { return cell == "" || strings.Trim(cell, "ABCDEFGHIJKLMNOPQRSTUVWXYZ ") != "" })
}

// wrap breaks text at spaces, and within a word only if that is wider than a line. Width zero breaks nothing.
func wrap(text string, width int) (lines []string) {
	for width > 0 && uniseg.StringWidth(text) > width {
		end, space := 0, 0
		for used, rest, at := 0, text, -1; rest != ""; {
			var next string
			var wide int
			if next, rest, wide, at = uniseg.FirstGraphemeClusterInString(rest, at); next == " " && strings.TrimSpace(text[:end]) != "" {
				space = end
			}
			if used += wide; used > width && end > 0 {
				break
			}
			end += len(next)
		}
		if space > 0 {
			end = space
		}
		lines, text = append(lines, strings.TrimRight(text[:end], " ")), strings.TrimLeft(text[end:], " ")
	}
	if text != "" || len(lines) == 0 {
		lines = append(lines, text)
	}
	return lines
}

// wrapped writes one text in as many lines as the width calls for, each after the indent.
func (s screen) wrapped(c colour, indent, text string) {
	for _, line := range wrap(safe(text), s.width()-len(indent)) {
		s.line(c, "%s%s", indent, line)
	}
}
