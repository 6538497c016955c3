package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"cubby/internal/storage/store"
)

const lockRetryInterval = 100 * time.Millisecond

// TryLock takes the fleet-wide lock of a name, until unlock is called or this host is lost or restarts.
// The lock excludes other hosts, but not other callers on this host.
// If another host holds the lock, the error is store.ErrLocked.
func (m *Member) TryLock(ctx context.Context, name string) (unlock func(), err error) {
	token := rand.Text()
	unlock = sync.OnceFunc(func() { m.releaseLock(name, token) })
	err = m.Store.Locks.Acquire(ctx, name, token)
	if errors.Is(err, store.ErrLocked) {
		return nil, err
	}
	if err != nil {
		go unlock() // the write may have been committed in spite of the error
		return nil, err
	}
	return unlock, nil
}

// releaseLock retries until the lock is released, this host is fenced, or the member closes.
func (m *Member) releaseLock(name, token string) {
	for m.ctx.Err() == nil {
		if err := m.Store.Locks.Release(m.ctx, name, token); err == nil || errors.Is(err, store.ErrFenced) {
			return
		}
		time.Sleep(lockRetryInterval)
	}
}

// Lock is TryLock that waits for the other host to unlock.
func (m *Member) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		unlock, err := m.TryLock(ctx, name)
		if !errors.Is(err, store.ErrLocked) {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(lockRetryInterval):
		}
	}
}
