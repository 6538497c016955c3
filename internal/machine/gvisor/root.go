package gvisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/core"
)

// These are the mount points in a machine's folder. Only the guest's mount namespace has the mounts.
const (
	imageMount = "mounts/image"
	diskMount  = "mounts/disk"
	rootMount  = "mounts/root"
)

func volumeMount(drive int) string { return fmt.Sprint("mounts/volume", drive) }

// assembleRoot mounts all that the guest sees, in the calling thread's own namespace.
func (d *Driver) assembleRoot(ctx context.Context, g *guest, image string) error {
	// The overlay's options cannot hold every path, so they use relative ones. Only this thread's folder changes.
	if err := unix.Chdir(g.dir); err != nil {
		return err
	}
	shared, err := d.images.mount(ctx, image)
	if err != nil {
		return err
	}
	defer shared.Close()
	for _, path := range []string{imageMount, diskMount, rootMount} {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return err
		}
	}
	if err := attachMount(shared, imageMount); err != nil {
		return err
	}
	if err := attachMount(g.disk.mount, diskMount); err != nil {
		return err
	}
	if err := mountOverlay(); err != nil {
		return err
	}
	for drive := range core.MaxAttachments {
		if err := g.attachVolume(drive); err != nil {
			return err
		}
	}
	return nil
}

// mountOverlay mounts the guest's root: the image, with the disk as its writable layer.
func mountOverlay() error {
	const upper, work = diskMount + "/upper", diskMount + "/work"
	for _, path := range []string{upper, work} {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
	}
	// The overlay is volatile, so that the guest's flushes stop here. A volatile mount leaves a marker in the work
	// folder, which would block the next mount.
	if err := os.RemoveAll(work + "/work/incompat"); err != nil {
		return err
	}
	const options = "lowerdir=" + imageMount + ",upperdir=" + upper + ",workdir=" + work +
		",redirect_dir=on,index=off,metacopy=off,xino=auto,volatile"
	if err := unix.Mount("overlay", rootMount, "overlay", unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return fmt.Errorf("mount an overlay: %w", err)
	}
	return nil
}

// attachVolume fills one attachment's mount point. An unused mount point gets an empty read-only file system, because
// the guest could otherwise fill the host's disk through the folder.
func (g *guest) attachVolume(drive int) error {
	path := volumeMount(drive)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if drive < len(g.volumes) {
		return attachMount(g.volumes[drive].mount, path)
	}
	empty, err := newMount("tmpfs", "spare", "ro,size=4k")
	if err != nil {
		return err
	}
	return errors.Join(attachMount(empty, path), empty.Close())
}

// imageMounts keeps each image mounted once, so that all guests share its page cache, and the cache stays warm while
// no guest runs.
type imageMounts struct {
	mu     sync.Mutex
	byPath map[string]*drive
}

// mount returns a new mount of an image.
func (m *imageMounts) mount(ctx context.Context, path string) (*os.File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byPath[path] == nil {
		device, err := findLoop(path)
		if device == nil && err == nil {
			device, err = attachLoop(ctx, path, true)
		}
		if err != nil {
			return nil, err
		}
		mounted, err := mountDevice(device, imageOptions)
		if err != nil {
			return nil, err
		}
		if m.byPath == nil {
			m.byPath = map[string]*drive{}
		}
		m.byPath[path] = mounted
		m.releaseOnceDeleted(path)
	}
	return newMount("ext4", m.byPath[path].device.Name(), imageOptions)
}

// releaseOnceDeleted polls until an image's file has been deleted, and then unmounts the image.
func (m *imageMounts) releaseOnceDeleted(path string) {
	time.AfterFunc(10*time.Second, func() {
		if _, err := os.Stat(path); err == nil {
			m.releaseOnceDeleted(path)
		} else {
			m.release(path)
		}
	})
}

func (m *imageMounts) release(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = m.byPath[path].close() // the image is read-only, so no write can be lost
	delete(m.byPath, path)
}
