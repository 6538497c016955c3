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

// The files in a jail, beside its drives. Firecracker's state names its drives' files, so those can never change.
const (
	kernelFile    = "kernel"
	initramfsFile = "initramfs"
	memoryFile    = "memory"
	savedFile     = "saved"
	stateFile     = "state"
	logFile       = "log"
)

// firstUID starts a range that neither distributions nor systemd hand out.
const firstUID = 0x7000_0000

// jail is what one Firecracker is given.
type jail struct {
	hardware
	dir     string
	volumes []machine.Volume
	files   []file
	layer   *sharedLayer
}

// file is a host's file that is shown in the jail, or with no source, a new one.
type file struct {
	name, source string
	writable     bool
	content      []byte
	// size, if set, makes it that many bytes of holes.
	size int64
}

// drive is named as its file is.
type drive struct {
	name     string
	readOnly bool
}

var rootDrive, diskDrive = drive{"root", true}, drive{"disk", false}

// volumeDrive is one of two for each attachment: a snapshot fixes whether a drive can be written.
func volumeDrive(index int, readOnly bool) drive {
	if readOnly {
		return drive{fmt.Sprint("shown", index), true}
	}
	return drive{fmt.Sprint("volume", index), false}
}

// allDrives are in the guest's order. Every machine has the same, since there is no hot-plug.
func allDrives() []drive {
	drives := []drive{rootDrive, diskDrive}
	for index := range 2 * wire.MaxVolumes {
		drives = append(drives, volumeDrive(index%wire.MaxVolumes, index >= wire.MaxVolumes))
	}
	return drives
}

// addDrives makes an empty drive as large as any volume, so that a restored guest need not look at it again.
func (j *jail) addDrives(root string) {
	sources := map[drive]string{rootDrive: root, diskDrive: filepath.Join(j.dir, diskName)}
	for index, volume := range j.volumes {
		sources[volumeDrive(index, volume.ReadOnly)] = volume.Path
	}
	for _, d := range allDrives() {
		f := file{name: d.name, writable: !d.readOnly}
		var used bool
		if f.source, used = sources[d]; !used {
			f.size = core.MaxVolumeMB << 20
		}
		j.files = append(j.files, f)
	}
}

// largestFile bounds what Firecracker can make of the files that it may write.
func (j *jail) largestFile() int64 {
	largest := int64(core.MaxVolumeMB) << 20
	if info, err := os.Stat(filepath.Join(j.dir, diskName)); err == nil {
		largest = max(largest, info.Size())
	}
	return largest
}

// enter gives the calling thread namespaces of its own, and returns the jail's user.
// The kernel numbers living namespaces uniquely, so no two jails on a host have the same one, whoever started them.
func enter() (uid int, err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET); err != nil {
		return 0, fmt.Errorf("make a jail's namespaces: %w; in a container, add CAP_SYS_ADMIN", err)
	}
	var namespace unix.Stat_t
	err = errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""), unix.Stat("/proc/thread-self/ns/net", &namespace))
	return firstUID + int(namespace.Ino&0x0fff_ffff), err
}

// furnish makes the jail's root in memory, below base. That bounds what Firecracker can write,
// leaves nothing to clean up, and works on a data folder that allows no devices or programs.
func (j *jail) furnish(base, root string, room int64, uid int) error {
	if err := os.Mkdir(base, 0o700); err != nil {
		return err
	}
	if err := unix.Mount("jail", base, "tmpfs", unix.MS_NOSUID, fmt.Sprintf("mode=700,nr_inodes=256,size=%d", room)); err != nil {
		return fmt.Errorf("mount a jail: %w", err)
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	for _, f := range append(j.files, file{name: logFile}) {
		if err := f.place(filepath.Join(root, f.name), uid); err != nil {
			return err
		}
	}
	return nil
}

func (f file) place(path string, uid int) error {
	if err := os.WriteFile(path, f.content, 0o600); err != nil {
		return err
	}
	if f.source == "" {
		return errors.Join(os.Truncate(path, max(f.size, int64(len(f.content)))), os.Chown(path, uid, uid))
	}
	// Several jails may read one file. The folders above it keep everyone else out.
	group, mode, flags := 0, os.FileMode(0o644), uintptr(unix.MS_RDONLY)
	if f.writable {
		group, mode, flags = uid, 0o660, 0
	}
	info, err := os.Stat(f.source)
	if err == nil && (f.writable || info.Mode()&0o004 == 0) {
		err = errors.Join(os.Chown(f.source, 0, group), os.Chmod(f.source, mode))
	}
	if err != nil {
		return err
	}
	if err = unix.Mount(f.source, path, "", unix.MS_BIND, ""); err == nil {
		err = unix.Mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC|flags, "")
	}
	if err != nil {
		return &os.PathError{Op: "mount", Path: f.source, Err: err}
	}
	return nil
}
