package chunkstore

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"cubby/internal/storage/bucket"
	"cubby/internal/storage/store"
)

const (
	chunkSize   = 2 << 20
	chunkFolder = "chunks/"
	// parallelTransfers is how many chunks of an archive move at once.
	parallelTransfers = 8
	manifestVersion   = 1
)

// ErrDamaged marks an archive whose manifest or one of whose chunks is missing or has changed.
var ErrDamaged = errors.New("its copy in the bucket is damaged")

// manifest describes a folder. A folder comes before what is in it.
type manifest struct {
	Version int     `json:"version"`
	Entries []entry `json:"entries"`
}

// entry is a file or a folder in a manifest.
type entry struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	Size int64       `json:"size,omitempty"`
	// Modified is in nanoseconds. For a volume's file, it is the volume's stamp.
	Modified int64 `json:"modified"`
	// Pieces leave out the blocks that are all zeros.
	Pieces []piece `json:"pieces,omitempty"`
}

// piece says which chunk is at an offset of a file.
type piece struct {
	Offset int64 `json:"offset"`
	// Object is the chunk's hash, a dot, and a random text.
	Object string `json:"object"`
}

func (p piece) hash() string {
	hash, _, _ := strings.Cut(p.Object, ".")
	return hash
}

// Neither fails with these options.
var (
	encoder, _ = zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(chunkSize))
	decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0))
)

func (s *Store) hashOf(block []byte) string {
	mac := hmac.New(sha256.New, s.Key.Derive("chunk names"))
	mac.Write(block)
	return hex.EncodeToString(mac.Sum(nil)[:20])
}

// pack compresses and encrypts content. It binds in the purpose, so the bucket cannot pass one object off as another.
func (s *Store) pack(purpose string, content []byte) []byte {
	return s.Key.Seal(purpose, encoder.EncodeAll(content, nil))
}

func (s *Store) unpack(purpose string, sealed []byte) ([]byte, error) {
	packed, err := s.Key.Open(purpose, sealed)
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(packed, nil)
}

func (s *Store) packManifest(id string, entries []entry) ([]byte, error) {
	text, err := json.Marshal(manifest{manifestVersion, entries})
	if err != nil {
		return nil, fmt.Errorf("encode the manifest: %w", err)
	}
	return s.pack("manifest "+id, text), nil
}

func (s *Store) unpackManifest(id string, sealed []byte) ([]entry, error) {
	var m manifest
	if text, err := s.unpack("manifest "+id, sealed); err != nil || json.Unmarshal(text, &m) != nil {
		return nil, fmt.Errorf("%w: its manifest cannot be read", ErrDamaged)
	}
	if m.Version != manifestVersion {
		return nil, fmt.Errorf("its manifest has format %d, and this Cubby reads %d; upgrade it", m.Version, manifestVersion)
	}
	return m.Entries, nil
}

func (s *Store) putChunk(ctx context.Context, p piece, block []byte) error {
	sealed := s.pack("chunk "+p.hash(), block)
	if err := s.Objects.Put(ctx, chunkFolder+p.Object, sealed); err != nil {
		return err
	}
	s.Sent.Add(int64(len(sealed)))
	return nil
}

func (s *Store) getChunk(ctx context.Context, p piece) ([]byte, error) {
	sealed, err := s.Objects.Get(ctx, chunkFolder+p.Object)
	if err != nil && !errors.Is(err, bucket.ErrMissing) {
		return nil, err
	}
	s.Received.Add(int64(len(sealed)))
	block, err := s.unpack("chunk "+p.hash(), sealed)
	if err != nil {
		return nil, s.reportDamage(ctx, p)
	}
	return block, nil
}

// reportDamage returns the error for a damaged chunk. It also records that the bucket lacks the chunk,
// so that the next archive with this content sends it again, and does not build on the damage.
func (s *Store) reportDamage(ctx context.Context, p piece) error {
	damage := fmt.Errorf("%w: chunk %s is missing or has been changed", ErrDamaged, p.Object)
	if s.Records == nil {
		return damage
	}
	err := s.Records.Archives.SetChunksStored(ctx, []store.Chunk{{Hash: p.hash(), Object: p.Object}}, false)
	return errors.Join(damage, err)
}

// inParallel calls do with each index below count, a few at a time. It stops at the first error.
func inParallel(ctx context.Context, count int, do func(context.Context, int) error) error {
	work, workCtx := errgroup.WithContext(ctx)
	work.SetLimit(parallelTransfers)
	for i := 0; i < count && workCtx.Err() == nil; i++ {
		work.Go(func() error { return do(workCtx, i) })
	}
	if err := work.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
