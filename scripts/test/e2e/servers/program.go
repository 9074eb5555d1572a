// Package servers starts real servers on loopback for end-to-end tests and
// benchmarks, and installs the programs that they need.
package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Program returns the path of a program: the one on PATH, or else the one in
// the conda-forge package pkg, such as "etcd" or "argocd-cli=3.4.3".
func Program(ctx context.Context, name, pkg string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	prefix, err := Install(ctx, pkg)
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH: %w", name, err)
	}
	return exec.LookPath(filepath.Join(prefix, "bin", name))
}

// AWSCLI never takes the one on PATH: version 1 sends some calls to AWS whatever
// AWS_ENDPOINT_URL says.
func AWSCLI(ctx context.Context) (string, error) {
	prefix, err := Install(ctx, "awscli=2")
	return filepath.Join(prefix, "bin", "aws"), err
}

// Install puts a conda-forge package in the user's cache, once, and returns its prefix.
// The packages in with go into the same prefix, which is named after pkg alone.
func Install(ctx context.Context, pkg string, with ...string) (string, error) {
	return cached(strings.ReplaceAll(pkg, "=", "-"), func(prefix string) error {
		create := exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", pkg)
		create.Args = append(create.Args, with...)
		if out, err := create.CombinedOutput(); err != nil {
			return fmt.Errorf("install conda-forge's %s with micromamba: %w\n%s", pkg, err, out)
		}
		return nil
	})
}

// cached returns a folder in the user's cache, which fill makes the first time.
func cached(name string, fill func(prefix string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "muster", "tools", name)
	if err := os.MkdirAll(filepath.Dir(prefix), 0o750); err != nil {
		return "", err
	}
	// go test runs packages side by side, and two may want one program.
	lock, err := os.Create(prefix + ".lock")
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	installed := filepath.Join(prefix, ".installed")
	if _, err := os.Stat(installed); err == nil {
		return prefix, nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	if err := fill(prefix); err != nil {
		return "", err
	}
	return prefix, os.WriteFile(installed, nil, 0o600)
}
