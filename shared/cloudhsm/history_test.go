package cloudhsm

import (
	"testing"
	"time"
)

func TestThePasswordOfABackupIsTheOneThatTheHSMsHadTaken(t *testing.T) {
	on := func(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	rotated := history{{Password: "first"}, {Password: "second", Since: on(2), After: on(2)}}
	refusedForDays := history{{Password: "first"}, {Password: "second", Since: on(2), After: on(6)}}
	for name, c := range map[string]struct {
		history       history
		current       string
		taken         int
		likely, other string
	}{
		"never rotated":                  {nil, "first", 3, "first", ""},
		"before a rotation":              {rotated, "second", 2, "first", ""},
		"after it":                       {rotated, "second", 3, "second", "first"},
		"changed by hand since":          {rotated, "own", 3, "own", "second"},
		"a rotation that still fails":    {history{{Password: "second", Since: on(2), After: on(2), Replaces: "first"}}, "first", 3, "first", "second"},
		"one that failed on a typo":      {history{{Password: "second", Since: on(2), After: on(2), Replaces: "typo"}}, "first", 3, "first", "second"},
		"between its failure and retry":  {refusedForDays, "second", 4, "first", "second"},
		"after its retry":                {refusedForDays, "second", 7, "second", "first"},
		"current, and still not settled": {history{{Password: "second", Since: on(2), After: on(2), Replaces: "first"}}, "second", 1, "first", ""},
	} {
		if likely, other := c.history.at(on(c.taken), c.current); likely != c.likely || other != c.other {
			t.Errorf("%s: got %q or else %q, want %q or else %q", name, likely, other, c.likely, c.other)
		}
	}
}
