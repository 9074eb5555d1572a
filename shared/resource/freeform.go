package resource

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// freeForm reads a value that no schema types, such as a chart's values.
func (w *walker) freeForm(t *Type, n *node, path string) any {
	switch n.form {
	case objectForm:
		return w.entries(t, n, path)
	case listForm:
		return w.items(t, n, path)
	case nullForm:
		return json.RawMessage("null")
	case literalForm:
		if literal := []byte(strings.ToLower(n.text)); json.Valid(literal) {
			return json.RawMessage(literal)
		}
	}
	if w.stringified && isLiteral(n.text) {
		return w.refuse(n, path, "may have lost its type, as CloudFormation sends every boolean and number as text; "+
			"write the whole block as one string of YAML or JSON, with | or Fn::ToJsonString, which keeps each type")
	}
	if n.bare {
		if literal := helmLiteral(n.text); literal != nil {
			return literal
		}
	}
	return n.text
}

// mayBeLiteral spares most words a parser.
var mayBeLiteral = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|[-+.0-9][-+.\w]*)$`)

// helmLiteral gives the boolean or number that Helm and Kubernetes make of an
// unquoted word, or nil. They read YAML 1.1, in which no is false and 0644 is 420.
func helmLiteral(word string) json.RawMessage {
	if !mayBeLiteral.MatchString(word) {
		return nil
	}
	if literal, err := yaml.YAMLToJSON([]byte(word)); err == nil && isLiteral(string(literal)) {
		return literal
	}
	return nil
}

var jsonLiteral = regexp.MustCompile(`^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$`)

// isLiteral reports whether text spells a boolean or a number of JSON.
func isLiteral(text string) bool { return jsonLiteral.MatchString(text) }

// KeepTypes rewrites a decoded spec for a template: each free-form block that
// CloudFormation would change becomes JSON text. One with a reference cannot.
func KeepTypes(t *Type, value any) any {
	if t == nil || t.Shape != JSON {
		return mapChildren(t, value, func(t *Type, _ string, child any) any { return KeepTypes(t, child) })
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if _, isText := value.(string); isText || !holdsLiteral(value) || encoder.Encode(value) != nil || strings.Contains(text.String(), `"fromResource":`) {
		return value
	}
	return strings.TrimSpace(text.String())
}

func holdsLiteral(value any) (found bool) {
	switch value := value.(type) {
	case string:
		return isLiteral(value)
	case bool, float64, json.Number:
		return true
	}
	mapChildren(nil, value, func(_ *Type, _ string, child any) any {
		found = found || holdsLiteral(child)
		return child
	})
	return found
}
