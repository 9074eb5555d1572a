// Package iam knows who is calling, and what their policies allow.
package iam

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Statement is one statement of an IAM policy.
type Statement struct {
	Sid       string
	Effect    string
	Action    Strings
	Resource  Strings
	Condition map[string]map[string]Strings
}

// Strings is a list that a policy may write as a single value.
type Strings []string

// UnmarshalJSON reads a scalar or a list of strings.
func (s *Strings) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '[':
		return json.Unmarshal(data, (*[]string)(s))
	case '"':
		*s = Strings{""}
		return json.Unmarshal(data, &(*s)[0])
	default:
		*s = Strings{string(data)}
		return nil
	}
}

// Access is what a call needs to be allowed.
type Access struct {
	Action   string
	Resource string
	// Keys are the request's condition keys.
	Keys map[string][]string
}

// Check refuses a statement that Allows would misjudge.
func (s Statement) Check() error {
	if len(s.Action) == 0 || len(s.Resource) == 0 {
		return fmt.Errorf("a statement needs Action and Resource")
	}
	for operator := range s.Condition {
		_, base, _ := splitOperator(operator)
		if _, ok := comparisons[strings.Replace(base, "Not", "", 1)]; !ok && base != "Null" {
			return fmt.Errorf("the sandbox cannot evaluate the condition operator %s", operator)
		}
	}
	return nil
}

// Allows tells whether some statement allows the access and none denies it.
func Allows(policy []Statement, a Access) bool {
	allowed := false
	for _, s := range policy {
		if !s.covers(a) {
			continue
		}
		if s.Effect != "Allow" {
			return false
		}
		allowed = true
	}
	return allowed
}

func (s Statement) covers(a Access) bool {
	if !slices.ContainsFunc(s.Action, func(p string) bool { return Like(p, a.Action) }) ||
		!slices.ContainsFunc(s.Resource, func(p string) bool { return Like(p, a.Resource) }) {
		return false
	}
	for operator, tests := range s.Condition {
		for key, wanted := range tests {
			if !holds(operator, wanted, a.Keys[key]) {
				return false
			}
		}
	}
	return true
}

func equal(a, b string) bool { return a == b }

var comparisons = map[string]func(pattern, value string) bool{
	"StringEquals": equal, "Bool": equal, "StringLike": Like, "ArnLike": Like, "ArnEquals": Like,
}

func splitOperator(operator string) (set, base string, ifExists bool) {
	set, base, found := strings.Cut(operator, ":")
	if !found {
		set, base = "", operator
	}
	base, ifExists = strings.CutSuffix(base, "IfExists")
	return set, base, ifExists
}

func holds(operator string, wanted, values []string) bool {
	set, base, ifExists := splitOperator(operator)
	if base == "Null" {
		return slices.Contains(wanted, "true") == (len(values) == 0)
	}
	negated := strings.Contains(base, "Not")
	if len(values) == 0 {
		return ifExists || set == "ForAllValues" || negated && set == ""
	}
	compare := comparisons[strings.Replace(base, "Not", "", 1)]
	passes := func(value string) bool {
		return slices.ContainsFunc(wanted, func(p string) bool { return compare(p, value) }) != negated
	}
	if set == "ForAllValues" {
		return !slices.ContainsFunc(values, func(value string) bool { return !passes(value) })
	}
	return slices.ContainsFunc(values, passes)
}

// Like matches text against a pattern in which * is any text and ? any one byte.
func Like(pattern, text string) bool {
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p++
			t++
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
