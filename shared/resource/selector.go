package resource

import (
	"encoding/json"
	"maps"
	"slices"
)

// Selector is tags or labels that must all be there, each with one of its values.
type Selector map[string]Alternatives

// Alternatives is one value, or a list of which any will do.
type Alternatives []string

// UnmarshalJSON takes a lone value too.
func (a *Alternatives) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' {
		*a = Alternatives{""}
		return json.Unmarshal(raw, &(*a)[0])
	}
	return json.Unmarshal(raw, (*[]string)(a))
}

// Matches is true of everything if the selector is empty.
func (s Selector) Matches(labels map[string]string) bool {
	for key, allowed := range s {
		if value, has := labels[key]; !has || !slices.Contains(allowed, value) {
			return false
		}
	}
	return true
}

// Check refuses a key that nothing could match.
func (s Selector) Check(field string) (problems Problems) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if len(s[key]) == 0 {
			problems = append(problems, Problem{Field: field + "." + key, Cause: "has no value, so no cluster could match; give one, or remove the line"})
		}
	}
	return problems
}
