package template

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"cubby/internal/storage/store"
)

// unusedGrace is how long a fleet keeps an unused generation.
// It outlasts a Lease on another host, of which the database knows nothing.
const unusedGrace = 10 * time.Minute

// folderStore holds the images, the generations and the jobs' work folders on this host's disk.
type folderStore struct {
	config *Config
	// lifetime ends when the catalog is closed.
	lifetime context.Context
	fetches  singleflight.Group

	mu sync.Mutex
	// pins counts, by id, the users of each folder that must not be collected.
	pins map[string]int
	// unusedSince has, by id, when a collection first found that no record needs a generation.
	unusedSince map[string]time.Time
}

func newFolderStore(lifetime context.Context, config *Config) *folderStore {
	return &folderStore{config: config, lifetime: lifetime, pins: map[string]int{}}
}

// These return a folder's path. With an empty id, they return its parent.

func (f *folderStore) imageDir(id string) string      { return f.path("images", id) }
func (f *folderStore) generationDir(id string) string { return f.path("generations", id) }
func (f *folderStore) workDir(id string) string       { return f.path("builds", id) }

func (f *folderStore) path(parent, id string) string {
	return filepath.Join(f.config.DataDir, parent, id)
}

// machineDir returns the folder of a job's guest.
func (f *folderStore) machineDir(id string) string { return filepath.Join(f.workDir(id), "machine") }

// recover makes the parent folders, and removes what a crash has left in them.
func (f *folderStore) recover(ctx context.Context) error {
	for _, dir := range []string{f.imageDir(""), f.generationDir(""), f.workDir("")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	leftovers, err := os.ReadDir(f.workDir(""))
	if err != nil {
		return err
	}
	var failures []error
	for _, entry := range leftovers {
		failures = append(failures, f.removeWork(entry.Name()))
	}
	failures = append(failures, f.collect(ctx))
	return errors.Join(failures...)
}

// removeWork removes a job's work folder, and its guest if that is still there.
func (f *folderStore) removeWork(id string) error {
	if err := f.config.Launcher.Driver.Remove(f.machineDir(id)); err != nil {
		return fmt.Errorf("remove the guest of %s: %w", id, err)
	}
	return os.RemoveAll(f.workDir(id))
}

// pin protects a folder from collection. Calling unpin more than once is harmless.
func (f *folderStore) pin(id string) (unpin func()) {
	unpin, _ = f.pinFound(func() (string, error) { return id, nil })
	return unpin
}

// pinFound pins the folder whose id find reads from the database.
// No collection can remove the folder between that read and the pin.
func (f *folderStore) pinFound(find func() (id string, err error)) (unpin func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	id, err := find()
	if err != nil {
		return nil, err
	}
	f.pins[id]++
	return sync.OnceFunc(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.pins[id]--
		if f.pins[id] == 0 {
			delete(f.pins, id)
		}
	}), nil
}

// collect removes the generations and images that no record names and nothing has pinned. It goes on after an error.
// It holds the lock for no call to the database or the disk, so that a slow call delays no create.
func (f *folderStore) collect(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	recordsErr := f.deleteUnusedGenerations(ctx)
	garbage, findErr := f.findGarbage(ctx)
	failures := []error{recordsErr, findErr}
	// No id is ever used again, so nothing can pin these folders any more.
	for _, dir := range garbage {
		failures = append(failures, os.RemoveAll(dir))
	}
	return errors.Join(failures...)
}

func (f *folderStore) deleteUnusedGenerations(ctx context.Context) error {
	unused, err := f.config.Store.Templates.UnusedGenerations(ctx)
	if err != nil {
		return fmt.Errorf("list the unused generations: %w", err)
	}
	ids := make([]string, len(unused))
	for i, generation := range unused {
		ids[i] = generation.ID
	}
	var failures []error
	for _, id := range f.collectable(ids) {
		err := f.config.Store.Templates.DeleteGeneration(ctx, id)
		if err != nil && !errors.Is(err, store.ErrConflict) {
			failures = append(failures, fmt.Errorf("delete generation %s: %w", id, err))
		}
	}
	return errors.Join(failures...)
}

// collectable returns the unused generations that are not pinned, and have had their grace.
// No template names them, so no new lease can pin them.
func (f *folderStore) collectable(unused []string) (ids []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	stillUnused := map[string]time.Time{}
	for _, id := range unused {
		since, seen := f.unusedSince[id]
		if !seen {
			since = time.Now()
		}
		stillUnused[id] = since
		inGrace := f.config.sharesRecords() && time.Since(since) <= unusedGrace
		if f.pins[id] == 0 && !inGrace {
			ids = append(ids, id)
		}
	}
	f.unusedSince = stillUnused
	return ids
}

// findGarbage returns the paths of the folders that are neither pinned nor named by a record.
//
// A folder is pinned before it is made, and recorded before it is unpinned. So this reads the folders first, then the
// pins and then the records: a folder that is in use shows in one of the last two.
func (f *folderStore) findGarbage(ctx context.Context) ([]string, error) {
	var dirs []string
	var failures []error
	for _, parent := range []string{f.generationDir(""), f.imageDir("")} {
		entries, err := os.ReadDir(parent)
		failures = append(failures, err)
		for _, entry := range entries {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	dirs = f.withoutPinned(dirs)
	named, err := f.config.Store.Templates.FolderIDs(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the folders that records name: %w", err)
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return slices.Contains(named, filepath.Base(dir)) })
	// A build may have pinned its base image just before that template was deleted.
	return f.withoutPinned(dirs), errors.Join(failures...)
}

func (f *folderStore) withoutPinned(dirs []string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(dirs, func(dir string) bool { return f.pins[filepath.Base(dir)] > 0 })
}
