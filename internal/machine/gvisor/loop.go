package gvisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	loopControl = "/dev/loop-control"
	// loopLabel tells Cubby's devices from others'.
	loopLabel = "cubby"
	lockLimit = time.Minute
)

// openLocked waits until no loop device writes a file, nor, if it is to be written, reads it.
// A device keeps the lock for as long as it has the file, so one file system is never mounted twice.
func openLocked(ctx context.Context, path string, readOnly bool) (*os.File, error) {
	if readOnly {
		return awaitLock(ctx, path, os.O_RDONLY, unix.LOCK_SH)
	}
	return awaitLock(ctx, path, os.O_RDWR, unix.LOCK_EX)
}

func awaitLock(ctx context.Context, path string, mode, lock int) (*os.File, error) {
	file, err := os.OpenFile(path, mode, 0)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockLimit); ; time.Sleep(time.Millisecond) {
		switch err = unix.Flock(int(file.Fd()), lock|unix.LOCK_NB); {
		case err == nil:
			return file, nil
		case ctx.Err() != nil:
			return nil, errors.Join(context.Cause(ctx), file.Close())
		case !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline):
			return nil, errors.Join(&os.PathError{Op: "wait for the unmount of", Path: path, Err: err}, file.Close())
		}
	}
}

// attachLoop makes a file a block device, which goes by itself once it is neither open nor mounted.
func attachLoop(ctx context.Context, path string, readOnly bool) (*os.File, error) {
	file, err := openLocked(ctx, path, readOnly)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	control, err := os.OpenFile(loopControl, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	config := unix.LoopConfig{Fd: uint32(file.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	copy(config.Info.File_name[:], loopLabel)
	if readOnly {
		config.Info.Flags |= unix.LO_FLAGS_READ_ONLY
	}
	for ctx.Err() == nil {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, &os.PathError{Op: "find a free device with", Path: loopControl, Err: err}
		}
		device, err := openLoop(fmt.Sprint("loop", number), os.O_RDWR)
		if err == nil {
			if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
				return device, nil
			}
			err = errors.Join(&os.PathError{Op: "attach a file to", Path: device.Name(), Err: err}, device.Close())
		}
		// Another has taken the device, or is just letting go of it.
		if !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.ENXIO) {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}

// openLoop makes the device's node if need be: a container has only those from before its start.
func openLoop(name string, mode int) (*os.File, error) {
	device, err := os.OpenFile("/dev/"+name, mode, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return device, err
	}
	var major, minor uint32
	numbers, _ := os.ReadFile("/sys/block/" + name + "/dev") // without it, the open fails again
	if _, err := fmt.Sscanf(string(numbers), "%d:%d", &major, &minor); err == nil {
		_ = unix.Mknod("/dev/"+name, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor))) // likewise
	}
	return os.OpenFile("/dev/"+name, mode, 0)
}

// findLoop returns the device that a file is attached to, or nil.
func findLoop(path string) (*os.File, error) {
	var file syscall.Stat_t
	if err := syscall.Stat(path, &file); err != nil {
		return nil, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	attached, _ := filepath.Glob("/sys/block/loop*/loop") // the pattern is valid
	for _, entry := range attached {
		device, err := openLoop(filepath.Base(filepath.Dir(entry)), os.O_RDONLY)
		if err != nil {
			continue // it has just gone
		}
		info, err := unix.IoctlLoopGetStatus64(int(device.Fd()))
		if err == nil && info.Device == file.Dev && info.Inode == file.Ino && bytes.HasPrefix(info.File_name[:], []byte(loopLabel+"\x00")) {
			return device, nil
		}
		_ = device.Close() // only opened
	}
	return nil, nil
}
