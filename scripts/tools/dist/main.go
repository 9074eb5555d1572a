// Command dist builds the CLI's release archives and their checksums. Run it
// from the top of the repository.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	out := flag.String("out", "dist", "the folder to write to")
	version := flag.String("version", os.Getenv("VERSION"), "the release's version; default: from git describe")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "GOOS/GOARCH pairs")
	flag.Parse()
	if err := release(*out, *version, strings.Split(*platforms, ",")); err != nil {
		log.Fatal(err)
	}
}

func release(out, version string, platforms []string) error {
	if version == "" {
		described, err := exec.Command("git", "describe", "--tags", "--always", "--dirty").Output()
		if err != nil {
			return fmt.Errorf("ask git for the version, as VERSION is not set: %w", err)
		}
		version = strings.TrimSpace(string(described))
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, platform := range platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		packed, err := archive(version, goos, goarch)
		if err != nil {
			return fmt.Errorf("build for %s: %w", platform, err)
		}
		name := fmt.Sprintf("muster_%s_%s_%s.tar.gz", version, goos, goarch)
		if err := os.WriteFile(filepath.Join(out, name), packed, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(packed), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums.Bytes(), 0o644)
}

func archive(version, goos, goarch string) ([]byte, error) {
	stage, err := os.MkdirTemp("", "muster-dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stage)
	binary := filepath.Join(stage, "muster")
	build := exec.Command("go", "build", "-trimpath", "-o", binary,
		"-ldflags", "-s -w -X github.com/muster/muster/scripts/internal/cli.version="+version, "./scripts/muster")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}

	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	err = errors.Join(add(files, binary, 0o755), add(files, "LICENSE", 0o644), add(files, "README.md", 0o644), files.Close(), zipped.Close())
	return packed.Bytes(), err
}

// add leaves out times and owners, so that one commit always gives the same archive.
func add(files *tar.Writer, path string, mode int64) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := files.WriteHeader(&tar.Header{Name: filepath.Base(path), Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err = files.Write(content)
	return err
}
