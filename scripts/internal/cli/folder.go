package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/scripts/internal/migrate"
	"github.com/muster/muster/shared/resource"
)

// folder is files to write. None replaces a file that is there; one that is there already as it would be written is no obstacle.
type folder struct {
	path  string
	files []migrate.File
}

// documentFiles gives a file for each kind. The documents are in order of address.
func documentFiles(docs []resource.Document) (files []migrate.File, err error) {
	for len(docs) > 0 {
		n := 1
		for n < len(docs) && docs[n].Kind == docs[0].Kind {
			n++
		}
		var text strings.Builder
		if err := writeDocuments(&text, docs[:n]); err != nil {
			return nil, err
		}
		files, docs = append(files, migrate.File{Name: docs[0].Kind + ".yaml", Text: text.String()}), docs[n:]
	}
	return files, nil
}

func (f folder) check() error {
	if f.path == "" {
		return errors.New("--out needs the name of a folder")
	}
	var differing []string
	for _, file := range f.files {
		switch held, err := os.ReadFile(filepath.Join(f.path, file.Name)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return fmt.Errorf("--out: %w", err)
		case string(held) != file.Text:
			differing = append(differing, file.Name)
		}
	}
	if len(differing) > 0 {
		return fmt.Errorf("%s has other contents in %s, so nothing was written; give --out another folder, or delete those files", f.path, strings.Join(differing, ", "))
	}
	return nil
}

func (f folder) write() error {
	if err := os.MkdirAll(f.path, 0o777); err != nil {
		return err
	}
	for _, file := range f.files {
		path := filepath.Join(f.path, file.Name)
		out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if held, _ := os.ReadFile(path); errors.Is(err, fs.ErrExist) && string(held) == file.Text {
			continue
		} else if err != nil {
			return err
		}
		_, err = out.WriteString(file.Text)
		if err := errors.Join(err, out.Close()); err != nil {
			// Half a file would stand in the way of the next try.
			return errors.Join(err, os.Remove(path))
		}
	}
	return nil
}
