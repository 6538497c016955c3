package gvisor

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cubby/internal/machine"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
)

const (
	// checkpointName is the folder that runsc saves to.
	checkpointName = "checkpoint"
	pagesName      = "pages.img"
)

// checkpointFiles are the other files that runsc writes: its kernel's state, and the pages' metadata.
var checkpointFiles = []string{"checkpoint.img", "pages_meta.img"}

// checkpoint saves a paused guest's kernel and memory to a new folder, and brings its drives' files up to date.
func (g *guest) checkpoint(ctx context.Context) (dir string, err error) {
	dir, err = os.MkdirTemp(g.dir, checkpointName+"-")
	if err != nil {
		return "", err
	}
	// The checkpoint counts as the guest's memory until it is on a disk. Resume lowers the limit again.
	if err := g.Groups.limitMemory(2 * g.MemoryMB); err != nil {
		return dir, err
	}
	// gVisor accepts packets while it saves its state. That corrupts its saved queues, and a restored guest's listening
	// sockets then never answer: https://github.com/google/gvisor/issues/13554, and 13920.
	err = g.link.withWritesHeld(ctx, func() error {
		return g.runsc.call(ctx, "checkpoint",
			"--leave-running", "--compression=none", "--exclude-committed-zero-pages", "--image-path="+dir)
	})
	if err != nil {
		return dir, err
	}
	if err := g.quiesceVolumes(); err != nil {
		return dir, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.disk == nil {
		return dir, machine.ErrGone
	}
	return dir, g.disk.sync()
}

// removeCheckpoints removes every checkpoint in the machine's folder, including those of interrupted captures.
func (g *guest) removeCheckpoints() error {
	entries, err := os.ReadDir(g.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), checkpointName) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(g.dir, entry.Name())))
		}
	}
	return err
}

func (g *guest) Capture(ctx context.Context, into *snapshot.Writer) (err error) {
	memory, err := g.Groups.memory()
	if err != nil {
		return err
	}
	if err := into.Room(memory); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.removeCheckpoints()) }()
	dir, err := g.checkpoint(ctx)
	if err != nil {
		return err
	}
	if err := savePages(ctx, into, filepath.Join(dir, pagesName), g.Baked); err != nil {
		return err
	}
	folderOf := map[string]string{machine.DiskName: g.dir, machine.ManifestName: g.dir}
	for _, name := range checkpointFiles {
		folderOf[name] = dir
	}
	if g.Baked == "" { // the guest was booted, and has its own copy of the agent
		folderOf[agentName] = g.dir
	}
	for _, name := range slices.Sorted(maps.Keys(folderOf)) {
		if err := into.SaveFile(ctx, name, filepath.Join(folderOf[name], name)); err != nil {
			return err
		}
	}
	return nil
}

// unpackCheckpoint makes the folder that runsc restores from.
func unpackCheckpoint(ctx context.Context, from *snapshot.Snapshot, baked, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, name := range checkpointFiles {
		if err := from.LoadFile(ctx, name, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return loadPages(ctx, from, filepath.Join(dir, pagesName), baked)
}

func (g *guest) Bake(ctx context.Context, snapshot string) error {
	return errors.Join(machine.Bake(snapshot, func() error { return g.saveAs(ctx, snapshot) }), g.Destroy())
}

func (g *guest) saveAs(ctx context.Context, snapshot string) error {
	var spec hardware
	err := disk.ReadManifest(filepath.Join(g.dir, machine.ManifestName), snapshotVersion, &spec)
	if err := errors.Join(err, g.Pause(ctx)); err != nil {
		return err
	}
	dir, err := g.checkpoint(ctx)
	if err != nil {
		return err
	}
	if err := g.stop(); err != nil {
		return err
	}
	unmounted, err := openLocked(ctx, filepath.Join(g.dir, machine.DiskName), true)
	if err != nil {
		return err
	}
	spec.Booted = false
	return errors.Join(
		unmounted.Close(),
		os.Rename(dir, filepath.Join(snapshot, checkpointName)),
		os.Rename(filepath.Join(g.dir, machine.DiskName), filepath.Join(snapshot, machine.DiskName)),
		os.Rename(filepath.Join(g.dir, agentName), filepath.Join(snapshot, agentName)),
		disk.WriteManifest(filepath.Join(snapshot, machine.ManifestName), spec),
		indexBakedPages(snapshot),
	)
}
