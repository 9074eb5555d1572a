package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// tree is a decoded JSON object. Its numbers are json.Numbers.
type tree = map[string]any

// sensitive is a text that the old tool marks as secret.
type sensitive string

func decode(raw []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(raw[decoder.InputOffset():])) > 0 {
		return errors.New("text follows the value")
	}
	return nil
}

func keysOf[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// fold is the same for Terraform's spelling of a name and Pulumi's.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// get finds an attribute under either tool's spelling, a block also under Pulumi's plural.
func get(attributes tree, name string) any {
	if value, found := attributes[name]; found {
		return value
	}
	name = fold(name)
	for key, value := range attributes {
		if strings.TrimSuffix(fold(key), "s") == strings.TrimSuffix(name, "s") {
			return value
		}
	}
	return nil
}

// without copies attributes but for some, however they are spelt.
func without(attributes tree, names ...string) tree {
	rest := tree{}
	for key, value := range attributes {
		if !hasFolded(names, key) {
			rest[key] = value
		}
	}
	return rest
}

func hasFolded(names []string, name string) bool {
	name = strings.ReplaceAll(name, "_", "")
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func textOf(value any) string {
	if marked, is := value.(sensitive); is {
		return string(marked)
	}
	text, _ := value.(string)
	return text
}

func textAt(attributes tree, name string) string { return textOf(get(attributes, name)) }

// blockOf gives nil for a block that is absent. Terraform holds one as a list of one, and an empty one as [null].
func blockOf(value any) tree {
	items, isList := value.([]any)
	switch {
	case isList && len(items) > 0 && items[0] == nil:
		return tree{}
	case isList && len(items) > 0:
		value = items[0]
	}
	block, _ := value.(tree)
	return block
}

// mapChildren changes the members of an object or a list in place.
func mapChildren(value any, change func(key string, child any) any) any {
	switch value := value.(type) {
	case tree:
		for key, child := range value {
			value[key] = change(key, child)
		}
	case []any:
		for i, child := range value {
			value[i] = change("", child)
		}
	}
	return value
}

// mark makes every text in a value sensitive.
func mark(value any) any {
	if text, isText := value.(string); isText {
		return sensitive(text)
	}
	return mapChildren(value, func(_ string, child any) any { return mark(child) })
}

// isZero is true of what a provider stores for an attribute that nobody set.
func isZero(value any) bool {
	switch value := value.(type) {
	case tree:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == sensitive("") || value == false || value == json.Number("0")
}

// holdsNothing is isZero for a value and all that is in it.
func holdsNothing(value any) bool {
	nothing := true
	switch value.(type) {
	case tree, []any:
		mapChildren(value, func(_ string, child any) any {
			nothing = nothing && holdsNothing(child)
			return child
		})
		return nothing
	}
	return isZero(value)
}

// camelCased gives a block that no type describes the form that its API has.
func camelCased(value any) tree {
	object := tree{}
	for key, child := range blockOf(value) {
		words := strings.Split(key, "_")
		for i, word := range words {
			if i > 0 && word != "" {
				words[i] = strings.ToUpper(word[:1]) + word[1:]
			}
		}
		if blockOf(child) != nil {
			child = camelCased(child)
		}
		if !isZero(child) {
			object[strings.Join(words, "")] = child
		}
	}
	return object
}
