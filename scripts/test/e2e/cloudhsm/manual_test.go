//go:build e2e

// Package cloudhsm_test plays CloudHSM's guide, runbook and examples in the sandbox, with the real tools.
package cloudhsm_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	simulated "github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/scripts/test/e2e/servers"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

const root = "../../../.."

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func page(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(root, "docs", name))
	check(t, err)
	return string(text)
}

// commandsOf leaves out the blocks that need a real account, which are indented.
func commandsOf(t *testing.T, name string) (script string) {
	for _, block := range regexp.MustCompile("(?ms)^```sh\n(.*?)^```").FindAllStringSubmatch(page(t, name), -1) {
		script += block[1]
	}
	return regexp.MustCompile(`(?m)^(.*)# exits (\d).*$`).ReplaceAllString(script, `code=0; $1 || code=$$?; [ $$code = $2 ]`)
}

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Cancel = dir, env, func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, output)
	}
	return string(output)
}

// withAWSCLI is an environment with nothing of the user's AWS settings.
func withAWSCLI(t *testing.T, dir string) []string {
	aws, err := servers.AWSCLI(t.Context())
	check(t, err)
	return []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true", "PATH=" + strings.Join([]string{dir, filepath.Dir(aws), os.Getenv("PATH")}, string(os.PathListSeparator))}
}

func TestTheGuideWorksAsWritten(t *testing.T) {
	dir := t.TempDir()
	run(t, root, nil, "go", "build", "-o", dir, "./scripts/muster")
	output := run(t, dir, withAWSCLI(t, dir), filepath.Join(dir, "muster"), "sandbox", "--", "bash", "-eo", "pipefail", "-c", commandsOf(t, "cloudhsm-guide.md"))
	for _, want := range []string{"kept in an HSM", "READY", "is connected to cluster", "holds the key", "ACTIVE with 0 HSMs"} {
		if !strings.Contains(output, want) {
			t.Errorf("the output lacks %q:\n%s", want, output)
		}
	}
}

// beforeTheLoss has a cluster whose newest copy has neither its first admin password nor its last.
func beforeTheLoss(t *testing.T) *sandboxtest.World {
	w := sandboxtest.New(t, sandboxtest.NoSchedules, func(o *sandbox.Options) { o.Prefix, o.CloudHSM.Durations = "muster", simulated.Uniform(1) })
	w.Connect(connection.Connection{System: connection.AWS, Name: "oregon", Settings: connection.Settings{Region: "us-west-2"}}, connection.Credentials{})
	w.Apply(strings.Replace(restoring(t), "restoreFrom: {cluster: cloudhsm.Cluster/payments}", "backups: {copyTo: [oregon]}", 1))
	w.Await("cloudhsm.User/tokenizer", state.Ready)
	rotate := func() {
		cfg, out := w.AWS(), &bytes.Buffer{}
		if cli.Run(t.Context(), []string{"rotate", "cloudhsm.Cluster/payments"}, cli.Environment{Stdin: out, Stdout: out, Stderr: out, AWS: &cfg, Prefix: w.Prefix}) != 0 {
			t.Fatal(out)
		}
	}
	rotate()
	w.CloudHSM.TakeBackup(w.Output("cloudhsm.Cluster/payments", "id"))
	rotate()
	w.Settle()
	return w
}

func restoring(t *testing.T) string {
	block := regexp.MustCompile("(?s)```yaml\n(.*?)   ```").FindStringSubmatch(page(t, "cloudhsm-recovery.md"))[1]
	return regexp.MustCompile("(?m)^   ").ReplaceAllString(block, "")
}

func TestTheRunbookOpensARestoredClusterWithTheAWSCLIAlone(t *testing.T) {
	w, dir := beforeTheLoss(t), t.TempDir()
	check(t, w.LoseRegion(t.Context(), ""))
	run(t, dir, append(w.Env(), withAWSCLI(t, dir)...), "bash", "-eo", "pipefail", "-c", commandsOf(t, "cloudhsm-recovery.md")+`printf %s "$CLOUDHSM_PIN" > pin`)

	pin, err := os.ReadFile(filepath.Join(dir, "pin"))
	check(t, err)
	anchor, err := os.ReadFile(filepath.Join(dir, "customerCA.crt"))
	check(t, err)
	client := simulated.Client{Address: w.CloudHSM.Clusters()[0].Hsms[0].EniIP, Anchor: string(anchor), Role: "admin", PIN: string(pin), SkipsAvailabilityCheck: true}
	client.At.Account, client.At.Region = sandbox.Account, "us-west-2"
	if output, code := w.CloudHSM.CLI(client, "key", "list", "--max-items", "1"); code != 0 {
		t.Error(output)
	}
}

func TestTheRunbooksDocumentsRestoreInASecondDeployment(t *testing.T) {
	w := beforeTheLoss(t)
	check(t, w.LoseRegion(t.Context(), "us-west-2"))
	w.Apply(restoring(t))
	w.Await("cloudhsm.User/tokenizer", state.Ready)
	if w.CloudHSM.Users(w.CloudHSM.Clusters()[0].ID)["admin"].Password != w.Secret(w.Output("cloudhsm.Cluster/payments", "adminPassword")) {
		t.Error("the stored password does not open the restored cluster")
	}
}
