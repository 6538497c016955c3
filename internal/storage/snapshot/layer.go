package snapshot

import (
	"bytes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/klauspost/compress/zstd"

	"cubby/internal/sys/seal"
)

// A layer's file is:
//
//	header   magic, version (1 byte), the key's id (16), a salt (16)
//	frames   each up to 64 pages, compressed with zstd, then sealed
//	index    a gob of type index, sealed
//	trailer  the index's offset (8, big-endian)
//
// Sealing is AES-GCM, under a key derived from the salt, with the offset as nonce.
// Gob stores the names of exported fields, so those of index, layerName, part and frame may not change.
const (
	layerSuffix  = ".layer"
	layerMagic   = "cubby layer\n"
	layerVersion = 1
	keyIDSize    = 16
	saltSize     = 16
	headerSize   = len(layerMagic) + 1 + keyIDSize + saltSize
	trailerSize  = 8

	framePages = 64
	frameSize  = framePages * PageSize
	// maxIndexSize is enough for the largest memory and disk together.
	maxIndexSize = 8 << 30
)

// index is a layer's table of contents.
type index struct {
	// Below are the older layers that this layer builds on, oldest first.
	Below []layerName
	Parts []*part
}

// layerName names a layer's file, and the SHA-256 of its index.
type layerName struct{ File, Checksum string }

// part is a layer's share of one named part of the state, such as the memory.
type part struct {
	Name   string
	Size   int64
	Frames []*frame
	// Dropped are pages that the layers below have, and the part has no longer.
	Dropped []uint32
	// Expanded, if set, is the part's size once the driver has loaded it.
	Expanded int64
}

// frame is a group of pages that are compressed and sealed together.
type frame struct {
	Offset int64
	Length int
	Pages  []uint32
	// Digests has the digest of each page, end to end.
	Digests []byte

	layer *layer
}

// layer is an open layer file.
type layer struct {
	index
	name   layerName
	file   *os.File
	info   fs.FileInfo
	cipher cipher.AEAD
}

func (i *index) part(name string) *part {
	for _, p := range i.Parts {
		if p.Name == name {
			return p
		}
	}
	return nil
}

func (i *index) framesOf(name string) []*frame {
	if p := i.part(name); p != nil {
		return p.Frames
	}
	return nil
}

func nonceAt(offset int64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 4, 12), uint64(offset))
}

func checksumOf(sealedIndex []byte) string {
	sum := sha256.Sum256(sealedIndex)
	return hex.EncodeToString(sum[:])
}

func (l *layer) damage(problem string, args ...any) error {
	return &DamageError{Layer: l.name.File, Problem: fmt.Sprintf(problem, args...)}
}

func openLayer(key seal.Key, folder string, name layerName) (*layer, error) {
	file, err := os.Open(filepath.Join(folder, name.File))
	l := &layer{name: name, file: file}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, l.damage("is missing")
	}
	if err != nil {
		return nil, err
	}
	l.info, err = file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if err := l.readIndex(key); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return l, nil
}

func (l *layer) readAt(data []byte, offset int64) error {
	_, err := l.file.ReadAt(data, offset)
	switch {
	case errors.Is(err, io.EOF):
		return l.damage("is cut short")
	case errors.Is(err, syscall.EIO):
		return l.damage("cannot be read at byte %d", offset)
	default:
		return err
	}
}

func (l *layer) readIndex(key seal.Key) error {
	header, trailer := make([]byte, headerSize), make([]byte, trailerSize)
	if err := l.readAt(header, 0); err != nil {
		return err
	}
	end := l.info.Size() - trailerSize
	if err := l.readAt(trailer, end); err != nil {
		return err
	}
	start := int64(binary.BigEndian.Uint64(trailer))
	if start < int64(headerSize) || start > end || end-start > maxIndexSize {
		return l.damage("is cut short, or has a damaged end")
	}
	sealed := make([]byte, end-start)
	if err := l.readAt(sealed, start); err != nil {
		return err
	}
	if checksumOf(sealed) != l.name.Checksum {
		return l.damage("does not match its checksum")
	}
	fields, isLayer := bytes.CutPrefix(header, []byte(layerMagic))
	if !isLayer {
		return l.damage("has a damaged header")
	}
	// A newer Cubby's records are refused before its layers are reached, so these are damage too.
	if fields[0] != layerVersion {
		return l.damage("has format %d, and this Cubby reads %d", fields[0], layerVersion)
	}
	if id := fields[1:][:keyIDSize]; string(id) != key.ID() {
		return l.damage("was encrypted with key %q, and the server's is %q", id, key.ID())
	}
	l.cipher = key.Cipher("layer", fields[1+keyIDSize:])
	plain, err := l.cipher.Open(sealed[:0], nonceAt(start), sealed, nil)
	if err != nil || gob.NewDecoder(bytes.NewReader(plain)).Decode(&l.index) != nil {
		return l.damage("has a damaged header")
	}
	for _, p := range l.Parts {
		for _, f := range p.Frames {
			f.layer = l
		}
	}
	return nil
}

// scratch is a buffer for a frame, even one that compression has made larger.
type scratch [frameSize + 4096]byte

var (
	scratches = sync.Pool{New: func() any { return new(scratch) }}
	// Neither fails with these options. GCM does the work of zstd's own checksum.
	encoder, _ = zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(frameSize))
	decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(2*frameSize))
)

// unseal reads and decrypts a frame into buffer, and returns its compressed pages.
func (l *layer) unseal(f *frame, buffer *scratch) ([]byte, error) {
	sealed := buffer[:f.Length]
	if err := l.readAt(sealed, f.Offset); err != nil {
		return nil, err
	}
	compressed, err := l.cipher.Open(sealed[:0], nonceAt(f.Offset), sealed, nil)
	if err != nil {
		return nil, l.damage("is damaged between bytes %d and %d", f.Offset, f.Offset+int64(f.Length))
	}
	return compressed, nil
}

// readFrame passes a frame's pages to use, which must not keep them.
func (l *layer) readFrame(f *frame, use func(data []byte) error) error {
	in, out := scratches.Get().(*scratch), scratches.Get().(*scratch)
	defer scratches.Put(in)
	defer scratches.Put(out)
	compressed, err := l.unseal(f, in)
	if err != nil {
		return err
	}
	data, err := decoder.DecodeAll(compressed, out[:0])
	if err != nil || len(data) != len(f.Pages)*PageSize {
		return l.damage("has a frame at byte %d that does not unpack", f.Offset)
	}
	return use(data)
}
