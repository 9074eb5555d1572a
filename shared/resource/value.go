package resource

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// walker reads nodes by their types into values that encode as normalised
// JSON. A nil value is one to leave out.
type walker struct {
	// Each of these reads one of the special objects. Nil refuses it.
	reference func(t *Type, n *node, path string) any
	secret    func(n *node, path string) any
	file      func(name string) ([]byte, error)

	// embedded reads a document inside a template. Within one, inTemplate lets fromCluster stand for a value.
	embedded   func(n *node, path string) any
	inTemplate bool
	// spec is the type of a document's spec, to tell a property at the wrong depth.
	spec *Type

	// written is true of a document as it is sent, and false of a stored one or an output.
	written, stringified bool

	partial  bool // required properties may be missing
	included int  // bytes read from files
	problems Problems
}

func (w *walker) refuse(n *node, path, format string, args ...any) any {
	if len(w.problems) < maxProblems {
		w.problems = append(w.problems, Problem{Line: n.line, Field: abridged(path, longestField), Cause: abridged(fmt.Sprintf(format, args...), longestCause)})
	}
	return nil
}

func (w *walker) value(t *Type, n *node, path string) any {
	switch {
	case len(w.problems) >= maxProblems:
		return nil
	case w.written && n.form == textForm && n.text == Placeholder:
		return w.refuse(n, path, "is %s, which stands for a value that Muster did not print; put the value back, or get it with: muster export --show-hidden", Placeholder)
	case n.member("fromResource") != nil && w.reference != nil:
		return w.reference(t, n, path)
	case w.inTemplate && n.member(FromCluster) != nil:
		return w.fromCluster(t, n, path)
	case t.Shape == SecretText && n.member("fromSecret") != nil && w.secret != nil:
		return w.secret(n, path)
	case t.Shape == SecretText:
		return w.refuse(n, path, "is a secret field, and takes no literal value or file; store the value with `muster secret set NAME` and write {fromSecret: NAME}")
	case n.member("fromResource") != nil:
		return w.refuse(n, path, "cannot be a reference; only values in a document's spec can")
	case n.member("fromSecret") != nil:
		return w.refuse(n, path, "is not a secret field, so it cannot take fromSecret: its value would be stored and shown")
	case n.member("fromFile") != nil:
		return w.include(t, n, path)
	}
	switch t.Shape {
	case Object:
		return w.object(t, n, path)
	case Map:
		return w.entries(t.Elem, n, path)
	case List:
		if t.OneOrMore && (n.isScalar() || t.StoredBare && n.form == nullForm && n.text == "") {
			if n.form == nullForm {
				n = &node{form: textForm, line: n.line} // as a lone text always was
			}
			n = &node{form: listForm, line: n.line, children: []*node{n}}
		}
		items := w.items(t.Elem, n, path)
		if lone, _ := items.([]any); t.StoredBare && len(lone) == 1 {
			return lone[0]
		}
		return items
	case Embedded:
		return w.embedded(n, path)
	case JSON:
		return w.freeForm(t, n, path)
	}
	return w.scalar(t, n, path)
}

func (w *walker) object(t *Type, n *node, path string) any {
	if n.form == listForm && len(n.children) == 1 && n.children[0].form == objectForm {
		return w.value(t, n.children[0], path)
	}
	if n.form != objectForm {
		return w.refuse(n, path, "must be one object, not %s", n.describe())
	}
	object := make(map[string]any, len(n.children))
	given := make(map[string]*node, len(n.children))
	misspelt := false
	for _, child := range n.children {
		field, known := t.Field(child.key)
		switch {
		case len(w.problems) >= maxProblems:
			return nil
		case !known:
			misspelt = true
			w.refuse(child, join(path, shown(child.key)), "unknown property%s", w.suggest(t, child.key, path))
			continue
		case given[field.Name] != nil && path == "" && field.Name == "kind":
			w.refuse(child, field.Name, "is given twice; keep one, or put a line of --- between two documents")
			continue
		case given[field.Name] != nil:
			w.refuse(child, join(path, field.Name), "is given twice; keep one")
			continue
		}
		given[field.Name] = child
		if child.form == nullForm {
			if field.Selector {
				w.refuse(child, join(path, field.Name), "has no value, which is ambiguous: it could mean nothing or everything; give a value, or remove the line for everything")
			}
			if field.Switch && child.text == "" {
				w.refuse(child, join(path, field.Name), "has no value, which could mean on or off; write {} for its defaults, or remove the line")
			}
			continue
		}
		if value := w.value(field.Type, child, join(path, field.Name)); value != nil {
			object[field.Name] = value
		}
	}
	for _, field := range t.Fields {
		child := given[field.Name]
		if field.Required && !w.partial && !misspelt && (child == nil || child.form == nullForm) {
			w.refuse(n, join(path, field.Name), "is required")
		}
	}
	return object
}

// suggest ends the message about a property that t lacks.
func (w *walker) suggest(t *Type, name, path string) string {
	if w.spec != nil {
		if _, known := w.spec.Field(name); known && path == "" {
			return "; it belongs under spec"
		}
		if _, known := Envelope().Field(name); known && path == "spec" {
			return "; it belongs beside spec, not under it"
		}
	}
	return Suggest(name, t.FieldNames())
}

func (w *walker) entries(elem *Type, n *node, path string) any {
	if n.form != objectForm {
		return w.refuse(n, path, "must be a map of keys to values, not %s", n.describe())
	}
	entries := make(map[string]any, len(n.children))
	given := make(map[string]bool, len(n.children))
	for _, child := range n.children {
		key, at := child.key, join(path, child.key)
		if child.form == nullForm {
			at = join(path, shown(key))
		}
		if elem.Shape == JSON && child.bareKey {
			key = cmp.Or(string(helmLiteral(key)), key)
		}
		if given[key] {
			w.refuse(child, at, "is given twice; keep one")
		} else if value := w.value(elem, child, at); value != nil {
			entries[key] = value
		}
		given[key] = true
	}
	return entries
}

func (w *walker) items(elem *Type, n *node, path string) any {
	if n.form != listForm {
		return w.refuse(n, path, "must be a list such as [a, b], not %s", n.describe())
	}
	items := make([]any, 0, len(n.children))
	for i, child := range n.children {
		at := fmt.Sprintf("%s[%d]", path, i)
		if child.form == nullForm && elem.Shape != JSON {
			w.refuse(child, at, "has no value; remove the item or put its text in quotes")
		} else if value := w.value(elem, child, at); value != nil {
			items = append(items, value)
		}
	}
	return items
}

func (w *walker) scalar(t *Type, n *node, path string) any {
	if t.Shape == String && len(t.Enum) == 0 && (n.isScalar() || n.form == nullForm && n.text == "") {
		return n.text
	}
	switch {
	case n.member(FromCluster) != nil:
		return w.refuse(n, path, "cannot take fromCluster, which is for the resources of a %s", Template)
	case n.isPlaceholder():
		return w.refuse(n, path, "starts with {, so it reads as an object; put it in quotes")
	case !n.isScalar():
		return w.refuse(n, path, "must be %s, not %s", wanted(t), n.describe())
	}
	if value := readScalar(t, strings.TrimSpace(n.text)); value != nil {
		return value
	}
	return w.refuse(n, path, "must be %s, not %q", wanted(t), shown(strings.TrimSpace(n.text)))
}

func readScalar(t *Type, text string) any {
	switch t.Shape {
	case String:
		for _, allowed := range t.Enum {
			if strings.EqualFold(allowed, text) {
				return allowed
			}
		}
	case Boolean:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true
		case "false", "no", "off":
			return false
		}
	case Integer, Number:
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole
		}
		number, err := strconv.ParseFloat(text, 64)
		switch {
		case err != nil || math.IsInf(number, 0) || math.IsNaN(number):
		case number == math.Trunc(number) && math.Abs(number) < 1<<53:
			return int64(number)
		case t.Shape == Number:
			return number
		}
	}
	return nil
}

func (t *Type) isScalar() bool {
	return t.Shape == String || t.Shape == Integer || t.Shape == Number || t.Shape == Boolean
}

func wanted(t *Type) string {
	switch t.Shape {
	case Integer:
		return "a whole number"
	case Number:
		return "a number"
	case Boolean:
		return "true or false"
	case List:
		return "a list"
	case Object, Map:
		return "an object"
	}
	if len(t.Enum) > 0 {
		return "one of " + strings.Join(t.Enum, ", ")
	}
	return "text"
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
