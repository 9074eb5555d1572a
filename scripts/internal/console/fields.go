package console

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/resource"
)

// field is one line of a spec or of outputs, with the lines under it. An item of a list has no Key.
type field struct {
	Key, Text string
	Below     []field
	// Refers is the resource whose output Text names.
	Refers resource.Address
	// IsSibling says that it is another of the same template, and so has no page.
	IsSibling, Hidden bool
	// Lines counts those of a text that has several, such as a certificate.
	Lines int
}

func decode(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // there may be none
	return value
}

func fieldsOf(raw json.RawMessage, dependencies []resource.Address) []field {
	return fieldOf("", decode(raw), dependencies).Below
}

func fieldOf(key string, value any, dependencies []resource.Address) field {
	f := field{Key: key}
	switch value := value.(type) {
	case map[string]any:
		from, _ := value["fromResource"].(string)
		if output, _ := value["output"].(string); from != "" && len(value) == 2 {
			return field{Key: key, Refers: resource.Address(from), Text: output, IsSibling: !slices.Contains(dependencies, resource.Address(from))}
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if value[name] != nil {
				f.Below = append(f.Below, fieldOf(name, value[name], dependencies))
			}
		}
	case []any:
		for _, item := range value {
			f.Below = append(f.Below, fieldOf("", item, dependencies))
		}
	case string:
		f.Text, f.Hidden, f.Lines = value, value == resource.Placeholder, strings.Count(strings.TrimSpace(value), "\n")+1
	}
	if f.Text == "" && len(f.Below) == 0 {
		f.Text = encode(value)
	}
	return f
}

// valueOf gives one side of a difference, and nothing for one that is absent.
func valueOf(raw json.RawMessage) string {
	if value := decode(raw); value != nil {
		return encode(value)
	}
	return ""
}

// encode leaves escaping to the page, which would otherwise show it twice.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSpace(text.String())
}
