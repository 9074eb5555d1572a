package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func (o output) isShort() {
	o.t.Helper()
	if len(o.stderr) > 20<<10 {
		o.t.Errorf("%d KB of errors, which start: %.300s", len(o.stderr)>>10, o.stderr)
	}
}

func TestALongListOfErrorsIsCutAndCounted(t *testing.T) {
	sh := offline(t)
	const user = "kind: rancher.User\n"
	for _, c := range []struct{ documents, says string }{
		{strings.Repeat(user+"name: a\nreadOnly: true\n---\n", 10_000), "and 9949 more problems"},
		{numbered(user+"name: a%d\nreadOnly: true\ntypo: %d\n---\n", 300), "and 250 more problems"},
		{user + "name: a\nreadOnly: true\n" + numbered("typo%d: %d\n", 300), "and 250 more problems"},
		{"[" + strings.Repeat("1,", 50_000) + "1]", "and at least 9950 more problems"},
		{numbered(user+"name: a%d\nreadOnly: true\ndependsOn: rancher.User/a%d\n---\n", 3000) + user + "name: a3000\nreadOnly: true\ndependsOn: rancher.User/a0\n",
			"(2991 more) -> rancher.User/a0"},
		{`{"kind": "rancher.User", "name": "a", "readOnly": true, "spec": {"labels": {"` + strings.Repeat("k", 100_000) + `": []}}}`, "spec.labels.kkk"},
	} {
		sh.with(c.documents, 1, "validate").says(c.says).isShort()
	}

	folder := t.TempDir()
	for i := range 300 {
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".yaml")), []byte("kind: nothing\nname: a\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sh.run(1, "validate", "-f", folder).says("and 250 more problems").isShort()
}

func TestManyMissingDependenciesAreCutAndCounted(t *testing.T) {
	documents := numbered("kind: rancher.User\nname: a%d\nreadOnly: true\ndependsOn: rancher.User/b%d\n---\n", 400)
	newShell(t).with(documents, 1, "apply").says("rancher.User/a0 depends on", "and 350 more problems").isShort()
}

func TestAYAMLListThatIsTooLongIsToldItsLimitAndTheRemedy(t *testing.T) {
	sh := offline(t)
	const document = "{kind: rancher.User, name: a%d, readOnly: true, spec: {username: user-%d}}\n"
	sh.with(numbered("- "+document, 4000), 1, "validate").says("256 KB", "---", "JSON")
	sh.with(numbered("---\n"+document, 4000), 0, "validate").says("4000 documents")
}
