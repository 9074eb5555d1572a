package eventbridge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/iam"
)

// A pattern is a list of tests that must all pass.
type pattern []func(fields map[string]any) bool

// A matcher tests one value of a field, which may be absent.
type matcher func(value any, present bool) bool

func (p pattern) matches(fields map[string]any) bool {
	return !slices.ContainsFunc(p, func(test func(map[string]any) bool) bool { return !test(fields) })
}

// Matcher compiles a pattern for decoded JSON.
func Matcher(text string) (func(fields map[string]any) bool, error) {
	p, err := parsePattern(text)
	return p.matches, err
}

func parsePattern(text string) (pattern, error) {
	var fields map[string]any
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return nil, fmt.Errorf("an event pattern must be a JSON object: %w", err)
	}
	return compile(fields)
}

func compile(fields map[string]any) (pattern, error) {
	var p pattern
	for name, wanted := range fields {
		match, err := compileField(wanted)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		p = append(p, func(event map[string]any) bool {
			value, present := event[name]
			if list, ok := value.([]any); ok {
				return slices.ContainsFunc(list, func(item any) bool { return match(item, true) })
			}
			return match(value, present)
		})
	}
	return p, nil
}

func compileField(wanted any) (matcher, error) {
	if nested, ok := wanted.(map[string]any); ok {
		p, err := compile(nested)
		return func(value any, _ bool) bool {
			object, _ := value.(map[string]any)
			return p.matches(object)
		}, err
	}
	choices, ok := wanted.([]any)
	if !ok || len(choices) == 0 {
		return nil, fmt.Errorf("must be an object or a list with an item")
	}
	matchers := make([]matcher, len(choices))
	for i, choice := range choices {
		var err error
		if matchers[i], err = compileChoice(choice); err != nil {
			return nil, err
		}
	}
	return func(value any, present bool) bool {
		return slices.ContainsFunc(matchers, func(m matcher) bool { return m(value, present) })
	}, nil
}

var textOperators = map[string]func(text, operand string) bool{
	"prefix": strings.HasPrefix, "suffix": strings.HasSuffix, "equals-ignore-case": strings.EqualFold,
	"wildcard": func(text, operand string) bool { return iam.Like(operand, text) },
}

func compileChoice(choice any) (matcher, error) {
	switch choice := choice.(type) {
	case []any:
		return compileField(choice)
	case map[string]any:
		for operator, operand := range choice {
			return compileOperator(operator, operand)
		}
		return nil, fmt.Errorf("an operator is missing")
	default:
		return func(value any, present bool) bool { return present && value == choice }, nil
	}
}

func compileOperator(operator string, operand any) (matcher, error) {
	text, isText := operand.(string)
	switch compare := textOperators[operator]; {
	case compare != nil && isText:
		return func(value any, _ bool) bool {
			s, ok := value.(string)
			return ok && compare(s, text)
		}, nil
	case operator == "exists":
		return func(_ any, present bool) bool { return operand == present }, nil
	case operator == "anything-but":
		excluded, err := compileChoice(operand)
		return func(value any, present bool) bool { return present && !excluded(value, true) }, err
	default:
		return nil, fmt.Errorf("the sandbox does not match by %s", operator)
	}
}
