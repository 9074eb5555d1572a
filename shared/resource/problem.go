package resource

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// mostShown keeps the report on wrong documents short enough to read, and to fit in an event.
	mostShown = 50
	// maxProblems is where reading stops, as a wrong file can have millions.
	maxProblems = MaxDocuments

	// A field's path and a cause may repeat the document's own text.
	longestField = 200
	longestCause = 1000
)

// Problem is one thing wrong with a document. It never holds a secret's value.
type Problem struct {
	File string
	Line int
	// Field is a path from the top of the document, such as spec.subnetIds[0].
	Field string
	Cause string
}

func (p Problem) Error() string {
	var parts []string
	switch {
	case p.File != "" && p.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", p.File, p.Line))
	case p.File != "":
		parts = append(parts, p.File)
	case p.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", p.Line))
	}
	if p.Field != "" {
		parts = append(parts, abridged(p.Field, longestField))
	}
	return strings.Join(append(parts, abridged(p.Cause, longestCause)), ": ")
}

// abridged drops the middle of a long text, as a path ends in its field and a cause in its remedy.
func abridged(text string, longest int) string {
	if len(text) <= longest {
		return text
	}
	kept := (longest - len("...")) / 2
	return strings.ToValidUTF8(text[:kept]+"..."+text[len(text)-kept:], "")
}

// Problems is everything found wrong, in the order of reading.
type Problems []Problem

// Error gives the first problems, a line each, and counts the rest.
func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps[:min(len(ps), mostShown)] {
		lines = append(lines, p.Error())
	}
	switch more := len(ps) - mostShown; {
	case len(ps) >= maxProblems:
		lines = append(lines, fmt.Sprintf("and at least %d more problems", more))
	case more == 1:
		lines = append(lines, "and 1 more problem")
	case more > 1:
		lines = append(lines, fmt.Sprintf("and %d more problems", more))
	}
	return strings.Join(lines, "\n")
}

// Unwrap lets errors.As find the first Problem.
func (ps Problems) Unwrap() []error {
	errs := make([]error, len(ps))
	for i, p := range ps {
		errs[i] = p
	}
	return errs
}

// Err is nil when there are no problems, which a nil Problems in an error is not.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

// ProblemsOf lists what err reports. Any other error becomes one Problem.
func ProblemsOf(err error) Problems {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all Problems
		for _, each := range joined.Unwrap() {
			all = append(all, ProblemsOf(each)...)
		}
		return all
	}
	if ps, ok := errors.AsType[Problems](err); ok {
		return ps
	}
	if p, ok := errors.AsType[Problem](err); ok {
		return Problems{p}
	}
	return Problems{{Cause: err.Error()}}
}

// fold is the form in which names are compared: hsm_type, HsmType and hsmType are one.
func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(name, "_", ""))
}

// Suggest ends a message about an unknown name with the nearest of the known ones.
func Suggest(name string, known []string) string {
	name = fold(shown(name))
	nearest, least := "", 0
	for _, candidate := range known {
		distance := 2 * levenshtein.ComputeDistance(name, fold(candidate))
		if len(name) > 2 && strings.Contains(fold(candidate), name) {
			distance = min(distance, 5)
		}
		if nearest == "" || distance < least {
			nearest, least = candidate, distance
		}
	}
	switch {
	case nearest == "":
		return ""
	case least <= max(5, len(name)):
		return fmt.Sprintf("; did you mean %s?", nearest)
	case len(known) <= 10:
		return "; the known ones are " + strings.Join(known, ", ")
	}
	return "; the nearest known one is " + nearest
}

// shown cuts a mistyped name where it stops looking like one. YAML reads
// {password:hunter2} as a single key, which a message must not repeat.
func shown(name string) string {
	const longest = 64
	for i, r := range name {
		if i >= longest || r <= ' ' || r == ':' || r == '=' || r == 0x7f {
			return name[:i] + "..."
		}
	}
	return name
}

// at says where problems were found. Lines mean nothing outside a file.
func (ps Problems) at(file string, keepLines bool) Problems {
	for i := range ps {
		ps[i].File = file
		if !keepLines {
			ps[i].Line = 0
		}
	}
	return ps
}
