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

// Where a machine's folder has its mounts, in the one namespace that has them.
const (
	imageMount = "mounts/image"
	diskMount  = "mounts/disk"
	rootMount  = "mounts/root"
)

func volumeMount(drive int) string { return fmt.Sprint("mounts/volume", drive) }

// assembleRoot mounts all that the guest sees, in the calling thread's own namespace.
func (d *Driver) assembleRoot(ctx context.Context, g *guest, image string) error {
	// The overlay's options cannot hold just any path. This changes only the thread's folder.
	if err := unix.Chdir(g.dir); err != nil {
		return err
	}
	shared, err := d.images.mount(ctx, image)
	if err != nil {
		return err
	}
	defer shared.Close()
	for _, path := range []string{imageMount, diskMount, rootMount} {
		err = errors.Join(err, os.MkdirAll(path, 0o700))
	}
	if err := errors.Join(err, show(shared, imageMount), show(g.disk.mount, diskMount)); err != nil {
		return err
	}
	// Volatile, so that the guest's flushes stop here. That leaves a mark in the work folder, which has nothing else to keep.
	const upper, work = diskMount + "/upper", diskMount + "/work"
	const layers = "lowerdir=" + imageMount + ",upperdir=" + upper + ",workdir=" + work + ",redirect_dir=on,index=off,metacopy=off,xino=auto,volatile"
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755), os.RemoveAll(work+"/work/incompat")); err != nil {
		return err
	}
	if err := unix.Mount("overlay", rootMount, "overlay", unix.MS_NODEV|unix.MS_NOATIME, layers); err != nil {
		return fmt.Errorf("mount an overlay: %w", err)
	}
	for drive := range core.MaxAttachments {
		if err = os.MkdirAll(volumeMount(drive), 0o700); err == nil && drive < len(g.volumes) {
			err = show(g.volumes[drive].mount, volumeMount(drive))
		} else if err == nil {
			err = showEmpty(volumeMount(drive))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// showEmpty covers a folder that the guest could otherwise fill the host's disk through.
func showEmpty(path string) error {
	empty, err := newMount("tmpfs", "spare", "ro,size=4k")
	if err != nil {
		return err
	}
	return errors.Join(show(empty, path), empty.Close())
}

// imageMounts keeps each image mounted once, so that all guests share its cache, and that stays warm between them.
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
	_ = m.byPath[path].close() // it was only read
	delete(m.byPath, path)
}
