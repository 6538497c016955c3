package guest

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// mountedVolume is held by its root, which nothing that the guest mounts later can hide.
type mountedVolume struct {
	wire.Volume
	root   *os.File
	frozen bool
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
			if err := system.growVolume(mounted.root, volume.Size); err != nil {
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
	root, err := mountDrive(drive, volume)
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
		a.browser, err = startBrowser(a.reaper, &a.login, a.browser.argv)
	} else if restart {
		a.browser = nil
	}
	return err
}

func mountDrive(drive int, volume wire.Volume) (*os.File, error) {
	if err := system.mountVolume(drive, volume); err != nil {
		return nil, err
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

func (a *agent) freezeVolumes() error {
	for _, v := range a.volumes {
		if v.ReadOnly || v.frozen {
			continue
		}
		if err := system.freezeVolume(v.root, true); err != nil {
			return fmt.Errorf("write out the volume at %s: %w", v.Path, err)
		}
		v.frozen = true
	}
	return nil
}

func (a *agent) thawVolumes() (err error) {
	for _, v := range a.volumes {
		if v.frozen {
			v.frozen, err = false, errors.Join(err, system.freezeVolume(v.root, false))
		}
	}
	return err
}
