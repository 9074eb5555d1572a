// Package tofu runs OpenTofu with the rancher2 provider against one Rancher, and lets it reach nothing else.
package tofu

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/scripts/test/e2e/servers"
)

const providerPackage = "terraform-provider-rancher2=13.1.4"

// conda-forge files the provider under hashicorp.
const preamble = `terraform {
  required_providers {
    rancher2 = { source = "registry.terraform.io/hashicorp/rancher2" }
  }
}
provider "rancher2" {}
`

// Rancher is the server to work on.
type Rancher struct{ URL, Token, CA string }

// Workspace is one configuration and its state.
type Workspace struct {
	program, dir string
	env          []string
}

// New installs the programs if need be, and initialises an empty directory.
func New(ctx context.Context, dir string, rancher Rancher) (*Workspace, error) {
	program, err := servers.Program(ctx, "tofu", "opentofu")
	if err != nil {
		return nil, err
	}
	provider, err := servers.Install(ctx, providerPackage)
	if err != nil {
		return nil, err
	}
	w := &Workspace{program: program, dir: dir, env: []string{
		"HOME=" + dir, "TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "tofurc"), "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
		"CHECKPOINT_DISABLE=1", "OTEL_SDK_DISABLED=true",
		"RANCHER_URL=" + rancher.URL, "RANCHER_TOKEN_KEY=" + rancher.Token, "RANCHER_CA_CERTS=" + rancher.CA,
	}}
	// With a mirror as its only source, init asks no registry.
	settings := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", filepath.Join(provider, "plugins"))
	if err := os.WriteFile(filepath.Join(dir, "tofurc"), []byte(settings), 0o600); err != nil {
		return nil, err
	}
	if err := w.Configure(""); err != nil {
		return nil, err
	}
	_, err = w.Run(ctx, "init")
	return w, err
}

// Configure replaces the resources.
func (w *Workspace) Configure(resources string) error {
	return os.WriteFile(filepath.Join(w.dir, "main.tf"), []byte(preamble+resources), 0o600)
}

// Run runs a command, and returns what it printed. Any exit code but zero is an error.
func (w *Workspace) Run(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, w.program, args...)
	command.Dir, command.Env = w.dir, w.env
	out, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("tofu %s: %w\n%s", args[0], err, out[max(0, len(out)-8000):])
	}
	return string(out), nil
}
