// Package stepfunctions runs state machines. It knows the plain part of the
// States Language that Muster uses, and refuses to load anything else.
package stepfunctions

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Definition is a state machine.
type Definition struct {
	Comment        string
	StartAt        string
	TimeoutSeconds int
	States         map[string]*State
}

// State is a Task that calls a function by its ARN, or a Choice, Wait, Pass, Succeed or Fail.
type State struct {
	Type    string
	Comment string
	Next    string
	End     bool

	Resource       string
	TimeoutSeconds int
	Retry          []retrier
	Catch          []catcher
	ResultPath     resultPath
	Result         json.RawMessage

	Choices []choice
	Default string

	Seconds     int
	SecondsPath path

	Error, Cause string
}

type retrier struct {
	ErrorEquals     []string
	IntervalSeconds *int
	MaxAttempts     *int
	BackoffRate     *float64
	MaxDelaySeconds int
	JitterStrategy  string
}

type catcher struct {
	ErrorEquals []string
	Next        string
	ResultPath  resultPath
}

type choice struct {
	Next    string
	Comment string

	And, Or []choice
	Not     *choice

	Variable           path
	IsPresent          *bool
	StringEquals       *string
	BooleanEquals      *bool
	NumericEquals      *float64
	NumericGreaterThan *float64
	NumericLessThan    *float64
}

// Parse reads a definition, and refuses any field or type that it would not run as AWS does.
func Parse(text string) (*Definition, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	var d Definition
	if err := decoder.Decode(&d); err != nil {
		return nil, fmt.Errorf("outside the States Language that the sandbox runs: %w", err)
	}
	reached := map[string]bool{}
	if err := d.visit(d.StartAt, reached); err != nil {
		return nil, err
	}
	for name := range d.States {
		if !reached[name] {
			return nil, fmt.Errorf("state %q cannot be reached", name)
		}
	}
	return &d, nil
}

func (d *Definition) visit(name string, reached map[string]bool) error {
	state := d.States[name]
	if state == nil {
		return fmt.Errorf("there is no state %q", name)
	}
	if reached[name] {
		return nil
	}
	reached[name] = true
	successors, err := state.successors()
	if err != nil {
		return fmt.Errorf("state %q: %w", name, err)
	}
	for _, next := range successors {
		if err := d.visit(next, reached); err != nil {
			return err
		}
	}
	return nil
}

func (s *State) successors() ([]string, error) {
	var next []string
	switch s.Type {
	case "Succeed", "Fail":
		return nil, nil
	case "Choice":
		for _, c := range s.Choices {
			next = append(next, c.Next)
		}
		if s.Default != "" {
			next = append(next, s.Default)
		}
		return next, nil
	case "Task":
		if !strings.HasPrefix(s.Resource, "arn:aws:lambda:") {
			return nil, fmt.Errorf("the resource %s is not a function's ARN", s.Resource)
		}
		for _, c := range s.Catch {
			next = append(next, c.Next)
		}
	case "Wait", "Pass":
	default:
		return nil, fmt.Errorf("the sandbox does not run the type %s", s.Type)
	}
	if s.End == (s.Next != "") {
		return nil, errors.New("needs one of Next and End")
	}
	if !s.End {
		next = append(next, s.Next)
	}
	return next, nil
}

// A path is $ and then field names, as in $.a.b.
type path []string

var plainPath = regexp.MustCompile(`^\$(\.\w+)*$`)

func (p *path) UnmarshalText(text []byte) error {
	if !plainPath.Match(text) {
		return fmt.Errorf("%s is not a plain path", text)
	}
	*p = strings.Split(string(text), ".")[1:]
	return nil
}

func (p path) find(data any) (any, bool) {
	for _, name := range p {
		object, _ := data.(map[string]any)
		var present bool
		if data, present = object[name]; !present {
			return nil, false
		}
	}
	return data, true
}

// A resultPath places a result in the input. null discards the result.
type resultPath struct {
	path    path
	discard bool
}

func (r *resultPath) UnmarshalJSON(data []byte) error {
	if r.discard = string(data) == "null"; r.discard {
		return nil
	}
	return json.Unmarshal(data, &r.path)
}

func (r resultPath) place(input, result []byte) ([]byte, error) {
	if r.discard {
		return input, nil
	}
	if len(r.path) == 0 {
		return result, nil
	}
	fields := map[string]json.RawMessage{}
	if input != nil && (json.Unmarshal(input, &fields) != nil || fields == nil) {
		return nil, &Failure{"States.ResultPathMatchFailure", "the input is not an object"}
	}
	inner, err := resultPath{path: r.path[1:]}.place(fields[r.path[0]], result)
	if err != nil {
		return nil, err
	}
	fields[r.path[0]] = inner
	return json.Marshal(fields)
}

func (c choice) holds(data any) (bool, error) {
	if c.Not != nil {
		holds, err := c.Not.holds(data)
		return !holds, err
	}
	if c.And != nil || c.Or != nil {
		decisive := c.Or != nil
		for _, inner := range append(c.And[:len(c.And):len(c.And)], c.Or...) {
			if holds, err := inner.holds(data); err != nil || holds == decisive {
				return holds, err
			}
		}
		return !decisive, nil
	}
	value, present := c.Variable.find(data)
	number, isNumber := value.(float64)
	switch {
	case c.IsPresent != nil:
		return present == *c.IsPresent, nil
	case !present:
		return false, &Failure{statesRuntime, "invalid path $." + strings.Join(c.Variable, ".")}
	case c.StringEquals != nil:
		return value == *c.StringEquals, nil
	case c.BooleanEquals != nil:
		return value == *c.BooleanEquals, nil
	case c.NumericEquals != nil:
		return value == *c.NumericEquals, nil
	case c.NumericGreaterThan != nil:
		return isNumber && number > *c.NumericGreaterThan, nil
	case c.NumericLessThan != nil:
		return isNumber && number < *c.NumericLessThan, nil
	default:
		return false, &Failure{statesRuntime, "a choice has no comparison"}
	}
}
