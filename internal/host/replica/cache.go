package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

const (
	trimInterval = 10 * time.Second
	// newVolumeGrace spares a new volume's folder, which is filled before the volume has a record.
	newVolumeGrace = time.Hour
)

// trimLoop keeps the host's folders within the cache's size, and removes those that another host has deleted.
func (u *uploader) trimLoop(ctx context.Context) {
	for {
		began := time.Now()
		snapshotsErr := u.Catalog.TrimCache(ctx, u.CacheBytes, u.InUse)
		volumesErr := u.trimVolumes(ctx)
		if err := errors.Join(snapshotsErr, volumesErr); err != nil && ctx.Err() == nil {
			u.Logger.Error("could not trim the cache", "error", err)
		}
		// A trim reads every folder, so trims get at most a tenth of the time.
		if syncx.Sleep(ctx, max(trimInterval, 10*time.Since(began))) != nil {
			return
		}
	}
}

// trimVolumes removes the folders of volumes that another host has deleted, as it does with a fork's clones.
func (u *uploader) trimVolumes(ctx context.Context) error {
	entries, _ := os.ReadDir(u.Volumes.Dir) // the directory is made with the first volume
	ours, err := u.Store.Volumes.IDs(ctx)
	if err != nil {
		return fmt.Errorf("list this host's volumes: %w", err)
	}
	slices.Sort(ours)
	for _, entry := range entries {
		if _, isOurs := slices.BinarySearch(ours, entry.Name()); !isOurs && u.isDeleted(ctx, entry) {
			err = errors.Join(err, u.Volumes.Remove(entry.Name()))
		}
	}
	return err
}

func (u *uploader) isDeleted(ctx context.Context, folder os.DirEntry) bool {
	info, err := folder.Info()
	if err != nil || time.Since(info.ModTime()) <= newVolumeGrace {
		return false
	}
	_, err = u.Store.Volumes.ByID(ctx, folder.Name())
	return errors.Is(err, store.ErrNotFound)
}
