package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/snapshots"
	"cubby/internal/storage/bucket"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/syncx"
)

// firstFetchRetry is short, since a fork on another host waits for an upload that has just begun.
const firstFetchRetry = 10 * time.Millisecond

type fetcher struct {
	Config
	// locks has a lock for each snapshot's and volume's id. Its holders never wait for a supervisor.
	locks syncx.KeyedLock
}

// NewFetcher returns the fetcher for config's bucket.
func NewFetcher(config Config) Fetcher {
	if config.Bucket == nil {
		return noBucket{}
	}
	return &fetcher{Config: config}
}

func (f *fetcher) FetchSnapshot(ctx context.Context, record core.Snapshot) error {
	unlock, err := f.locks.Lock(ctx, record.ID)
	if err != nil {
		return err
	}
	defer unlock()
	dir := f.Snapshots.Folder(record.ID)
	if disk.Exists(dir) {
		return os.Chtimes(dir, time.Time{}, time.Now()) // the cache evicts by this time
	}
	began := time.Now()
	for delay := firstFetchRetry; ; delay = min(delay*5/4, time.Second) {
		err := f.Bucket.Fetch(ctx, record.ID, dir, filepath.Join(f.TransferDir, record.ID), f.findLayer)
		if errors.Is(err, chunkstore.ErrDamaged) {
			return snapshotDamage(record, "is not on this host, and "+err.Error())
		}
		if !errors.Is(err, store.ErrNotFound) {
			return explainBucket(err)
		}
		if err := f.whyNotWait(ctx, record, time.Since(began)); err != nil {
			return err
		}
		if err := syncx.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// whyNotWait returns nil while another host can still be expected to upload a snapshot.
func (f *fetcher) whyNotWait(ctx context.Context, record core.Snapshot, waited time.Duration) error {
	switch {
	case !f.Fleet.Elsewhere(record.Host) || f.Fleet.Gone(ctx, record.Host):
		return snapshotDamage(record, "is missing: it was never uploaded, and no host that is up has it")
	case waited > time.Second && f.isCollected(ctx, record.ID):
		return snapshots.NotFound(record.ID)
	case waited > uploadWaitLimit:
		return core.Errorf(core.CodeNotReady,
			"snapshot %s is only on host %s, whose uploads are behind; see: cubby host list", record.ID, record.Host)
	}
	return nil
}

func snapshotDamage(record core.Snapshot, problem string) error {
	return &snapshot.DamageError{Layer: record.ID + ".layer", Problem: problem}
}

func (f *fetcher) isCollected(ctx context.Context, id string) bool {
	_, err := f.Store.Snapshots.GetIncludingDeleted(ctx, id)
	return errors.Is(err, store.ErrNotFound)
}

func explainBucket(err error) error {
	if errors.Is(err, bucket.ErrUnreachable) {
		return core.Errorf(core.CodeNotReady, "this needs data from the bucket, which does not answer; try again")
	}
	return err
}

// findLayer returns the path of a layer that this host already has, or "". It looks first in the snapshot that made
// the layer, and then in the others, which may build on it.
func (f *fetcher) findLayer(name string) string {
	makerID := strings.TrimSuffix(name, filepath.Ext(name))
	if path := filepath.Join(f.Snapshots.Folder(makerID), name); disk.Exists(path) {
		return path
	}
	folders, _ := os.ReadDir(f.Snapshots.Dir) // if none can be listed, the layer is downloaded
	for _, folder := range folders {
		if path := filepath.Join(f.Snapshots.Folder(folder.Name()), name); disk.Exists(path) {
			return path
		}
	}
	return ""
}

func (f *fetcher) DiscardSnapshot(record core.Snapshot) bool {
	dir := f.Snapshots.Folder(record.ID)
	if !record.Durable || !disk.Exists(dir) {
		return false
	}
	return os.RemoveAll(dir) == nil
}

func (f *fetcher) FetchVolume(ctx context.Context, id string) error {
	unlock, err := f.locks.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := f.releasedByOthers(ctx, id)
	if err != nil {
		return err
	}
	if record.Host == f.Store.HostName() && f.Volumes.Has(id) {
		return nil
	}
	if err := f.Volumes.Remove(id); err != nil {
		return fmt.Errorf("remove an outdated copy of volume %s: %w", record.Name, err)
	}
	dir := f.Volumes.Folder(id).Dir
	err = f.Bucket.Fetch(ctx, record.ParcelID, dir, filepath.Join(f.TransferDir, id), chunkstore.NoSeed)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return core.Errorf(core.CodeConflict,
			"volume %s was never uploaded, and its host is lost; bring that back, or reset the volume", record.Name)
	case errors.Is(err, chunkstore.ErrDamaged):
		return core.Errorf(core.CodeSnapshotDamaged, "volume %s cannot be fetched: %v", record.Name, err)
	case err != nil:
		return explainBucket(err)
	}
	return f.ClaimVolume(ctx, record)
}

// releasedByOthers returns a volume's record. If another host that is up has the volume, it first releases it.
func (f *fetcher) releasedByOthers(ctx context.Context, id string) (core.Volume, error) {
	record, err := f.Store.Volumes.ByID(ctx, id)
	if err != nil {
		return record, fmt.Errorf("read the volume's record: %w", err)
	}
	if !f.Fleet.Elsewhere(record.Host) || f.Fleet.Gone(ctx, record.Host) {
		return record, nil
	}
	if err := f.ReleaseVolumeOn(ctx, record.Host, id); err != nil {
		return record, err
	}
	return f.Store.Volumes.ByID(ctx, id)
}

func (f *fetcher) ClaimVolume(ctx context.Context, record core.Volume) error {
	if record.Host == f.Store.HostName() {
		return nil
	}
	err := f.Store.Owners.TakeVolume(ctx, record)
	if !errors.Is(err, store.ErrConflict) {
		return err
	}
	// Another host claimed the volume first, so the copy here is already outdated.
	if err := f.Volumes.Remove(record.ID); err != nil {
		return fmt.Errorf("remove an outdated copy of volume %s: %w", record.Name, err)
	}
	return core.Errorf(core.CodeNotReady, "volume %s is moving between hosts; try again", record.Name)
}

func (f *fetcher) LockVolumes(ctx context.Context, ids []string) (unlock func(), err error) {
	return f.locks.LockAll(ctx, ids)
}
