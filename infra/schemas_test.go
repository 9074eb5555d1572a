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
	run := func(file string, regions ...string) ([]byte, error) {
		return exec.CommandContext(t.Context(), lint, slices.Concat([]string{"--ignore-checks", "W", "--template", file, "--regions"}, regions)...).CombinedOutput()
	}
	check := func(name, file string, encrypted bool) {
		// Schemas differ by region. GovCloud's has no key for an event bus, as docs/deploying.md says.
		regions := []string{"us-east-1", "eu-west-1", "cn-northwest-1", "eusc-de-east-1"}
		if !encrypted {
			regions = append(regions, "us-gov-west-1")
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if output, err := run(file, regions...); err != nil {
				t.Errorf("cfn-lint: %v\n%.5000s", err, output)
			}
		})
	}
	shipped, _ := filepath.Glob("*.json")
	for _, file := range shipped {
		check(file, file, false)
	}
	check(example, templateFile(example), false)
	check(embedded, templateFile(embedded), true)
	for combination := range 1 << len(shaping) {
		settings, dir := allSettings(), t.TempDir()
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
		check(fmt.Sprintf("%06b", combination), filepath.Join(dir, *stack.TemplateFile()), settings["encryptionKeyArn"] != nil)
	}

	text, _ := os.ReadFile("member-events.json")
	broken := filepath.Join(t.TempDir(), "broken.json")
	if err := os.WriteFile(broken, []byte(strings.Replace(string(text), `"Targets"`, `"Target"`, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := run(broken, "us-east-1"); err == nil {
		t.Error("cfn-lint passes an unknown property, so it checks nothing")
	}
}
