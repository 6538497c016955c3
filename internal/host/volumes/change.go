package volumes

import (
	"context"
	"errors"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Change says what to change about a volume. Fields that are not set stay as they are.
type Change struct {
	SizeMB int
	Reason *string
	// Keep lets a fork's clone outlive the fork.
	Keep bool
}

// Update grows a volume, even under its writer, or changes why and for how long the volume is kept.
func (m *Manager) Update(ctx context.Context, tenant, name string, change Change) error {
	return m.WithLock(ctx, tenant, name, func(entry Entry) error {
		record := entry.Volume
		if change.Reason != nil {
			record.Reason = *change.Reason
		}
		if change.Keep {
			record.OwnerID = ""
		}
		if record.OwnerID == "" && (change.Keep || change.Reason != nil) {
			if err := m.config.Retention.RequireReason("a volume", record.Reason); err != nil {
				return err
			}
		}
		if change.SizeMB != 0 && change.SizeMB != record.SizeMB {
			if err := m.grow(ctx, entry, change.SizeMB); err != nil {
				return err
			}
			if err := m.markChanged(ctx, entry.ID); err != nil {
				return err
			}
			record.SizeMB = change.SizeMB
		}
		return m.config.Store.Volumes.Update(ctx, record)
	})
}

func (m *Manager) grow(ctx context.Context, entry Entry, sizeMB int) error {
	if sizeMB < entry.SizeMB {
		return core.Errorf(core.CodeInvalid,
			"volume %s has %d MiB, and cannot shrink to %d", entry.Name, entry.SizeMB, sizeMB)
	}
	if err := core.ValidateVolumeSize(sizeMB); err != nil {
		return err
	}
	if err := m.config.Retention.CheckQuota(ctx, entry.Tenant, sizeMB-entry.SizeMB); err != nil {
		return err
	}
	if err := m.config.Fetcher.FetchVolume(ctx, entry.ID); err != nil {
		return err
	}
	folder := m.config.Files.Folder(entry.ID)
	// A volume that the host mounts may have to be grown on a copy.
	if folder.Trusted() {
		if err := m.config.Ledger.RoomOnDisk(entry.SizeBytes); err != nil {
			return err
		}
	}
	hadWriter, err := m.config.Writers.GrowVolume(ctx, entry, sizeMB)
	if hadWriter || err != nil {
		return err
	}
	// Readers cannot be told of a new size.
	if entry.Writer() == "" {
		if err := entry.requireDetached(); err != nil {
			return err
		}
	}
	return folder.Grow(sizeMB)
}

// Reset empties a volume that no sandbox attaches.
func (m *Manager) Reset(ctx context.Context, tenant, name string) error {
	return m.WithLock(ctx, tenant, name, func(entry Entry) error {
		if err := entry.requireDetached(); err != nil {
			return err
		}
		if err := m.config.Fetcher.ClaimVolume(ctx, entry.Volume); err != nil {
			return err
		}
		if err := m.format(ctx, m.config.Files.Folder(entry.ID), entry.SizeMB); err != nil {
			return err
		}
		return m.markChanged(ctx, entry.ID)
	})
}

// Delete removes a volume that no sandbox attaches.
func (m *Manager) Delete(ctx context.Context, tenant, name string) error {
	return m.WithLock(ctx, tenant, name, func(entry Entry) error {
		if err := entry.requireDetached(); err != nil {
			return err
		}
		err := m.config.Store.Volumes.Delete(ctx, entry.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return m.config.Files.Remove(entry.ID)
	})
}

// markChanged has a volume uploaded again.
func (m *Manager) markChanged(ctx context.Context, id string) error {
	defer m.config.UploadWanted.Notify()
	return m.config.Store.Uploads.TouchVolume(ctx, id)
}
