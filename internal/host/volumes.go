package host

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine/agentclient"
	"cubby/internal/storage/store"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/disk"
)

// VolumeEntry is a volume as listed.
type VolumeEntry struct {
	core.Volume
	SizeBytes int64
	Holders   []store.Holder
}

func (h *Host) findVolume(ctx context.Context, tenant, name string) (core.Volume, error) {
	found, err := h.Store.Volume(ctx, tenant, name)
	if errors.Is(err, store.ErrNotFound) {
		return found, core.Errorf(core.CodeVolumeNotFound, "there is no volume %.80q; see yours with: cubby volume list", name)
	}
	return found, err
}

func (h *Host) describeVolume(ctx context.Context, record core.Volume) (entry VolumeEntry, err error) {
	entry.Volume = record
	entry.SizeBytes, _ = disk.Used(h.volumeFolder(record.ID).Dir) // it may just have been deleted
	// A growth that was cut short leaves the file larger than the record, and it must never be taken back to that.
	if info, err := os.Stat(h.volumeFolder(record.ID).Path()); err == nil {
		entry.SizeMB = max(entry.SizeMB, int(info.Size()>>20))
	}
	if entry.Holders, err = h.Store.Holders(ctx, record.ID); len(entry.Holders) > 0 {
		entry.LastUsedAt = now()
	}
	return entry, err
}

// Volume describes one of a tenant's volumes.
func (h *Host) Volume(ctx context.Context, tenant, name string) (VolumeEntry, error) {
	record, err := h.findVolume(ctx, tenant, name)
	if err != nil {
		return VolumeEntry{}, err
	}
	return h.describeVolume(ctx, record)
}

// Volumes describes a tenant's volumes, by name.
func (h *Host) Volumes(ctx context.Context, tenant string) ([]VolumeEntry, error) {
	records, err := h.Store.Volumes(ctx, tenant)
	entries := make([]VolumeEntry, len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		entries[i], err = h.describeVolume(ctx, records[i])
	}
	return entries, err
}

// withVolume runs work while no sandbox can attach the volume, and no other work can touch it.
func (h *Host) withVolume(ctx context.Context, tenant, name string, work func(VolumeEntry) error) error {
	for {
		found, err := h.findVolume(ctx, tenant, name)
		if err != nil {
			return err
		}
		release, err := h.volumeLocks.take(ctx, found.ID)
		if err != nil {
			return err
		}
		// The name may have passed to another volume meanwhile.
		entry, err := h.Volume(ctx, tenant, name)
		if err != nil || entry.ID == found.ID {
			defer release()
			if err != nil {
				return err
			}
			return work(entry)
		}
		release()
	}
}

// withWriter has the keeper of a volume's writer carry out work. It reports false if there is no writer, or no longer.
func (h *Host) withWriter(ctx context.Context, entry VolumeEntry, work func(*live) error) (bool, error) {
	if len(entry.Holders) == 0 || entry.Holders[0].ReadOnly {
		return false, nil
	}
	// One that is another host's cannot run while the volume is here, and nor can one that a server which has stopped has saved.
	if writer, err := h.Store.Sandbox(ctx, entry.Tenant, entry.Holders[0].SandboxID); err == nil && (!h.has(writer) || (writer.Saved && h.closed.Load())) {
		return false, nil
	}
	l, err := h.hold(entry.Tenant, entry.Holders[0].SandboxID, h.load)
	if err != nil {
		return false, err
	}
	defer h.letGo(l)
	if err = l.do(ctx, work); err == nil || l.ctx.Err() == nil {
		return true, err
	}
	<-l.gone
	if holders, holdersErr := h.Store.Holders(ctx, entry.ID); len(holders) > 0 || holdersErr != nil {
		return true, err
	}
	return false, nil
}

// CreateVolume makes an empty volume. A size of zero is the default.
func (h *Host) CreateVolume(ctx context.Context, tenant, name string, sizeMB int, reason string) error {
	record := core.Volume{Tenant: tenant, Name: name, SizeMB: cmp.Or(sizeMB, core.DefaultVolumeMB), Reason: reason}
	return h.addVolume(ctx, record, func(into volume.Volume) error { return h.format(ctx, into, record.SizeMB) })
}

func (h *Host) format(ctx context.Context, folder volume.Volume, sizeMB int) error {
	const emptyVolume = 8 << 20 // at most, since the rest is holes
	if err := h.Ledger.RoomOnDisk(emptyVolume); err != nil {
		return err
	}
	return folder.Format(ctx, sizeMB)
}

func (h *Host) addVolume(ctx context.Context, record core.Volume, fill func(volume.Volume) error) error {
	if err := cmp.Or(core.ValidateName("volume", record.Name), core.ValidateVolumeSize(record.SizeMB), h.requireReason("a volume", record.Reason)); err != nil {
		return err
	}
	// The store would refuse it too, but only after all the work.
	if _, err := h.Store.Volume(ctx, record.Tenant, record.Name); err == nil {
		return store.VolumeExists(record.Name)
	}
	if err := h.withinStorageQuota(ctx, record.Tenant, record.SizeMB); err != nil {
		return err
	}
	record.ID, record.CreatedAt, record.LastUsedAt = core.NewID("vol"), now(), now()
	err := fill(h.volumeFolder(record.ID))
	if err == nil {
		err = h.Store.AddVolume(ctx, record)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(h.volumeFolder(record.ID).Dir))
	}
	h.uploads.ring()
	return nil
}

// VolumeChange alters the fields that are set.
type VolumeChange struct {
	SizeMB int
	Reason *string
	// Keep lets a fork's clone outlive the fork.
	Keep bool
}

// ChangeVolume grows a volume, even under its writer, or changes why and how long it is kept.
func (h *Host) ChangeVolume(ctx context.Context, tenant, name string, change VolumeChange) error {
	return h.withVolume(ctx, tenant, name, func(entry VolumeEntry) error {
		record := entry.Volume
		if change.Reason != nil {
			record.Reason = *change.Reason
		}
		if change.Keep {
			record.OwnerID = ""
		}
		if record.OwnerID == "" && (change.Keep || change.Reason != nil) {
			if err := h.requireReason("a volume", record.Reason); err != nil {
				return err
			}
		}
		if change.SizeMB != 0 && change.SizeMB != record.SizeMB {
			if err := h.touchVolume(ctx, entry.ID, h.grow(ctx, entry, change.SizeMB)); err != nil {
				return err
			}
			record.SizeMB = change.SizeMB
		}
		return h.Store.UpdateVolume(ctx, record)
	})
}

func (h *Host) grow(ctx context.Context, entry VolumeEntry, sizeMB int) error {
	if sizeMB < entry.SizeMB {
		return core.Errorf(core.CodeInvalid, "volume %s has %d MiB, and cannot shrink to %d", entry.Name, entry.SizeMB, sizeMB)
	}
	if err := cmp.Or(core.ValidateVolumeSize(sizeMB), h.withinStorageQuota(ctx, entry.Tenant, sizeMB-entry.SizeMB)); err != nil {
		return err
	}
	if err := h.fetchVolume(ctx, entry.ID); err != nil {
		return err
	}
	// One that the host mounts may have to be grown on a copy.
	if h.volumeFolder(entry.ID).Trusted() {
		if err := h.Ledger.RoomOnDisk(entry.SizeBytes); err != nil {
			return err
		}
	}
	grown, err := h.withWriter(ctx, entry, func(l *live) error {
		if err := h.wake(l, time.Now()); err != nil {
			return err
		}
		ctx, stop := l.working(l.ctx)
		defer stop()
		ctx, cancel := context.WithTimeout(ctx, launchLimit)
		defer cancel()
		drive := slices.IndexFunc(l.record.Volumes, func(a core.Attachment) bool { return a.VolumeID == entry.ID })
		if err := l.run.Machine.GrowVolume(ctx, drive, int64(sizeMB)<<20); errors.Is(err, errors.ErrUnsupported) {
			return h.restart(l, "its volume "+entry.Name+" could not grow while it ran")
		} else if err != nil {
			return l.blame(ctx, err)
		}
		volumes, err := h.guestVolumes(l.record)
		if err == nil {
			_, err = l.run.Agent.Refresh(ctx, agentclient.Renewal{Token: l.run.Agent.Token(), Volumes: volumes})
		}
		return err
	})
	if grown || err != nil {
		return err
	}
	if len(entry.Holders) > 0 && entry.Holders[0].ReadOnly {
		return requireDetached(entry)
	}
	return h.volumeFolder(entry.ID).Grow(sizeMB)
}

func requireDetached(entry VolumeEntry) error {
	if len(entry.Holders) > 0 {
		return core.Errorf(core.CodeConflict, "volume %s is attached to sandbox %s; delete that first", entry.Name, entry.Holders[0].SandboxID)
	}
	return nil
}

// ResetVolume empties a volume that no sandbox holds.
func (h *Host) ResetVolume(ctx context.Context, tenant, name string) error {
	return h.withVolume(ctx, tenant, name, func(entry VolumeEntry) error {
		if err := requireDetached(entry); err != nil {
			return err
		}
		if err := h.takeVolume(ctx, entry.Volume); err != nil {
			return err
		}
		return h.touchVolume(ctx, entry.ID, h.format(ctx, h.volumeFolder(entry.ID), entry.SizeMB))
	})
}

// DeleteVolume removes a volume that no sandbox holds.
func (h *Host) DeleteVolume(ctx context.Context, tenant, name string) error {
	return h.withVolume(ctx, tenant, name, func(entry VolumeEntry) error {
		if err := requireDetached(entry); err != nil {
			return err
		}
		if err := h.Store.DeleteVolume(ctx, entry.ID); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return os.RemoveAll(h.volumeFolder(entry.ID).Dir)
	})
}
