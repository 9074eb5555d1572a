package resource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/events"
)

// Reader checks and normalises documents. What it refuses, it reports as Problems.
type Reader struct {
	Kinds Kinds
	// Prefix names the deployment: documents read secrets under Prefix/inputs/.
	Prefix string
	// Stdin is what ReadPaths reads for "-".
	Stdin io.Reader
	// FileRoots are folders that documents may read, besides their own repository or folder.
	FileRoots []string
	// Stringified says that booleans and numbers arrive as text, as from CloudFormation.
	Stringified bool

	inTemplate bool
}

// envelope is a document without its spec, as it is written.
type envelope struct {
	Kind        string    `json:"kind" required:"true" doc:"What sort of resource this is."`
	Name        string    `json:"name" required:"true" doc:"With the kind, the resource's address: kind/name."`
	Connection  string    `json:"connection" doc:"Which Argo CD, Rancher, or AWS account and region. Default: default."`
	OnDelete    OnDelete  `json:"onDelete" enum:"destroy,retain" doc:"Unset, the object is destroyed only if nothing else goes with it."`
	OnDrift     OnDrift   `json:"onDrift" enum:"report,repair,ignore" doc:"What a sweep does about a difference. Default: report."`
	DependsOn   []Address `json:"dependsOn" doc:"Addresses that must be Ready first."`
	Import      string    `json:"import" doc:"The remote id of an existing object to adopt."`
	AlreadySent bool      `json:"alreadySent" doc:"With import: the object holds the spec's secrets and chart values, so they are sent only once they change."`
	ReadOnly    bool      `json:"readOnly" doc:"Makes a look-up: spec selects, and nothing is written."`
	Allow       []string  `json:"allow" doc:"Consequences that hold no change to this resource."`
	MovedFrom   Address   `json:"movedFrom" doc:"The resource's former address. Its object, members and history come along."`
	ShareWith   []string  `json:"shareWith" doc:"The other teams, sets and stacks that may refer to this resource and its secret outputs."`
	Spec        any       `json:"spec" doc:"The kind's own properties."`
}

// Envelope describes the fields that all documents share.
var Envelope = sync.OnceValue(func() *Type {
	t := TypeOf[envelope]()
	allow, _ := t.Field("allow")
	allow.Type.Elem.Enum = events.Consequences()
	return t
})

// ParseAllow gives the canonical names of consequences, sorted and each once.
func ParseAllow(written []string) ([]string, error) {
	var names []string
	for _, text := range written {
		i := slices.IndexFunc(events.Consequences(), func(name string) bool { return fold(name) == fold(strings.TrimSpace(text)) })
		if i < 0 {
			return nil, fmt.Errorf("unknown consequence %q%s", shown(text), Suggest(text, events.Consequences()))
		}
		names = append(names, events.Consequences()[i])
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// ReadJSON reads the one document of an event or of CloudFormation. Top-level
// properties named in besides, such as requestId, are passed over.
func (r Reader) ReadJSON(raw []byte, besides ...string) (Document, error) {
	root, err := onlyJSON(raw)
	if err != nil {
		return Document{}, ProblemsOf(err).at("", false)
	}
	doc, problems := r.document(root, nil, besides)
	return doc, problems.at("", false).Err()
}

func (r Reader) document(root *node, file func(string) ([]byte, error), besides []string) (Document, Problems) {
	if root.form != objectForm {
		return Document{}, Problems{{Line: root.line, Cause: "a document must be an object with kind, name and spec, not " + root.describe()}}
	}
	w := &walker{file: file, written: true, stringified: r.Stringified}
	doc, kind := r.readEnvelope(w, root, besides)
	if kind.Name == "" {
		return Document{}, w.problems
	}

	spec := root.member("spec")
	if spec == nil || spec.form == nullForm {
		spec = &node{form: objectForm, line: root.line}
	}
	w.partial = doc.ReadOnly || doc.Import != "" || len(w.problems) > 0
	w.secret = func(n *node, path string) any { return w.readSecret(InputPrefix(r.Prefix), n, path) }
	w.reference = func(t *Type, n *node, path string) any {
		if path == "spec" {
			return w.refuse(n, path, "cannot be a reference as a whole; its properties can")
		}
		if kind.Name == Template {
			return w.refuse(n, path, "cannot be a reference; in a template, only values in its resources can")
		}
		return r.readReference(w, t, n, path)
	}
	w.inTemplate, w.embedded = r.inTemplate, func(n *node, path string) any { return r.readEmbedded(w, n, path) }
	value := w.value(cmp.Or(kind.Spec, &Type{Shape: Object}), spec, "spec")
	if len(w.problems) > 0 {
		slices.SortStableFunc(w.problems, func(a, b Problem) int { return a.Line - b.Line })
		return Document{}, w.problems
	}
	var err error
	if doc.Spec, err = json.Marshal(value); err == nil {
		if r.inTemplate && len(doc.Patterns()) > 0 {
			kind.Check = nil // each member is checked once it has its values
		}
		err = check(kind, doc)
	}
	problems := ProblemsOf(err)
	for i, p := range problems {
		problems[i].Line = root.lineOf(p.Field)
	}
	if len(problems) > 0 {
		return Document{}, problems
	}
	return doc, nil
}

// readEnvelope reads all but the spec. The Kind is zero if it is not known.
func (r Reader) readEnvelope(w *walker, root *node, besides []string) (Document, Kind) {
	outer := &node{form: objectForm, line: root.line}
	for _, child := range root.children {
		switch name := fold(child.key); {
		case name == "$schema" || slices.ContainsFunc(besides, func(b string) bool { return fold(b) == name }):
			continue
		case name == "spec":
			child = &node{line: child.line, key: child.key}
		case (name == "dependson" || name == "allow" || name == "sharewith") && child.isScalar():
			child = &node{form: listForm, line: child.line, key: child.key, children: []*node{child}}
		}
		outer.children = append(outer.children, child)
	}
	if kind, known := r.Kinds.Kind(root.textOf("kind")); known {
		w.spec = kind.Spec
	}
	var doc Document
	if err := recode(w.object(Envelope(), outer, ""), &doc); err != nil {
		w.refuse(root, "", "%v", err)
	}
	doc.Name, doc.Import = strings.TrimSpace(doc.Name), strings.TrimSpace(doc.Import)
	doc.Connection = cmp.Or(strings.TrimSpace(doc.Connection), DefaultConnection)
	doc.OnDrift = cmp.Or(doc.OnDrift, Report)

	refuse := func(field string, err error) {
		if err != nil && !slices.ContainsFunc(w.problems, func(p Problem) bool { return p.Field == field }) {
			w.refuse(cmp.Or(root.member(field), root), field, "%v", err)
		}
	}
	kind, err := r.FindKind(doc.Kind)
	if doc.Kind != "" || len(w.problems) == 0 {
		refuse("kind", err)
	}
	doc.Kind = kind.Name
	if doc.Name != "" || len(w.problems) == 0 {
		refuse("name", CheckName(doc.Name))
	}
	refuse("connection", CheckName(doc.Connection))
	if doc.ReadOnly && doc.OnDelete == Destroy {
		refuse("onDelete", errors.New("a readOnly document never destroys anything; remove one of the two"))
	}
	for i, written := range doc.DependsOn {
		doc.DependsOn[i], err = r.ParseAddress(string(written))
		refuse("dependsOn", err)
	}
	doc.Allow, err = ParseAllow(doc.Allow)
	refuse("allow", err)
	doc.ShareWith, err = parseShareWith(doc.ShareWith)
	refuse("shareWith", err)
	if doc.MovedFrom != "" && kind.Name != "" {
		doc.MovedFrom, err = r.formerAddress(doc)
		refuse("movedFrom", err)
	}
	slices.Sort(doc.DependsOn)
	if doc.DependsOn = slices.Compact(doc.DependsOn); len(doc.DependsOn) == 0 {
		doc.DependsOn = nil
	}
	return doc, kind
}

func (r Reader) formerAddress(doc Document) (Address, error) {
	former, err := r.ParseAddress(string(doc.MovedFrom))
	switch {
	case err != nil:
		return "", err
	case former.Kind() != doc.Kind:
		return "", fmt.Errorf("%s is of another kind; a move changes only the name", former)
	case former == doc.Address():
		return "", errors.New("is the document's own address; give the one that it had before")
	}
	return former, nil
}

// check applies the rules that need the whole normalised document.
func check(kind Kind, doc Document) error {
	dependencies := doc.Dependencies()
	switch {
	case len(doc.Spec)+len(doc.Import) > MaxDocumentBytes:
		return tooLarge(0)
	case depthOf(doc.Spec) >= MaxDepth:
		return (&budget{}).spend(0, MaxDepth+1, 0)
	case len(dependencies) > MaxDependencies:
		return Problem{Field: "dependsOn", Cause: fmt.Sprintf("a document may depend on at most %d others, references included; this one has %d", MaxDependencies, len(dependencies))}
	case slices.Contains(dependencies, doc.Address()):
		return cycleProblem([]Address{doc.Address(), doc.Address()})
	case kind.Check != nil && len(doc.References()) == 0:
		return kind.Check(doc)
	}
	return nil
}

// depthOf counts levels again, since fromFile may have added some.
func depthOf(spec json.RawMessage) int {
	deepest, depth, inText := 0, 0, false
	for i := 0; i < len(spec); i++ {
		switch c := spec[i]; {
		case c == '\\':
			i++
		case c == '"':
			inText = !inText
		case inText:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}

// Decode reads one YAML or JSON value of type t, by the rules of documents,
// and stores it in what into points to.
func Decode(t *Type, text []byte, into any) error {
	return decodeOne(t, bytes.NewReader(text), nil, into)
}

func decodeOne(t *Type, text io.Reader, file func(string) ([]byte, error), into any) error {
	root, err := only(parse(text, false))
	if err != nil {
		return ProblemsOf(err)
	}
	w := plainWalker(file)
	value := w.value(t, root, "")
	if len(w.problems) > 0 {
		return w.problems
	}
	return recode(value, into)
}

func decodeAll(t *Type, text io.Reader, file func(string) ([]byte, error), into any) error {
	w := plainWalker(file)
	var values []any
	for n, err := range parse(text, true) {
		if err != nil {
			return ProblemsOf(err)
		}
		if values = append(values, w.value(t, n, "")); len(values) > mostValues {
			return Problem{Line: n.line, Cause: fmt.Sprintf("a file may hold %d at most; split it", mostValues)}
		}
	}
	if len(values) == 0 {
		return Problem{Cause: "the document is empty"}
	}
	if len(w.problems) > 0 {
		return w.problems
	}
	return recode(values, into)
}

// mostValues is for files that are not documents.
const mostValues = 2000

func plainWalker(file func(string) ([]byte, error)) *walker {
	w := &walker{file: file}
	w.secret = func(n *node, path string) any { return w.readSecret("", n, path) }
	return w
}

func recode(value, into any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}
