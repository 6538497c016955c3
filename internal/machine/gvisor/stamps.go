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

// stampsName is there while a guest cannot write: before it has processes, and while it is paused.
const stampsName = "paused.json"

// stamps are those of the writable volumes, by path. An unmount writes a volume's
// superblock and changes no file, so the stamps are put back after it: else no memory would ever fit.
type stamps struct {
	Version int              `json:"version"`
	ByPath  map[string]int64 `json:"stamps"`
}

// markVolumes writes out each writable volume, and stamps it.
func (g *guest) markVolumes() (marked stamps, err error) {
	marked = stamps{identityVersion, map[string]int64{}}
	for i, mounted := range g.volumes {
		if path := g.Volumes[i].Path; !g.Volumes[i].ReadOnly && mounted != nil {
			if err := mounted.sync(); err != nil {
				return marked, err
			}
			// Giving freed blocks back to the host is a write, and so is done only after others.
			if everything := (struct{ start, length, shortest uint64 }{length: math.MaxUint64}); !volume.IsMarked(path) {
				_ = ioctl.OnFile(mounted.root, ioctl.TrimFileSystem, unsafe.Pointer(&everything)) // failing costs only space
			}
			if marked.ByPath[path], err = volume.MarkFile(path); err != nil {
				return marked, err
			}
		}
	}
	return marked, nil
}

// restVolumes is for a paused guest.
func (g *guest) restVolumes() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	marked, err := g.markVolumes()
	if err != nil {
		return err
	}
	return g.keepStamps(marked)
}

func (g *guest) keepStamps(marked stamps) error {
	if len(marked.ByPath) == 0 {
		return nil
	}
	return disk.WriteManifest(filepath.Join(g.dir, stampsName), marked)
}

// forgetStamps must be durable before the guest can write again.
func (g *guest) forgetStamps() error {
	err := os.Remove(filepath.Join(g.dir, stampsName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, disk.Sync(g.dir))
}
