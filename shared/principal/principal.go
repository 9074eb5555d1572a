// Package principal matches callers against the ARN patterns of teams and approvers.
package principal

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Of gives the IAM role or user behind a caller's ARN. A session's name is the caller's own choice, so it is dropped.
func Of(caller string) string {
	parts := strings.SplitN(caller, ":", 6)
	if len(parts) < 6 || parts[2] != "sts" || !strings.HasPrefix(parts[5], "assumed-role/") {
		return caller
	}
	return fmt.Sprintf("arn:%s:iam::%s:role/%s", parts[1], parts[4], strings.Split(parts[5], "/")[1])
}

// Matches reports whether a caller's role or user fits one of the patterns, in which * is any text.
func Matches(patterns []string, caller string) bool {
	// IAM's names are unique whatever their case.
	name := strings.ToLower(withoutPath(Of(caller)))
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(withoutPath(pattern)), name) // Check lets only * through
		return matched
	})
}

// Overlap reports whether some caller could match both lists of patterns.
func Overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(one string) bool {
		return slices.ContainsFunc(b, func(other string) bool { return intersect(one, other) })
	})
}

func intersect(a, b string) bool {
	parts := func(pattern string) []string {
		return strings.FieldsFunc(strings.ToLower(withoutPath(pattern)), func(r rune) bool { return r == ':' || r == '/' })
	}
	return slices.EqualFunc(parts(a), parts(b), func(x, y string) bool {
		if !strings.Contains(x, "*") {
			x, y = y, x
		}
		if !strings.Contains(y, "*") {
			matched, _ := path.Match(x, y) // Check lets only * through
			return matched
		}
		// Where both have a star, only their beginnings and ends can rule a name out.
		xs, ys := strings.Split(x, "*"), strings.Split(y, "*")
		xEnd, yEnd := xs[len(xs)-1], ys[len(ys)-1]
		return (strings.HasPrefix(xs[0], ys[0]) || strings.HasPrefix(ys[0], xs[0])) && (strings.HasSuffix(xEnd, yEnd) || strings.HasSuffix(yEnd, xEnd))
	})
}

// withoutPath is needed because STS leaves the path out of an assumed role's ARN.
func withoutPath(arn string) string {
	first, last := strings.IndexByte(arn, '/'), strings.LastIndexByte(arn, '/')
	if first < 0 {
		return arn
	}
	return arn[:first] + arn[last:]
}

var pattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^arn:[a-z*-]+:iam::(\d{12}|\*):(role|user)/([\w+=,.@*-]+/)*[\w+=,.@*-]+$`)
})

// Check refuses patterns that could match nobody, or far more than they seem to.
func Check(patterns []string) error {
	for _, p := range patterns {
		switch {
		case !pattern().MatchString(p):
			return fmt.Errorf("%q is not the ARN of an IAM role or user, such as arn:aws:iam::111122223333:role/checkout-*", p)
		case withoutPath(p) != p && strings.Trim(path.Base(p), "*") == "":
			return fmt.Errorf("%q would match everyone, as AWS does not tell a caller's path; match by name", p)
		}
	}
	return nil
}
