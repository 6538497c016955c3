package gvisor

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"unsafe"

	"cubby/internal/guest/ioctl"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/disk"
)

// stampsName is a file that exists only while a guest cannot write: before it has processes, and while it is paused.
const stampsName = "paused.json"

// stamps are the stamps (modification times) of the writable volumes, by path. Saved memory is restored only if its
// volumes still have the stamps that they were saved with. A mount or an unmount writes a volume's superblock without
// changing any file in the volume, so the driver puts the stamps back afterwards.
type stamps struct {
	Version int              `json:"version"`
	ByPath  map[string]int64 `json:"stamps"`
}

// markVolumes syncs each writable volume, and stamps it. On an error, it returns the stamps that it has so far.
func (g *guest) markVolumes() (stamps, error) {
	marked := stamps{identityVersion, map[string]int64{}}
	for i, mounted := range g.volumes {
		if g.Volumes[i].ReadOnly || mounted == nil {
			continue
		}
		path := g.Volumes[i].Path
		if err := mounted.sync(); err != nil {
			return marked, err
		}
		// A trim is a write, so it is done only to a volume that has been written anyway.
		if !volume.IsMarked(path) {
			mounted.trim()
		}
		var err error
		marked.ByPath[path], err = volume.MarkFile(path)
		if err != nil {
			return marked, err
		}
	}
	return marked, nil
}

// trim gives the file system's free blocks back to the host.
func (d *drive) trim() {
	everything := struct{ start, length, shortest uint64 }{length: math.MaxUint64}
	_ = ioctl.OnFile(d.root, ioctl.TrimFileSystem, unsafe.Pointer(&everything)) // a failure costs only space
}

// quiesceVolumes syncs and stamps a paused guest's volumes, and saves the stamps.
func (g *guest) quiesceVolumes() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	marked, err := g.markVolumes()
	if err != nil {
		return err
	}
	return g.saveStamps(marked)
}

func (g *guest) saveStamps(marked stamps) error {
	if len(marked.ByPath) == 0 {
		return nil
	}
	return disk.WriteManifest(filepath.Join(g.dir, stampsName), marked)
}

// removeStamps durably removes the saved stamps. That must happen before the guest can write again.
func (g *guest) removeStamps() error {
	err := os.Remove(filepath.Join(g.dir, stampsName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, disk.Sync(g.dir))
}
