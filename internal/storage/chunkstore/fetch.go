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

// Seed takes the name of a file in an archive, and returns the path of a local file that may be equal to it, or "".
// If the two are equal, the fetched folder shares the local file, which must never be written again.
type Seed func(name string) string

// NoSeed is a Seed that offers no file.
func NoSeed(string) string { return "" }

// Fetch downloads an archive into the new folder dir, which appears complete and durable, or not at all.
// It is put together in draft, on the same file system. If there is no such archive yet, it returns store.ErrNotFound.
func (s *Store) Fetch(ctx context.Context, id, dir, draft string, seed Seed) error {
	sealed, err := s.Records.Archives.Manifest(ctx, id)
	if err != nil {
		return err
	}
	entries, err := s.unpackManifest(id, sealed)
	if err != nil {
		return err
	}
	return s.fetchFolder(ctx, entries, dir, draft, seed)
}

func (s *Store) fetchFolder(ctx context.Context, entries []entry, dir, draft string, seed Seed) (err error) {
	defer func() { err = errors.Join(err, os.RemoveAll(draft)) }()
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	for _, parent := range []string{filepath.Dir(draft), filepath.Dir(dir)} {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return err
		}
	}
	for _, e := range entries {
		path := filepath.Join(draft, e.Path)
		if e.Mode.IsDir() {
			err = os.Mkdir(path, e.Mode.Perm())
		} else {
			err = s.fetchFile(ctx, e, path, seed(e.Path))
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

// matches reports whether a file has an entry's size and its chunks.
func (s *Store) matches(path string, e entry) bool {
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
	buffer := make([]byte, min(e.Size, chunkSize))
	for offset := int64(0); offset < e.Size; offset += chunkSize {
		block := buffer[:min(chunkSize, e.Size-offset)]
		if _, err := file.ReadAt(block, offset); err != nil {
			return false
		}
		hash, hasChunk := hashes[offset]
		if (hasChunk && s.hashOf(block) != hash) || (!hasChunk && !isZero(block)) {
			return false
		}
	}
	return true
}

func (s *Store) fetchFile(ctx context.Context, e entry, path, seed string) error {
	if seed != "" && s.matches(seed, e) && disk.Share(seed, path) == nil {
		return nil
	}
	if err := s.Room(min(e.Size, int64(len(e.Pieces))*chunkSize)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = s.fillFile(ctx, file, e)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, time.Unix(0, e.Modified))
}

// fillFile gives a new file an entry's size, content and mode.
func (s *Store) fillFile(ctx context.Context, file *os.File, e entry) error {
	if err := file.Truncate(e.Size); err != nil {
		return err
	}
	err := inParallel(ctx, len(e.Pieces), func(ctx context.Context, i int) error {
		block, err := s.getChunk(ctx, e.Pieces[i])
		if err != nil {
			return err
		}
		return writeSparsely(file, block, e.Pieces[i].Offset)
	})
	if err != nil {
		return err
	}
	return file.Chmod(e.Mode.Perm())
}

// writeSparsely writes a block, and leaves holes for its pages of zeros.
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
