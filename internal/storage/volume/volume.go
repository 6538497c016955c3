// Package volume keeps volumes' files, and knows whether one has been written since a given moment.
//
// Memory that remembers a file system must never be put over a newer one. So a
// capture stamps each volume, by setting its modification time to a random one in
// the past, and any later write undoes that. After a power cut, data may have
// reached the disk without its time: a volume that had a writer then counts as written.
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

	"cubby/internal/machine"
	"cubby/internal/sys/disk"
)

const (
	formatVersion = 1
	manifestName  = "volume.json"
	imageName     = "volume.ext4"
	// writerName is there while a machine may write, and names the host's boot.
	writerName = "writer.json"
	// trustedName is there until a guest has been given the drive itself to write.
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

// Volume is a volume's folder. Its caller keeps to one user at a time.
type Volume struct{ Dir string }

// Path is the file that holds its file system.
func (v Volume) Path() string { return filepath.Join(v.Dir, imageName) }

// Fill makes a volume, or replaces its content, with the file that write makes. It is all or nothing, and durable.
// Write says whether that file is trusted.
func (v Volume) Fill(write func(path string) (trusted bool, err error)) error {
	draft := v.Path() + ".new"
	if err := errors.Join(os.MkdirAll(v.Dir, 0o700), os.RemoveAll(draft)); err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft) }() // it is gone once it has been renamed
	trusted, err := write(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(disk.Sync(draft), disk.WriteDurableManifest(filepath.Join(v.Dir, manifestName), manifest{Version: formatVersion})); err != nil {
		return err
	}
	if err := v.distrust(); err != nil {
		return err
	}
	if err := os.Rename(draft, v.Path()); err != nil {
		return err
	}
	if trusted {
		// Never before the content is in place.
		if err := disk.Sync(v.Dir); err != nil {
			return err
		}
		if err := disk.WriteManifest(filepath.Join(v.Dir, trustedName), manifest{Version: formatVersion}); err != nil {
			return err
		}
	}
	return disk.SyncTree(v.Dir)
}

// Trusted reports whether only the host's kernel has written the file system. No other may be mounted on the host.
func (v Volume) Trusted() bool {
	_, err := os.Stat(filepath.Join(v.Dir, trustedName))
	return err == nil
}

func (v Volume) distrust() error {
	if !v.Trusted() {
		return nil
	}
	return errors.Join(os.Remove(filepath.Join(v.Dir, trustedName)), disk.Sync(v.Dir))
}

// Format makes the volume an empty one.
func (v Volume) Format(ctx context.Context, sizeMB int) error {
	return v.Fill(func(path string) (bool, error) { return true, machine.MakeVolumeDisk(ctx, path, sizeMB) })
}

// Grow adds room, which the guest's file system takes up when it is next mounted.
func (v Volume) Grow(sizeMB int) error {
	return errors.Join(os.Truncate(v.Path(), int64(sizeMB)<<20), disk.Sync(v.Path()))
}

// Stamp returns a number that changes with any write.
func (v Volume) Stamp() (int64, error) {
	if err := disk.ReadManifest(filepath.Join(v.Dir, manifestName), formatVersion, &manifest{}); err != nil {
		return 0, fmt.Errorf("open a volume: %w", err)
	}
	var writer manifest
	err := disk.ReadManifest(filepath.Join(v.Dir, writerName), formatVersion, &writer)
	if !errors.Is(err, fs.ErrNotExist) && writer.Boot != thisBoot() {
		now := time.Now()
		if err := os.Chtimes(v.Path(), now, now); err != nil {
			return 0, err
		}
		if err := v.settle(); err != nil {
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

// MarkFile is Mark for a driver, which knows only the file. A later Mark keeps the stamp.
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

// BeginWriting must come before a machine that can write the volume runs. Raw says that its guest writes blocks, not files.
func (v Volume) BeginWriting(raw bool) error {
	_, err := v.Stamp()
	if err == nil && raw {
		err = v.distrust()
	}
	if err != nil {
		return err
	}
	if err := disk.WriteManifest(filepath.Join(v.Dir, writerName), manifest{formatVersion, thisBoot()}); err != nil {
		return err
	}
	// Even an empty file does its job.
	return disk.Sync(v.Dir)
}

// EndWriting makes the volume and its stamp durable, once its writer has stopped.
func (v Volume) EndWriting() error {
	if _, err := v.Stamp(); err != nil {
		return err
	}
	return v.settle()
}

func (v Volume) settle() error {
	if err := disk.Sync(v.Path()); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(filepath.Join(v.Dir, writerName)), disk.Sync(v.Dir))
}
