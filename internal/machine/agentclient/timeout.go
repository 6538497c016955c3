package agentclient

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// guestClock is a clock that stands still while the host has the guest paused, so that timeouts do not count a pause.
type guestClock struct {
	mu        sync.Mutex
	pausedAt  time.Time
	pausedFor time.Duration
}

// SetPaused tells the client whether the host has paused the guest. Calls in progress do not time out meanwhile.
func (c *Client) SetPaused(paused bool) {
	c.clock.mu.Lock()
	defer c.clock.mu.Unlock()
	if was := !c.clock.pausedAt.IsZero(); paused && !was {
		c.clock.pausedAt = time.Now()
	} else if was && !paused {
		c.clock.pausedFor += time.Since(c.clock.pausedAt)
		c.clock.pausedAt = time.Time{}
	}
}

func (g *guestClock) now() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.pausedAt.IsZero() {
		return g.pausedAt.Add(-g.pausedFor)
	}
	return time.Now().Add(-g.pausedFor)
}

// until returns how long to wait before checking a deadline again, or zero if it has passed.
func (g *guestClock) until(deadline time.Time) time.Duration {
	// A paused guest that has almost no time left must not be polled in a tight loop.
	const least = 10 * time.Millisecond
	if left := deadline.Sub(g.now()); left > 0 {
		return max(left, least)
	}
	return 0
}

// withTimeout returns a context that ends with errSilent once the guest has run for that long.
func (g *guestClock) withTimeout(ctx context.Context, limit time.Duration) (context.Context, func()) {
	deadline := g.now().Add(limit)
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for wait := limit; wait > 0; wait = g.until(deadline) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
		}
		cancel(errSilent)
	}()
	return ctx, func() { cancel(nil) }
}

// idleTimeoutConn fails a read or a write that makes no progress for too long.
type idleTimeoutConn struct {
	net.Conn
	limit time.Duration
	clock *guestClock
}

func (c idleTimeoutConn) Read(buffer []byte) (int, error) {
	var size int
	err := c.retryWhilePaused(c.SetReadDeadline, func() (err error) {
		size, err = c.Conn.Read(buffer)
		return err
	})
	return size, err
}

func (c idleTimeoutConn) Write(data []byte) (int, error) {
	var written int
	err := c.retryWhilePaused(c.SetWriteDeadline, func() error {
		size, err := c.Conn.Write(data[written:])
		written += size
		return err
	})
	return written, err
}

// retryWhilePaused calls try again after a timeout, until the guest has run for the whole limit.
func (c idleTimeoutConn) retryWhilePaused(setDeadline func(time.Time) error, try func() error) (err error) {
	deadline := c.clock.now().Add(c.limit)
	for wait := c.limit; wait > 0; wait = c.clock.until(deadline) {
		if err := setDeadline(time.Now().Add(wait)); err != nil {
			return err
		}
		err = try()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}
