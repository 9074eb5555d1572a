//go:build e2e

package cdk_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/test/e2e/servers"
)

func TestTheManualsAWSCLICommandsPlayCloudFormation(t *testing.T) {
	aws, err := servers.AWSCLI(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile(filepath.Join(root, "docs/cloudformation.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "## Playing CloudFormation by hand")
	_, script, _ := strings.Cut(section, "```sh")
	script, _, _ = strings.Cut(script, "```")
	bin := t.TempDir()
	mustRun(t, root, "go", "build", "-o", bin, "./scripts/muster")
	t.Setenv("PATH", strings.Join([]string{bin, filepath.Dir(aws), os.Getenv("PATH")}, string(os.PathListSeparator)))

	output, err := run(t, root, "muster", "sandbox", "--", "sh", "-ec", script)

	if err != nil || !strings.Contains(output, `"Status":"SUCCESS","PhysicalResourceId":"argocd.Cluster/prod"`) {
		t.Errorf("error = %v, output:\n%s", err, output)
	}
}
