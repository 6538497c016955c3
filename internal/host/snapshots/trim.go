package snapshots

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
)

// RemoveUnrecorded removes the folders that have no record. A crash leaves those, and so does a delete on another host.
func (c *Catalog) RemoveUnrecorded(ctx context.Context) error {
	_, err := c.removeUnrecorded(ctx)
	return err
}

// TrimCache is RemoveUnrecorded for a host with a bucket. It also removes the least recently used folders that the
// bucket has a copy of, until all folders fit in limit bytes. It spares the ids that inUse returns.
func (c *Catalog) TrimCache(ctx context.Context, limit int64, inUse func() map[string]bool) error {
	recorded, err := c.removeUnrecorded(ctx)
	total, _ := disk.Used(c.config.Files.Dir) // if a folder changes meanwhile, the next call measures again
	spared := inUse()
	for _, cached := range recorded {
		if total <= limit {
			break
		}
		if !cached.Durable || spared[cached.ID] {
			continue
		}
		size, _ := disk.Used(c.config.Files.Folder(cached.ID)) // as above
		err = errors.Join(err, c.removeFolder(cached.ID))
		total -= size
	}
	return err
}

// removeUnrecorded returns the unpinned snapshots that remain, the least recently used first.
func (c *Catalog) removeUnrecorded(ctx context.Context) ([]store.CachedSnapshot, error) {
	// A new snapshot is pinned until it has its record, so the pins must be read before the records.
	usedAt := c.unpinnedFolders()
	recorded, err := c.config.Store.Snapshots.Cached(ctx, slices.Collect(maps.Keys(usedAt)))
	if err != nil {
		return nil, fmt.Errorf("read the snapshots' records: %w", err)
	}
	slices.SortFunc(recorded, func(a, b store.CachedSnapshot) int { return usedAt[a.ID].Compare(usedAt[b.ID]) })
	for _, cached := range recorded {
		delete(usedAt, cached.ID)
	}
	for id := range usedAt {
		c.config.Logger.Debug("removing a snapshot that has no record", "snapshot", id)
		err = errors.Join(err, c.removeFolder(id))
	}
	return recorded, err
}

// unpinnedFolders returns when each folder was last used, by id.
func (c *Catalog) unpinnedFolders() map[string]time.Time {
	entries, _ := os.ReadDir(c.config.Files.Dir) // the directory is made with the first snapshot
	usedAt := map[string]time.Time{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && !c.config.Pins.has(entry.Name()) {
			usedAt[entry.Name()] = info.ModTime()
		}
	}
	return usedAt
}

func (c *Catalog) removeFolder(id string) error {
	_, err := c.config.Pins.UnlessPinned(id, func() error { return os.RemoveAll(c.config.Files.Folder(id)) })
	return err
}
