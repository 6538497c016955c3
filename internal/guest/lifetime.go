package guest

import (
	"sync"
	"time"
)

// lifetime is the clock that times commands. It stands still while they are frozen: gVisor's
// monotonic clock runs on through a pause or a hibernation, and would time them out.
var lifetime = &runningClock{origin: time.Now()}

// runningClock measures the time since its origin, without the periods in which it was frozen.
type runningClock struct {
	mu     sync.Mutex
	origin time.Time
	// frozenAt is zero while the clock runs.
	frozenAt time.Time
}

func (c *runningClock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.frozenAt.IsZero() {
		return c.frozenAt.Sub(c.origin)
	}
	return time.Since(c.origin)
}

func (c *runningClock) setFrozen(frozen bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasFrozen := !c.frozenAt.IsZero()
	switch {
	case frozen && !wasFrozen:
		c.frozenAt = time.Now()
	case !frozen && wasFrozen:
		c.origin = c.origin.Add(time.Since(c.frozenAt))
		c.frozenAt = time.Time{}
	}
}

// await returns the exit code that arrives before the clock reads deadline, or false if none does.
func (c *runningClock) await(deadline time.Duration, exited <-chan int) (int, bool) {
	// A frozen clock gets no nearer to its deadline, however short the wait.
	const shortestWait = 10 * time.Millisecond
	for left := deadline - c.now(); left > 0; left = deadline - c.now() {
		select {
		case code := <-exited:
			return code, true
		case <-time.After(max(left, shortestWait)):
		}
	}
	return 0, false
}
