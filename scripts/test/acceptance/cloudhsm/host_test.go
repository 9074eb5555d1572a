package cloudhsm_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
	simulated "github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/scripts/internal/sim/ssm"
)

// host runs the scripts that Muster sends in a real shell. Its cloudhsm-cli is the simulator's,
// and its AWS CLI reads the sandbox's secrets with an instance's rights.
type host struct {
	*world
	home string

	mu     sync.Mutex
	client simulated.Client
	groups string
	// killAfter ends the next script that gets this far, as a power cut would.
	killAfter string
	// stale is what the next reads of a current password give.
	stale []ssm.Secret
}

func (w *world) useHost() *host {
	w.Helper()
	h := &host{world: w, home: w.TempDir(), groups: ownGroups}
	w.must(os.CopyFS(h.home, os.DirFS("testdata")))
	w.must(os.Mkdir(filepath.Join(h.home, "etc"), 0o700))
	for _, tool := range []string{"aws", "cloudhsm-cli", "configure-cli"} {
		w.must(os.Remove(filepath.Join(h.home, "bin", tool)))
		w.must(os.Symlink("../relay", filepath.Join(h.home, "bin", tool)))
	}
	w.hsm.Instance.Run = h.run
	w.hsm.SSM.PutInstance(w.hsm.Instance)
	// A run's waits take next to no time, so it would look hundreds of times at a script that takes some.
	w.Reroute("ssm", http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if awsrpc.NameOf(r) == "GetCommandInvocation" {
			h.awaitScript()
		}
		w.hsm.SSM.ServeHTTP(reply, r)
	}))
	return h
}

func (h *host) awaitScript() {
	h.mu.Lock()
	defer h.mu.Unlock()
}

// onBothInstances runs a test with the real scripts. With the flag -contrary, it also holds the sandbox's instance to it.
func onBothInstances(t *testing.T, test func(w *world), options ...sandboxtest.Option) {
	t.Helper()
	t.Parallel()
	t.Run("shell", func(t *testing.T) { test(newWorld(t, options...).useHost().world) })
	if *contraryEverywhere {
		t.Run("sandbox", func(t *testing.T) { test(newWorld(t, options...)) })
	}
}

func (h *host) dieAfter(command string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.killAfter = command
}

func (h *host) run(at sim.Caller, script string) ssm.Result {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.client = simulated.Client{At: at}
	calls, callsOut, _ := os.Pipe()
	codesIn, codes, _ := os.Pipe()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(h.Context(), "sh", "-c", script)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"CLOUDHSM_HOME=" + h.home, "PATH=/usr/bin:/bin"}, &stdout, &stderr
	cmd.ExtraFiles = []*os.File{callsOut, codesIn}
	err := cmd.Start()
	_, _ = callsOut.Close(), codesIn.Close()
	defer func() { _, _ = calls.Close(), codes.Close() }()
	if err != nil {
		return ssm.Result{ExitCode: 127, Stderr: err.Error()}
	}
	for lines := bufio.NewScanner(calls); lines.Scan(); {
		reply, code := h.answer(strings.Fields(lines.Text()))
		if h.killAfter != "" && strings.Contains(lines.Text(), h.killAfter) {
			h.killAfter, _ = "", cmd.Process.Kill()
		}
		_ = os.WriteFile(filepath.Join(h.home, "reply"), []byte(reply), 0o600) // the script fails without it
		_, _ = fmt.Fprintln(codes, code)
	}
	_ = cmd.Wait() // the exit code is in the result
	return ssm.Result{ExitCode: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func (h *host) answer(call []string) (reply string, exitCode int) {
	tool, key, args := call[0], call[3], call[4:]
	flag := func(name string) string {
		if i := slices.Index(args, name); i >= 0 {
			return args[i+1]
		}
		return ""
	}
	switch {
	case tool == "cloudhsm-cli":
		client := h.client
		if client.Role, client.PIN = call[1], call[2]; h.groups == ownGroups {
			client.Address = "an address that the security group keeps out of reach"
		}
		return h.hsm.CLI(client, args...)
	case args[0] == "-a":
		h.client.Address = args[1]
	case args[0] == "--disable-key-availability-check":
		h.client.SkipsAvailabilityCheck = true
	case args[0] == "--hsm-ca-cert":
		anchor, _ := os.ReadFile(args[1]) // without it, no HSM is trusted
		h.client.Anchor = string(anchor)
	case args[1] == "describe-instances":
		return h.groups + "\n", 0
	case args[1] == "modify-instance-attribute" && key == "-":
		h.groups = strings.Join(args[slices.Index(args, "--groups")+1:], " ")
	case args[1] == "assume-role":
		return flag("--role-arn") + "\tsecret\ttoken\n", 0
	case args[1] == "get-secret-value":
		secret, err := h.ReadAsInstance(h.client.At, ssm.SecretQuery{ARN: flag("--secret-id"), Role: strings.TrimPrefix(key, "-"), Version: flag("--version-id"), Stage: flag("--version-stage")})
		if err != nil {
			return "", 254
		}
		if len(h.stale) > 0 && flag("--version-stage") == "" {
			secret, h.stale = h.stale[0], h.stale[1:]
		}
		return map[string]string{"SecretString": secret.Text, "[VersionId,SecretString]": secret.Version + "\t" + secret.Text}[flag("--query")] + "\n", 0
	default:
		return "", 252
	}
	return "", 0
}
