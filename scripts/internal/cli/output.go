package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// format is the value of -o.
type format string

const (
	asText     format = "text"
	asJSON     format = "json"
	asYAML     format = "yaml"
	asMarkdown format = "markdown"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "FORMAT" }

func (f *format) Set(text string) error {
	*f = format(strings.ToLower(text))
	if !slices.Contains([]format{asText, asJSON, asYAML, asMarkdown}, *f) {
		return errors.New("use text, json or yaml, or for a plan markdown")
	}
	return nil
}

// print writes a command's result: value for -o json or yaml, else by forPeople.
func (a *app) print(value any, forPeople func()) error {
	switch a.format {
	case asJSON:
		text, err := encodeJSON(value)
		if err == nil {
			_, err = a.out.Write(text)
		}
		return err
	case asYAML:
		return writeYAML(a.out, value)
	}
	forPeople()
	return nil
}

// orEmpty makes a list print as [] and never as null.
func orEmpty[S ~[]E, E any](list S) S {
	if list == nil {
		return S{}
	}
	return list
}

func encodeJSON(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encode the result: %w", err)
	}
	return escapeObeyed(text.String()), nil
}

// escapeObeyed is for JSON and YAML whose such characters all stand in double quotes.
func escapeObeyed(text string) []byte {
	var escaped bytes.Buffer
	for _, r := range text {
		if r != '\n' && obeyed(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}

// writeYAML goes through JSON, to keep the names and order of -o json.
func writeYAML(w io.Writer, value any) error {
	text, err := encodeJSON(value)
	if err != nil {
		return err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	useBlockStyle(&root)
	var block strings.Builder
	encoder := yaml.NewEncoder(&block)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(&root), encoder.Close()); err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	_, err = w.Write(escapeObeyed(block.String()))
	return err
}

func useBlockStyle(n *yaml.Node) {
	// Other tools read these as true, false or a merge, and blocks lose leading white space.
	ambiguous := slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "<<"}, strings.ToLower(n.Value))
	needsEscapes := strings.ContainsFunc(strings.ReplaceAll(n.Value, "\n", ""), obeyed)
	// A reference reads best on one line.
	isReference := n.Kind == yaml.MappingNode && len(n.Content) > 0 && (n.Content[0].Value == "fromResource" || n.Content[0].Value == "fromSecret")
	if !ambiguous && !needsEscapes && !isReference && strings.TrimLeft(n.Value, " \n") == n.Value {
		n.Style = 0
	}
	for _, child := range n.Content {
		useBlockStyle(child)
	}
}

// flatten lists the values inside JSON as rows of dotted path and value.
func flatten(indent string, raw json.RawMessage) [][]string {
	var rows [][]string
	var walk func(path string, raw json.RawMessage)
	walk = func(path string, raw json.RawMessage) {
		var members map[string]json.RawMessage
		var text string
		switch {
		case json.Unmarshal(raw, &members) == nil:
			for _, key := range slices.Sorted(maps.Keys(members)) {
				walk(strings.TrimPrefix(path+"."+key, "."), members[key])
			}
		case json.Unmarshal(raw, &text) != nil:
			rows = append(rows, []string{indent + path, string(raw)})
		case strings.Contains(strings.TrimSpace(text), "\n"):
			first, _, _ := strings.Cut(text, "\n")
			rows = append(rows, []string{indent + path, fmt.Sprintf("%s ... (%d bytes)", first, len(text))})
		case text != "":
			rows = append(rows, []string{indent + path, text})
		}
	}
	if len(raw) > 0 {
		walk("", raw)
	}
	return rows
}
