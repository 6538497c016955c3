package firecracker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"cubby/internal/machine/vmm"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
)

// layerName names a layer's file. A capture finds the layer by this name in Firecracker's mappings.
const layerName = "cubby-layer"

// minRun is the shortest run of pages that is shared. At this length, a mapping costs about as much as a copy.
// Shorter runs are also the kernel's and the browser's busy pages, which a fork soon writes anyway.
const minRun = 32 << 10

// sharedLayers caches the memory of each capture that has running forks.
type sharedLayers struct {
	mu   sync.Mutex
	byID map[string]*sharedLayer
}

// sharedLayer holds a capture's pages, each at its offset in a sealed memfd. The kernel keeps the memfd for as long as
// a fork maps it, even if the server dies.
type sharedLayer struct {
	owner *sharedLayers
	id    string
	users int // under the owner's lock

	loadMu sync.Mutex
	file   *os.File
	// mapped are the runs that forks share, and copied are the runs that each fork gets a copy of.
	mapped, copied []disk.Extent
	share          share
}

// acquire returns a capture's layer, which the caller must release.
func (s *sharedLayers) acquire(ctx context.Context, from *snapshot.Snapshot) (*sharedLayer, error) {
	s.mu.Lock()
	layer := s.byID[from.ID()]
	if layer == nil {
		if s.byID == nil {
			s.byID = map[string]*sharedLayer{}
		}
		layer = &sharedLayer{owner: s, id: from.ID()}
		s.byID[layer.id] = layer
	}
	layer.users++
	s.mu.Unlock()
	if err := layer.load(ctx, from); err != nil {
		layer.release()
		return nil, err
	}
	return layer, nil
}

// load reads the capture's pages, unless they have been read. A failure is not cached, because its cause may be one
// caller's context.
func (l *sharedLayer) load(ctx context.Context, from *snapshot.Snapshot) error {
	l.loadMu.Lock()
	defer l.loadMu.Unlock()
	if l.file != nil {
		return nil
	}
	fd, err := unix.MemfdCreate(layerName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return fmt.Errorf("make room for a snapshot's memory: %w", err)
	}
	file := os.NewFile(uintptr(fd), layerName)
	if err := fillAndSeal(ctx, file, from); err != nil {
		return errors.Join(err, file.Close())
	}
	runs := from.Extents(memoryName)
	for _, run := range runs {
		l.share.Bytes += run.Length
	}
	l.file, l.share.Of = file, rand.Text()
	l.mapped, l.copied = longest(runs, minRun)
	return nil
}

// fillAndSeal writes a capture's pages to a memfd, and then forbids all changes to it. Every fork's Firecracker has
// a descriptor of the memfd, and must not change what the other forks see.
func fillAndSeal(ctx context.Context, memfd *os.File, from *snapshot.Snapshot) error {
	size, _ := from.Size(memoryName) // Load reports a part that is missing
	if err := memfd.Truncate(size); err != nil {
		return err
	}
	if err := from.Load(ctx, memoryName, snapshot.InPlaces(memfd.WriteAt)); err != nil {
		return err
	}
	const seals = unix.F_SEAL_WRITE | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
	_, err := unix.FcntlInt(memfd.Fd(), unix.F_ADD_SEALS, seals)
	return err
}

// openAsInput opens the layer again, to be one Firecracker's standard input. The descriptor is positioned at the end,
// because Firecracker sends all that it reads from its input to the guest's serial port.
func (l *sharedLayer) openAsInput() (*os.File, error) {
	file, err := os.Open(fmt.Sprint("/proc/self/fd/", l.file.Fd()))
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekEnd); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// overlay maps the layer over the template's memory, in a Firecracker that has the layer as its standard input.
func (l *sharedLayer) overlay(ram vmm.Memory, firecracker *tracee) error {
	if err := mapRuns(ram, firecracker, l.mapped, unix.Stdin); err != nil {
		return err
	}
	// Cancelling a restore kills Firecracker, which ends this copy too.
	return snapshot.Copy(context.Background(), l.copied, snapshot.InPlaces(l.file.ReadAt), ram.Write)
}

// release drops one reference, and closes the layer with the last. A nil layer is ignored.
func (l *sharedLayer) release() {
	if l == nil {
		return
	}
	l.owner.mu.Lock()
	l.users--
	last := l.users == 0
	if last {
		delete(l.owner.byID, l.id)
	}
	l.owner.mu.Unlock()
	if last && l.file != nil {
		_ = l.file.Close() // the file is sealed and in memory, so no write can be lost
	}
}
