package guest

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/wire"
)

// From linux/fs.h and linux/ext4.h.
const (
	freezeFileSystem = 0xc0045877
	thawFileSystem   = 0xc0045878
	resizeExt4       = 0x40086610
	volumeBlockSize  = 4096
)

// mountedVolume is held by its root, which nothing that the guest mounts later can hide.
type mountedVolume struct {
	wire.Volume
	root   *os.File
	frozen bool
}

func (v *mountedVolume) control(request uintptr, argument unsafe.Pointer) error {
	return withFD(v.root, func(fd int) error { return ioctl(fd, request, argument) })
}

func within(inner, outer string) bool { return strings.HasPrefix(inner+"/", outer+"/") }

// mountVolumes mounts those that are new, and grows those that have room. It is called with a.changing held.
func (a *agent) mountVolumes(volumes []wire.Volume) error {
	for drive, volume := range volumes {
		if drive == len(a.volumes) {
			if err := a.mountVolume(drive, volume); err != nil {
				return err
			}
		}
		if mounted := a.volumes[drive]; !volume.ReadOnly && mounted.Size != volume.Size {
			blocks := uint64(volume.Size / volumeBlockSize)
			if err := mounted.control(resizeExt4, unsafe.Pointer(&blocks)); err != nil {
				return fmt.Errorf("grow the volume at %s: %w", volume.Path, err)
			}
			mounted.Size = volume.Size
		}
	}
	return nil
}

func (a *agent) mountVolume(drive int, volume wire.Volume) error {
	holdsProfile := within(browserProfile, volume.Path)
	if holdsProfile && volume.ReadOnly {
		return failf(wire.CauseInvalid, "a volume at %s holds the browser's profile, and cannot be read-only", volume.Path)
	}
	restart := holdsProfile && a.browser != nil
	if restart {
		a.browser.stop(false)
	}
	// The roots that the browser trusts are the template's, and must stay in view.
	roots, rootsErr := os.Open(browserHome + "/.pki")
	defer closeAll(roots)
	root, err := mountDrive(fmt.Sprintf("/dev/vd%c", 'c'+drive), volume)
	if err != nil {
		return err
	}
	// With no size yet, so that a file system that is smaller than its drive is grown.
	a.volumes = append(a.volumes, &mountedVolume{Volume: wire.Volume{Path: volume.Path, ReadOnly: volume.ReadOnly}, root: root})
	if !volume.ReadOnly && (holdsProfile || within(volume.Path, browserHome)) {
		err = furnishBrowserHome(volume.Path)
	}
	if rootsErr == nil && within(browserHome, volume.Path) {
		err = errors.Join(err, mountAll(mount{fmt.Sprint("/proc/self/fd/", roots.Fd()), roots.Name(), "", unix.MS_BIND, ""}))
	}
	if restart && err == nil {
		a.browser, err = startBrowser(a.reaper, a.browser.argv)
	} else if restart {
		a.browser = nil
	}
	return err
}

func mountDrive(device string, volume wire.Volume) (*os.File, error) {
	m := mount{device, volume.Path, "ext4", unix.MS_NOATIME | unix.MS_NODEV, "noinit_itable,discard"}
	if volume.ReadOnly {
		// Otherwise ext4 would try to replay a journal, on a drive that fails every write.
		drive, err := os.Open(device)
		if err != nil {
			return nil, err
		}
		defer drive.Close()
		if err := unix.IoctlSetPointerInt(int(drive.Fd()), unix.BLKROSET, 1); err != nil {
			return nil, err
		}
		m.flags |= unix.MS_RDONLY
	}
	switch err := mountAll(m); {
	case volume.ReadOnly && errors.Is(err, unix.EROFS):
		return nil, failf(wire.CauseConflict, "the volume for %s was not detached cleanly; attach it once for writing, which repairs it", volume.Path)
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.EUCLEAN), errors.Is(err, unix.EBADMSG):
		return nil, failf(wire.CauseConflict, "the file system of the volume for %s is damaged; reset the volume, or use a clone from before", volume.Path)
	case err != nil:
		return nil, aboutPath(volume.Path, err)
	}
	if !volume.ReadOnly {
		_ = os.Remove(volume.Path + "/lost+found") // only if it is empty; some programs want an empty folder
	}
	return os.Open(volume.Path)
}

func furnishBrowserHome(mountPath string) error {
	folders := []string{mountPath}
	if within(browserHome, mountPath) {
		folders = []string{browserHome, browserHome + "/Downloads", browserExtensions}
	}
	for _, folder := range folders {
		if err := errors.Join(os.MkdirAll(folder, 0o755), os.Lchown(folder, browserUID, browserUID)); err != nil {
			return err
		}
	}
	return nil
}

// freezeVolumes leaves each one's drive as an unmount would.
func (a *agent) freezeVolumes() error {
	for _, v := range a.volumes {
		if v.ReadOnly || v.frozen {
			continue
		}
		if err := v.control(freezeFileSystem, nil); err != nil {
			return fmt.Errorf("write out the volume at %s: %w", v.Path, err)
		}
		v.frozen = true
	}
	return nil
}

func (a *agent) thawVolumes() (err error) {
	for _, v := range a.volumes {
		if v.frozen {
			v.frozen, err = false, errors.Join(err, v.control(thawFileSystem, nil))
		}
	}
	return err
}
