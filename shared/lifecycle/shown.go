package lifecycle

import (
	"encoding/json"
	"slices"

	"github.com/muster/muster/events"
)

// tidyDiff makes a record's differences fit to store and show.
func (d *Desk) tidyDiff(r *Record, differences []events.Difference, longest int) []events.Difference {
	tidy := func(value json.RawMessage) json.RawMessage {
		if text := shorten(d.Scrub(string(value)), longest); text != string(value) {
			return JSON(text)
		}
		return value
	}
	differences = slices.Clone(differences)
	for i, difference := range differences {
		differences[i] = events.Difference{Path: difference.Path, Desired: tidy(difference.Desired), Actual: tidy(difference.Actual)}
	}
	return differences
}
