//go:build e2e

package install_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster/muster/scripts/test/e2e/servers"
)

func TestTheGitHubWorkflowPassesActionlint(t *testing.T) {
	prefix, err := servers.Install(t.Context(), "actionlint", "shellcheck")
	if err != nil {
		t.Fatal(err)
	}
	bin := filepath.Join(prefix, "bin")
	lint := exec.CommandContext(t.Context(), filepath.Join(bin, "actionlint"), "-shellcheck", filepath.Join(bin, "shellcheck"), "../../../../infra/examples/github/muster.yml")
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
