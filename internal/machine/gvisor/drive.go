package gvisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/ioctl"
	"cubby/internal/machine"
	"cubby/internal/sys/disk"
)

// The options of the three kinds of drive. No fault in a file system may panic the host.
const (
	imageOptions = "ro,errors=continue"
	// The disk does not outlast its machine, so flushes are not passed on. Initialising the inode tables would fill in the sparse file.
	diskOptions     = "errors=remount-ro,noinit_itable,discard,nobarrier"
	writableOptions = "errors=remount-ro,noinit_itable"
)

// drive is an ext4 file system on a loop device. It is mounted while this is open, though in no namespace yet.
type drive struct {
	device, mount, root *os.File
	errorsAtFirst       string
	// writtenAtSync is what written said before the last sync.
	writtenAtSync string
	// lost is kept, since the kernel tells of a failed write only once.
	lost error
}

// mountFile attaches a file and mounts it.
func mountFile(ctx context.Context, path, options string) (*drive, error) {
	device, err := attachLoop(ctx, path, options == imageOptions)
	if err != nil {
		return nil, err
	}
	return mountDevice(device, options)
}

// mountDevice owns device, even if it fails. A file system that is mounted already is shared, with its cache.
func mountDevice(device *os.File, options string) (_ *drive, err error) {
	d := &drive{device: device}
	if d.mount, err = newMount("ext4", device.Name(), options); err == nil {
		// Requests about the file system need a descriptor that is more than a path.
		d.root, err = os.Open(fmt.Sprint("/proc/self/fd/", d.mount.Fd()))
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	d.errorsAtFirst = d.errorCount()
	return d, nil
}

// newMount makes no mount read-only, only its file system: runsc could not lift that, and asks to.
func newMount(kind, device, options string) (*os.File, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", kind, err)
	}
	defer unix.Close(context)
	for option := range strings.SplitSeq("source="+device+","+options, ",") {
		if name, value, hasValue := strings.Cut(option, "="); hasValue {
			err = errors.Join(err, unix.FsconfigSetString(context, name, value))
		} else {
			err = errors.Join(err, unix.FsconfigSetFlag(context, name))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("mount %s with %s: %v", kind, options, err) //nolint:errorlint // it must not pass for damage
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, fmt.Errorf("mount %s: %w", device, err)
	}
	fd, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOATIME)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", device, err)
	}
	return os.NewFile(uintptr(fd), device), nil
}

// show puts a mount into the calling thread's namespace.
func show(mount *os.File, path string) error {
	if err := unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount %s at %s: %w", mount.Name(), path, err)
	}
	return nil
}

// sync returns when the drive's file has all that was written to its file system.
func (d *drive) sync() error {
	d.writtenAtSync = d.written()
	if err := ioctl.WithFD(d.root, unix.Syncfs); err != nil {
		d.lost = fmt.Errorf("%w: %w", machine.ErrWriteLost, &os.PathError{Op: "write out", Path: d.device.Name(), Err: err})
	}
	return d.lost
}

// check finds any write that has failed. Only a sync tells, so it makes one, unless the device has been sent nothing since the last.
func (d *drive) check() error {
	if written := d.written(); written == "" || written != d.writtenAtSync {
		if err := d.sync(); err != nil {
			return err
		}
	}
	if d.failed() {
		return machine.ErrWriteLost
	}
	return nil
}

// written is how many sectors the device has been sent, stored or not. It is empty if the kernel does not count them.
func (d *drive) written() string {
	const sectorsWritten = 6
	dir := filepath.Join("/sys/block", filepath.Base(d.device.Name()))
	counting, _ := os.ReadFile(filepath.Join(dir, "queue/iostats")) // unknown counts as off
	stat, _ := os.ReadFile(filepath.Join(dir, "stat"))              // likewise
	if fields := strings.Fields(string(stat)); string(counting) == "1\n" && len(fields) > sectorsWritten {
		return fields[sectorsWritten]
	}
	return ""
}

// errorCount is how often its file system has failed, in all its life.
func (d *drive) errorCount() string {
	count, _ := os.ReadFile(filepath.Join("/sys/fs/ext4", filepath.Base(d.device.Name()), "errors_count")) // without it, the next sync tells
	return string(count)
}

// failed reports whether a write is known to be lost, or its file system has failed since it was opened, and so become read-only.
func (d *drive) failed() bool {
	return d != nil && (d.lost != nil || d.errorCount() != d.errorsAtFirst)
}

// pending is about how much the drive's file will grow when the host writes out its cache.
func (d *drive) pending(path string) int64 {
	var space unix.Statfs_t
	if d == nil || unix.Fstatfs(int(d.root.Fd()), &space) != nil {
		return 0
	}
	stored, _ := disk.Used(path) // then all counts as pending
	return max(0, int64(space.Blocks-space.Bfree)*space.Bsize-stored)
}

func (d *drive) close() (err error) {
	if d == nil {
		return nil
	}
	for _, file := range []*os.File{d.root, d.mount, d.device} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
