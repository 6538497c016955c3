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
	// transfers is how many chunks of a parcel move at once.
	transfers       = 8
	manifestVersion = 1
)

// ErrDamaged marks a parcel of which a chunk is missing, or is not as it was written.
var ErrDamaged = errors.New("its copy in the bucket is damaged")

// manifest describes a folder. A folder comes before what is in it.
type manifest struct {
	Version int     `json:"version"`
	Entries []entry `json:"entries"`
}

type entry struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	Size int64       `json:"size,omitempty"`
	// Modified is in nanoseconds. A volume's is its stamp.
	Modified int64 `json:"modified"`
	// Pieces leave out the blocks that are all zeros.
	Pieces []piece `json:"pieces,omitempty"`
}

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
	encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(chunkSize))
	decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0))
)

func (v *Vault) hashOf(block []byte) string {
	mac := hmac.New(sha256.New, v.Key.Derive("chunk names"))
	mac.Write(block)
	return hex.EncodeToString(mac.Sum(nil)[:20])
}

// pack binds a content to its purpose, so that the bucket cannot pass one object off as another.
func (v *Vault) pack(purpose string, content []byte) []byte {
	return v.Key.Seal(purpose, encoder.EncodeAll(content, nil))
}

func (v *Vault) unpack(purpose string, sealed []byte) ([]byte, error) {
	packed, err := v.Key.Open(purpose, sealed)
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(packed, nil)
}

func (v *Vault) packManifest(id string, entries []entry) ([]byte, error) {
	text, err := json.Marshal(manifest{manifestVersion, entries})
	return v.pack("manifest "+id, text), err
}

func (v *Vault) unpackManifest(id string, sealed []byte) ([]entry, error) {
	var m manifest
	if text, err := v.unpack("manifest "+id, sealed); err != nil || json.Unmarshal(text, &m) != nil {
		return nil, fmt.Errorf("%w: its manifest cannot be read", ErrDamaged)
	}
	if m.Version != manifestVersion {
		return nil, fmt.Errorf("its manifest has format %d, and this Cubby reads %d; upgrade it", m.Version, manifestVersion)
	}
	return m.Entries, nil
}

func (v *Vault) putChunk(ctx context.Context, p piece, block []byte) error {
	sealed := v.pack("chunk "+p.hash(), block)
	err := v.Objects.Put(ctx, chunkFolder+p.Object, sealed)
	if err == nil {
		v.Sent.Add(int64(len(sealed)))
	}
	return err
}

func (v *Vault) getChunk(ctx context.Context, p piece) ([]byte, error) {
	sealed, err := v.Objects.Get(ctx, chunkFolder+p.Object)
	if err != nil && !errors.Is(err, bucket.ErrMissing) {
		return nil, err
	}
	v.Received.Add(int64(len(sealed)))
	block, err := v.unpack("chunk "+p.hash(), sealed)
	if err == nil {
		return block, nil
	}
	// So that the next parcel with this content sends it again, and does not build on the damage.
	if v.Store != nil {
		err = v.Store.NoteChunks(ctx, []store.Chunk{{Hash: p.hash(), Object: p.Object}}, false)
	} else {
		err = nil
	}
	return nil, errors.Join(fmt.Errorf("%w: chunk %s is missing or has been changed", ErrDamaged, p.Object), err)
}

func each(ctx context.Context, count int, do func(context.Context, int) error) error {
	work, workCtx := errgroup.WithContext(ctx)
	work.SetLimit(transfers)
	for i := 0; i < count && workCtx.Err() == nil; i++ {
		work.Go(func() error { return do(workCtx, i) })
	}
	if err := work.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
