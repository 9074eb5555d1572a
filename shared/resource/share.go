package resource

import (
	"fmt"
	"slices"
	"strings"
)

const mostShares = 100

// parseShareWith gives the names sorted and each once. A name may say what it is, as in set:platform.
func parseShareWith(written []string) (names []string, err error) {
	if len(written) > mostShares {
		return nil, fmt.Errorf("takes at most %d names", mostShares)
	}
	for _, text := range written {
		name, sort := strings.TrimSpace(text), ""
		if before, after, qualified := strings.Cut(name, ":"); qualified {
			name, sort = strings.TrimSpace(after), strings.ToLower(strings.TrimSpace(before))+":"
		}
		if !slices.Contains([]string{"", "team:", "set:", "stack:"}, sort) {
			return nil, fmt.Errorf("%q: write NAME, team:NAME, set:NAME or stack:NAME", shown(text))
		}
		if err := CheckName(name); err != nil {
			return nil, err
		}
		names = append(names, sort+name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
