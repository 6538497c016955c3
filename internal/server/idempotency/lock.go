package idempotency

import (
	"context"
	"errors"
	"time"
)

// callLock lets one request at a time work on a call. The journal's mutex guards waiters and graceTimer.
type callLock struct {
	// ctx is the context of the holder's work. It can outlive the holder's own request.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// released is closed when the holder unlocks.
	released chan struct{}
	// waiters counts the requests that wait for the work's outcome, including the holder's.
	waiters int
	// graceTimer runs while there are no waiters, and cancels the work when it fires.
	graceTimer *time.Timer
}

// lock waits for a call's lock, and returns the context for the work to do under it. If preempt is not nil, the work of
// each earlier holder is cancelled with that cause.
func (j *Journal) lock(ctx context.Context, id string, preempt error) (work context.Context, unlock func(), err error) {
	for {
		j.mu.Lock()
		l, held := j.locks[id]
		if !held {
			l = &callLock{released: make(chan struct{})}
			l.ctx, l.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
			j.locks[id] = l
		}
		stopWatching := j.addWaiterLocked(ctx, l)
		j.mu.Unlock()

		if !held {
			return l.ctx, func() {
				stopWatching()
				j.unlock(id, l)
			}, nil
		}
		if preempt != nil {
			l.cancel(preempt)
		}
		select {
		case <-l.released:
			stopWatching()
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
}

func (j *Journal) unlock(id string, l *callLock) {
	l.cancel(nil)
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.locks, id)
	close(l.released)
}

// addWaiterLocked counts a request as a waiter until ctx ends. Call stopWatching once the lock has been released.
func (j *Journal) addWaiterLocked(ctx context.Context, l *callLock) (stopWatching func() bool) {
	l.waiters++
	if l.graceTimer != nil {
		l.graceTimer.Stop()
	}
	return context.AfterFunc(ctx, func() { j.removeWaiter(l, context.Cause(ctx)) })
}

// removeWaiter handles a request that has ended early. A stopping server cancels the work at once. Otherwise the work
// continues for the grace period after its last waiter has gone.
func (j *Journal) removeWaiter(l *callLock, cause error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	l.waiters--
	switch {
	case errors.Is(cause, j.stopping):
		l.cancel(j.stopping)
	case l.waiters == 0:
		l.graceTimer = time.AfterFunc(j.gracePeriod, func() { l.cancel(errNoWaiter) })
	}
}
