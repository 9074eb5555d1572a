//go:build e2e

// Package eks_test plays docs/eks.md in the sandbox, with the real AWS CLI.
package eks_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/test/e2e/servers"
)

const root = "../../../.."

// ask has Argo CD and Rancher themselves say what they hold.
const ask = `
ask() { curl -sSf --cacert "$SANDBOX_CA_FILE" -H "Authorization: Bearer $2" -o "$3" "$1"; }
ask "$ARGOCD_URL/api/v1/clusters" "$ARGOCD_TOKEN" argocd.json
ask "$RANCHER_URL/v3/clusters" "$RANCHER_TOKEN" rancher.json
`

func TestClustersMadeWithTheAWSCLIJoinArgoCDAndRancher(t *testing.T) {
	aws, err := servers.AWSCLI(t.Context())
	check(t, err)
	manual, err := os.ReadFile(filepath.Join(root, "docs/eks.md"))
	check(t, err)
	// The blocks that need a real account are indented, in a list.
	blocks := map[string]string{}
	for _, block := range regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```").FindAllStringSubmatch(string(manual), -1) {
		blocks[block[1]] += block[2]
	}
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "fleet.yaml"), []byte(blocks["yaml"]), 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", dir, root+"/scripts/muster").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	// A plan with changes exits 2.
	script := strings.Replace(blocks["sh"], "plan -f fleet.yaml", "plan -f fleet.yaml || test $? = 2", 1)
	sandbox := exec.CommandContext(t.Context(), filepath.Join(dir, "muster"), "sandbox", "--", "sh", "-ec", script+ask)
	sandbox.Dir = dir
	sandbox.Env = []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true",
		"PATH=" + strings.Join([]string{dir, filepath.Dir(aws), os.Getenv("PATH")}, string(os.PathListSeparator))}
	if output, err := sandbox.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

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
