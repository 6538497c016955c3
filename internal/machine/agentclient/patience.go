package agentclient

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// guestClock counts the time in which a guest could have answered: not while the host has it paused.
type guestClock struct {
	mu       sync.Mutex
	pausedAt time.Time
	excused  time.Duration
}

// SetPaused tells the client whether the host has stopped the guest. Calls in progress wait that out.
func (c *Client) SetPaused(paused bool) {
	c.clock.mu.Lock()
	defer c.clock.mu.Unlock()
	if was := !c.clock.pausedAt.IsZero(); paused && !was {
		c.clock.pausedAt = time.Now()
	} else if was && !paused {
		c.clock.excused, c.clock.pausedAt = c.clock.excused+time.Since(c.clock.pausedAt), time.Time{}
	}
}

func (g *guestClock) now() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.pausedAt.IsZero() {
		return g.pausedAt.Add(-g.excused)
	}
	return time.Now().Add(-g.excused)
}

// until is how long to wait before the next look at a deadline, or zero if it has passed.
func (g *guestClock) until(deadline time.Time) time.Duration {
	// A paused guest that has almost no time left must not be polled in a tight loop.
	const least = 10 * time.Millisecond
	if left := deadline.Sub(g.now()); left > 0 {
		return max(left, least)
	}
	return 0
}

// withTimeout returns a context that ends with errSilent when the guest has had that long.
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

// patientConn fails a read or a write that makes no progress for too long.
type patientConn struct {
	net.Conn
	limit time.Duration
	clock *guestClock
}

func (c patientConn) Read(buffer []byte) (int, error) {
	var size int
	err := c.persist(c.SetReadDeadline, func() (err error) {
		size, err = c.Conn.Read(buffer)
		return err
	})
	return size, err
}

func (c patientConn) Write(data []byte) (int, error) {
	var written int
	err := c.persist(c.SetWriteDeadline, func() error {
		size, err := c.Conn.Write(data[written:])
		written += size
		return err
	})
	return written, err
}

func (c patientConn) persist(setDeadline func(time.Time) error, try func() error) (err error) {
	deadline := c.clock.now().Add(c.limit)
	for wait := c.limit; wait > 0; wait = c.clock.until(deadline) {
		if err = setDeadline(time.Now().Add(wait)); err == nil {
			err = try()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}
