package oci

import (
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// store holds an image's parts by name: a digest in a registry, a path in an archive.
type store interface {
	// nameOf returns the name of the part with that digest.
	nameOf(digest v1.Hash) string
	// openManifest and openBlob return a part's bytes, or an error fit for users.
	openManifest(ctx context.Context, name string) (io.ReadCloser, error)
	openBlob(ctx context.Context, name string) (io.ReadCloser, error)
	// lacks reports that a part is known to be missing.
	lacks(name string) bool
}

// manifest is an index or an image manifest, Docker's or OCI's. Media types are
// often left out, so the fields that are set tell which kind it is.
type manifest struct {
	Manifests []v1.Descriptor `json:"manifests"`
	Config    *v1.Descriptor  `json:"config"`
	Layers    []v1.Descriptor `json:"layers"`
}

// config is the part of an image config that matters here.
type config struct {
	v1.Platform
	Config struct{ Env []string }
	RootFS struct {
		DiffIDs []v1.Hash `json:"diff_ids"`
	}
}
