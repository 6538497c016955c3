package snapshot

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// stagingSize is how much a capture copies before it must compress with the machine still paused.
var stagingSize = 256 << 20

// staging holds copied pages until the machine runs again. It is outside the
// heap, so that it goes back to the host as soon as the capture ends.
type staging struct {
	layer *layerWriter
	arena []byte

	mu      sync.Mutex
	used    int
	waiting []*stagedFrame
}

type stagedFrame struct {
	*frame
	data []byte
}

func newStaging(layer *layerWriter) (*staging, error) {
	arena, err := unix.Mmap(-1, 0, stagingSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserve memory for a capture: %w", err)
	}
	_ = unix.Madvise(arena, unix.MADV_HUGEPAGE) // without huge pages, filling it is only slower
	return &staging{layer: layer, arena: arena}, nil
}

// take returns an empty frame. When the arena is full, it writes one out to make room.
func (s *staging) take() (*stagedFrame, error) {
	empty := &frame{Pages: make([]uint32, 0, framePages), Digests: make([]byte, 0, framePages*digestSize)}
	s.mu.Lock()
	if s.used+frameSize <= len(s.arena) {
		defer s.mu.Unlock()
		s.used += frameSize
		return &stagedFrame{empty, s.arena[s.used-frameSize:][:0:frameSize]}, nil
	}
	// The arena has more frames than there are scanners, so one is waiting.
	oldest := s.waiting[0]
	s.waiting = s.waiting[1:]
	s.mu.Unlock()
	return &stagedFrame{empty, oldest.data[:0]}, s.layer.writeFrame(oldest.frame, oldest.data)
}

func (s *staging) add(f *stagedFrame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, f)
}

func (s *staging) flush(ctx context.Context) error {
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(workers)
	for _, f := range s.waiting {
		work.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return s.layer.writeFrame(f.frame, f.data)
		})
	}
	s.waiting = nil
	return work.Wait()
}

func (s *staging) release() error { return unix.Munmap(s.arena) }
