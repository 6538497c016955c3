package supervisor

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/sys/syncx"
)

// slotTimeout is how long a start holds its slot at most. A guest that is slow, in its hooks or on purpose,
// then delays only itself.
const slotTimeout = 5 * time.Second

// startSlots bounds the starts in progress, so that a burst of them do not starve each other past their deadlines.
type startSlots struct {
	semaphore syncx.Semaphore
	taken     atomic.Int64
}

func newStartSlots() *startSlots {
	return &startSlots{semaphore: syncx.NewSemaphore(2 * runtime.NumCPU())}
}

// acquire waits for a slot. Calling release more than once is harmless.
func (s *startSlots) acquire(ctx context.Context) (release func(), err error) {
	releaseSlot, err := s.semaphore.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	s.taken.Add(1)
	free := sync.OnceFunc(func() {
		s.taken.Add(-1)
		releaseSlot()
	})
	timeout := time.AfterFunc(slotTimeout, free)
	return func() {
		timeout.Stop()
		free()
	}, nil
}
