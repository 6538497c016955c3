package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"cubby/internal/sys/syncx"
)

// guestConn is a TCP connection with the guest. It fails as a kernel socket
// would: netstack's own adapter reports a cut stream as a clean end.
type guestConn struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
	events   *waiter.Queue
	closed   atomic.Bool
	aborted  atomic.Bool
	// ended is closed when the connection is over in both directions, cleanly or not.
	ended  chan struct{}
	linger atomic.Pointer[time.Timer]
}

func newGuestConn(events *waiter.Queue, endpoint tcpip.Endpoint) *guestConn {
	c := &guestConn{
		TCPConn: gonet.NewTCPConn(events, endpoint), endpoint: endpoint, events: events, ended: make(chan struct{}),
	}
	end := sync.OnceFunc(func() {
		close(c.ended)
		c.stopLingering()
	})
	hangUp := waiter.NewFunctionEntry(waiter.EventHUp, func(waiter.EventMask) { end() })
	events.EventRegister(&hangUp)
	if endpoint.Readiness(waiter.EventHUp)&waiter.EventHUp != 0 {
		end()
	}
	return c
}

func (c *guestConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	return n, c.explain("read", err)
}

func (c *guestConn) Write(p []byte) (int, error) {
	n, err := c.TCPConn.Write(p)
	return n, c.explain("write", err)
}

// explain turns an error of netstack's adapter into the error that a kernel socket would give.
func (c *guestConn) explain(op string, err error) error {
	switch {
	case err == nil:
		return nil
	case c.closed.Load():
		err = net.ErrClosed
	case os.IsTimeout(err):
		err = os.ErrDeadlineExceeded
	case c.wasReset():
		err = syscall.ECONNRESET
	case errors.Is(err, io.EOF):
		return io.EOF
	default:
		err = syscall.EPIPE
	}
	return &net.OpError{Op: op, Net: "tcp", Addr: c.RemoteAddr(), Err: err}
}

func (c *guestConn) wasReset() bool {
	return c.aborted.Load() || tcp.EndpointState(c.endpoint.State()) == tcp.StateError
}

// Close sends what was written. It resets the connection if the guest has not taken the data within lingerTimeout.
func (c *guestConn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.endpoint.Close()
	c.linger.Store(time.AfterFunc(lingerTimeout, c.reset))
	if c.hasEnded() {
		c.stopLingering()
	}
	return nil
}

func (c *guestConn) stopLingering() {
	if timer := c.linger.Load(); timer != nil {
		timer.Stop()
	}
}

func (c *guestConn) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// untilHangUp returns a context that ends when the guest stops sending, even if its data has not been read.
// It polls, since netstack signals a FIN only as more data to read.
func (c *guestConn) untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	const interval = 20 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for tcp.EndpointState(c.endpoint.State()) == tcp.StateEstablished {
			if syncx.Sleep(ctx, interval) != nil {
				return
			}
		}
	}()
	return ctx, cancel
}

// finish closes c and waits until netstack has freed its buffers, so that
// a connection counts against the guest's limit for as long as it costs memory.
func (c *guestConn) finish() {
	_ = c.Close() // It cannot fail.
	<-c.ended
}

func (c *guestConn) reset() {
	c.aborted.Store(true)
	c.endpoint.Abort()
}

// awaitAcknowledgement returns when the guest has all that was written, or the connection has ended.
// Netstack has no call for this, but it does signal when a send buffer is less than half full. So shrink the buffer.
func (c *guestConn) awaitAcknowledgement() {
	entry, writable := waiter.NewChannelEntry(waiter.WritableEvents)
	c.events.EventRegister(&entry)
	defer c.events.EventUnregister(&entry)
	options := c.endpoint.SocketOptions()
	defer options.SetSendBufferSize(options.GetSendBufferSize(), true)
	options.SetSendBufferSize(2, true)
	for c.endpoint.Readiness(waiter.WritableEvents)&waiter.WritableEvents == 0 {
		select {
		case <-writable:
		case <-c.ended:
			return
		}
	}
}

// probeWhenIdle turns on keep-alives, so that the connection ends once the guest has forgotten it.
func (c *guestConn) probeWhenIdle() {
	_ = c.endpoint.SetSockOpt(new(tcpip.KeepaliveIdleOption(time.Minute))) // TCP accepts any value.
	c.endpoint.SocketOptions().SetKeepAlive(true)
}
