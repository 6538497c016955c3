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

// These are the mount options of the three kinds of drive. No fault in a file system may panic the host.
const (
	imageOptions = "ro,errors=continue"
	// The disk does not outlast its machine, so flushes are not passed on. Initialising the inode tables would fill in
	// the sparse file.
	diskOptions     = "errors=remount-ro,noinit_itable,discard,nobarrier"
	writableOptions = "errors=remount-ro,noinit_itable"
)

// drive is an ext4 file system on a loop device. It stays mounted until close, even if no namespace has the mount.
type drive struct {
	device, mount, root *os.File
	// errorsAtMount is what errorCount returned when the drive was opened.
	errorsAtMount string
	// writtenAtSync is what sectorsWritten returned before the last sync.
	writtenAtSync string
	// lost remembers a failed write, since the kernel reports each only once.
	lost error
}

// mountFile attaches a file to a loop device, and mounts the device.
func mountFile(ctx context.Context, path, options string) (*drive, error) {
	device, err := attachLoop(ctx, path, options == imageOptions)
	if err != nil {
		return nil, err
	}
	return mountDevice(device, options)
}

// mountDevice takes ownership of device, even if it fails. If the file system is mounted already, the new mount shares
// it and its cache.
func mountDevice(device *os.File, options string) (_ *drive, err error) {
	d := &drive{device: device}
	d.mount, err = newMount("ext4", device.Name(), options)
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	// The mount's descriptor is only a path. An ioctl or a sync needs an open folder.
	d.root, err = os.Open(fmt.Sprint("/proc/self/fd/", d.mount.Fd()))
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	d.errorsAtMount = d.errorCount()
	return d, nil
}

// newMount returns a detached mount. The option "ro" makes the file system read-only, and never the mount, because
// runsc asks to clear that flag of a mount and could not.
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
		//nolint:errorlint // if the error were wrapped, wire.IsDamage would mistake it for a damaged volume
		return nil, fmt.Errorf("mount %s with %s: %v", kind, options, err)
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

// attachMount puts a detached mount at path, in the calling thread's namespace.
func attachMount(mount *os.File, path string) error {
	if err := unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount %s at %s: %w", mount.Name(), path, err)
	}
	return nil
}

// sync returns when the drive's file has all that was written to its file system.
func (d *drive) sync() error {
	d.writtenAtSync = d.sectorsWritten()
	if err := ioctl.WithFD(d.root, unix.Syncfs); err != nil {
		cause := &os.PathError{Op: "write out", Path: d.device.Name(), Err: err}
		d.lost = fmt.Errorf("%w: %w", machine.ErrWriteLost, cause)
	}
	return d.lost
}

// check returns machine.ErrWriteLost if any write has failed. Only a sync reveals that, so check syncs, unless the
// device has been sent nothing since the last sync.
func (d *drive) check() error {
	if written := d.sectorsWritten(); written == "" || written != d.writtenAtSync {
		if err := d.sync(); err != nil {
			return err
		}
	}
	if d.failed() {
		return machine.ErrWriteLost
	}
	return nil
}

// sectorsWritten returns how many sectors the device has been sent, stored or not. It returns "" if the kernel does
// not count them.
func (d *drive) sectorsWritten() string {
	const column = 6
	dir := filepath.Join("/sys/block", filepath.Base(d.device.Name()))
	counting, _ := os.ReadFile(filepath.Join(dir, "queue/iostats")) // unknown counts as off
	stat, _ := os.ReadFile(filepath.Join(dir, "stat"))              // likewise
	if fields := strings.Fields(string(stat)); string(counting) == "1\n" && len(fields) > column {
		return fields[column]
	}
	return ""
}

// errorCount returns how often the file system has failed since it was made.
func (d *drive) errorCount() string {
	path := filepath.Join("/sys/fs/ext4", filepath.Base(d.device.Name()), "errors_count")
	count, _ := os.ReadFile(path) // without the count, the next sync reports a failure
	return string(count)
}

// failed reports whether a write is known to be lost, or the file system has had an error since it was opened.
// An error makes the file system read-only.
func (d *drive) failed() bool {
	return d != nil && (d.lost != nil || d.errorCount() != d.errorsAtMount)
}

// pending estimates how much the drive's file, at path, will grow when the host writes out its cache.
func (d *drive) pending(path string) int64 {
	var space unix.Statfs_t
	if d == nil || unix.Fstatfs(int(d.root.Fd()), &space) != nil {
		return 0
	}
	stored, _ := disk.Used(path) // on an error, all the data counts as pending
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
