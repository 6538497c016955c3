package host

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/storage/bucket"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
)

const (
	// uploadPatience is how long a start waits for another host to upload what it needs.
	uploadPatience = 2 * time.Minute
	uploadPoll     = 10 * time.Millisecond
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// openSnapshot first fetches one that this host does not have.
func (h *Host) openSnapshot(ctx context.Context, record core.Snapshot) (*snapshot.Snapshot, error) {
	if h.Vault != nil {
		defer h.pins.add(record.ID)()
		if err := h.fetchSnapshot(ctx, record); err != nil {
			return nil, err
		}
	}
	return h.snapshots.Open(record.ID, record.Checksum)
}

func (h *Host) fetchSnapshot(ctx context.Context, record core.Snapshot) error {
	release, err := h.fetchLocks.take(ctx, record.ID)
	if err != nil {
		return err
	}
	defer release()
	dir := h.snapshots.Folder(record.ID)
	if exists(dir) {
		return os.Chtimes(dir, time.Time{}, time.Now()) // the cache goes by this
	}
	damage := func(problem string) error {
		return &snapshot.DamageError{Layer: record.ID + ".layer", Problem: problem}
	}
	for began, delay := time.Now(), uploadPoll; ; delay = min(delay*5/4, time.Second) {
		switch err := h.Vault.Fetch(ctx, record.ID, dir, h.transferDir(record.ID), h.findLayer); {
		case errors.Is(err, chunkstore.ErrDamaged):
			return damage("is not on this host, and " + err.Error())
		case !errors.Is(err, store.ErrNotFound):
			return explainBucket(err)
		case !h.Fleet.Elsewhere(record.Host) || h.Fleet.Gone(ctx, record.Host):
			return damage("is missing: it was never uploaded, and no host that is up has it")
		case time.Since(began) > time.Second && h.isCollected(ctx, record.ID):
			return noSuchSnapshot(record.ID, store.ErrNotFound)
		case time.Since(began) > uploadPatience:
			return core.Errorf(core.CodeNotReady, "snapshot %s is only on host %s, whose uploads are behind; see: cubby host list", record.ID, record.Host)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(delay):
		}
	}
}

func (h *Host) isCollected(ctx context.Context, id string) bool {
	_, err := h.Store.HeldSnapshot(ctx, id)
	return errors.Is(err, store.ErrNotFound)
}

func explainBucket(err error) error {
	if errors.Is(err, bucket.ErrUnreachable) {
		return core.Errorf(core.CodeNotReady, "this needs data from the bucket, which does not answer; try again")
	}
	return err
}

// findLayer looks in the snapshot that made a layer, and then in those that lie on it.
func (h *Host) findLayer(name string) string {
	if own := filepath.Join(h.snapshots.Folder(strings.TrimSuffix(name, filepath.Ext(name))), name); exists(own) {
		return own
	}
	folders, _ := os.ReadDir(h.snapshots.Dir) // with none, it is fetched
	for _, folder := range folders {
		if path := filepath.Join(h.snapshots.Folder(folder.Name()), name); exists(path) {
			return path
		}
	}
	return ""
}

// discardCopy removes this host's copy of a snapshot that has proved damaged, and reports whether the bucket has another.
func (h *Host) discardCopy(record core.Snapshot) bool {
	dir := h.snapshots.Folder(record.ID)
	return h.Vault != nil && record.Durable && exists(dir) && os.RemoveAll(dir) == nil
}

// trimSnapshots removes the folders that have no record, and of those that the bucket has, the longest unused beyond the cache's size.
func (h *Host) trimSnapshots(ctx context.Context) error {
	entries, _ := os.ReadDir(h.snapshots.Dir) // it is made with the first snapshot
	used := map[string]time.Time{}
	var ids []string
	for _, entry := range entries {
		// A capture is pinned until it has its record, so this must come before the records are read.
		if info, err := entry.Info(); err == nil && !h.pins.has(entry.Name()) {
			ids, used[entry.Name()] = append(ids, entry.Name()), info.ModTime()
		}
	}
	recorded, err := h.Store.Keepings(ctx, ids)
	if err != nil {
		return err
	}
	remove := func(id string) {
		_, removeErr := h.pins.unlessPinned(id, func() error { return os.RemoveAll(h.snapshots.Folder(id)) })
		err = errors.Join(err, removeErr)
	}
	slices.SortFunc(recorded, func(a, b store.Keeping) int { return used[a.ID].Compare(used[b.ID]) })
	for _, known := range recorded {
		delete(used, known.ID)
	}
	for id := range used {
		h.Logger.Debug("removing a snapshot that has no record", "snapshot", id)
		remove(id)
	}
	if h.Vault == nil {
		return err
	}
	total, _ := disk.Used(h.snapshots.Dir) // if it changes meanwhile, the next round measures it
	heads := h.heads()
	for i := 0; i < len(recorded) && total > h.CacheBytes; i++ {
		if id := recorded[i].ID; recorded[i].Durable && !heads[id] {
			size, _ := disk.Used(h.snapshots.Folder(id)) // as above
			remove(id)
			total -= size
		}
	}
	return err
}

// heads are the snapshots that the next captures build on.
func (h *Host) heads() map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	heads := map[string]bool{}
	for _, l := range h.live {
		heads[l.current().HeadID] = true
	}
	return heads
}

// gatherVolumes brings a sandbox's volumes to this host. Its record must count as awake by then, or they could be taken away again.
func (h *Host) gatherVolumes(ctx context.Context, record core.Sandbox) (err error) {
	for i := 0; i < len(record.Volumes) && err == nil; i++ {
		err = h.fetchVolume(ctx, record.Volumes[i].VolumeID)
	}
	return err
}

// holdVolumes brings the volumes of a sandbox with no machine to this host, and keeps them here until release.
func (h *Host) holdVolumes(ctx context.Context, record core.Sandbox) (release func(), err error) {
	if err := h.gatherVolumes(ctx, record); err != nil {
		return nil, err
	}
	var ids []string
	for _, attachment := range record.Volumes {
		ids = append(ids, attachment.VolumeID)
	}
	// In one order, so that two callers cannot wait for each other.
	slices.Sort(ids)
	var unlocks []func()
	release = func() {
		for _, unlock := range unlocks {
			unlock()
		}
	}
	for _, id := range slices.Compact(ids) {
		unlock, err := h.fetchLocks.take(ctx, id)
		if err != nil {
			release()
			return nil, err
		}
		unlocks = append(unlocks, unlock)
		// Another host may have taken it before the lock was held.
		if h.Fleet != nil && !exists(h.volumeFolder(id).Dir) {
			release()
			return nil, core.Errorf(core.CodeNotReady, "a volume of sandbox %s is moving between hosts; try again", record.ID)
		}
	}
	return release, nil
}

func (h *Host) fetchVolume(ctx context.Context, id string) error {
	if h.Vault == nil {
		return nil
	}
	release, err := h.fetchLocks.take(ctx, id)
	if err != nil {
		return err
	}
	defer release()
	record, err := h.Store.VolumeByID(ctx, id)
	if err == nil && h.Fleet.Elsewhere(record.Host) && !h.Fleet.Gone(ctx, record.Host) {
		if _, err = fleet.Call[struct{}](ctx, h.Fleet, record.Host, releaseVolumeCall, id); err == nil {
			record, err = h.Store.VolumeByID(ctx, id)
		}
	}
	folder, ours := h.volumeFolder(id), record.Host == h.Store.HostName()
	if err != nil || (ours && exists(folder.Dir)) {
		return err
	}
	if err = os.RemoveAll(folder.Dir); err == nil {
		err = h.Vault.Fetch(ctx, record.ParcelID, folder.Dir, h.transferDir(id), chunkstore.NoSeed)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return core.Errorf(core.CodeConflict, "volume %s was never uploaded, and its host is lost; bring that back, or reset the volume", record.Name)
	case errors.Is(err, chunkstore.ErrDamaged):
		return core.Errorf(core.CodeSnapshotDamaged, "volume %s cannot be had: %v", record.Name, err)
	case err != nil || ours:
		return explainBucket(err)
	}
	return h.takeVolume(ctx, record)
}

func (h *Host) takeVolume(ctx context.Context, record core.Volume) error {
	if record.Host == h.Store.HostName() {
		return nil
	}
	err := h.Store.TakeVolume(ctx, record)
	if errors.Is(err, store.ErrConflict) {
		return cmp.Or(os.RemoveAll(h.volumeFolder(record.ID).Dir), core.Errorf(core.CodeNotReady, "volume %s is moving between hosts; try again", record.Name))
	}
	return err
}

// trimVolumes removes the folders of volumes that another host has deleted, as it does a fork's clones.
func (h *Host) trimVolumes(ctx context.Context) error {
	entries, _ := os.ReadDir(h.volumeFolder("").Dir) // it is made with the first volume
	ours, err := h.Store.VolumeIDs(ctx)
	if err != nil {
		return err
	}
	slices.Sort(ours)
	for _, entry := range entries {
		// A new one is filled before it has its record.
		info, infoErr := entry.Info()
		if _, found := slices.BinarySearch(ours, entry.Name()); !found && infoErr == nil && time.Since(info.ModTime()) > time.Hour {
			if _, missing := h.Store.VolumeByID(ctx, entry.Name()); errors.Is(missing, store.ErrNotFound) {
				err = errors.Join(err, os.RemoveAll(h.volumeFolder(entry.Name()).Dir))
			}
		}
	}
	return err
}
