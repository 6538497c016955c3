package chunkstore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"cubby/internal/sys/disk"
)

const pageSize = 4096

// Seed returns the path of a file on this host that may have the content of one of a parcel's, or else "".
// If it has all of it, the two share it, so it must never be written again.
type Seed func(name string) string

// Fetch makes a new folder of a parcel: whole and durable, or not at all. Draft is where it is put together, on the same file system.
// If there is no such parcel yet, the error is store.ErrNotFound.
func (v *Vault) Fetch(ctx context.Context, id, dir, draft string, seed Seed) error {
	sealed, err := v.Store.Manifest(ctx, id)
	if err != nil {
		return err
	}
	entries, err := v.unpackManifest(id, sealed)
	if err != nil {
		return err
	}
	return v.fetchFolder(ctx, entries, dir, draft, seed)
}

func (v *Vault) fetchFolder(ctx context.Context, entries []entry, dir, draft string, seed Seed) (err error) {
	defer func() { err = errors.Join(err, os.RemoveAll(draft)) }()
	if err := errors.Join(os.RemoveAll(draft), os.MkdirAll(filepath.Dir(draft), 0o700), os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return err
	}
	for _, e := range entries {
		if path := filepath.Join(draft, e.Path); e.Mode.IsDir() {
			err = os.Mkdir(path, e.Mode.Perm())
		} else {
			err = v.fetchFile(ctx, e, path, seed(e.Path))
		}
		if err != nil {
			return err
		}
	}
	if err := disk.SyncTree(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(dir))
}

// hasAll reports whether a file has an entry's size and its chunks.
func (v *Vault) hasAll(path string, e entry) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() != e.Size {
		return false
	}
	hashes := map[int64]string{}
	for _, p := range e.Pieces {
		hashes[p.Offset] = p.hash()
	}
	room := make([]byte, min(e.Size, chunkSize))
	for offset := int64(0); offset < e.Size; offset += chunkSize {
		block := room[:min(chunkSize, e.Size-offset)]
		if _, err := file.ReadAt(block, offset); err != nil || (hashes[offset] == "" && !isZero(block)) || (hashes[offset] != "" && v.hashOf(block) != hashes[offset]) {
			return false
		}
	}
	return true
}

func (v *Vault) fetchFile(ctx context.Context, e entry, path, seed string) error {
	if seed != "" && v.hasAll(seed, e) && disk.Share(seed, path) == nil {
		return nil
	}
	if err := v.Room(min(e.Size, int64(len(e.Pieces))*chunkSize)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = file.Truncate(e.Size); err == nil {
		err = each(ctx, len(e.Pieces), func(ctx context.Context, i int) error {
			block, err := v.getChunk(ctx, e.Pieces[i])
			if err != nil {
				return err
			}
			return writeSparsely(file, block, e.Pieces[i].Offset)
		})
	}
	return errors.Join(err, file.Chmod(e.Mode.Perm()), file.Close(), os.Chtimes(path, time.Time{}, time.Unix(0, e.Modified)))
}

func writeSparsely(file *os.File, block []byte, offset int64) error {
	var held []disk.Extent
	for at := 0; at < len(block); at += pageSize {
		if page := block[at:min(at+pageSize, len(block))]; !isZero(page) {
			held = disk.AppendExtent(held, int64(at), int64(len(page)))
		}
	}
	for _, extent := range held {
		if _, err := file.WriteAt(block[extent.Offset:][:extent.Length], offset+extent.Offset); err != nil {
			return err
		}
	}
	return nil
}

// NoSeed is a Seed that has nothing.
func NoSeed(string) string { return "" }
