//go:build e2e

package infra_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/infra/internal/deployment"
	"github.com/muster/muster/infra/internal/snapshot"
	"github.com/muster/muster/scripts/test/e2e/servers"
)

// shaping lists the settings that add, remove or reshape resources. The others only change a value.
var shaping = [][]string{
	{"defaultTags"}, {"senderAccounts", "memberAccounts", "memberOrganization"}, {"retainedSigningKeyArn"}, {"connectionRoleArns"}, {"encryptionKeyArn"}, {"network"},
}

func TestEveryTemplatePassesCloudFormationsSchemas(t *testing.T) {
	lint, err := servers.Program(t.Context(), "cfn-lint", "cfn-lint")
	if err != nil {
		t.Fatal(err)
	}
	shipped, _ := filepath.Glob("*.json")
	files := append(shipped, templateFile(embedded), templateFile(example))
	for combination := range 1 << len(shaping) {
		settings, dir := allSettings(), filepath.Join(t.TempDir(), fmt.Sprintf("%06b", combination))
		for i, names := range shaping {
			for _, name := range names {
				if combination&(1<<i) == 0 {
					delete(settings, name)
				}
			}
		}
		app := snapshot.NewApp(dir)
		app.Node().SetContext(new("muster"), settings)
		stack, err := deployment.NewStack(app, snapshot.Unbuilt)
		if err != nil {
			t.Fatal(err)
		}
		app.Synth(nil)
		files = append(files, filepath.Join(dir, *stack.TemplateFile()))
	}
	run := func(files ...string) ([]byte, error) {
		return exec.CommandContext(t.Context(), lint, slices.Concat([]string{"--ignore-checks", "W", "--regions", "eu-west-1", "--template"}, files)...).CombinedOutput()
	}
	if output, err := run(files...); err != nil {
		t.Errorf("cfn-lint: %v\n%.5000s", err, output)
	}

	text, _ := os.ReadFile("member-events.json")
	broken := filepath.Join(t.TempDir(), "broken.json")
	if err := os.WriteFile(broken, []byte(strings.Replace(string(text), `"Targets"`, `"Target"`, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := run(broken); err == nil {
		t.Error("cfn-lint passes an unknown property, so it checks nothing")
	}
}
