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

// keeper is told of chunks before they are sent, and says which the bucket has.
type keeper func(ctx context.Context, chunks []store.Chunk) (known []store.Chunk, sent func([]store.Chunk) error, err error)

// Put makes a parcel of a folder that does not change meanwhile. A record must name the id, or it may be collected.
func (v *Vault) Put(ctx context.Context, id, dir string) error {
	if err := v.Store.BeginParcel(ctx, id); err != nil {
		return err
	}
	entries, err := v.putFolder(ctx, dir, func(ctx context.Context, chunks []store.Chunk) ([]store.Chunk, func([]store.Chunk) error, error) {
		known, err := v.Store.KeepChunks(ctx, id, chunks)
		return known, func(sent []store.Chunk) error { return v.Store.NoteChunks(ctx, sent, true) }, err
	})
	if err != nil {
		return err
	}
	sealed, err := v.packManifest(id, entries)
	if err != nil {
		return err
	}
	return v.Store.FinishParcel(ctx, id, sealed)
}

func (v *Vault) putFolder(ctx context.Context, dir string, keep keeper) (entries []entry, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		// What a driver has let its VMM's group read, it lets that read again.
		e := entry{Path: path, Mode: info.Mode() & (fs.ModeDir | fs.ModePerm), Modified: info.ModTime().UnixNano()}
		if !info.IsDir() {
			e.Size = info.Size()
			e.Pieces, err = v.putFile(ctx, filepath.Join(dir, path), e.Size, keep)
		}
		entries = append(entries, e)
		return err
	})
	return entries, err
}

// blocksOf returns where those of a file's blocks begin that are not wholly holes.
func blocksOf(file *os.File) (offsets []int64, err error) {
	extents, err := disk.Extents(file)
	for _, extent := range extents {
		for offset := extent.Offset - extent.Offset%chunkSize; offset < extent.Offset+extent.Length; offset += chunkSize {
			offsets = append(offsets, offset)
		}
	}
	return slices.Compact(offsets), err
}

var zeros [chunkSize]byte

func isZero(data []byte) bool { return bytes.Equal(data, zeros[:len(data)]) }

func (v *Vault) putFile(ctx context.Context, path string, size int64, keep keeper) (pieces []piece, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offsets, err := blocksOf(file)
	if err != nil {
		return nil, err
	}
	room := make([]byte, min(size, transfers*chunkSize))
	for batch := range slices.Chunk(offsets, transfers) {
		var blocks [][]byte
		var chunks []store.Chunk
		first := len(pieces)
		for _, offset := range batch {
			block := room[len(blocks)*chunkSize:][:min(chunkSize, size-offset)]
			if _, err := file.ReadAt(block, offset); err != nil {
				return nil, err
			}
			if !isZero(block) {
				hash := v.hashOf(block)
				blocks, pieces = append(blocks, block), append(pieces, piece{Offset: offset})
				chunks = append(chunks, store.Chunk{Hash: hash, Object: hash + "." + strings.ToLower(rand.Text()[:8])})
			}
		}
		if err := v.putBlocks(ctx, blocks, chunks, pieces[first:], keep); err != nil {
			return nil, err
		}
	}
	return pieces, nil
}

// putBlocks fills in the pieces' objects.
func (v *Vault) putBlocks(ctx context.Context, blocks [][]byte, chunks []store.Chunk, pieces []piece, keep keeper) error {
	if len(chunks) == 0 {
		return nil
	}
	known, sent, err := keep(ctx, chunks)
	if err != nil {
		return err
	}
	if err := each(ctx, len(known), func(ctx context.Context, i int) error {
		if pieces[i].Object = known[i].Object; known[i].Stored || slices.Contains(known[:i], known[i]) {
			return nil
		}
		return v.putChunk(ctx, pieces[i], blocks[i])
	}); err != nil {
		return err
	}
	if known = slices.DeleteFunc(known, func(c store.Chunk) bool { return c.Stored }); len(known) == 0 {
		return nil
	}
	return sent(known)
}
