// Package syncx has the synchronisation types that several packages need and the standard library lacks.
// Every wait ends with its context, and returns that context's cause.
package syncx

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Semaphore bounds how many callers do something at once. Waiters are served in the order of their arrival.
type Semaphore struct{ weighted *semaphore.Weighted }

// NewSemaphore returns a semaphore with that many slots. With one slot it is a lock whose wait can be cancelled.
func NewSemaphore(slots int) Semaphore {
	return Semaphore{semaphore.NewWeighted(int64(slots))}
}

// Acquire waits for a slot. Calling release more than once is harmless.
func (s Semaphore) Acquire(ctx context.Context) (release func(), err error) {
	if s.weighted.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return s.releaseOnce(), nil
}

// TryAcquire takes a slot only if one is free now.
func (s Semaphore) TryAcquire() (release func(), ok bool) {
	if !s.weighted.TryAcquire(1) {
		return nil, false
	}
	return s.releaseOnce(), true
}

func (s Semaphore) releaseOnce() func() {
	return sync.OnceFunc(func() { s.weighted.Release(1) })
}
