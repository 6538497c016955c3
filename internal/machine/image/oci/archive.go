package oci

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	dockerManifest = "/manifest.json"
	ociIndex       = "/index.json"
)

// archiveStore is the store in an uncompressed image archive.
type archiveStore struct {
	content io.ReaderAt
	members map[string]member
}

// member is a file in an archive, or a link to another member.
type member struct {
	offset, size int64
	target       string
}

func memberName(name string) string { return path.Clean("/" + name) }

// indexArchive notes where each member of a tar archive is, without reading the members.
func indexArchive(content *io.SectionReader) (*archiveStore, error) {
	store := &archiveStore{content: content, members: map[string]member{}}
	count := newBudget(maxMembers, "the archive has too many entries (over %d); save one image by itself", maxMembers)
	archive := tar.NewReader(content)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return store, nil
		}
		if err != nil {
			return nil, err
		}
		if err := count.spend(1); err != nil {
			return nil, err
		}
		if len(header.Name) > maxPathBytes || len(header.Linkname) > maxPathBytes {
			continue
		}
		name := memberName(header.Name)
		switch header.Typeflag {
		case tar.TypeReg:
			offset, err := content.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			store.members[name] = member{offset: offset, size: header.Size}
		case tar.TypeSymlink: // how docker save stores a layer that occurs twice
			store.members[name] = member{target: path.Join(path.Dir(name), header.Linkname)}
		case tar.TypeLink:
			store.members[name] = member{target: memberName(header.Linkname)}
		}
	}
}

// image chooses the archive's image. It prefers Docker's manifest, as docker load does, because the OCI index beside
// it may list more platforms.
func (s *archiveStore) image(ctx context.Context) (*Image, error) {
	if s.lacks(dockerManifest) && s.lacks(ociIndex) {
		return nil, invalid("the archive has layers but no manifest.json or index.json, " +
			"so it is probably truncated; save or send it again")
	}
	choice := newChooser(s)
	var saved []struct {
		Config string
		Layers []string
	}
	if !s.lacks(dockerManifest) {
		if err := choice.decode(ctx, s.openManifest, dockerManifest, &saved); err != nil {
			return nil, err
		}
	}
	for _, image := range saved {
		if err := choice.consider(ctx, image.Config, image.Layers); err != nil {
			return nil, err
		}
	}
	if len(choice.found) == 0 && !s.lacks(ociIndex) {
		if err := choice.visit(ctx, ociIndex); err != nil {
			return nil, err
		}
	}
	return choice.image()
}

func (s *archiveStore) nameOf(digest v1.Hash) string {
	return "blobs/" + digest.Algorithm + "/" + digest.Hex
}

func (s *archiveStore) lacks(name string) bool {
	_, present := s.members[memberName(name)]
	return !present
}

func (s *archiveStore) openManifest(ctx context.Context, name string) (io.ReadCloser, error) {
	return s.openBlob(ctx, name)
}

func (s *archiveStore) openBlob(_ context.Context, name string) (io.ReadCloser, error) {
	found, present := s.members[memberName(name)]
	for hops := 0; present && hops < maxSymlinkHops; hops++ {
		if found.target == "" {
			return io.NopCloser(io.NewSectionReader(s.content, found.offset, found.size)), nil
		}
		found, present = s.members[found.target]
	}
	return nil, invalid("the archive lacks %.200q, so it is truncated or incomplete; save or send it again", name)
}
