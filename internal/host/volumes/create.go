package volumes

import (
	"cmp"
	"context"
	"errors"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/disk"
)

// emptyVolumeBytes is the most that a new file system takes on disk. The rest of its file is holes.
const emptyVolumeBytes = 8 << 20

// Create makes an empty volume. A size of zero means the default size.
func (m *Manager) Create(ctx context.Context, tenant, name string, sizeMB int, reason string) error {
	record := core.Volume{Tenant: tenant, Name: name, SizeMB: cmp.Or(sizeMB, core.DefaultVolumeMB), Reason: reason}
	return m.add(ctx, record, func(into volume.Volume) error { return m.format(ctx, into, record.SizeMB) })
}

// Clone makes a new volume from another volume's data at one instant.
func (m *Manager) Clone(ctx context.Context, tenant, name, newName, reason string) error {
	return m.WithLock(ctx, tenant, name, func(entry Entry) error {
		record := core.Volume{Tenant: tenant, Name: newName, SizeMB: entry.SizeMB, Reason: reason}
		return m.add(ctx, record, func(into volume.Volume) error { return m.fetchAndCopy(ctx, entry, into) })
	})
}

// CloneInto is Clone into a folder whose record the caller stores.
func (m *Manager) CloneInto(ctx context.Context, tenant, name string, into volume.Volume) error {
	return m.WithLock(ctx, tenant, name, func(entry Entry) error { return m.fetchAndCopy(ctx, entry, into) })
}

// add stores a new volume's record after fill has written its data, so that no record is ever without data.
func (m *Manager) add(ctx context.Context, record core.Volume, fill func(volume.Volume) error) error {
	if err := m.validateNew(ctx, record); err != nil {
		return err
	}
	record.ID = core.NewID("vol")
	record.CreatedAt = core.Now()
	record.LastUsedAt = record.CreatedAt
	if err := fill(m.config.Files.Folder(record.ID)); err != nil {
		return errors.Join(err, m.config.Files.Remove(record.ID))
	}
	if err := m.config.Store.Volumes.Add(ctx, record); err != nil {
		return errors.Join(err, m.config.Files.Remove(record.ID))
	}
	m.config.UploadWanted.Notify()
	return nil
}

func (m *Manager) validateNew(ctx context.Context, record core.Volume) error {
	if err := core.ValidateName("volume", record.Name); err != nil {
		return err
	}
	if err := core.ValidateVolumeSize(record.SizeMB); err != nil {
		return err
	}
	if err := m.config.Retention.RequireReason("a volume", record.Reason); err != nil {
		return err
	}
	// The store would refuse a taken name too, but only after all the work.
	if _, err := m.config.Store.Volumes.Get(ctx, record.Tenant, record.Name); err == nil {
		return store.VolumeExists(record.Name)
	}
	return m.config.Retention.CheckQuota(ctx, record.Tenant, record.SizeMB)
}

func (m *Manager) format(ctx context.Context, folder volume.Volume, sizeMB int) error {
	if err := m.config.Ledger.RoomOnDisk(emptyVolumeBytes); err != nil {
		return err
	}
	return folder.Format(ctx, sizeMB)
}

func (m *Manager) fetchAndCopy(ctx context.Context, entry Entry, into volume.Volume) error {
	if err := m.config.Fetcher.FetchVolume(ctx, entry.ID); err != nil {
		return err
	}
	_, err := m.Copy(ctx, entry, into)
	return err
}

// Copy fills a folder from a locked volume that is on this host. A running writer is halted during the copy.
// Copy returns the stamp that the original had at that instant.
func (m *Manager) Copy(ctx context.Context, entry Entry, into volume.Volume) (stamp int64, err error) {
	if err := m.config.Ledger.RoomOnDisk(entry.SizeBytes); err != nil {
		return 0, err
	}
	original := m.config.Files.Folder(entry.ID)
	err = into.Fill(func(path string) (trusted bool, err error) {
		err = m.whileUnwritten(ctx, entry, func() (err error) {
			stamp, err = original.Stamp()
			if err != nil {
				return err
			}
			return disk.Clone(original.Path(), path)
		})
		// Trust is read after the copy, since a VM may have begun to write while the copy waited.
		return original.Trusted(), err
	})
	return stamp, err
}

func (m *Manager) whileUnwritten(ctx context.Context, entry Entry, work func() error) error {
	hadWriter, err := m.config.Writers.Quiesce(ctx, entry, work)
	if hadWriter || err != nil {
		return err
	}
	return work()
}
