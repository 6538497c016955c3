package oci

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
)

var (
	// systemPath matches a path that every root file system has, and no image archive has.
	systemPath = regexp.MustCompile(`^/(bin|sbin|usr|etc|lib)(/|$)`)
	// imagePath matches the name of a blob, or of a layer in the old docker save layout.
	imagePath = regexp.MustCompile(`^/(blobs/sha\d+/|(sha256:)?[0-9a-f]{64})`)
)

// Open reads the archive at path: what docker save writes, an OCI layout, or a
// root file system; plain, or compressed with gzip, zstd or bzip2. A compressed
// image archive is decompressed into an unlinked file in scratchDir.
func Open(path, scratchDir string) (*Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open the image archive: %w", err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the image archive: %w", err), file.Close())
	}
	opened := &archiveFile{content: file, size: info.Size()}
	image, err := opened.image(scratchDir)
	if err != nil {
		return nil, errors.Join(explainRead(context.Background(), err), opened.content.Close())
	}
	image.ScratchDir, image.source = scratchDir, opened.content
	return image, nil
}

// archiveFile is the file that was uploaded or, later, its decompressed copy.
type archiveFile struct {
	content interface {
		io.ReaderAt
		io.Closer
	}
	size int64
}

func (a *archiveFile) reader() *io.SectionReader { return io.NewSectionReader(a.content, 0, a.size) }

func (a *archiveFile) image(scratchDir string) (*Image, error) {
	isRoot, err := a.isRootFileSystem()
	if err != nil {
		return nil, err
	}
	if isRoot {
		open := func(context.Context) (io.ReadCloser, error) { return io.NopCloser(a.reader()), nil }
		return &Image{Env: map[string]string{}, layers: []layer{{open: open}}}, nil
	}
	if err := a.makeSeekable(scratchDir); err != nil {
		return nil, err
	}
	members, err := indexArchive(a.reader())
	if err != nil {
		return nil, err
	}
	return members.image(context.Background())
}

// isRootFileSystem tells a root file system from an image archive. It reads only as far as the first name that decides.
func (a *archiveFile) isRootFileSystem() (bool, error) {
	plain, err := decompress(a.reader())
	if err != nil {
		return false, err
	}
	defer plain.release()
	archive := tar.NewReader(limitArchive(plain))
	for first := true; ; first = false {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return false, notAnImage("the archive has neither layers nor bin, etc or usr at its top")
		case first && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) && !plain.wasCompressed):
			return false, notAnImage("the file is not a tar archive")
		case err != nil:
			return false, err
		}
		name := path.Clean("/" + header.Name)
		if systemPath.MatchString(name) {
			return true, nil
		}
		if imagePath.MatchString(name) {
			return false, nil
		}
	}
}

// makeSeekable replaces a compressed file with a decompressed copy, because layers are not stored in order.
func (a *archiveFile) makeSeekable(scratchDir string) error {
	plain, err := decompress(a.reader())
	if err != nil {
		return err
	}
	defer plain.release()
	if !plain.wasCompressed {
		return nil
	}
	copied, err := newScratch(scratchDir)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, limitArchive(plain))
	err = errors.Join(err, a.content.Close())
	a.content, a.size = copied, copied.size
	return err
}

func limitArchive(plain io.Reader) io.Reader {
	limit := newBudget(maxArchiveBytes, tooLargeMessage, formatSize(maxArchiveBytes))
	return &meter{ctx: context.Background(), source: plain, budget: limit}
}
