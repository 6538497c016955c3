package chunkstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
)

// chunkIndex knows which chunks the bucket has.
type chunkIndex interface {
	// reserve protects chunks from collection. For each, it returns the object to use, and whether that is stored.
	reserve(ctx context.Context, chunks []store.Chunk) ([]store.Chunk, error)
	// markStored records that chunks have been uploaded.
	markStored(ctx context.Context, chunks []store.Chunk) error
}

// archiveIndex is the chunkIndex of an archive, which is in the database.
type archiveIndex struct {
	records *store.Store
	id      string
}

func (a archiveIndex) reserve(ctx context.Context, chunks []store.Chunk) ([]store.Chunk, error) {
	return a.records.Archives.ReferenceChunks(ctx, a.id, chunks)
}

func (a archiveIndex) markStored(ctx context.Context, chunks []store.Chunk) error {
	return a.records.Archives.SetChunksStored(ctx, chunks, true)
}

// Put uploads a folder as an archive. The folder must not change meanwhile.
// A record must name the id already, or else the archive may be collected.
func (s *Store) Put(ctx context.Context, id, dir string) error {
	if err := s.Records.Archives.Begin(ctx, id); err != nil {
		return err
	}
	entries, err := s.putFolder(ctx, dir, archiveIndex{s.Records, id})
	if err != nil {
		return err
	}
	sealed, err := s.packManifest(id, entries)
	if err != nil {
		return err
	}
	return s.Records.Archives.Finish(ctx, id, sealed)
}

// putFolder uploads a folder's chunks, and returns its manifest's entries.
func (s *Store) putFolder(ctx context.Context, dir string, index chunkIndex) (entries []entry, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		// The group is not stored. A driver that lets its VMM's group read a file does so again after a fetch.
		e := entry{Path: path, Mode: info.Mode() & (fs.ModeDir | fs.ModePerm), Modified: info.ModTime().UnixNano()}
		if !info.IsDir() {
			e.Size = info.Size()
			e.Pieces, err = s.putFile(ctx, filepath.Join(dir, path), e.Size, index)
			if err != nil {
				return err
			}
		}
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// blockOffsets returns the offsets of a file's blocks, without the blocks that are wholly in holes.
func blockOffsets(file *os.File) ([]int64, error) {
	extents, err := disk.Extents(file)
	if err != nil {
		return nil, err
	}
	var offsets []int64
	for _, extent := range extents {
		first, end := extent.Offset-extent.Offset%chunkSize, extent.Offset+extent.Length
		for offset := first; offset < end; offset += chunkSize {
			offsets = append(offsets, offset)
		}
	}
	return slices.Compact(offsets), nil
}

var zeros [chunkSize]byte

func isZero(data []byte) bool { return bytes.Equal(data, zeros[:len(data)]) }

// block is up to chunkSize bytes of a file.
type block struct {
	offset int64
	data   []byte
}

// putFile uploads a file's blocks, a few at a time. It skips those that are all zeros.
func (s *Store) putFile(ctx context.Context, path string, size int64, index chunkIndex) ([]piece, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offsets, err := blockOffsets(file)
	if err != nil {
		return nil, err
	}
	var pieces []piece
	buffer := make([]byte, min(size, parallelTransfers*chunkSize))
	for batch := range slices.Chunk(offsets, parallelTransfers) {
		var blocks []block
		for _, offset := range batch {
			data := buffer[len(blocks)*chunkSize:][:min(chunkSize, size-offset)]
			if _, err := file.ReadAt(data, offset); err != nil {
				return nil, err
			}
			if !isZero(data) {
				blocks = append(blocks, block{offset, data})
			}
		}
		added, err := s.putBlocks(ctx, blocks, index)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, added...)
	}
	return pieces, nil
}

// putBlocks uploads the blocks that the bucket lacks, and returns a piece for every block.
func (s *Store) putBlocks(ctx context.Context, blocks []block, index chunkIndex) ([]piece, error) {
	if len(blocks) == 0 {
		return nil, nil
	}
	proposed := make([]store.Chunk, len(blocks))
	for i, b := range blocks {
		hash := s.hashOf(b.data)
		proposed[i] = store.Chunk{Hash: hash, Object: hash + "." + strings.ToLower(rand.Text()[:8])}
	}
	chunks, err := index.reserve(ctx, proposed)
	if err != nil {
		return nil, err
	}
	pieces := make([]piece, len(blocks))
	for i, b := range blocks {
		pieces[i] = piece{Offset: b.offset, Object: chunks[i].Object}
	}
	err = inParallel(ctx, len(blocks), func(ctx context.Context, i int) error {
		isRepeat := slices.Contains(chunks[:i], chunks[i])
		if chunks[i].Stored || isRepeat {
			return nil
		}
		return s.putChunk(ctx, pieces[i], blocks[i].data)
	})
	if err != nil {
		return nil, err
	}
	sent := slices.DeleteFunc(chunks, func(chunk store.Chunk) bool { return chunk.Stored })
	if len(sent) == 0 {
		return pieces, nil
	}
	return pieces, index.markStored(ctx, sent)
}
