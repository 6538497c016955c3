package firecracker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
)

// The files in a jail, beside its drives. Firecracker's saved state has the drives' file names, so those can never
// change.
const (
	kernelFile    = "kernel"
	initramfsFile = "initramfs"
	memoryFile    = "memory"
	savedFile     = "saved"
	stateFile     = "state"
	logFile       = "log"
)

// firstUID starts a range of user IDs that neither distributions nor systemd allocate.
const firstUID = 0x7000_0000

// jail describes the hardware and the files that one Firecracker is given.
type jail struct {
	hardware
	dir     string
	volumes []machine.Volume
	files   []file
	layer   *sharedLayer
}

// file is a file in a jail. It is a bind mount of source, or a new file if source is empty.
type file struct {
	name, source string
	writable     bool
	content      []byte
	// size, if set, makes a new file sparse and that many bytes long.
	size int64
}

// drive is a block device of the guest. Its file in the jail has the same name.
type drive struct {
	name     string
	readOnly bool
}

var rootDrive, diskDrive = drive{"root", true}, drive{"disk", false}

// volumeDrive returns an attachment's drive. Each attachment has a read-only and a writable drive, because a snapshot
// fixes whether a drive can be written.
func volumeDrive(index int, readOnly bool) drive {
	if readOnly {
		return drive{fmt.Sprint("shown", index), true}
	}
	return drive{fmt.Sprint("volume", index), false}
}

// allDrives lists the drives in the guest's order. Every machine has all of them, since there is no hot-plug.
func allDrives() []drive {
	drives := []drive{rootDrive, diskDrive}
	for index := range 2 * wire.MaxVolumes {
		drives = append(drives, volumeDrive(index%wire.MaxVolumes, index >= wire.MaxVolumes))
	}
	return drives
}

// addDrives adds a file for every drive. An unused drive is as large as the largest volume, so that a restored guest
// need not read the drive's size again.
func (j *jail) addDrives(root string) {
	sources := map[drive]string{rootDrive: root, diskDrive: filepath.Join(j.dir, diskName)}
	for index, volume := range j.volumes {
		sources[volumeDrive(index, volume.ReadOnly)] = volume.Path
	}
	for _, d := range allDrives() {
		source, used := sources[d]
		f := file{name: d.name, source: source, writable: !d.readOnly}
		if !used {
			f.size = core.MaxVolumeMB << 20
		}
		j.files = append(j.files, f)
	}
}

// largestFile returns the limit on the size of each file that Firecracker writes.
func (j *jail) largestFile() int64 {
	largest := int64(core.MaxVolumeMB) << 20
	if info, err := os.Stat(filepath.Join(j.dir, diskName)); err == nil {
		largest = max(largest, info.Size())
	}
	return largest
}

// enterNamespaces moves the calling thread into new namespaces, and derives the jail's user ID from them. The kernel
// numbers live namespaces uniquely, so no two jails on a host have the same user, whichever server started them.
func enterNamespaces() (uid int, err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET); err != nil {
		return 0, fmt.Errorf("make a jail's namespaces: %w; in a container, add CAP_SYS_ADMIN", err)
	}
	var namespace unix.Stat_t
	err = errors.Join(
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""),
		unix.Stat("/proc/thread-self/ns/net", &namespace),
	)
	return firstUID + int(namespace.Ino&0x0fff_ffff), err
}

// makeRoot mounts a tmpfs of the given size at base, and makes the jail's root in it. A tmpfs bounds what Firecracker
// can write, leaves nothing to clean up, and works in a data folder that is mounted nodev or noexec.
func (j *jail) makeRoot(base, root string, size int64, uid int) error {
	if err := os.Mkdir(base, 0o700); err != nil {
		return err
	}
	options := fmt.Sprintf("mode=700,nr_inodes=256,size=%d", size)
	if err := unix.Mount("jail", base, "tmpfs", unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mount a jail: %w", err)
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	for _, f := range append(j.files, file{name: logFile}) {
		if err := f.create(filepath.Join(root, f.name), uid); err != nil {
			return err
		}
	}
	return nil
}

// create puts the file at path, with access for the jail's user.
func (f file) create(path string, uid int) error {
	if err := os.WriteFile(path, f.content, 0o600); err != nil {
		return err
	}
	if f.source == "" {
		return errors.Join(os.Truncate(path, max(f.size, int64(len(f.content)))), os.Chown(path, uid, uid))
	}
	return f.bindMount(path, uid)
}

func (f file) bindMount(path string, uid int) error {
	// Several jails may read one file, so it is world-readable. Its parent folders keep other users out.
	group, mode, flags := 0, os.FileMode(0o644), uintptr(unix.MS_RDONLY)
	if f.writable {
		group, mode, flags = uid, 0o660, 0
	}
	info, err := os.Stat(f.source)
	if err != nil {
		return err
	}
	if f.writable || info.Mode()&0o004 == 0 {
		if err := errors.Join(os.Chown(f.source, 0, group), os.Chmod(f.source, mode)); err != nil {
			return err
		}
	}
	if err := unix.Mount(f.source, path, "", unix.MS_BIND, ""); err != nil {
		return &os.PathError{Op: "mount", Path: f.source, Err: err}
	}
	flags |= unix.MS_BIND | unix.MS_REMOUNT | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Mount("", path, "", flags, ""); err != nil {
		return &os.PathError{Op: "mount", Path: f.source, Err: err}
	}
	return nil
}
