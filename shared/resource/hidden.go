package resource

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Placeholder is printed for a hidden value. A document that holds it is refused,
// so that what was printed cannot be applied as if it were whole.
const Placeholder = "(hidden)"

// Hidden is a value that is never printed.
type Hidden struct {
	// Path leads to it, as in spec.rkeConfig.chartValues.
	Path  string
	Value json.RawMessage
}

// Hide gives a document as it may be printed, and what it took out. It alone
// decides what is hidden: every output passes it, or HideAt.
func Hide(kinds Kinds, doc Document) (Document, []Hidden) {
	kind, _ := kinds.Kind(doc.Kind)
	var h hider
	doc.Spec = h.raw(kind.Spec, "spec", doc.Spec)
	return doc, h.found
}

// HideAt is Hide for the value at a dotted path within a spec, as a difference has it.
func HideAt(kind Kind, path string, value json.RawMessage) json.RawMessage {
	t, text := kind.Spec, ""
	_ = json.Unmarshal(value, &text) // only text can be a variable's value
	for rest := path; rest != "" && t != nil; {
		if t.Hidden {
			break
		}
		if t.MayHoldCredentials && IsCredential(rest, text) {
			t = &Type{Hidden: true}
			break
		}
		var key string
		key, rest, _ = strings.Cut(rest, ".")
		t = t.child(key)
	}
	return new(hider).raw(t, path, value)
}

type hider struct{ found []Hidden }

func (h *hider) raw(t *Type, path string, raw json.RawMessage) json.RawMessage {
	value := h.value(t, path, decodeExactly(raw))
	if len(h.found) == 0 {
		return raw
	}
	raw, _ = json.Marshal(value) // it was decoded from JSON
	return raw
}

func (h *hider) value(t *Type, path string, value any) any {
	text, _ := value.(string)
	object, isObject := value.(map[string]any)
	switch {
	case value == nil, value == "", isObject && len(object) == 0, object["fromResource"] != nil, object["fromSecret"] != nil:
		return value
	case t != nil && t.Hidden, len(PasswordsIn(text)) > 0:
		raw, _ := json.Marshal(value) // it was decoded from JSON
		h.found = append(h.found, Hidden{path, raw})
		return Placeholder
	}
	before := ""
	return mapChildren(t, value, func(inner *Type, key string, child any) any {
		text, _ := child.(string)
		if t != nil && t.MayHoldCredentials && (isObject && IsCredential(key, text) || !isObject && IsCredentialArgument(before, text)) {
			inner = &Type{Hidden: true}
		}
		before = text
		return h.value(inner, join(path, key), child)
	})
}

// child gives the type of a member or an item, or nil if that is not known.
func (t *Type) child(key string) *Type {
	if field, known := t.Field(key); known {
		return field.Type
	}
	if t == nil {
		return nil
	}
	return t.Elem
}

// mapChildren copies a decoded object or list, changing each child in order.
func mapChildren(t *Type, value any, change func(t *Type, key string, child any) any) any {
	switch value := value.(type) {
	case map[string]any:
		changed, t := make(map[string]any, len(value)), t.of(value)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			changed[key] = change(t.child(key), key, value[key])
		}
		return changed
	case []any:
		changed := make([]any, len(value))
		for i, item := range value {
			changed[i] = change(t.child(strconv.Itoa(i)), strconv.Itoa(i), item)
		}
		return changed
	}
	return value
}

// Texts lists the ways in which a message could give the value away: whole, and
// by each text, line and password in it.
func (h Hidden) Texts() []string {
	var value any
	_ = json.Unmarshal(h.Value, &value) // Hide encoded it
	var texts []string
	var visit func(*Type, string, any) any
	visit = func(_ *Type, _ string, value any) any {
		if text, isText := value.(string); isText {
			texts = append(append(texts, text), PasswordsIn(text)...)
			for line := range strings.Lines(text) {
				// A server that parses the YAML quotes a value without its key.
				_, after, _ := strings.Cut(strings.Replace(line, "=", ": ", 1), ": ")
				texts = append(texts, strings.TrimSpace(line), strings.Trim(after, " \r\n\"'{}[],"))
			}
		}
		return mapChildren(nil, value, visit)
	}
	if _, isText := visit(nil, "", value).(string); !isText {
		texts = append(texts, string(h.Value))
	}
	return texts
}

// HidePaths is Hide for a caller that only names what was taken out.
func HidePaths(kinds Kinds, doc Document) (shown Document, paths []string) {
	shown, hidden := Hide(kinds, doc)
	for _, h := range hidden {
		paths = append(paths, h.Path)
	}
	return shown, paths
}
