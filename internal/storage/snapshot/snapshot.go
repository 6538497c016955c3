// Package snapshot stores the state of a machine as layers of pages.
//
// A state is a set of named parts, such as memory and a disk. A snapshot is a
// folder with one new layer, of the pages that differ from its parent's, and a
// hard link to each older layer that it still needs. So it needs no other folder,
// deleting one is removing it, and the file system counts the references.
//
// Layers are compressed, encrypted and authenticated, and never change.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"cubby/internal/sys/disk"
	"cubby/internal/sys/seal"
)

// PageSize is the unit in which parts are compared and stored.
const PageSize = 4096

// workers bounds the goroutines of one capture or load.
var workers = min(runtime.NumCPU(), 8)

// Transfer moves data from or to the given extents of a part, in their order.
// It is called from several goroutines at once.
type Transfer func(places []disk.Extent, data []byte) error

// DamageError says that a layer is not as it was written.
type DamageError struct {
	// Layer is the file's name.
	Layer   string
	Problem string
}

func (e *DamageError) Error() string { return fmt.Sprintf("layer %s %s", e.Layer, e.Problem) }

// Store is a folder of snapshots. It is safe for concurrent use.
type Store struct {
	Dir string
	Key seal.Key
	// verified holds the layers that were recently found intact.
	verified verifiedLayers
	// largeStagings counts the captures that have a large arena.
	largeStagings atomic.Int32
}

// Folder returns where a snapshot is.
func (s *Store) Folder(id string) string { return filepath.Join(s.Dir, id) }

// Snapshot is an open snapshot. It stays readable if its folder is removed, and is safe for concurrent use.
type Snapshot struct {
	store *Store
	id    string
	// layers go from the oldest to the snapshot's own.
	layers []*layer

	mu    sync.Mutex
	views map[string]view
}

// Open reads a snapshot's indexes. The checksum is the one that Commit returned.
func (s *Store) Open(id, checksum string) (*Snapshot, error) {
	own, err := openLayer(s.Key, s.Folder(id), layerName{id + layerSuffix, checksum})
	if err != nil {
		return nil, err
	}
	opened := &Snapshot{store: s, id: id, views: map[string]view{}}
	for _, name := range own.Below {
		below, err := openLayer(s.Key, s.Folder(id), name)
		if err != nil {
			return nil, errors.Join(err, opened.Close(), own.file.Close())
		}
		opened.layers = append(opened.layers, below)
	}
	opened.layers = append(opened.layers, own)
	return opened, nil
}

// Close releases the layers' files.
func (s *Snapshot) Close() (err error) {
	for _, l := range s.layers {
		err = errors.Join(err, l.file.Close())
	}
	return err
}

// ID is the snapshot's name in its store.
func (s *Snapshot) ID() string { return s.id }

// Extents returns the whole pages that a load of a part writes, in order.
func (s *Snapshot) Extents(name string) (held []disk.Extent) {
	for _, page := range slices.Sorted(maps.Keys(s.view(name))) {
		held = disk.AppendExtent(held, int64(page)*PageSize, PageSize)
	}
	return held
}

func (s *Snapshot) top() *layer { return s.layers[len(s.layers)-1] }

// Size returns a part's size, and whether the snapshot has that part.
func (s *Snapshot) Size(name string) (int64, bool) {
	p := s.top().part(name)
	if p == nil {
		return 0, false
	}
	return p.Size, true
}

func (s *Snapshot) view(name string) view {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.views[name] == nil {
		s.views[name] = fold(s.layers, name)
	}
	return s.views[name]
}

// Load passes each stored page of a part to write, once, in no particular order.
func (s *Snapshot) Load(ctx context.Context, name string, write Transfer) error {
	size, found := s.Size(name)
	if !found {
		return fmt.Errorf("the snapshot has no %s", name)
	}
	current := s.view(name)
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(workers)
	for _, l := range s.layers {
		for _, f := range l.framesOf(name) {
			if !current.uses(f) {
				continue
			}
			work.Go(func() error {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				return l.readFrame(f, func(data []byte) error { return write(current.livePages(f, data, size)) })
			})
		}
	}
	return work.Wait()
}
