package guest

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// mountedVolume keeps a volume's root folder open, so that the guest's later mounts cannot hide the volume.
type mountedVolume struct {
	wire.Volume
	root   *os.File
	frozen bool
}

// within reports whether the path inner is outer, or is below outer.
func within(inner, outer string) bool { return strings.HasPrefix(inner+"/", outer+"/") }

// mountVolumes mounts the new volumes, and grows the volumes whose drives have grown. The caller holds a.changing.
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

// mountVolume mounts one new volume. If the volume holds the browser's profile, the browser is restarted on it.
func (a *agent) mountVolume(drive int, volume wire.Volume) error {
	holdsProfile := within(browserProfile, volume.Path)
	if holdsProfile && volume.ReadOnly {
		return failf(wire.CauseInvalid,
			"a volume at %s holds the browser's profile, and cannot be read-only", volume.Path)
	}
	restart := holdsProfile && a.browser != nil
	if restart {
		a.browser.stop(false)
	}
	// The browser's root certificates come from the template, and must stay visible under a volume that covers them.
	roots, rootsErr := os.Open(browserHome + "/.pki")
	defer closeAll(roots)
	root, err := mountDrive(drive, volume)
	if err != nil {
		return err
	}
	// The size is left at zero, so that mountVolumes grows a file system that is smaller than its drive.
	mounted := &mountedVolume{Volume: wire.Volume{Path: volume.Path, ReadOnly: volume.ReadOnly}, root: root}
	a.volumes = append(a.volumes, mounted)
	if !volume.ReadOnly && (holdsProfile || within(volume.Path, browserHome)) {
		err = makeBrowserFolders(volume.Path)
	}
	if rootsErr == nil && within(browserHome, volume.Path) {
		bind := mount{fmt.Sprint("/proc/self/fd/", roots.Fd()), roots.Name(), "", unix.MS_BIND, ""}
		err = errors.Join(err, mountAll(bind))
	}
	if !restart {
		return err
	}
	if err != nil {
		a.browser = nil
		return err
	}
	a.browser, err = startBrowser(a.reaper, &a.login, a.browser.argv)
	return err
}

// mountDrive mounts a volume's drive, and opens its root folder.
func mountDrive(drive int, volume wire.Volume) (*os.File, error) {
	if err := system.mountVolume(drive, volume); err != nil {
		return nil, err
	}
	if !volume.ReadOnly {
		_ = os.Remove(volume.Path + "/lost+found") // only if it is empty; some programs want an empty folder
	}
	return os.Open(volume.Path)
}

// makeBrowserFolders makes the folders that the browser needs on a new volume, and gives them to the browser's user.
func makeBrowserFolders(mountPath string) error {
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
			v.frozen = false
			err = errors.Join(err, system.freezeVolume(v.root, false))
		}
	}
	return err
}
