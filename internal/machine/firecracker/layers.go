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

// layerName shows in a Firecracker's mappings, where a capture looks for it.
const layerName = "cubby-layer"

// minRun is the shortest run of pages that is shared: a mapping costs about what copying it does.
// The shorter ones are also the kernel's and the browser's busy pages, which a fork soon writes anyway.
const minRun = 32 << 10

// sharedLayers holds the memory of each capture that has living forks.
type sharedLayers struct {
	mu   sync.Mutex
	byID map[string]*sharedLayer
}

// sharedLayer is a capture's pages, each at its offset in a sealed file in memory. The
// kernel keeps it for as long as a fork maps it, whatever becomes of the server.
type sharedLayer struct {
	owner *sharedLayers
	id    string
	users int // under the owner's lock

	filling        sync.Mutex
	file           *os.File
	mapped, copied []disk.Extent
	share          share
}

// take returns a capture's layer, which must be released.
func (s *sharedLayers) take(ctx context.Context, from *snapshot.Snapshot) (*sharedLayer, error) {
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
	if err := layer.fill(ctx, from); err != nil {
		layer.release()
		return nil, err
	}
	return layer, nil
}

// fill is tried again by the next fork if it fails, since the cause may be one caller's alone.
func (l *sharedLayer) fill(ctx context.Context, from *snapshot.Snapshot) error {
	l.filling.Lock()
	defer l.filling.Unlock()
	if l.file != nil {
		return nil
	}
	fd, err := unix.MemfdCreate(layerName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return fmt.Errorf("make room for a snapshot's memory: %w", err)
	}
	file := os.NewFile(uintptr(fd), layerName)
	size, _ := from.Size(memoryName) // Load reports a part that is missing
	if err = file.Truncate(size); err == nil {
		err = from.Load(ctx, memoryName, snapshot.InPlaces(file.WriteAt))
	}
	if err == nil {
		// Every fork's Firecracker has the descriptor, and none must change what the others see.
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	held := from.Extents(memoryName)
	for _, run := range held {
		l.share.Bytes += run.Length
	}
	l.file, l.share.Of = file, rand.Text()
	l.mapped, l.copied = longest(held, minRun)
	return nil
}

// openAsInput returns a Firecracker's own descriptor. It is at the end, since what can be read there goes to the guest's serial port.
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

// lay puts the layer over the template's memory, in a Firecracker that has the file as its standard input.
func (l *sharedLayer) lay(ram vmm.Memory, firecracker *tracee) error {
	if err := mapRuns(ram, firecracker, l.mapped, unix.Stdin); err != nil {
		return err
	}
	// A restore that is called off kills Firecracker, which ends this too.
	return snapshot.Copy(context.Background(), l.copied, snapshot.InPlaces(l.file.ReadAt), ram.Write)
}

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
		_ = l.file.Close() // it is sealed, and in memory
	}
}
