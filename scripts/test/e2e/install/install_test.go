//go:build e2e

// Package install_test runs the CLI as people get it, away from the checkout.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const (
	checkout = "../../../.."
	module   = "github.com/muster/muster"
)

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// runsAlone gives the binary an empty PATH and home, so no Node, Go or source.
func runsAlone(t *testing.T, binary, version string) {
	t.Helper()
	empty := t.TempDir()
	env := []string{"PATH=" + empty, "HOME=" + empty, "AWS_EC2_METADATA_DISABLED=true"}
	if out := run(t, empty, env, binary, "version"); !strings.Contains(out, version) {
		t.Errorf("version says %q, want %s", out, version)
	}
	if out := run(t, empty, env, binary, "demo"); !strings.Contains(out, "chains to the trust anchor") {
		t.Errorf("the demo did not check the certificate:\n%s", out)
	}
}

func TestTheDemoRunsFromAReleaseArchive(t *testing.T) {
	out := t.TempDir()
	archive := run(t, checkout, nil, "go", "run", "./scripts/tools/dist", "-out", out, "-version", "v0.0.1-e2e", "-platforms", runtime.GOOS+"/"+runtime.GOARCH)
	run(t, out, nil, "sha256sum", "-c", "SHA256SUMS")
	run(t, out, nil, "tar", "-xzf", archive)
	runsAlone(t, filepath.Join(out, "muster"), "v0.0.1-e2e")
}

func TestTheDemoRunsAfterGoInstall(t *testing.T) {
	origin, bin := t.TempDir(), t.TempDir()
	run(t, origin, nil, "git", "init", "--bare", "--initial-branch=main")
	run(t, checkout, nil, "git", "push", "--no-verify", origin, "HEAD:refs/heads/main")
	run(t, origin, nil, "git", "tag", "v0.0.2-e2e", "main")
	goEnv := func(name string) string { return run(t, checkout, nil, "go", "env", name) }

	run(t, bin, append(os.Environ(),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+origin+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPRIVATE="+module, "GOSUMDB=off", "GOBIN="+bin,
		// The made-up version stays out of the user's module cache, which serves the dependencies.
		"GOMODCACHE="+t.TempDir(), "GOPROXY=file://"+goEnv("GOMODCACHE")+"/cache/download,"+goEnv("GOPROXY"),
		// These let it share the archive's compiled packages.
		"GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0",
	), "go", "install", module+"/scripts/muster@v0.0.2-e2e")

	runsAlone(t, filepath.Join(bin, "muster"), "v0.0.2-e2e")
}
