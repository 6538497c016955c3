package volumes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/syncx"
)

// Files is the volumes' folders on this host, as the sandboxes that attach them need them.
// It never waits for a sandbox, so a supervisor may call it.
type Files struct {
	// Dir has a folder for each volume.
	Dir string
	// Cached is set if the folders are copies from a bucket. A hibernated sandbox's volumes may then be absent.
	Cached bool
	// locks has a lock for each volume's id. A Manager may wait for a supervisor while it holds one.
	locks syncx.KeyedLock
}

// Folder returns a volume's folder, which need not exist.
func (f *Files) Folder(id string) volume.Volume { return volume.Volume{Dir: filepath.Join(f.Dir, id)} }

// Has reports whether a volume's folder is on this host.
func (f *Files) Has(id string) bool { return disk.Exists(f.Folder(id).Dir) }

// Remove deletes a volume's folder, if there is one.
func (f *Files) Remove(id string) error { return os.RemoveAll(f.Folder(id).Dir) }

// IDs returns the ids of the volumes that a sandbox attaches.
func IDs(record core.Sandbox) []string {
	var ids []string
	for _, attachment := range record.Volumes {
		ids = append(ids, attachment.VolumeID)
	}
	return ids
}

// LockToAttach keeps all other work off a new sandbox's volumes while its record is stored.
func (f *Files) LockToAttach(ctx context.Context, record core.Sandbox) (unlock func(), err error) {
	return f.locks.LockAll(ctx, IDs(record))
}

func (f *Files) writable(record core.Sandbox) []volume.Volume {
	var folders []volume.Volume
	for _, attachment := range record.Volumes {
		absent := f.Cached && !f.Has(attachment.VolumeID)
		if !attachment.ReadOnly && !absent {
			folders = append(folders, f.Folder(attachment.VolumeID))
		}
	}
	return folders
}

// BeginWriting marks a sandbox's writable volumes as having a writer.
// With raw, a guest's own kernel writes the file system, so the host never trusts it again.
func (f *Files) BeginWriting(record core.Sandbox, raw bool) (err error) {
	for _, folder := range f.writable(record) {
		err = errors.Join(err, folder.BeginWriting(raw))
	}
	return err
}

// EndWriting flushes a sandbox's writable volumes, and marks them as having no writer.
func (f *Files) EndWriting(record core.Sandbox) (err error) {
	for _, folder := range f.writable(record) {
		err = errors.Join(err, folder.EndWriting())
	}
	return err
}

// Drives lists a sandbox's volumes for the driver.
func (f *Files) Drives(record core.Sandbox) []machine.Volume {
	var drives []machine.Volume
	for _, attachment := range record.Volumes {
		folder := f.Folder(attachment.VolumeID)
		drives = append(drives, machine.Volume{
			Path: folder.Path(), ReadOnly: attachment.ReadOnly, MountPath: attachment.MountPath, Trusted: folder.Trusted(),
		})
	}
	return drives
}

// Mounts lists a sandbox's volumes for the guest's agent. The sizes come from the files, which a record may lag.
func (f *Files) Mounts(record core.Sandbox) ([]wire.Volume, error) {
	var mounts []wire.Volume
	for _, attachment := range record.Volumes {
		info, err := os.Stat(f.Folder(attachment.VolumeID).Path())
		if err != nil {
			return nil, fmt.Errorf("measure volume %s: %w", attachment.Name, err)
		}
		mounts = append(mounts, wire.Volume{Path: attachment.MountPath, Size: info.Size(), ReadOnly: attachment.ReadOnly})
	}
	return mounts, nil
}

// UsedBytes is the disk space that a sandbox's writable volumes take.
func (f *Files) UsedBytes(record core.Sandbox) (total int64) {
	for _, folder := range f.writable(record) {
		used, _ := disk.Used(folder.Path()) // a volume that cannot be measured counts as empty
		total += used
	}
	return total
}

// snapshotPart names a volume's data in a snapshot's files. It is part of the stored format.
func snapshotPart(drive int) string { return fmt.Sprint("volume-", drive) }

// Save notes the state of a halted sandbox's volumes in a new snapshot. A save point leaves their data out, since
// volumes are never rewound. Other snapshots include the writable volumes, for their forks to clone.
func (f *Files) Save(ctx context.Context, record core.Sandbox, into *snapshot.Writer, taken *core.Snapshot) error {
	mounts, err := f.Mounts(record)
	if err != nil {
		return err
	}
	for drive, attachment := range record.Volumes {
		folder := f.Folder(attachment.VolumeID)
		saved := core.SavedVolume{
			Attachment: attachment,
			Included:   taken.Kind != core.SavePoint && !attachment.ReadOnly,
			SizeMB:     int(mounts[drive].Size >> 20),
			Trusted:    folder.Trusted(),
		}
		if attachment.ReadOnly {
			saved.Stamp, err = folder.Stamp()
		} else {
			saved.Stamp, err = folder.Mark()
		}
		if err != nil {
			return fmt.Errorf("stamp volume %s: %w", attachment.Name, err)
		}
		if saved.Included {
			if err := into.SaveFile(ctx, snapshotPart(drive), folder.Path()); err != nil {
				return err
			}
		}
		taken.Volumes = append(taken.Volumes, saved)
	}
	return nil
}

// Load fills a new volume with a drive's data from an open snapshot.
func Load(ctx context.Context, from *snapshot.Snapshot, drive int, saved core.SavedVolume, into volume.Volume) error {
	return into.Fill(func(path string) (trusted bool, err error) {
		if err := from.LoadFile(ctx, snapshotPart(drive), path); err != nil {
			return false, err
		}
		return saved.Trusted, volume.SetStamp(path, saved.Stamp)
	})
}

// Mismatch says why a sandbox's volumes no longer match the file systems that a snapshot's memory has mounted.
// It returns "" if they match.
func (f *Files) Mismatch(record core.Sandbox, from core.Snapshot) (reason string, err error) {
	for drive, saved := range from.Volumes {
		sameMount := drive < len(record.Volumes) &&
			record.Volumes[drive].MountPath == saved.MountPath && record.Volumes[drive].ReadOnly == saved.ReadOnly
		if !sameMount {
			return fmt.Sprintf("that had volume %s at %s, and the sandbox does not", saved.Name, saved.MountPath), nil
		}
		attached := record.Volumes[drive]
		stamp, err := f.Folder(attached.VolumeID).Stamp()
		if err != nil {
			return "", fmt.Errorf("read the stamp of volume %s: %w", attached.Name, err)
		}
		if stamp != saved.Stamp {
			return fmt.Sprintf("volume %s has changed since, and is never rewound", attached.Name), nil
		}
	}
	return "", nil
}
