package oci

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"path"
	"strings"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	// capabilityRecord is the only extended attribute that is kept. Others could change how the
	// guest's overlay behaves, or would not fit in ext4.
	capabilityRecord   = "SCHILY.xattr.security.capability"
	maxCapabilityBytes = 24
	typeVolumeLabel    = 'V'
	tarBlock           = 512
)

// unpacker applies layers to a tree. The library's mutate.Extract cannot replace it, because that writes children
// before their parents, leaves hard links dangling and does not follow symlinked folders.
type unpacker struct {
	tree                        *tree
	contents                    *scratch
	buffer                      []byte
	fetched, decompressed, kept *budget
}

func newUnpacker(contents *scratch, maxBytes int64) *unpacker {
	// Layers may hold files that later ones delete, so they get more room than the result.
	room := func() *budget {
		return newBudget(2*min(maxBytes, math.MaxInt64/2), tooLargeMessage, formatSize(maxBytes))
	}
	return &unpacker{
		tree: newTree(), contents: contents, buffer: make([]byte, 128<<10),
		fetched: room(), decompressed: room(), kept: room(),
	}
}

func (u *unpacker) apply(ctx context.Context, next layer) error {
	source, err := next.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // nothing was written
	plain, err := decompress(&meter{ctx: ctx, source: source, budget: u.fetched})
	if err != nil {
		return err
	}
	defer plain.release()

	digest := sha256.New()
	stream := &meter{ctx: ctx, source: io.TeeReader(plain, digest), budget: u.decompressed}
	u.tree.layer++
	hasEndMarker, err := u.applyEntries(stream)
	if err != nil {
		return err
	}
	// Read on, because the digest and the compression's checksum cover the bytes after the tar's end.
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return err
	}
	switch {
	case next.diffID.Hex == "" && !hasEndMarker: // a layer has a digest, and some builders omit its end marker
		return io.ErrUnexpectedEOF
	case next.diffID.Hex != "" && next.diffID.Hex != hex.EncodeToString(digest.Sum(nil)):
		return invalid("the image is damaged: layer %d does not match its digest; save or push it again", u.tree.layer)
	}
	return nil
}

func (u *unpacker) applyEntries(stream *meter) (hasEndMarker bool, err error) {
	archive := tar.NewReader(stream)
	for {
		before := stream.count
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return stream.count-before >= tarBlock, nil
		}
		if err != nil {
			return false, err
		}
		if err := u.applyEntry(header, archive); err != nil {
			return false, err
		}
	}
}

func (u *unpacker) applyEntry(header *tar.Header, body io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader || header.Typeflag == typeVolumeLabel {
		return nil
	}
	name, err := insideRoot(header.Name)
	if err != nil || name == "." { // as in Docker, an image cannot change the root's mode
		return err
	}
	dir, base := path.Split(name)
	isOverlayWhiteout := header.Typeflag == tar.TypeChar && header.Devmajor == 0 && header.Devminor == 0
	switch {
	case strings.HasPrefix(base, whiteoutPrefix), isOverlayWhiteout:
		return u.applyWhiteout(dir, base)
	case header.Typeflag == tar.TypeLink:
		target, err := insideRoot(header.Linkname)
		if err != nil {
			return err
		}
		return u.tree.link(name, target)
	}
	file, err := newInode(header)
	if err != nil {
		return err
	}
	if file.kind == tar.TypeReg {
		// The budget is charged the stated size, since a sparse file is larger than its part of the tar.
		if err := u.kept.spend(header.Size); err != nil {
			return err
		}
		file.offset, file.size = u.contents.size, header.Size
		if _, err := io.CopyBuffer(u.contents, body, u.buffer); err != nil {
			return err
		}
	}
	return u.tree.put(name, file)
}

func (u *unpacker) applyWhiteout(dir, base string) error {
	parent, err := u.tree.follow(dir, false)
	switch {
	case parent == nil:
	case base == opaqueMarker:
		u.tree.hideChildren(parent)
	default:
		u.tree.hide(parent, strings.TrimPrefix(base, whiteoutPrefix))
	}
	return err
}

// insideRoot returns name cleaned, and relative to the root.
func insideRoot(name string) (string, error) {
	clean := path.Clean("./" + name)
	if clean == ".." || strings.HasPrefix(clean, "../") {
		return "", invalid("the image has a path that leaves its root: %.200q; rebuild it without", name)
	}
	return clean, nil
}

func newInode(header *tar.Header) (*inode, error) {
	file := &inode{
		kind: header.Typeflag, mode: uint16(header.Mode & 0o7777),
		uid: uint32(header.Uid), gid: uint32(header.Gid), modified: header.ModTime.Unix(),
		capabilities: strings.Clone(header.PAXRecords[capabilityRecord]),
	}
	valid := int(file.uid) == header.Uid && int(file.gid) == header.Gid && len(file.capabilities) <= maxCapabilityBytes
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		file.kind = tar.TypeReg
	case tar.TypeSymlink:
		file.target = strings.Clone(header.Linkname)
		valid = valid && file.target != "" && len(file.target) <= maxPathBytes
	case tar.TypeChar, tar.TypeBlock:
		file.major, file.minor = uint32(header.Devmajor), uint32(header.Devminor)
		valid = valid && uint64(header.Devmajor) < 1<<12 && uint64(header.Devminor) < 1<<20
	case tar.TypeDir, tar.TypeFifo:
	default:
		valid = false
	}
	if !valid {
		return nil, invalid("the image is damaged: %.200q has a type, owner, link target or attribute "+
			"that Linux cannot store; rebuild it", header.Name)
	}
	return file, nil
}
