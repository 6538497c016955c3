// Package volume keeps volumes' files, and knows whether one has been written since a given moment.
//
// A guest's saved memory caches its file systems, so it must never be restored over a newer volume. To detect that, a
// capture stamps each volume: it sets the modification time to a random time in the past, which any later write undoes.
// After a power cut, data may have reached the disk without its time, so a volume that had a writer counts as written.
package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cubby/internal/sys/disk"
	"cubby/internal/sys/ext4"
)

const (
	formatVersion = 1
	manifestName  = "volume.json"
	imageName     = "volume.ext4"
	// writerName exists while a machine may write, and holds the host's boot id.
	writerName = "writer.json"
	// trustedName exists until a guest has been allowed to write the volume's blocks directly.
	trustedName = "trusted.json"
	// Stamps are even seconds, which any file system keeps, from 1970 to 2020.
	lastStamp = 1_577_836_800
)

type manifest struct {
	Version int    `json:"version"`
	Boot    string `json:"boot,omitempty"`
}

var thisBoot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Linux always has it
	return strings.TrimSpace(string(id))
})

// Volume is a volume's folder. The caller must ensure that it has one user at a time.
type Volume struct{ Dir string }

// Path is the file that holds the volume's file system.
func (v Volume) Path() string { return filepath.Join(v.Dir, imageName) }

// Fill makes a volume, or replaces its content, with the file that write makes. It is atomic and durable.
// write reports whether its file is trusted; see Trusted.
func (v Volume) Fill(write func(path string) (trusted bool, err error)) error {
	if err := os.MkdirAll(v.Dir, 0o700); err != nil {
		return err
	}
	draft := v.Path() + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft) }() // it is gone once it has been renamed
	trusted, err := write(draft)
	if err != nil {
		return err
	}
	if err := disk.Sync(draft); err != nil {
		return err
	}
	err = disk.WriteDurableManifest(filepath.Join(v.Dir, manifestName), manifest{Version: formatVersion})
	if err != nil {
		return err
	}
	if err := v.distrust(); err != nil {
		return err
	}
	if err := os.Rename(draft, v.Path()); err != nil {
		return err
	}
	if trusted {
		// The new content must be durable first, or a crash could leave the old content marked as trusted.
		if err := disk.Sync(v.Dir); err != nil {
			return err
		}
		if err := disk.WriteManifest(filepath.Join(v.Dir, trustedName), manifest{Version: formatVersion}); err != nil {
			return err
		}
	}
	return disk.SyncTree(v.Dir)
}

// Trusted reports whether only the host's kernel has written the file system. The host may mount only a trusted volume.
func (v Volume) Trusted() bool {
	_, err := os.Stat(filepath.Join(v.Dir, trustedName))
	return err == nil
}

func (v Volume) distrust() error {
	if !v.Trusted() {
		return nil
	}
	if err := os.Remove(filepath.Join(v.Dir, trustedName)); err != nil {
		return err
	}
	return disk.Sync(v.Dir)
}

// Format replaces the volume's content with an empty file system.
func (v Volume) Format(ctx context.Context, sizeMB int) error {
	return v.Fill(func(path string) (bool, error) { return true, MakeDisk(ctx, path, sizeMB) })
}

// MakeDisk makes a file with an empty file system that can grow while it is mounted.
// That rules out sparse_super2, which a guest's own disk has.
func MakeDisk(ctx context.Context, path string, sizeMB int) error {
	journalMB := min(16, max(4, sizeMB/16))
	return ext4.Format(ctx, path, sizeMB,
		"-b", "4096", "-O", "^resize_inode,meta_bg", "-J", fmt.Sprint("size=", journalMB), "-E", ext4.LazyInit)
}

// Grow enlarges the volume's file. The file system grows to fill it when it is next mounted.
func (v Volume) Grow(sizeMB int) error {
	if err := os.Truncate(v.Path(), int64(sizeMB)<<20); err != nil {
		return err
	}
	return disk.Sync(v.Path())
}

// Stamp returns a number that changes with any write.
func (v Volume) Stamp() (int64, error) {
	if err := disk.ReadManifest(filepath.Join(v.Dir, manifestName), formatVersion, &manifest{}); err != nil {
		return 0, fmt.Errorf("open a volume: %w", err)
	}
	var writer manifest
	err := disk.ReadManifest(filepath.Join(v.Dir, writerName), formatVersion, &writer)
	if !errors.Is(err, fs.ErrNotExist) && writer.Boot != thisBoot() {
		// The host went down while the volume had a writer, so the volume counts as written.
		now := time.Now()
		if err := os.Chtimes(v.Path(), now, now); err != nil {
			return 0, err
		}
		if err := v.clearWriter(); err != nil {
			return 0, err
		}
	}
	info, err := os.Stat(v.Path())
	if err != nil {
		return 0, err
	}
	return info.ModTime().UnixNano(), nil
}

// Mark is Stamp for a volume whose writer is paused. The very next write changes the stamp, however coarse the clock.
func (v Volume) Mark() (int64, error) {
	if _, err := v.Stamp(); err != nil {
		return 0, err
	}
	return MarkFile(v.Path())
}

// IsMarked reports whether a volume's file has not been written since its last mark.
func IsMarked(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.ModTime().Unix() < lastStamp
}

// MarkFile is Mark for a driver, which knows only the file's path. A later Mark keeps the stamp.
func MarkFile(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if info.ModTime().Unix() < lastStamp {
		return info.ModTime().UnixNano(), nil
	}
	stamp := time.Unix(2+2*rand.Int64N(lastStamp/2-1), 0).UnixNano()
	return stamp, SetStamp(path, stamp)
}

// SetStamp gives a copy of a volume's file the stamp that the original had.
func SetStamp(path string, stamp int64) error {
	return os.Chtimes(path, time.Time{}, time.Unix(0, stamp))
}

// BeginWriting records that the volume has a writer. Call it before a machine that can write the volume runs.
// raw is set if the guest writes blocks and not files, which ends the volume's trust.
func (v Volume) BeginWriting(raw bool) error {
	if _, err := v.Stamp(); err != nil {
		return err
	}
	if raw {
		if err := v.distrust(); err != nil {
			return err
		}
	}
	if err := disk.WriteManifest(filepath.Join(v.Dir, writerName), manifest{formatVersion, thisBoot()}); err != nil {
		return err
	}
	// Syncing the folder is enough: after a power cut, even an empty file shows that there was a writer.
	return disk.Sync(v.Dir)
}

// EndWriting makes the volume and its stamp durable, once its writer has stopped.
func (v Volume) EndWriting() error {
	if _, err := v.Stamp(); err != nil {
		return err
	}
	return v.clearWriter()
}

// clearWriter makes the volume's data durable, and then removes the record of its writer.
func (v Volume) clearWriter() error {
	if err := disk.Sync(v.Path()); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(v.Dir, writerName)); err != nil {
		return err
	}
	return disk.Sync(v.Dir)
}
