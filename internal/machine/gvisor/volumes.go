package gvisor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/disk"
)

// mountDrives mounts the guest's disk and volumes, in no namespace yet.
func (g *guest) mountDrives(ctx context.Context) (err error) {
	g.disk, err = mountFile(ctx, filepath.Join(g.dir, machine.DiskName), diskOptions)
	if err != nil {
		return err
	}
	// A mount writes to a volume without changing any file in it, so each stamp is saved now and put back after.
	found := stamps{identityVersion, map[string]int64{}}
	for _, v := range g.Volumes {
		if info, err := os.Stat(v.Path); err == nil && !v.ReadOnly {
			found.ByPath[v.Path] = info.ModTime().UnixNano()
		}
	}
	if err := g.saveStamps(found); err != nil {
		return err
	}
	for _, v := range g.Volumes {
		mounted, err := mountVolume(ctx, v)
		if wire.IsDamage(err) {
			return core.Errorf(core.CodeConflict, wire.DamagedVolume, v.MountPath)
		}
		if err != nil {
			return err
		}
		g.volumes = append(g.volumes, mounted)
		if stamp, writable := found.ByPath[v.Path]; writable {
			if err := errors.Join(mounted.sync(), volume.SetStamp(v.Path, stamp)); err != nil {
				return err
			}
		}
	}
	return nil
}

func mountVolume(ctx context.Context, v machine.Volume) (*drive, error) {
	if !v.Trusted {
		return nil, core.Errorf(core.CodeConflict, "the volume for %s has been written by a VM, "+
			"and the gvisor driver would have to mount that on the host; "+
			"use it with --driver qemu, or export it there and copy its files to a new volume", v.MountPath)
	}
	if !v.ReadOnly {
		if err := growFileSystem(ctx, v.Path); err != nil {
			return nil, err
		}
		return mountFile(ctx, v.Path, writableOptions)
	}
	// Readers mount one at a time, since the first may have to replay the journal, which is a write.
	lock, err := awaitLock(ctx, filepath.Dir(v.Path), os.O_RDONLY, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	mounted, err := mountFile(ctx, v.Path, imageOptions)
	if !errors.Is(err, unix.EROFS) {
		return mounted, err
	}
	if err := replayJournal(ctx, v.Path); err != nil {
		return nil, err
	}
	return mountFile(ctx, v.Path, imageOptions)
}

// CheckWrites checks the volumes on the host, because gVisor drops the error of the host's fsync.
func (g *guest) CheckWrites() error {
	if !slices.ContainsFunc(g.Volumes, func(v machine.Volume) bool { return !v.ReadOnly }) {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.volumes == nil {
		return machine.ErrGone
	}
	for i, mounted := range g.volumes {
		if !g.Volumes[i].ReadOnly {
			if err := mounted.check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// reopenDrives opens the drives that another server mounted. Read-only volumes need no care, and are left nil.
func (g *guest) reopenDrives() (err error) {
	g.volumes = make([]*drive, len(g.Volumes))
	g.disk, err = reopenDrive(filepath.Join(g.dir, machine.DiskName), diskOptions)
	if err != nil {
		return err
	}
	for i, v := range g.Volumes {
		if v.ReadOnly {
			continue
		}
		g.volumes[i], err = reopenDrive(v.Path, writableOptions)
		if err != nil {
			return err
		}
	}
	return nil
}

func reopenDrive(path, options string) (*drive, error) {
	device, err := findLoop(path)
	if device == nil {
		return nil, errors.Join(err, machine.ErrGone)
	}
	return mountDevice(device, options)
}

// unmountDrives closes the drives, and returns when nothing can write to the volumes' files. Call it with g.mu held,
// once the guest's processes have ended.
func (g *guest) unmountDrives() error {
	var marked stamps
	if disk.ReadManifest(filepath.Join(g.dir, stampsName), identityVersion, &marked) != nil {
		marked, _ = g.markVolumes() // a volume that gets no stamp counts as written
	}
	err := g.closeDrives()
	for path, stamp := range marked.ByPath {
		if stampErr := restoreStamp(path, stamp); !errors.Is(stampErr, fs.ErrNotExist) {
			err = errors.Join(err, stampErr)
		}
	}
	return errors.Join(err, g.removeStamps())
}

// restoreStamp waits for a volume's unmount, and then puts its stamp back.
func restoreStamp(path string, stamp int64) error {
	file, err := openLocked(context.Background(), path, true)
	if err != nil {
		return err
	}
	return errors.Join(volume.SetStamp(path, stamp), file.Close())
}

func (g *guest) closeDrives() error {
	err := g.disk.close()
	for _, mounted := range g.volumes {
		err = errors.Join(err, mounted.close())
	}
	g.disk, g.volumes = nil, nil
	return err
}
