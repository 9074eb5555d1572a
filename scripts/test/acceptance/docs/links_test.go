// Package docs_test checks the manual itself.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../../.."

var (
	code        = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func prose(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return code.ReplaceAllString(string(text), "")
}

// anchorsOf makes them as GitHub does.
func anchorsOf(text string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhereAndTheREADMEToEveryPage(t *testing.T) {
	top, _ := filepath.Glob(root + "/*.md")
	pages, _ := filepath.Glob(root + "/docs/*.md")
	for _, page := range slices.Concat(top, pages) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.Contains(anchorsOf(prose(t, target)), match[2]) {
				t.Errorf("%s: nothing is at %s", filepath.Base(page), match[0][1:])
			}
		}
	}
	for _, page := range pages {
		if !strings.Contains(prose(t, root+"/README.md"), "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not list %s", filepath.Base(page))
		}
	}
}
