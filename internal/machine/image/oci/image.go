// Package oci turns a container image into one flat root file system tar, with no Docker daemon.
//
// Images come from tenants, and are not trusted. No name in an image ever becomes a path on the host: the tree is
// built in memory, and the files' contents are held in one unlinked scratch file.
package oci

import (
	"context"
	"errors"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Image is a linux/amd64 image whose layers have not been read yet.
type Image struct {
	// Env is the image config's ENV. A plain root file system tarball has none.
	Env map[string]string
	// ScratchDir is where WriteRoot keeps file contents, up to twice its limit.
	// Open sets it; after Pull it is "", the system's temporary folder.
	ScratchDir string

	layers []layer
	source io.Closer // nil for a registry
}

// layer is one tar of changes, compressed or not.
type layer struct {
	open func(context.Context) (io.ReadCloser, error)
	// diffID is the digest of the uncompressed tar. A plain root file system has none.
	diffID v1.Hash
}

// WriteRoot applies the layers and writes the result as a tar of at most maxBytes.
// Each path comes once, after its parent; a hard link comes after its target; the
// root itself has no entry. Of extended attributes, only file capabilities are kept.
// After an error, discard what was written.
func (i *Image) WriteRoot(ctx context.Context, w io.Writer, maxBytes int64) (err error) {
	contents, err := newScratch(i.ScratchDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, contents.Close()) }()

	unpacked := newUnpacker(contents, maxBytes)
	for _, next := range i.layers {
		if err := unpacked.apply(ctx, next); err != nil {
			return explainRead(ctx, err)
		}
	}
	if err := checkShell(unpacked.tree, contents); err != nil {
		return err
	}
	return writeTree(ctx, w, unpacked.tree, contents, maxBytes)
}

// Close releases the archive that Open read.
func (i *Image) Close() error {
	if i.source == nil {
		return nil
	}
	return i.source.Close()
}
