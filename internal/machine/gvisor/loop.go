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
	// loopLabel distinguishes Cubby's loop devices from those of other programs.
	loopLabel   = "cubby"
	lockTimeout = time.Minute
)

// openLocked opens a file with a shared lock for reading, or an exclusive lock for writing. A loop device holds its
// file's lock for as long as it is attached, so one file system is never mounted through two devices while it changes.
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
	deadline := time.Now().Add(lockTimeout)
	for {
		err := unix.Flock(int(file.Fd()), lock|unix.LOCK_NB)
		switch {
		case err == nil:
			return file, nil
		case ctx.Err() != nil:
			return nil, errors.Join(context.Cause(ctx), file.Close())
		case !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline):
			return nil, errors.Join(&os.PathError{Op: "wait for the unmount of", Path: path, Err: err}, file.Close())
		}
		time.Sleep(time.Millisecond)
	}
}

// attachLoop attaches a file to a loop device. The device detaches by itself once it is neither open nor mounted.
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
		device, err := configureLoop(fmt.Sprint("loop", number), &config)
		if errors.Is(err, unix.EBUSY) || errors.Is(err, unix.ENXIO) {
			continue // another process has taken the device, or is still releasing it
		}
		return device, err
	}
	return nil, context.Cause(ctx)
}

func configureLoop(name string, config *unix.LoopConfig) (*os.File, error) {
	device, err := openLoop(name, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlLoopConfigure(int(device.Fd()), config); err != nil {
		return nil, errors.Join(&os.PathError{Op: "attach a file to", Path: device.Name(), Err: err}, device.Close())
	}
	return device, nil
}

// openLoop opens a loop device, and first makes its node if that is missing. A container has nodes only for the
// devices that existed when it started.
func openLoop(name string, mode int) (*os.File, error) {
	device, err := os.OpenFile("/dev/"+name, mode, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return device, err
	}
	var major, minor uint32
	numbers, _ := os.ReadFile("/sys/block/" + name + "/dev") // if this fails, so does the second open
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
			continue // the device has just been detached
		}
		info, err := unix.IoctlLoopGetStatus64(int(device.Fd()))
		isOurs := err == nil && bytes.HasPrefix(info.File_name[:], []byte(loopLabel+"\x00"))
		if isOurs && info.Device == file.Dev && info.Inode == file.Ino {
			return device, nil
		}
		_ = device.Close() // nothing was written
	}
	return nil, nil
}
