package property

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"

	"github.com/muster/muster/shared/resource"
)

var flagWords = map[string]Flag{
	"required": Required, "fixed": Fixed, "kept": Kept, "local": Local, "derived": Derived, "asked": Asked | Action | Later | Kept,
	"action": Action, "later": Action | Later, "output": Output, "reported": Reported, "readable": Readable, "sensitive": Sensitive,
	"metadata": Metadata, "together": Together, "choice": Choice, "set": Unordered, "exact": Exact, "inline": Inline,
	"text": Text, "yaml": YAML, "base64": Base64, "pairs": Pairs,
}

var shapeWords = map[string]resource.Shape{
	"string": resource.String, "int": resource.Integer, "number": resource.Number, "bool": resource.Boolean,
	"json": resource.JSON, "secret": resource.SecretText, "object": resource.Object,
}

// Load reads the table NAME.txt. A line is
//
//	NAME [NAME...]: TYPE [FLAG...] [# description]
//
// with the fields of an object indented below it. @BLOCK, as a line or a type,
// stands for the properties in blocks/BLOCK.txt.
func Load(files fs.FS, name string) (Table, error) {
	text, err := fs.ReadFile(files, name+".txt")
	if err != nil {
		return nil, err
	}
	p := parser{files: files, lines: strings.Split(strings.TrimSpace(string(text)), "\n")}
	table, err := p.table("")
	if err != nil {
		return nil, fmt.Errorf("%s.txt:%d: %w", name, p.read, err)
	}
	return table, nil
}

type parser struct {
	files fs.FS
	lines []string
	read  int
}

func (r *parser) table(indent string) (Table, error) {
	var table Table
	for r.read < len(r.lines) && strings.HasPrefix(r.lines[r.read], indent) {
		line := strings.TrimRight(r.lines[r.read][len(indent):], "\r")
		r.read++
		more, err := r.line(line, indent)
		if err != nil {
			return nil, err
		}
		for _, p := range more {
			if table.Get(p.Name) != nil {
				return nil, fmt.Errorf("%s is listed twice", p.Name)
			}
			table = append(table, p)
		}
	}
	return table, nil
}

func (r *parser) line(line, indent string) (Table, error) {
	if block, ok := strings.CutPrefix(line, "@"); ok {
		return Load(r.files, "blocks/"+block)
	}
	line, doc, _ := strings.Cut(line, " # ")
	names, rest, _ := strings.Cut(line, ": ")
	words := strings.Fields(rest)
	if len(words) == 0 || strings.HasPrefix(line, " ") {
		return nil, errors.New("expected NAME: TYPE, indented only below an object")
	}
	shared, err := r.shape(words[0], indent)
	if err != nil {
		return nil, err
	}
	var table Table
	for name := range strings.FieldsSeq(names) {
		p := *shared
		p.Name, p.Doc, p.API = name, doc, []string{name}
		for _, word := range words[1:] {
			if err := p.mark(word); err != nil {
				return nil, err
			}
		}
		table = append(table, &p)
	}
	return table, nil
}

func (r *parser) shape(word, indent string) (p *Property, err error) {
	p = &Property{Shape: shapeWords[word]}
	switch outer, inner, _ := strings.Cut(strings.TrimSuffix(word, "]"), "["); {
	case outer == "list" || outer == "map":
		p.Shape = resource.Shape(outer)
		p.Elem, err = r.shape(inner, indent)
	case strings.HasPrefix(word, "@"):
		p.Shape = resource.Object
		p.Fields, err = Load(r.files, "blocks/"+word[1:])
	case p.Shape == resource.Object:
		p.Fields, err = r.table(indent + "  ")
	case p.Shape == "":
		err = fmt.Errorf("unknown type %q", word)
	}
	return p, err
}

func (p *Property) mark(word string) error {
	switch word, value, _ := strings.Cut(word, "="); word {
	case "api":
		p.API = strings.Split(value, ".")
	case "also":
		p.Aliases = strings.Split(value, "|")
	case "default":
		if p.Default = value; p.Shape != resource.String {
			return json.Unmarshal([]byte(value), &p.Default)
		}
	case "hyphens":
		p.API = []string{hyphenate(p.Name)}
	case "enum":
		p.Enum = strings.Split(value, "|")
	case "keyed":
		p.Shape, p.Key = resource.Map, value
	case "gone":
		p.Gone = value
	default:
		flag, known := flagWords[word]
		if !known {
			return fmt.Errorf("unknown flag %q", word)
		}
		p.Flags |= flag
		if p.Elem != nil {
			p.Elem.Flags |= flag & (Readable | Base64 | Exact)
		}
	}
	return nil
}

func hyphenate(name string) string {
	var text strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			text.WriteByte('-')
		}
		text.WriteRune(unicode.ToLower(r))
	}
	return text.String()
}
