package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/store"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/syncx"
)

const (
	// copyWaitLimit is how long an upload waits for a volume's lock, and for its writer to halt.
	copyWaitLimit = time.Minute
	// releaseWaitLimit is how long ReleaseVolume waits for a volume's locks. The host that asks may hold the locks of
	// other volumes, so two hosts that each ask for one of the other's volumes could otherwise wait for ever.
	releaseWaitLimit = time.Minute
	// releasePoll is how often ReleaseVolume looks whether the upload has finished.
	releasePoll = 50 * time.Millisecond
)

// errNothingToUpload means that a listed volume has since been deleted, moved or uploaded.
var errNothingToUpload = errors.New("the volume needs no upload from this host")

// uploadVolume uploads a copy of a volume, so that its writer is halted only while the copy is made.
func (u *uploader) uploadVolume(ctx context.Context, listed core.Volume) (err error) {
	staged := volume.Volume{Dir: filepath.Join(u.TransferDir, core.NewID("upload"))}
	defer func() { err = errors.Join(err, os.RemoveAll(staged.Dir)) }()
	record, changed, err := u.stage(ctx, listed, staged)
	if errors.Is(err, errNothingToUpload) || core.CodeOf(err) == core.CodeVolumeNotFound {
		return nil
	}
	if err != nil {
		return err
	}
	if changed {
		record.ParcelID = fmt.Sprint(record.ID, ".", record.Changes)
		if err := volume.SetStamp(staged.Path(), record.Stamp); err != nil {
			return fmt.Errorf("stamp the copy of volume %s: %w", record.Name, err)
		}
		if err := u.Bucket.Put(ctx, record.ParcelID, staged.Dir); err != nil {
			return err
		}
	}
	return u.Store.Uploads.SetVolumeArchive(ctx, record, record.ParcelID, record.Stamp)
}

// stage copies a volume if its data differs from the bucket's copy. It returns the volume's record at that instant.
func (u *uploader) stage(
	ctx context.Context, listed core.Volume, into volume.Volume,
) (record core.Volume, changed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, copyWaitLimit)
	defer cancel()
	err = u.Manager.WithLock(ctx, listed.Tenant, listed.Name, func(entry volumes.Entry) (err error) {
		if entry.ID != listed.ID || entry.Host != u.Store.HostName() || entry.Uploaded >= entry.Changes {
			return errNothingToUpload
		}
		record = entry.Volume
		changed, err = u.differsFromBucket(record)
		if err != nil || !changed {
			return err
		}
		record.Stamp, err = u.Manager.Copy(ctx, entry, into)
		return err
	})
	return record, changed, err
}

func (u *uploader) differsFromBucket(record core.Volume) (bool, error) {
	neverUploaded := record.ParcelID == ""
	if !u.Volumes.Has(record.ID) {
		if neverUploaded {
			return false, fmt.Errorf("volume %s of tenant %s was lost before its first upload; reset or delete it",
				record.Name, record.Tenant)
		}
		return false, nil // after a restore from the bucket, a volume is fetched only at its first use
	}
	stamp, err := u.Volumes.Folder(record.ID).Stamp()
	if err != nil {
		return false, fmt.Errorf("read the stamp of volume %s: %w", record.Name, err)
	}
	return neverUploaded || stamp != record.Stamp, nil
}

func (u *uploader) ReleaseVolume(ctx context.Context, id string) error {
	record, err := u.Store.Volumes.ByID(ctx, id)
	if err != nil || record.Host != u.Store.HostName() {
		return err
	}
	if err := u.awaitUpload(ctx, record); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, releaseWaitLimit)
	defer cancel()
	err = u.Manager.WithLock(ctx, record.Tenant, record.Name, func(volumes.Entry) error { return u.release(ctx, id) })
	if errors.Is(err, store.ErrConflict) || errors.Is(err, context.DeadlineExceeded) {
		return core.Errorf(core.CodeNotReady,
			"volume %s is on host %s, where it is in use or is not uploaded yet; try again, or use that host",
			record.Name, record.Host)
	}
	return err
}

// release gives up a volume whose lock the caller holds, and removes this host's copy.
func (u *uploader) release(ctx context.Context, id string) error {
	unlock, err := u.Fetcher.LockVolumes(ctx, []string{id})
	if err != nil {
		return err
	}
	defer unlock()
	if err := u.Store.Owners.ReleaseVolume(ctx, id); err != nil {
		return err
	}
	return u.Volumes.Remove(id)
}

// awaitUpload leaves the work to Run, so that a volume never has two uploads at once.
// It also returns nil if it gives up: the store then refuses the release.
func (u *uploader) awaitUpload(ctx context.Context, record core.Volume) (err error) {
	deadline := time.Now().Add(uploadWaitLimit)
	for record.Uploaded < record.Changes && u.Trouble() == nil && time.Now().Before(deadline) {
		u.Wanted.Notify()
		if err := syncx.Sleep(ctx, releasePoll); err != nil {
			return err
		}
		record, err = u.Store.Volumes.ByID(ctx, record.ID)
		if err != nil {
			return err
		}
	}
	return nil
}
