package snapshot

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// largeStaging is how much a capture copies before it must compress with the machine still paused.
	largeStaging = 256 << 20
	// maxLargeStagings bounds the server's memory. Further captures get a small arena, and so pause their machines
	// for longer, but no capture waits for another.
	maxLargeStagings = 4
)

// smallStaging has a frame for each scanner to fill, and one to spare.
var smallStaging = (workers + 1) * frameSize

// staging holds copied pages until the machine runs again. It is outside the
// heap, so that it goes back to the host as soon as the capture ends.
type staging struct {
	layer *layerWriter
	// large is the store's count of large arenas. It is nil if this arena is small.
	large *atomic.Int32
	arena []byte

	mu      sync.Mutex
	used    int
	waiting []*stagedFrame
}

type stagedFrame struct {
	*frame
	data []byte
}

// newStaging maps an arena. The caller must release the staging, even after an error.
func (s *Store) newStaging(layer *layerWriter, hurried bool) (_ *staging, err error) {
	made, size := &staging{layer: layer}, smallStaging
	if hurried {
		if s.largeStagings.Add(1) <= maxLargeStagings {
			made.large, size = &s.largeStagings, largeStaging
		} else {
			s.largeStagings.Add(-1)
		}
	}
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	made.arena, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return made, fmt.Errorf("reserve memory for a capture: %w", err)
	}
	return made, nil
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

// flush compresses and writes all the frames that are waiting.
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

func (s *staging) release() error {
	if s.large != nil {
		s.large.Add(-1)
	}
	if s.arena == nil {
		return nil
	}
	return unix.Munmap(s.arena)
}
