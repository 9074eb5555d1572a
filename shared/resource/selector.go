package resource

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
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

// ParseSelector reads KEY=VALUE pairs with commas between, as kubectl does. A key that is given twice has alternatives.
func ParseSelector(text string) (Selector, error) {
	s := Selector{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, found := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !found || key == "" || strings.HasSuffix(key, "!") {
			return nil, errors.New("write KEY=VALUE, such as env=prod; for alternatives give the key twice")
		}
		s[key] = append(s[key], strings.TrimSpace(strings.TrimPrefix(value, "=")))
	}
	return s, nil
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
