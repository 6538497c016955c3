package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/bucket"
	"cubby/internal/storage/store"
	"cubby/internal/storage/volume"
)

const (
	uploadInterval = 2 * time.Second
	// uploadRetry is how long something that could not be uploaded leaves the way to the rest.
	uploadRetry = 30 * time.Second
	// flushLimit is how long a server that is stopping goes on uploading.
	flushLimit = time.Minute
	// volumeTurnLimit is how long an upload waits for a volume's writer to stand still.
	volumeTurnLimit = time.Minute
)

// uploads is the state of the one goroutine that puts this host's data in the bucket.
type uploads struct {
	bell chan struct{}
	// failed has what is not to be tried yet, by id.
	failed map[string]failedUpload

	mu      sync.Mutex
	trouble error
}

type failedUpload struct {
	at  time.Time
	err error
}

func (u *uploads) ring() {
	select {
	case u.bell <- struct{}{}:
	default:
	}
}

// try returns an upload's error, or that of its last try if that was not long ago.
func (u *uploads) try(id string, upload func() error) error {
	if last, found := u.failed[id]; found {
		return last.err
	}
	err := upload()
	if errors.Is(err, store.ErrNotFound) {
		return nil // it has been deleted meanwhile
	}
	if err != nil && !errors.Is(err, bucket.ErrUnreachable) && !errors.Is(err, context.Canceled) {
		u.failed[id] = failedUpload{time.Now(), err}
	}
	return err
}

// UploadTrouble returns why the bucket is behind, if that is more than slowness.
func (h *Host) UploadTrouble() error {
	h.uploads.mu.Lock()
	defer h.uploads.mu.Unlock()
	return h.uploads.trouble
}

func (h *Host) keepDurable() {
	// A crash may have come between a write and its note.
	if err := h.Store.TouchVolume(h.ctx, ""); err != nil && h.ctx.Err() == nil {
		h.Logger.Error("could not mark the volumes to be looked at", "error", err)
	}
	for {
		before := h.UploadTrouble()
		var err error
		// Each copy of a volume makes its writer stand still, which is not done in vain.
		if errors.Is(before, bucket.ErrUnreachable) {
			err = h.Vault.Reachable(h.ctx)
		}
		if err == nil {
			err = h.upload(h.ctx)
		}
		if h.ctx.Err() != nil {
			return
		}
		if err != nil && before == nil {
			h.Logger.Error("could not upload; what is saved from now on is only on this host until that passes", "error", err)
		} else if err == nil && before != nil {
			h.Logger.Info("uploads go on")
		}
		h.uploads.mu.Lock()
		h.uploads.trouble = err
		h.uploads.mu.Unlock()
		select {
		case <-h.ctx.Done():
			return
		case <-h.uploads.bell:
		case <-time.After(uploadInterval):
		}
	}
}

// flush comes after the keepers have saved their sandboxes.
func (h *Host) flush() {
	if h.closed.Store(true); h.Vault == nil || !h.Fleet.Leased() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.ctx), flushLimit)
	defer cancel()
	clear(h.uploads.failed) // among them is the upload that the stop cut short
	if err := h.upload(ctx); err != nil {
		h.Logger.Warn("not all is in the bucket; the next start goes on with it", "error", err)
	}
}

// upload lists the snapshots before the volumes, so that none is durable before its volumes are as new as it.
func (h *Host) upload(ctx context.Context) error {
	for id, last := range h.uploads.failed {
		if time.Since(last.at) > uploadRetry {
			delete(h.uploads.failed, id)
		}
	}
	snapshots, snapshotsErr := h.Store.SnapshotsToUpload(ctx)
	volumes, volumesErr := h.Store.VolumesToUpload(ctx)
	if err := errors.Join(snapshotsErr, volumesErr); err != nil {
		return err
	}
	first := h.Templates.Upload(ctx)
	goOn := func(err error) bool {
		if first == nil || errors.Is(err, bucket.ErrUnreachable) {
			first = err
		}
		return ctx.Err() == nil && !errors.Is(first, bucket.ErrUnreachable)
	}
	var lagging []string
	for i := 0; i < len(volumes) && goOn(nil); i++ {
		err := h.uploads.try(volumes[i].ID, func() error { return h.uploadVolume(ctx, volumes[i]) })
		if goOn(err); err != nil {
			lagging = append(lagging, volumes[i].ID)
		}
	}
	for i := 0; i < len(snapshots) && goOn(nil); i++ {
		if !slices.ContainsFunc(snapshots[i].Volumes, func(v core.SavedVolume) bool { return slices.Contains(lagging, v.VolumeID) }) {
			goOn(h.uploads.try(snapshots[i].ID, func() error { return h.uploadSnapshot(ctx, snapshots[i]) }))
		}
	}
	return errors.Join(first, ctx.Err())
}

func (h *Host) uploadSnapshot(ctx context.Context, record core.Snapshot) error {
	defer h.pins.add(record.ID)()
	// It may have been collected just before the pin.
	if _, err := h.Store.HeldSnapshot(ctx, record.ID); err != nil {
		return err
	}
	if durable, err := h.Templates.IsDurable(ctx, record.GenerationID); err != nil || !durable {
		return err
	}
	// Or else damage would pass for a safe copy.
	if err := h.verify(ctx, record); err != nil {
		return err
	}
	if err := h.Vault.Put(ctx, record.ID, h.snapshots.Folder(record.ID)); err != nil {
		return err
	}
	return h.Store.NoteDurable(ctx, record.ID)
}

func (h *Host) transferDir(name string) string { return filepath.Join(h.DataDir, "transfers", name) }

// uploadVolume sends a copy of a volume, so that its writer need stand still only while that is made.
func (h *Host) uploadVolume(ctx context.Context, record core.Volume) (err error) {
	copied := volume.Volume{Dir: h.transferDir(core.NewID("upload"))}
	defer func() { err = errors.Join(err, os.RemoveAll(copied.Dir)) }()
	turn, cancel := context.WithTimeout(ctx, volumeTurnLimit)
	defer cancel()
	var unchanged bool
	err = h.withVolume(turn, record.Tenant, record.Name, func(entry VolumeEntry) error {
		if entry.ID != record.ID || entry.Host != h.Store.HostName() || entry.Uploaded >= entry.Changes {
			return store.ErrNotFound
		}
		record = entry.Volume
		stamp, err := h.volumeFolder(record.ID).Stamp()
		if !exists(h.volumeFolder(record.ID).Dir) {
			if record.ParcelID == "" {
				return fmt.Errorf("volume %s of tenant %s was lost before its first upload; reset or delete it", record.Name, record.Tenant)
			}
			stamp, err = record.Stamp, nil // after a restore from the bucket, it is fetched only at its first use
		}
		if unchanged = record.ParcelID != "" && stamp == record.Stamp; err != nil || unchanged {
			return err
		}
		record.Stamp, err = h.copyVolume(turn, entry, copied)
		return err
	})
	if core.CodeOf(err) == core.CodeVolumeNotFound {
		return store.ErrNotFound
	}
	if err == nil && !unchanged {
		record.ParcelID = fmt.Sprint(record.ID, ".", record.Changes)
		if err = volume.SetStamp(copied.Path(), record.Stamp); err == nil {
			err = h.Vault.Put(ctx, record.ParcelID, copied.Dir)
		}
	}
	if err != nil {
		return err
	}
	return h.Store.NoteVolumeCopy(ctx, record, record.ParcelID, record.Stamp)
}

// touchVolume has a volume uploaded, unless what was done to it has failed.
func (h *Host) touchVolume(ctx context.Context, id string, err error) error {
	if err != nil {
		return err
	}
	defer h.uploads.ring()
	return h.Store.TouchVolume(ctx, id)
}
