package cli

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rivo/uniseg"
)

func tableAt(t *testing.T, width int, rows [][]string, spare ...int) string {
	t.Setenv("COLUMNS", strconv.Itoa(width))
	var text strings.Builder
	screen{Writer: &text}.table(rows, spare...)
	return text.String()
}

func TestATableGivesWayStepByStep(t *testing.T) {
	for _, c := range []struct {
		reason string
		width  int
		want   string
	}{
		{"with no width, a row is a line", 0, "NAME  ID          MESSAGE\nshop  0123456789  it has failed for a long reason; run muster retry\n"},
		{"text wraps in its column", 52, "NAME  ID          MESSAGE\nshop  0123456789  it has failed for a long reason;\n                  run muster retry\n"},
		{"and then goes under its row", 40, "NAME  ID          MESSAGE\nshop  0123456789\n    it has failed for a long reason; run\n    muster retry\n"},
		{"a spare column goes before another wraps", 15, "NAME  MESSAGE\nshop\n    it has\n    failed for\n    a long\n    reason; run\n    muster\n    retry\n"},
	} {
		rows := [][]string{{"NAME", "ID", "MESSAGE"}, {"shop", "0123456789", "it has failed for a long reason; run muster retry"}}
		if got := tableAt(t, c.width, rows, 1); got != c.want {
			t.Errorf("%s: got\n%swant\n%s", c.reason, got, c.want)
		}
	}
}

func TestAnyTableFitsAndLosesNoText(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("abcdefghij  界")
	letters := func(text string) []rune {
		return slices.Sorted(slices.Values([]rune(strings.Join(strings.Fields(text), ""))))
	}
	for range 500 {
		width, columns, all := 30+random.IntN(100), 1+random.IntN(6), ""
		rows := make([][]string, 3)
		for i := range rows {
			for range columns {
				cell := make([]rune, random.IntN(1<<random.IntN(8)))
				for j := range cell {
					cell[j] = alphabet[random.IntN(len(alphabet))]
				}
				rows[i], all = append(rows[i], string(cell)), all+string(cell)
			}
		}
		got := tableAt(t, width, rows)
		for line := range strings.Lines(got) {
			if uniseg.StringWidth(line) > width {
				t.Fatalf("a line is wider than %d:\n%s", width, got)
			}
		}
		if !slices.Equal(letters(got), letters(all)) {
			t.Fatalf("at %d, %q lost text:\n%s", width, rows, got)
		}
	}
}
