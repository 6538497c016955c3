// Package gc is a host's garbage collector. It removes the snapshots, cloned volumes and template generations that
// nothing refers to, and the records of sandboxes that ended long ago.
//
// A record is deleted before its data, so no record ever names missing data. Whatever fails is found again later.
package gc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"cubby/internal/host/snapshots"
	"cubby/internal/host/template"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

const (
	// endedRetention is how long an ended sandbox's events can be read, and a failed sandbox's save points used.
	endedRetention = 24 * time.Hour
	// writesRetention is how long an ended sandbox's record of writes can be read.
	writesRetention = 30 * 24 * time.Hour
	sweepInterval   = 10 * time.Second
)

// Config is what a Collector works with.
type Config struct {
	Store     *store.Store
	Snapshots *snapshot.Store
	Pins      *snapshots.Pins
	Volumes   *volumes.Files
	Templates *template.Catalog
	Logger    *slog.Logger
	// UploadWanted is notified at each collection.
	UploadWanted syncx.Signal
}

// Collector removes unused data, on request and at intervals. It is safe for concurrent use.
type Collector struct {
	config Config
	wanted syncx.Signal
}

// New returns a collector. Only Collect works until Run is called.
func New(config Config) *Collector { return &Collector{config: config, wanted: syncx.NewSignal()} }

// Collect removes unused data now. It cannot be cancelled, and it logs its failures.
func (c *Collector) Collect() {
	// A change of references may also have put a snapshot into use, whose upload another host waits for.
	c.config.UploadWanted.Notify()
	ctx := context.Background()
	// In this order, since a snapshot keeps its generation in use. A step that fails does not stop the next.
	snapshotsErr := c.collectSnapshots(ctx)
	volumesErr := c.collectClones(ctx)
	templatesErr := c.config.Templates.Collect(ctx)
	if err := errors.Join(snapshotsErr, volumesErr, templatesErr); err != nil {
		c.config.Logger.Error("could not remove what is no longer needed", "error", err)
	}
}

// CollectSoon has Run collect, for a caller that must not wait for the disk or the database.
func (c *Collector) CollectSoon() { c.wanted.Notify() }

// Run sweeps at intervals, and serves CollectSoon, until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	nextSweep := time.After(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wanted:
			c.Collect()
		case <-nextSweep:
			c.expireRecords(ctx)
			c.Collect()
			nextSweep = time.After(sweepInterval)
		}
	}
}

func (c *Collector) expireRecords(ctx context.Context) {
	snapshotsErr := c.config.Store.Snapshots.ReleaseExpired(ctx, time.Now())
	sandboxesErr := c.config.Store.Sandboxes.Forget(ctx, time.Now().Add(-endedRetention))
	writesErr := c.config.Store.Writes.Forget(ctx, time.Now().Add(-writesRetention))
	if err := errors.Join(snapshotsErr, sandboxesErr, writesErr); err != nil && ctx.Err() == nil {
		c.config.Logger.Error("could not remove old records", "error", err)
	}
}

func (c *Collector) collectSnapshots(ctx context.Context) error {
	unused, err := c.config.Store.Snapshots.Unused(ctx)
	if err != nil {
		return fmt.Errorf("list the unused snapshots: %w", err)
	}
	for _, id := range unused {
		err = errors.Join(err, c.collectSnapshot(ctx, id))
	}
	return err
}

func (c *Collector) collectSnapshot(ctx context.Context, id string) error {
	deleted, err := c.config.Pins.UnlessPinned(id, func() error { return c.config.Store.Snapshots.DeleteUnused(ctx, id) })
	switch {
	case errors.Is(err, store.ErrConflict):
		return nil // the snapshot has come into use meanwhile
	case err != nil:
		return fmt.Errorf("delete the record of snapshot %s: %w", id, err)
	case deleted:
		return os.RemoveAll(c.config.Snapshots.Folder(id))
	}
	return nil
}

// collectClones removes the volumes that were cloned for sandboxes that have ended.
func (c *Collector) collectClones(ctx context.Context) error {
	deleted, err := c.config.Store.Volumes.DeleteOrphaned(ctx)
	if err != nil {
		return fmt.Errorf("delete the records of unused clones: %w", err)
	}
	for _, id := range deleted {
		err = errors.Join(err, c.config.Volumes.Remove(id))
	}
	return err
}
