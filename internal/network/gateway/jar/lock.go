package jar

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// exclusiveWeight takes all of the jar's request lock. A static request takes 1, so static requests share the lock.
	exclusiveWeight = 1 << 30
	// defaultHoldLimit is the longest that one request holds the lock.
	defaultHoldLimit = 10 * time.Second
	maxLongPolls     = 256
)

var routeSeed = maphash.MakeSeed()

// route is a hash of a request's method and its URL without the query. The URL itself may be long.
func (r request) route() uint64 {
	return maphash.Comparable(routeSeed, [3]string{r.method, r.host, r.path})
}

// serialises reports whether a request must take the jar's request lock. The caller holds j.mu.
func (j *Jar) serialises(r request) bool {
	return (j.order == Always || (j.order != Never && j.rotates)) && !slices.Contains(j.longPolls, r.route())
}

// SetHoldLimit changes the longest that one request holds the jar's lock, from 10 seconds.
// It applies to the requests that begin from now on.
func (j *Jar) SetHoldLimit(limit time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.holdLimit = limit
}

// heldLock is one request's hold on the jar's request lock.
type heldLock struct {
	// promptUntil is when the request must have been sent whole, for the rest of the wait to be the site's doing.
	promptUntil time.Time
	limit       *time.Timer
	release     func()
	released    chan struct{}
	// sentPromptly and answered tell a long poll from a slow guest and from a slow save.
	sentPromptly, answered atomic.Bool
}

// acquireLock waits for the jar's request lock. It returns nil if the request stopped needing the lock while it waited.
func (j *Jar) acquireLock(ctx context.Context, r request) (*heldLock, error) {
	weight := int64(exclusiveWeight)
	if r.static {
		weight = 1
	}
	if err := j.requestLock.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	// The route may have been found to be a long poll. Otherwise each fork's copy of it would block all requests again.
	if !j.serialises(r) {
		j.requestLock.Release(weight)
		return nil, nil
	}
	holdLimit := cmp.Or(j.holdLimit, defaultHoldLimit)
	lock := &heldLock{promptUntil: time.Now().Add(holdLimit / 10), released: make(chan struct{})}
	lock.release = sync.OnceFunc(func() {
		j.requestLock.Release(weight)
		close(lock.released)
	})
	lock.limit = time.AfterFunc(holdLimit, func() {
		if lock.sentPromptly.Load() && !lock.answered.Load() {
			j.rememberLongPoll(r.route())
		}
		lock.release()
	})
	return lock, nil
}

func (j *Jar) rememberLongPoll(route uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.longPolls, route) {
		j.longPolls = append(j.longPolls[max(0, len(j.longPolls)+1-maxLongPolls):], route)
	}
}

// Unlocked returns a channel that is closed when the visit releases the jar's lock, or nil if it never took the lock.
func (v *Visit) Unlocked() <-chan struct{} {
	if v.lock == nil {
		return nil
	}
	return v.lock.released
}

// Sent records that the whole request has been written to the site.
func (v *Visit) Sent() {
	if v.lock != nil && !time.Now().After(v.lock.promptUntil) {
		v.lock.sentPromptly.Store(true)
	}
}

// End releases the jar's lock, and reports whether the lock had already timed out.
// A trailer's cookies can still be stored after End.
func (v *Visit) End() (overran bool) {
	if v.lock == nil {
		return false
	}
	defer v.lock.release()
	return !v.lock.limit.Stop()
}
