package resource

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxYAMLSource leaves some room for comments and indentation.
const maxYAMLSource = 256 << 10

// maxYAMLValues leaves room for blank documents, which take time to parse too.
const maxYAMLValues = 4 * MaxDocuments

// errLongYAML speaks of both cases, as the parser does not say what it was reading.
var errLongYAML = Problem{Cause: fmt.Sprintf("this YAML runs on for more than %d KB; if it is a list of documents, put a line of --- between them instead, "+
	"or write the list as JSON; no single document may be larger than %d KB", maxYAMLSource>>10, MaxDocumentBytes>>10)}

// parseYAML takes the head of the text too, for hints about what is wrong there.
func parseYAML(text io.Reader, head []byte, spread bool) iter.Seq2[*node, error] {
	return func(yield func(*node, error) bool) {
		limited := &source{LimitedReader: io.LimitedReader{R: text}}
		decoder := yaml.NewDecoder(limited)
		for seen := 0; ; {
			limited.N = maxYAMLSource
			var document yaml.Node
			err := decoder.Decode(&document)
			switch failure := limited.failure(document.Line); {
			case spread && limited.err == nil && limited.N == 0:
				yield(nil, errLongYAML)
				return
			case failure != nil:
				yield(nil, failure)
				return
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, malformedYAML(err, head))
				return
			}
			values := document.Content
			if spread && values[0].Kind == yaml.SequenceNode {
				values = values[0].Content
			}
			if seen += max(len(values), 1); seen > maxYAMLValues {
				yield(nil, errTooMuch)
				return
			}
			for _, value := range values {
				n, err := fromYAML(value, "", 1, &budget{})
				if err == nil && n.form == nullForm {
					continue
				}
				if !yield(n, err) || err != nil {
					return
				}
			}
		}
	}
}

func malformedYAML(err error, text []byte) Problem {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	var line int
	if rest, ok := strings.CutPrefix(cause, "line "); ok {
		var number string
		number, cause, _ = strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
	}
	near := linesUpTo(text, max(line, 1))
	switch {
	case strings.Contains(cause, "unknown anchor"):
		// The parser's message quotes the text, which may be a password.
		cause = "a value starts with * but names no anchor; put it in quotes"
	case strings.Contains(near, "\x00"):
		return errNotText
	case strings.Contains(near, "\ufeff"):
		cause += "; there is a byte order mark here, as in files joined with cat; give -f each file instead"
	case strings.Contains(near, "```"):
		cause = "remove the ``` lines of a Markdown code block"
	case strings.Contains(near, "\u00a0"):
		cause += "; there is a non-breaking space on this line or just above, as in text copied from a web page"
	case strings.Contains(near, " //") || bytes.HasPrefix(text, []byte("//")) || strings.Contains("\n"+near, "\n//"):
		cause += "; comments start with #, not //"
	case strings.Contains(cause, "cannot start any token"):
		cause += "; indent with spaces, not tabs, and quote a value that starts with @, % or `"
	case strings.Contains(cause, "max depth"):
		cause = "it is nested more than " + strconv.Itoa(MaxDepth) + " levels deep"
	}
	return Problem{Line: line, Cause: "this is not valid YAML or JSON: " + cause}
}

// linesUpTo gives a line and the two above it, where the parser's trouble often starts.
func linesUpTo(text []byte, last int) string {
	var near strings.Builder
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number > last {
			break
		}
		if number >= last-2 {
			near.Write(line[:min(len(line), 1000)])
		}
	}
	return near.String()
}

func fromYAML(y *yaml.Node, key string, depth int, b *budget) (*node, error) {
	n := &node{line: y.Line, key: key}
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	if y.Style&yaml.TaggedStyle != 0 && (!strings.HasPrefix(y.Tag, "!!") || y.Tag == "!!binary") {
		return nil, Problem{Line: y.Line, Cause: "YAML tags such as !Ref have no meaning here; put a value that starts with ! in quotes"}
	}
	if y.Kind == yaml.ScalarNode {
		n.form, n.text = scalarForm(y)
		n.bare = y.Style == 0
		return n, b.spend(n.line, 0, len(key)+len(n.text))
	}
	if err := b.spend(n.line, depth, len(key)); err != nil {
		return nil, err
	}
	if y.Kind == yaml.MappingNode {
		n.form = objectForm
		return n, n.addMembers(y.Content, depth+1, b)
	}
	n.form = listForm
	for _, item := range y.Content {
		child, err := fromYAML(item, "", depth+1, b)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func scalarForm(y *yaml.Node) (form, string) {
	switch tag := y.ShortTag(); {
	case tag == "!!null":
		return nullForm, y.Value
	case tag == "!!bool", (tag == "!!int" || tag == "!!float") && json.Valid([]byte(y.Value)):
		return literalForm, y.Value
	}
	return textForm, y.Value
}

func (n *node) addMembers(pairs []*yaml.Node, depth int, b *budget) error {
	var merged []*node
	for i := 0; i < len(pairs); i += 2 {
		key := pairs[i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return Problem{Line: key.Line, Cause: "a key must be text; is a {{ template }} still to be filled in?"}
		}
		child, err := fromYAML(pairs[i+1], key.Value, depth, b)
		if err != nil {
			return err
		}
		child.line, child.bareKey = pairs[i].Line, key.Style == 0
		switch {
		case key.Tag != "!!merge":
			n.children = append(n.children, child)
		case child.form == listForm:
			merged = append(merged, child.children...)
		default:
			merged = append(merged, child)
		}
	}
	return n.merge(merged)
}

// merge adds the members of the << sources that n does not have itself.
func (n *node) merge(sources []*node) error {
	if len(sources) == 0 {
		return nil
	}
	taken := map[string]bool{}
	for _, child := range n.children {
		taken[child.key] = true
	}
	for _, source := range sources {
		if source.form != objectForm {
			return Problem{Line: source.line, Cause: "<< takes an object or a list of objects"}
		}
		for _, child := range source.children {
			if !taken[child.key] {
				taken[child.key] = true
				n.children = append(n.children, child)
			}
		}
	}
	return nil
}
