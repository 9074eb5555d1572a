// Package diff is the one comparison that runs, plans and sweeps share. It works
// on decoded JSON, and looks only at fields that a document sets or once set, so
// that what other tools add is never a difference. Compare suits most servers;
// one with a schema of its own gives Walk its Rules.
package diff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/events"
)

// Path leads to a field through nested objects.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// Change is one field to be set, or to be removed when Desired is nil.
type Change struct {
	Path    Path
	Desired any
	Actual  any
	// Fixed says that no update can make the change.
	Fixed bool
}

// Difference is the change in the form that users see.
func (c Change) Difference() events.Difference { return Of(c.Path.String(), c.Desired, c.Actual) }

// Tree turns a value into decoded JSON. It panics on one that JSON cannot hold.
func Tree(v any) map[string]any {
	var tree map[string]any
	if err := json.Unmarshal(encode(v), &tree); err != nil {
		panic(fmt.Sprintf("diff: %T is not a JSON object", v))
	}
	return tree
}

// Paths lists the fields that a tree sets. A list is one field.
func Paths(tree map[string]any) []Path {
	var paths []Path
	for _, key := range slices.Sorted(maps.Keys(tree)) {
		switch value := tree[key].(type) {
		case nil:
		case map[string]any:
			for _, below := range Paths(value) {
				paths = append(paths, append(Path{key}, below...))
			}
		default:
			paths = append(paths, Path{key})
		}
	}
	return paths
}

// Union joins lists of paths, sorted and without repeats.
func Union(lists ...[]Path) []Path {
	all := slices.Concat(lists...)
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}

// At gives the value at a path, or nil.
func At(tree map[string]any, path Path) any {
	var value any = tree
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// Compare lists the fields of desired that actual does not match, and those of
// onceSet that desired has dropped and actual still has. An absent value equals
// false and an empty list, as servers leave those out. Objects inside lists are
// compared by the fields that desired gives them.
func Compare(desired, actual map[string]any, onceSet []Path) []Change {
	outline := Outline{}
	for _, path := range onceSet {
		outline.Add(path)
	}
	return Walk(plain{}, Field{desired, actual, outline})
}

// Between lists every field in which two values of Muster's own differ. Unlike Compare, it takes nothing for equal that is not.
func Between(before, after any) (report []events.Difference) {
	was, is := Tree(before), Tree(after)
	leaf := func(tree map[string]any, path Path) any {
		if _, isObject := At(tree, path).(map[string]any); isObject {
			return nil
		}
		return At(tree, path)
	}
	for _, path := range Union(Paths(was), Paths(is)) {
		if old, now := leaf(was, path), leaf(is, path); !reflect.DeepEqual(old, now) {
			report = append(report, Of(path.String(), now, old))
		}
	}
	return report
}

// plain is the rules of Compare.
type plain struct{}

func (plain) Inside(string) Rules { return plain{} }

func (plain) Describe(c Change) (Change, bool) { return c, true }

func (plain) Compare(f Field) Verdict {
	object, _ := f.Actual.(map[string]any)
	switch desired := f.Desired.(type) {
	case nil:
		if len(f.OnceSet) > 0 {
			return ByKey(Keys(nil, f.OnceSet), nil, object, f.OnceSet)
		}
		return Differs(f.OnceSet != nil && !isBlank(f.Actual))
	case map[string]any:
		return ByKey(Keys(desired, f.OnceSet), desired, object, f.OnceSet)
	case []any:
		items, _ := f.Actual.([]any)
		return ByItem(desired, items, nil)
	}
	return Differs((f.Desired != false || f.Actual != nil) && !bytes.Equal(encode(f.Desired), encode(f.Actual)))
}

func isBlank(v any) bool {
	switch v := v.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	}
	return v == nil || v == false
}

// Report puts changes in the form that users see.
func Report(changes []Change) []events.Difference {
	var report []events.Difference
	for _, c := range changes {
		report = append(report, c.Difference())
	}
	return report
}

// Of is one difference.
func Of(path string, desired, actual any) events.Difference {
	return events.Difference{Path: path, Desired: encode(desired), Actual: encode(actual)}
}

// SecretChange says that a secret field differs, without either value.
func SecretChange(path ...string) Change {
	return Change{Path: path, Desired: "(secret)", Actual: "(another secret)"}
}

// Secret is SecretChange in the form that users see.
func Secret(path string) events.Difference { return SecretChange(path).Difference() }

// UnseenChange says that values which the server does not show are not the document's.
func UnseenChange(path ...string) Change {
	return Change{Path: path, Desired: "(the document's)", Actual: "(other values)"}
}

// Unseen is UnseenChange in the form that users see.
func Unseen(path string) events.Difference { return UnseenChange(path).Difference() }

// Missing says that the whole object is gone.
func Missing() events.Difference { return Of("(object)", "present", "missing") }

// IsMissing reports whether d is what Missing gives.
func IsMissing(d events.Difference) bool {
	missing := Missing()
	return d.Path == missing.Path && bytes.Equal(d.Actual, missing.Actual)
}

func encode(v any) json.RawMessage {
	raw, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("diff: encode %T: %v", v, err))
	}
	return raw
}
