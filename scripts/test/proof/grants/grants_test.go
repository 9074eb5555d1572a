// Package grants_test runs after every other test, and judges the roles by what those used.
package grants_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
)

// platformActions are granted by the stack itself, and not by a function's table.
var platformActions = map[string]string{
	"logs:*": "Lambda and Step Functions write the logs with the role.",
	"xray:*": "The X-Ray daemon sends the segments with the role.",
}

func TestEveryGrantedActionIsUsedOrExplained(t *testing.T) {
	folder := os.Getenv(sandboxtest.EnvUses)
	if folder == "" {
		t.Skipf("make test sets %s, to gather what the other tests use", sandboxtest.EnvUses)
	}
	settled := usesIn(t, folder)
	for _, p := range all.Packages() {
		for _, function := range p.Functions {
			for _, grant := range function.Grants {
				for _, action := range grant.Actions {
					use := function.Name + " " + action
					settled[use] = settled[use] || grant.Unexercised != ""
				}
			}
		}
	}
	w := sandboxtest.New(t, sandboxtest.NoSchedules)
	for _, role := range w.Stack().Roles {
		var unused []string
		for _, statement := range role.Statements() {
			for _, action := range statement.Action {
				if statement.Effect == "Allow" && !settled[w.UseOf(role.ARN(), action)] && !isPlatformAction(action) {
					unused = append(unused, action)
				}
			}
		}
		if slices.Sort(unused); len(unused) > 0 {
			t.Errorf("no scenario has %s: drop the grant, test it, or give Grant.Unexercised", w.UseOf(role.ARN(), "use "+strings.Join(slices.Compact(unused), ", ")))
		}
	}
}

func isPlatformAction(action string) bool {
	for pattern := range platformActions {
		if iam.Like(pattern, action) {
			return true
		}
	}
	return false
}

func usesIn(t *testing.T, folder string) map[string]bool {
	files, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	uses := map[string]bool{}
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			uses[strings.TrimSpace(line)] = true
		}
	}
	return uses
}
