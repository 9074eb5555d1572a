package resource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// located is a document and where it was read.
type located struct {
	Document
	file string
	line int
}

// batch gathers the documents of one command.
type batch struct {
	reader   Reader
	docs     []located
	problems Problems
	// written and expanded count bytes: as in the files, and with aliases and fromFile expanded.
	written, expanded int
	full              bool // a limit was passed, so nothing more is read

	// visited and included hold real paths: of what was read, and of what fromFile named.
	visited, included map[string]bool
	// declaring holds the files in which something has a known kind.
	declaring map[string]bool
}

func newBatch(r Reader) *batch {
	return &batch{reader: r, visited: map[string]bool{}, included: map[string]bool{}, declaring: map[string]bool{}}
}

// ReadText reads the YAML or JSON documents of a text, which may not use
// fromFile. Problems carry name as their file.
func (r Reader) ReadText(name string, text []byte) ([]Document, error) {
	b := newBatch(r)
	b.add(name, bytes.NewReader(text), nil)
	return b.finish()
}

// ReadPaths reads files, the .yaml, .yml and .json files in and below folders,
// and standard input for "-". It refuses an address given twice, and a cycle.
func (r Reader) ReadPaths(paths ...string) ([]Document, error) {
	b := newBatch(r)
	for _, path := range paths {
		given := filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
			given = path
		}
		b.visit(path, given, true)
	}
	// A file that fromFile brings in is a value, though it may lie among the documents.
	values := map[string]bool{}
	for _, p := range b.problems {
		if _, judged := values[p.File]; !judged {
			values[p.File] = b.included[realPath(p.File)] && !b.declaring[p.File] && !slices.Contains(paths, p.File)
		}
	}
	b.problems = slices.DeleteFunc(b.problems, func(p Problem) bool { return values[p.File] && !b.full })
	return b.finish()
}

// visit reads a path that was named, or that lies in the folder given.
func (b *batch) visit(path, given string, named bool) {
	identity := realPath(path)
	if b.full || b.visited[identity] {
		return
	}
	info, err := os.Stat(path)
	found := path != "-" && err == nil
	isFolder := found && info.IsDir()
	if !named && !isFolder && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
		return
	}
	b.visited[identity] = true
	if err := b.reader.checkLink(path, given, named); found && err != nil {
		b.problems = append(b.problems, Problem{File: path, Cause: err.Error()})
		return
	}
	if isFolder {
		b.visitFolder(path, given)
		return
	}
	if b.full = found && info.Size() > MaxInputBytes; b.full {
		b.problems = append(b.problems, Problems{errTooMuch}.at(path, false)...)
		return
	}
	name, text, err := b.reader.open(path)
	if err != nil {
		b.problems = append(b.problems, Problem{File: name, Cause: err.Error()})
		return
	}
	defer text.Close()
	b.add(name, text, func(name string) ([]byte, error) {
		b.included[realPath(beside(path, name))] = true
		return b.reader.fenceOf(filepath.Dir(path), given).readValue(beside(path, name))
	})
}

func (b *batch) visitFolder(path, given string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		b.problems = append(b.problems, Problem{File: path, Cause: plainCause(err).Error()})
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			b.visit(filepath.Join(path, entry.Name()), given, false)
		}
	}
}

// DecodeFile is Decode for a file, or for standard input as "-". It expands fromFile.
func (r Reader) DecodeFile(t *Type, path string, into any) error {
	return r.decodeFile(decodeOne, t, path, into)
}

// DecodeList is DecodeFile for a file of several values, as documents or as a list. Into points to a slice.
func (r Reader) DecodeList(t *Type, path string, into any) error {
	return r.decodeFile(decodeAll, t, path, into)
}

func (r Reader) decodeFile(decode func(*Type, io.Reader, func(string) ([]byte, error), any) error, t *Type, path string, into any) error {
	name, text, err := r.open(path)
	if err == nil {
		defer text.Close()
		bound := r.fenceOf(filepath.Dir(path), filepath.Dir(path))
		err = decode(t, text, func(name string) ([]byte, error) { return bound.readValue(beside(path, name)) }, into)
	}
	return ProblemsOf(err).at(name, true).Err()
}

func (r Reader) open(path string) (name string, text io.ReadCloser, err error) {
	if path == "-" {
		return "stdin", io.NopCloser(cmp.Or[io.Reader](r.Stdin, os.Stdin)), nil
	}
	text, err = os.Open(path)
	return path, text, plainCause(err)
}

// beside finds what fromFile names, relative to the document's own file.
func beside(document, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(document), name)
}

// plainCause drops the operation and path that a Problem already gives.
func plainCause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// realPath is the same for every way of naming one file.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	// A file that is not there still lies in a real folder.
	if folder := filepath.Dir(path); folder != path {
		return filepath.Join(realPath(folder), filepath.Base(path))
	}
	return path
}

func (b *batch) add(name string, text io.Reader, file func(string) ([]byte, error)) {
	before := len(b.problems)
	for root, err := range parse(metered{text, b}, true) {
		if err != nil {
			b.problems = append(b.problems, ProblemsOf(err).at(name, true)...)
			return
		}
		if _, known := b.reader.Kinds.Kind(root.textOf("kind")); known {
			b.declaring[name] = true
		}
		doc, problems := b.reader.document(root, file, nil)
		if b.problems = append(b.problems, problems.at(name, true)...); len(problems) == 0 {
			b.docs = append(b.docs, located{doc, name, root.line})
		}
		b.expanded += len(doc.Spec)
		if len(b.docs) > MaxDocuments || b.expanded > MaxInputBytes {
			b.full = true
			b.problems = append(b.problems, Problem{File: name, Line: root.line, Cause: errTooMuch.Cause})
			return
		}
		// Each file has some of its own, since those of a file that fromFile names are dropped.
		if len(b.problems) >= max(maxProblems, before+mostShown) {
			return
		}
	}
}

// metered ends a text with an error, never quietly, once its batch has read too much.
type metered struct {
	io.Reader
	batch *batch
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.batch.written += n; m.batch.written > MaxInputBytes {
		m.batch.full = true
		return 0, errTooMuch
	}
	return n, err
}

func (b *batch) finish() ([]Document, error) {
	docs := make([]Document, 0, len(b.docs))
	first := make(map[Address]located, len(b.docs))
	for _, doc := range b.docs {
		if earlier, twice := first[doc.Address()]; twice {
			b.problems = append(b.problems, Problem{File: doc.file, Line: doc.line, Field: "name",
				Cause: fmt.Sprintf("%s is already declared at %s:%d", doc.Address(), earlier.file, earlier.line)})
			continue
		}
		first[doc.Address()] = doc
		docs = append(docs, doc.Document)
	}
	if _, cycle := order(docs); cycle != nil {
		problem := cycleProblem(cycle)
		problem.File, problem.Line = first[cycle[0]].file, first[cycle[0]].line
		b.problems = append(b.problems, problem)
	}
	if len(b.problems) > 0 {
		return nil, b.problems
	}
	return docs, nil
}
