package host

import (
	"context"
	"errors"
	"os"
	"time"

	"cubby/internal/storage/store"
)

const (
	// endedRetention is how long an ended sandbox's events can be read, and a failed one's save points used.
	endedRetention = 24 * time.Hour
	sweepInterval  = 10 * time.Second
)

// Collect removes the snapshots, clones and generations that nothing refers to.
// Records go before data, and what fails here is found again later.
func (h *Host) Collect() {
	h.uploads.ring() // what has come into use may be waited for
	ctx := context.WithoutCancel(h.ctx)
	snapshots, err := h.Store.UnusedSnapshots(ctx)
	for _, id := range snapshots {
		removed, removeErr := h.pins.unlessPinned(id, func() error { return h.Store.DeleteUnusedSnapshot(ctx, id) })
		if removed {
			removeErr = os.RemoveAll(h.snapshots.Folder(id))
		}
		if !errors.Is(removeErr, store.ErrConflict) {
			err = errors.Join(err, removeErr)
		}
	}
	volumes, volumesErr := h.Store.DeleteOrphanedVolumes(ctx)
	for _, id := range volumes {
		err = errors.Join(err, os.RemoveAll(h.volumeFolder(id).Dir))
	}
	if err = errors.Join(err, volumesErr, h.Templates.Collect(ctx)); err != nil {
		h.Logger.Error("could not remove what is no longer needed", "error", err)
	}
}

// collectSoon has Collect run in the background, for a caller that must not wait for the disk or the database.
func (h *Host) collectSoon() {
	select {
	case h.collectWanted <- struct{}{}:
	default:
	}
}

// removeOld removes old records and unused data at each sweep. Between sweeps it collects when it is asked to.
func (h *Host) removeOld() {
	for trimmed := time.Now(); ; {
		err := errors.Join(
			h.Store.ReleaseExpiredSnapshots(h.ctx, time.Now()),
			h.Store.ForgetSandboxes(h.ctx, time.Now().Add(-endedRetention)),
		)
		// It reads all the folders, which is given at most a tenth of the time.
		if began := time.Now(); h.Vault != nil && began.After(trimmed) {
			err = errors.Join(err, h.trimSnapshots(h.ctx), h.trimVolumes(h.ctx))
			trimmed = time.Now().Add(10 * time.Since(began))
		}
		if err != nil && h.ctx.Err() == nil {
			h.Logger.Error("could not remove old records", "error", err)
		}
		h.Collect()
		if !h.collectUntil(time.After(sweepInterval)) {
			return
		}
	}
}

// collectUntil serves collectSoon until the next sweep. It reports false if the server stops first.
func (h *Host) collectUntil(nextSweep <-chan time.Time) bool {
	for {
		select {
		case <-h.ctx.Done():
			return false
		case <-nextSweep:
			return true
		case <-h.collectWanted:
			h.Collect()
		}
	}
}
