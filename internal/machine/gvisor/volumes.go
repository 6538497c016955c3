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

func (g *guest) mountDrives(ctx context.Context) (err error) {
	if g.disk, err = mountFile(ctx, filepath.Join(g.dir, machine.DiskName), diskOptions); err != nil {
		return err
	}
	// A mount writes too, and changes no file.
	found := stamps{identityVersion, map[string]int64{}}
	for _, v := range g.Volumes {
		if info, err := os.Stat(v.Path); err == nil && !v.ReadOnly {
			found.ByPath[v.Path] = info.ModTime().UnixNano()
		}
	}
	if err := g.keepStamps(found); err != nil {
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
		return nil, core.Errorf(core.CodeConflict, "the volume for %s has been written by a VM, and the gvisor driver would have to mount that on the host; "+
			"use it with --driver qemu, or export it there and copy its files to a new volume", v.MountPath)
	}
	if !v.ReadOnly {
		if err := takeUpRoom(ctx, v.Path); err != nil {
			return nil, err
		}
		return mountFile(ctx, v.Path, writableOptions)
	}
	// One reader at a time, since the first may have to write.
	turn, err := awaitLock(ctx, filepath.Dir(v.Path), os.O_RDONLY, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	mounted, err := mountFile(ctx, v.Path, imageOptions)
	if !errors.Is(err, unix.EROFS) {
		return mounted, err
	}
	if err := closeJournal(ctx, v.Path); err != nil {
		return nil, err
	}
	return mountFile(ctx, v.Path, imageOptions)
}

// CheckWrites makes up for gVisor, which drops the error of the host's fsync.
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

// reopenDrives takes hold of what another server mounted. Read-only volumes need nothing, and are left nil.
func (g *guest) reopenDrives() (err error) {
	reopen := func(path, options string) (*drive, error) {
		device, err := findLoop(path)
		if device == nil {
			return nil, errors.Join(err, machine.ErrGone)
		}
		return mountDevice(device, options)
	}
	g.disk, err = reopen(filepath.Join(g.dir, machine.DiskName), diskOptions)
	g.volumes = make([]*drive, len(g.Volumes))
	for i := 0; i < len(g.Volumes) && err == nil; i++ {
		if !g.Volumes[i].ReadOnly {
			g.volumes[i], err = reopen(g.Volumes[i].Path, writableOptions)
		}
	}
	return err
}

// unmountDrives is called with g.mu held, once the guest's processes have ended. It returns when the volumes' files are at rest.
func (g *guest) unmountDrives() error {
	var marked stamps
	if disk.ReadManifest(filepath.Join(g.dir, stampsName), identityVersion, &marked) != nil {
		marked, _ = g.markVolumes() // one that is left out counts as written
	}
	err := g.closeDrives()
	for path, stamp := range marked.ByPath {
		file, lockErr := openLocked(context.Background(), path, true)
		if lockErr == nil {
			lockErr = errors.Join(volume.SetStamp(path, stamp), file.Close())
		}
		if !errors.Is(lockErr, fs.ErrNotExist) {
			err = errors.Join(err, lockErr)
		}
	}
	return errors.Join(err, g.forgetStamps())
}

func (g *guest) closeDrives() error {
	err := g.disk.close()
	for _, mounted := range g.volumes {
		err = errors.Join(err, mounted.close())
	}
	g.disk, g.volumes = nil, nil
	return err
}
