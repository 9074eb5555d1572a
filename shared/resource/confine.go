package resource

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// fence bounds what is read on behalf of a folder's documents. Without it, a
// pull request could have a plan print any file of the machine that runs it.
type fence struct {
	// root is a real path, and what says why it is the bound.
	root, what string
	// wider holds the folders that the user has opened besides.
	wider []string
}

// fenceOf bounds the documents in a folder, which is the one given or lies below it.
func (r Reader) fenceOf(folder, given string) fence {
	if root := repositoryOf(folder); root != "" {
		return fence{root, "the repository", r.FileRoots}
	}
	return fence{realPath(given), "the folder", r.FileRoots}
}

// repositoryOf gives "" for a folder that is in none. The path as written comes
// first, so that a link in a repository cannot pick another.
func repositoryOf(folder string) string {
	written, _ := filepath.Abs(folder) // the real path is tried next
	for _, path := range []string{written, realPath(folder)} {
		for last := ""; path != last; path, last = filepath.Dir(path), path {
			// In a work tree or a submodule, .git is a file.
			if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil {
				return realPath(path)
			}
		}
	}
	return ""
}

// admit gives the real path of a file that may be read.
func (f fence) admit(path string) (string, error) {
	path = realPath(path)
	holds := func(root string) bool {
		below, err := filepath.Rel(realPath(root), path)
		return err == nil && filepath.IsLocal(below)
	}
	// Some file systems ignore case.
	isGit := func(part string) bool { return strings.EqualFold(part, ".git") }
	switch {
	case slices.ContainsFunc(strings.Split(path, string(filepath.Separator)), isGit):
		return "", errors.New("nothing under .git is read, as it can hold credentials")
	case !holds(f.root) && !slices.ContainsFunc(f.wider, holds):
		return "", fmt.Errorf("it leads outside %s %s; move the file in, or allow its folder with --file-root DIR", f.what, f.root)
	}
	return path, nil
}

// readValue stops one byte past the limit, which is enough to refuse the file.
func (f fence) readValue(path string) ([]byte, error) {
	path, err := f.admit(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, plainCause(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxDocumentBytes+1))
	return text, plainCause(err)
}

// checkLink refuses a document or a folder that a symbolic link takes out of bounds.
// Outside a repository, one that the user named is their own choice, as is -f <(COMMAND).
func (r Reader) checkLink(path, given string, named bool) error {
	path, err := filepath.Abs(path)
	if err != nil || named && repositoryOf(filepath.Dir(path)) == "" {
		return err
	}
	_, err = r.fenceOf(filepath.Dir(path), given).admit(path)
	return err
}
