package cli

import (
	"cmp"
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
	room, squeezed := s.width(), false
	if room > 0 && len(widths) > 0 {
		squeezed = fit(widths, room, spare)
	}
	var text strings.Builder
	for _, row := range rows {
		var under []string
		if last := len(widths) - 1; squeezed && len(row) > last && uniseg.StringWidth(row[last]) > widths[last] {
			if !isHeading(row) {
				under = wrap(row[last], room-len(hanging))
			}
			row = row[:last]
		}
		s.writeRow(&text, row, widths)
		for _, line := range under {
			text.WriteString(hanging + line + "\n")
		}
	}
	fmt.Fprint(s, text.String())
}

// fit narrows the widths, to zero for a column that is left out. It reports whether the last is too narrow to wrap in.
func fit(widths []int, room int, spare []int) (squeezed bool) {
	// A last column of text takes what the others leave.
	fixed, last := widths, len(widths)-1
	if last > 0 && widths[last] > narrowestText/2 {
		fixed = widths[:last]
	}
	taken := func() int {
		sum := -gutter
		for _, width := range fixed {
			if width > 0 {
				sum += width + gutter
			}
		}
		return sum
	}
	for _, column := range spare {
		if taken() > room {
			widths[column] = 0
		}
	}
	// A wide character takes two columns.
	for taken() > room && slices.Max(fixed) > 2 {
		fixed[slices.Index(fixed, slices.Max(fixed))]--
	}
	if len(fixed) == len(widths) {
		return false
	}
	widths[last] = min(widths[last], max(room-gutter-taken(), 0))
	return widths[last] < narrowestText
}

func (s screen) writeRow(text *strings.Builder, row []string, widths []int) {
	cells, height := make([][]string, len(row)), 1
	for i, cell := range row {
		cells[i] = wrap(cell, widths[i])
		height = max(height, len(cells[i]))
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
}

func isHeading(row []string) bool {
	return !slices.ContainsFunc(row, func(cell string) bool { return cell == "" || strings.Trim(cell, "ABCDEFGHIJKLMNOPQRSTUVWXYZ ") != "" })
}

// wrap breaks text at spaces. A word that is wider than a line breaks after a slash or a hyphen if it can.
// Width zero breaks nothing.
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
		end = cmp.Or(space, strings.LastIndex(text[:end], "/")+1, strings.LastIndex(text[:end], "-")+1, end)
		lines, text = append(lines, strings.TrimRight(text[:end], " ")), strings.TrimLeft(text[end:], " ")
	}
	if text != "" || len(lines) == 0 {
		lines = append(lines, text)
	}
	return lines
}

// wrapped writes one text in as many lines as the width calls for. The first starts with lead, and the others line up with it.
func (s screen) wrapped(c colour, lead, text string) {
	for _, line := range wrap(safe(text), s.width()-len(lead)) {
		s.line(c, "%s%s", lead, line)
		lead = strings.Repeat(" ", len(lead))
	}
}
