package syncx

import (
	"context"
	"slices"
)

// LockAll takes the locks of several keys, or none. It takes them in sorted order, so two callers cannot deadlock.
func (l *KeyedLock) LockAll(ctx context.Context, keys []string) (unlock func(), err error) {
	var unlocks []func()
	unlockAll := func() {
		for _, unlock := range unlocks {
			unlock()
		}
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		unlock, err := l.Lock(ctx, key)
		if err != nil {
			unlockAll()
			return nil, err
		}
		unlocks = append(unlocks, unlock)
	}
	return unlockAll, nil
}
