package main

import (
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/events/samples"
	"github.com/muster/muster/events/schema"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/resource"
)

func TestTheCommittedSchemaIsCurrent(t *testing.T) {
	if string(generate(catalog.Kinds())) != schema.Document {
		t.Error("a kind has changed; run: go generate ./events/schema")
	}
}

func TestAnEditorAndMusterAgree(t *testing.T) {
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(schema.Document))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("document.json", parsed); err != nil {
		t.Fatal(err)
	}
	editor := compiler.MustCompile("document.json")
	expect := func(valid bool, text []byte) {
		t.Helper()
		var editorErr error
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); editorErr == nil; {
			var value any
			if decoder.Decode(&value) != nil {
				break
			}
			docs, isList := value.([]any)
			if !isList {
				docs = []any{value}
			}
			for i := 0; i < len(docs) && editorErr == nil; i++ {
				editorErr = editor.Validate(docs[i])
			}
		}
		_, musterErr := resource.Reader{Kinds: catalog.Kinds()}.ReadText("sample", text)
		if (editorErr == nil) != valid || (musterErr == nil) != valid {
			t.Errorf("%s\nshould be valid: %t\nschema: %v\nmuster: %v", text, valid, editorErr, musterErr)
		}
	}

	names, _ := fs.Glob(samples.Files, "documents/*")
	for _, name := range names {
		text, _ := samples.Files.ReadFile(name)
		expect(true, text)
	}
	for _, kind := range catalog.Kinds().Names() {
		expect(false, []byte("{kind: "+kind+", name: a, import: x, spec: {noSuchProperty: 1}}"))
	}
	for _, wrong := range []string{
		`{kind: argocd.Clutser, name: a}`,
		`{kind: rancher.Project, name: a}`,
		`{kind: rancher.Project, name: a/b, spec: {clusterId: c}}`,
		`{kind: rancher.Project, name: a, onDrift: fix, spec: {clusterId: c}}`,
		`{kind: rancher.Project, name: a, spec: {clusterId: {fromResource: rancher.Cluster/b}}}`,
		`{kind: rancher.Project, name: a, spec: {clusterId: {fromSecret: muster/inputs/a}}}`,
		`{kind: cloudhsm.Cluster, name: a, import: c, spec: {hsmCount: two}}`,
		`{kind: argocd.Cluster, name: a, spec: {server: "https://a", config: {bearerToken: literal}}}`,
	} {
		expect(false, []byte(wrong))
	}
}
