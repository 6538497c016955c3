package syncx

import (
	"context"
	"sync"
)

// KeyedLock is a lock for each key. It keeps nothing for a key that nobody holds. The zero value is ready to use.
type KeyedLock struct {
	// held maps a key to a channel that is closed when its holder unlocks.
	held sync.Map
}

// Lock waits until no other caller holds the key. Calling unlock more than once is harmless.
func (l *KeyedLock) Lock(ctx context.Context, key string) (unlock func(), err error) {
	ours := make(chan struct{})
	for {
		theirs, taken := l.held.LoadOrStore(key, ours)
		if !taken {
			return sync.OnceFunc(func() {
				l.held.Delete(key)
				close(ours)
			}), nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
