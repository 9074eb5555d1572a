//go:build e2e

// Package eks_test plays docs/eks.md and docs/fleet-guide.md in the sandbox, with the real AWS CLI.
package eks_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/scripts/test/e2e/servers"
)

const root = "../../../.."

// ask has Argo CD and Rancher themselves say what they hold.
const ask = `
ask() { curl -sSf --cacert "$SANDBOX_CA_FILE" -H "Authorization: Bearer $2" -o "$3" "$1"; }
ask "$ARGOCD_URL/api/v1/clusters" "$ARGOCD_TOKEN" argocd.json
ask "$RANCHER_URL/v3/clusters" "$RANCHER_TOKEN" rancher.json
`

// blocksOf joins a page's code blocks by language. Those that need a real account are indented, in a list.
func blocksOf(t *testing.T, page string) map[string]string {
	manual, err := os.ReadFile(filepath.Join(root, "docs", page))
	check(t, err)
	blocks := map[string]string{}
	for _, block := range regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```").FindAllStringSubmatch(string(manual), -1) {
		blocks[block[1]] += block[2]
	}
	return blocks
}

// play runs a script in the sandbox, and gives its output.
func play(t *testing.T, dir, script string) string {
	aws, err := servers.AWSCLI(t.Context())
	check(t, err)
	bin := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, root+"/scripts/muster").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	script = regexp.MustCompile(`(?m)^(.*)# exits (\d).*$`).ReplaceAllString(script, `code=0; $1 || code=$$?; [ $$code = $2 ]`)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	sandbox := exec.CommandContext(ctx, filepath.Join(bin, "muster"), "sandbox", "--", "bash", "-ec", script+ask)
	sandbox.Dir, sandbox.Cancel = dir, func() error { return sandbox.Process.Signal(syscall.SIGTERM) }
	sandbox.Env = []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true",
		"PATH=" + strings.Join([]string{bin, filepath.Dir(aws), os.Getenv("PATH")}, string(os.PathListSeparator))}
	output, err := sandbox.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestTheGuideForFleetsWorksAsWritten(t *testing.T) {
	dir := t.TempDir()
	output := play(t, dir, blocksOf(t, "fleet-guide.md")["sh"])
	t.Log(output)
	for _, want := range []string{"karpenter-shop", "checkout-lab", "changes in 2 clusters", "wave 1 (env=stage) reaches 1 cluster"} {
		if !strings.Contains(output, want) {
			t.Errorf("the output lacks %q", want)
		}
	}
	for file, builtIn := range map[string]string{"argocd.json": "in-cluster", "rancher.json": "local"} {
		if got := namesIn(t, filepath.Join(dir, file)); !slices.Equal(got, []string{builtIn}) {
			t.Errorf("%s still has %v", file, got)
		}
	}
}

func TestClustersMadeWithTheAWSCLIJoinArgoCDAndRancher(t *testing.T) {
	blocks, dir := blocksOf(t, "eks.md"), t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "fleet.yaml"), []byte(blocks["yaml"]), 0o600))
	play(t, dir, blocks["sh"])

	for file, builtIn := range map[string]string{"argocd.json": "in-cluster", "rancher.json": "local"} {
		want := []string{builtIn, "shop-000000000000-us-east-1", "shop-222222222222-eu-west-1"}
		if got := namesIn(t, filepath.Join(dir, file)); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", file, got, want)
		}
	}
}

func namesIn(t *testing.T, file string) (names []string) {
	text, err := os.ReadFile(file)
	check(t, err)
	var list struct{ Items, Data []struct{ Name string } }
	check(t, json.Unmarshal(text, &list))
	for _, cluster := range slices.Concat(list.Items, list.Data) {
		names = append(names, cluster.Name)
	}
	slices.Sort(names)
	return names
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
