package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"cubby/internal/guest/proto/wire"
)

// An unanswered handshake is begun again from another random port. Netstack would
// wait a second and keep the port, which a restored guest may remember from before.
const (
	firstHandshakeWait = 100 * time.Millisecond
	lastHandshakeWait  = time.Minute
)

var errUnanswered = fmt.Errorf("the guest does not answer: %w", os.ErrDeadlineExceeded)

// DialGuest connects to a TCP port of the guest, from wire.GatewayIP. The
// connection has deadlines and a CloseWrite method. If nothing listens there,
// the error wraps syscall.ECONNREFUSED; after Close, net.ErrClosed.
// It waits for a silent guest until ctx ends, or for about 100 seconds.
func (g *Gateway) DialGuest(ctx context.Context, port uint16) (net.Conn, error) {
	var conn *guestConn
	err := errUnanswered
	for wait := firstHandshakeWait; errors.Is(err, errUnanswered) && wait <= lastHandshakeWait; wait *= 2 {
		conn, err = g.tryConnect(ctx, port, wait)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to port %d of the guest: %w", port, err)
	}
	return conn, nil
}

func (g *Gateway) tryConnect(ctx context.Context, port uint16, wait time.Duration) (*guestConn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !g.beginWork() {
		return nil, context.Cause(g.ctx)
	}
	defer g.work.Done()
	events := new(waiter.Queue)
	endpoint, failure := g.stack.NewEndpoint(tcp.ProtocolNumber, ipv4.ProtocolNumber, events)
	if failure != nil {
		return nil, g.connectError(failure)
	}
	entry, settled := waiter.NewChannelEntry(waiter.WritableEvents)
	events.EventRegister(&entry)
	defer events.EventUnregister(&entry)

	failure = endpoint.Connect(tcpip.FullAddress{NIC: nicID, Addr: tcpip.AddrFrom4(wire.GuestIP), Port: port})
	err := g.connectError(failure)
	if _, started := failure.(*tcpip.ErrConnectStarted); started {
		select {
		case <-settled:
			err = g.connectError(endpoint.LastError())
		case <-time.After(wait):
			err = errUnanswered
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		endpoint.Abort()
		return nil, err
	}
	return newGuestConn(events, endpoint), nil
}

func (g *Gateway) connectError(failure tcpip.Error) error {
	if g.ctx.Err() != nil {
		return context.Cause(g.ctx)
	}
	switch failure.(type) {
	case nil:
		return nil
	case *tcpip.ErrConnectionRefused:
		return syscall.ECONNREFUSED
	}
	return errors.New(failure.String())
}
