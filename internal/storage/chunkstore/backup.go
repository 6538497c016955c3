package chunkstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cubby/internal/storage/bucket"
	"cubby/internal/storage/store"
)

const (
	// backupName is the object with the manifest of a single host's database.
	backupName = "backup"
	// databaseName is the one file in that manifest.
	databaseName = "cubby.db"
)

// backupIndex is the chunkIndex of a backup. A backup's chunks are known only from its manifest,
// since the database that would record them is what they hold.
type backupIndex struct {
	// previous has the objects of the last backup, and added those of this backup so far. Both are by hash.
	previous, added map[string]string
}

func (b backupIndex) reserve(_ context.Context, chunks []store.Chunk) ([]store.Chunk, error) {
	known := slices.Clone(chunks)
	for i, chunk := range known {
		if object := cmp.Or(b.previous[chunk.Hash], b.added[chunk.Hash]); object != "" {
			known[i] = store.Chunk{Hash: chunk.Hash, Object: object, Stored: true}
		} else {
			b.added[chunk.Hash] = chunk.Object
		}
	}
	return known, nil
}

func (backupIndex) markStored(context.Context, []store.Chunk) error { return nil }

func (s *Store) lastBackup(ctx context.Context) ([]entry, error) {
	sealed, err := s.Objects.Get(ctx, backupName)
	if err != nil {
		return nil, err
	}
	return s.unpackManifest(backupName, sealed)
}

func objectsByHash(entries []entry) map[string]string {
	byHash := map[string]string{}
	for _, e := range entries {
		for _, p := range e.Pieces {
			byHash[p.hash()] = p.Object
		}
	}
	return byHash
}

// BackUp replaces the bucket's copy of a single host's database. It makes and removes the folder scratch.
// The new copy needs no chunk that was listed as garbage before the time that BackUp returns.
func (s *Store) BackUp(ctx context.Context, scratch string) (began time.Time, err error) {
	last, err := s.lastBackup(ctx)
	if err != nil && !errors.Is(err, bucket.ErrMissing) && !errors.Is(err, ErrDamaged) {
		return began, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	began = time.Now()
	if err := s.copyDatabase(ctx, scratch); err != nil {
		return began, fmt.Errorf("copy the database: %w", err)
	}
	index := backupIndex{previous: objectsByHash(last), added: map[string]string{}}
	entries, err := s.putFolder(ctx, scratch, index)
	if err != nil {
		return began, err
	}
	sealed, err := s.packManifest(backupName, entries)
	if err != nil {
		return began, err
	}
	if err := s.Objects.Put(ctx, backupName, sealed); err != nil {
		return began, err
	}
	needed := objectsByHash(entries)
	for hash, object := range index.previous {
		if needed[hash] != "" {
			continue
		}
		if err := s.Objects.Delete(ctx, chunkFolder+object); err != nil {
			return began, err
		}
	}
	return began, nil
}

// copyDatabase makes dir a folder with only a copy of the database in it.
func (s *Store) copyDatabase(ctx context.Context, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return s.Records.CopyTo(ctx, filepath.Join(dir, databaseName))
}

// Restore makes a single host's database from its backup. If there is no backup, the error is bucket.ErrMissing.
func (s *Store) Restore(ctx context.Context, path string) (err error) {
	entries, err := s.lastBackup(ctx)
	if err != nil {
		return err
	}
	dir := path + ".restored"
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := s.fetchFolder(ctx, entries, dir, dir+".draft", NoSeed); err != nil {
		return err
	}
	// The records are mended before the file gets its name, so that no start finds records of the lost disk.
	restored := filepath.Join(dir, databaseName)
	if err := s.forgetDisk(ctx, restored); err != nil {
		return fmt.Errorf("drop the records of the lost disk: %w", err)
	}
	if err := os.Chmod(restored, 0o600); err != nil {
		return err
	}
	return os.Rename(restored, path)
}

func (s *Store) forgetDisk(ctx context.Context, databasePath string) error {
	records, err := store.Open(ctx, databasePath)
	if err != nil {
		return err
	}
	records.UseKey(s.Key)
	err = records.ForgetDisk(ctx)
	return errors.Join(err, records.Close())
}
