package resource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on input.
const (
	MaxDocumentBytes = 200 << 10
	MaxDepth         = 32
	MaxDocuments     = 10_000
	MaxDependencies  = 40
	// MaxInputBytes bounds all the documents of one command.
	MaxInputBytes = 32 << 20
)

type form int

const (
	nullForm form = iota
	textForm
	literalForm // a number, true or false, spelled as JSON spells it
	listForm
	objectForm
)

// node is a value as it was written, before a type gives it a meaning. Keeping
// the text of scalars is what lets 007 and 1.10 stay as they are.
type node struct {
	form     form
	line     int
	key      string // when it is a member of an object
	text     string
	children []*node
	// bare and bareKey mark YAML without quotes or a tag, whose type is open.
	bare, bareKey bool
}

func (n *node) isScalar() bool { return n.form == textForm || n.form == literalForm }

// member finds a key of an object, whatever its case and underscores.
func (n *node) member(name string) *node {
	if n.form != objectForm {
		return nil
	}
	name = fold(name)
	for _, child := range n.children {
		if len(child.key) >= len(name) && fold(child.key) == name {
			return child
		}
	}
	return nil
}

// budget stops a document from growing past the limits while it is being built.
type budget struct{ spent int }

func (b *budget) spend(line, depth, size int) error {
	b.spent += size + 2
	switch {
	case depth > MaxDepth:
		return Problem{Line: line, Cause: fmt.Sprintf("the document is nested more than %d levels deep", MaxDepth)}
	case b.spent > MaxDocumentBytes:
		return tooLarge(line)
	}
	return nil
}

func tooLarge(line int) Problem {
	return Problem{Line: line, Cause: fmt.Sprintf("the document is larger than %d KB, with aliases and files expanded", MaxDocumentBytes>>10)}
}

var (
	errNotText = Problem{Cause: "this is not UTF-8 text; save it as UTF-8"}
	errTooMuch = Problem{Cause: fmt.Sprintf("one command takes at most %d documents and %d MB; split them into sets", MaxDocuments, MaxInputBytes>>20)}
)

// decoded reads UTF-8, or UTF-16 with a byte order mark, and drops the mark.
func decoded(raw io.Reader) io.Reader {
	return transform.NewReader(raw, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
}

// Text decodes a whole file that is a value, such as a certificate or a token.
func Text(raw []byte) ([]byte, error) {
	text, err := io.ReadAll(decoded(bytes.NewReader(raw)))
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, errNotText
	}
	return text, nil
}

// source feeds a parser only so much for each document. A parser builds a whole
// value before its size can be seen, and this keeps memory small for any file.
type source struct {
	io.LimitedReader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.LimitedReader.Read(p)
	if !errors.Is(err, io.EOF) && s.err == nil {
		s.err = err
	}
	return n, err
}

// failure says why the parser was not given the rest of its text, if it was not.
func (s *source) failure(line int) error {
	switch {
	case errors.Is(s.err, encoding.ErrInvalidUTF8):
		return errNotText
	case s.err != nil:
		return plainCause(s.err)
	case s.N == 0:
		return tooLarge(line)
	}
	return nil
}

// parse yields the values in a text, and ends at the first error. The items of
// a top-level list are yielded one by one if spread is set.
func parse(raw io.Reader, spread bool) iter.Seq2[*node, error] {
	first := &source{LimitedReader: io.LimitedReader{R: decoded(raw), N: maxYAMLSource}}
	head, err := io.ReadAll(first)
	text := io.MultiReader(bytes.NewReader(head), first.R)
	switch {
	case err != nil:
		return func(yield func(*node, error) bool) { yield(nil, first.failure(0)) }
	case startsAsJSON(head):
		return parseJSON(text, spread)
	}
	return parseYAML(text, head, spread)
}

// startsAsJSON tells JSON apart because YAML is not quite its superset: it has
// no surrogate pairs and no values that simply follow each other.
func startsAsJSON(head []byte) bool {
	if head = bytes.TrimSpace(head); len(head) == 0 || head[0] != '{' && head[0] != '[' {
		return false
	}
	for decoder := json.NewDecoder(bytes.NewReader(head)); ; {
		if err := decoder.Decode(&json.RawMessage{}); err != nil {
			return err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
}

// only returns the single value of a text.
func only(values iter.Seq2[*node, error]) (*node, error) {
	var first *node
	for n, err := range values {
		if err != nil {
			return nil, err
		}
		if first != nil {
			return nil, Problem{Line: n.line, Cause: "only one document is expected here"}
		}
		first = n
	}
	if first == nil {
		return nil, Problem{Cause: "the document is empty"}
	}
	return first, nil
}

func (n *node) describe() string {
	switch n.form {
	case nullForm:
		return "null"
	case listForm:
		return "a list"
	case objectForm:
		return "an object"
	}
	return "a single value"
}

func (n *node) textOf(name string) string {
	if member := n.member(name); member != nil && member.isScalar() {
		return strings.TrimSpace(member.text)
	}
	return ""
}

// lineOf finds the line of a field, or of the nearest value that holds it.
func (n *node) lineOf(field string) int {
	for part := range strings.FieldsFuncSeq(field, func(r rune) bool { return r == '.' || r == '[' }) {
		n = cmp.Or(n.member(part), n)
	}
	return n.line
}
