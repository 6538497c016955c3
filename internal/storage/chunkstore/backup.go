package chunkstore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cubby/internal/storage/bucket"
	"cubby/internal/storage/store"
)

// backupName is the manifest of a single host's database. Its chunks are known only from there, and not from the database that they hold.
const backupName, databaseName = "backup", "cubby.db"

func (v *Vault) lastBackup(ctx context.Context) ([]entry, error) {
	sealed, err := v.Objects.Get(ctx, backupName)
	if err != nil {
		return nil, err
	}
	return v.unpackManifest(backupName, sealed)
}

func objectsOf(entries []entry) map[string]string {
	byHash := map[string]string{}
	for _, e := range entries {
		for _, p := range e.Pieces {
			byHash[p.hash()] = p.Object
		}
	}
	return byHash
}

// BackUp replaces the bucket's copy of a single host's database, by way of a folder that it makes and removes.
// That copy needs nothing that had been garbage before the time which it returns.
func (v *Vault) BackUp(ctx context.Context, scratch string) (began time.Time, err error) {
	last, err := v.lastBackup(ctx)
	if err != nil && !errors.Is(err, bucket.ErrMissing) && !errors.Is(err, ErrDamaged) {
		return began, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	began = time.Now()
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o700), v.Store.CopyTo(ctx, filepath.Join(scratch, databaseName))); err != nil {
		return began, err
	}
	old, fresh := objectsOf(last), map[string]string{}
	entries, err := v.putFolder(ctx, scratch, func(_ context.Context, chunks []store.Chunk) ([]store.Chunk, func([]store.Chunk) error, error) {
		known := slices.Clone(chunks)
		for i, chunk := range known {
			if object := old[chunk.Hash] + fresh[chunk.Hash]; object != "" {
				known[i].Object, known[i].Stored = object, true
			} else {
				fresh[chunk.Hash] = chunk.Object
			}
		}
		return known, func([]store.Chunk) error { return nil }, nil
	})
	if err != nil {
		return began, err
	}
	sealed, err := v.packManifest(backupName, entries)
	if err == nil {
		err = v.Objects.Put(ctx, backupName, sealed)
	}
	kept := objectsOf(entries)
	for hash, object := range old {
		if err == nil && kept[hash] == "" {
			err = v.Objects.Delete(ctx, chunkFolder+object)
		}
	}
	return began, err
}

// Restore makes a single host's database from its backup, and needs no Store. With none, the error is bucket.ErrMissing.
func (v *Vault) Restore(ctx context.Context, path string) (err error) {
	entries, err := v.lastBackup(ctx)
	if err != nil {
		return err
	}
	dir := path + ".restored"
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := errors.Join(os.RemoveAll(dir), v.fetchFolder(ctx, entries, dir, dir+".draft", NoSeed)); err != nil {
		return err
	}
	// Before it has its name, so that no start can find it as it was.
	restored := filepath.Join(dir, databaseName)
	records, err := store.Open(ctx, restored)
	if err != nil {
		return err
	}
	records.UseKey(v.Key)
	if err := errors.Join(records.ForgetDisk(ctx), records.Close(), os.Chmod(restored, 0o600)); err != nil {
		return err
	}
	return os.Rename(restored, path)
}
