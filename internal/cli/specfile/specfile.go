// Package specfile reads a template's spec from a YAML or JSON file, and packs the local files that the spec names.
//
// Every error names the file and, where there is one, the line, the key and the remedy.
package specfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"cubby/client"
	"cubby/internal/sys/yamlfile"
)

// maxEntries limits the files, folders and links that the key "files" brings in.
const maxEntries = 100_000

// File is a spec file that has been read and checked.
type File struct {
	Spec client.TemplateSpec
	// ImageTarball is the absolute path of the image archive to start from, or "".
	ImageTarball string

	dir     string           // what local paths are relative to
	entries map[string]entry // by absolute guest path
}

// Load reads the spec file at path, and checks that the local files it names exist.
func Load(path string) (*File, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the spec file: %w", err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("find the spec file's folder: %w", err)
	}
	file := &File{dir: dir, entries: map[string]entry{}}
	file.Spec.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if err := file.read(data); err != nil {
		return nil, yamlfile.InFile(path, err)
	}
	return file, nil
}

func (f *File) read(data []byte) error {
	root, err := yamlfile.Parse(data)
	if errors.Is(err, yamlfile.ErrEmpty) {
		return errors.New(`the spec is empty; start with a line such as "base: browser"`)
	}
	if err != nil {
		return err
	}
	return f.readKeys(root)
}
