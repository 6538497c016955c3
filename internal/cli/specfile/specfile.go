// Package specfile reads the YAML or JSON files that users write: a template's
// spec, and the server's settings.
//
// Every error names the file and, where there is one, the line, the key and the remedy.
package specfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"cubby/client"
)

// Limits on a spec file.
const (
	maxFileBytes = 256 << 10
	maxDepth     = 16
	// maxValues and maxTextBytes count an alias again at each use.
	maxValues    = 10_000
	maxTextBytes = 1 << 20
	// maxEntries counts the files, folders and links that "files" brings in.
	maxEntries = 100_000
)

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
	data, err := readBounded(path)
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
		return nil, inFile(path, err)
	}
	return file, nil
}

func readBounded(path string) ([]byte, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }() // only read
	return io.ReadAll(io.LimitReader(source, maxFileBytes+1))
}

func (f *File) read(data []byte) error {
	root, err := parse(data)
	if err != nil {
		return err
	}
	return f.readKeys(root)
}
