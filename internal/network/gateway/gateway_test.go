package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/header"
)

func TestCloseResetsTheGuestAndRepeats(t *testing.T) {
	port := startSite(t, echo)
	r := newRig(t, publicInternet())
	conn := r.dial(localhost, port)
	expectEcho(t, conn)
	check(t, r.gateway.Close())
	check(t, r.gateway.Close())
	if err := readError(conn); err == nil || errors.Is(err, io.EOF) || isTimeout(err) {
		t.Errorf("got %v, want a reset", err)
	}
	_, err := r.gateway.link.conn.Write([]byte{0})
	expectError(t, err, net.ErrClosed)
	_, err = r.gateway.DialGuest(t.Context(), 1)
	expectError(t, err, net.ErrClosed)
	expectEntry(t, r.gateway, "127.0.0.1", port, true, "no allow list")
}

func TestGuestThatReadsNothingBlocksNeitherCloseNorItsNeighbour(t *testing.T) {
	stuck, guestEnd := bareGateway(t)
	check(t, guestEnd.SetDeadline(time.Now().Add(waitLimit)))
	eventually(t, "the queue filled", func() bool {
		for range queueLength {
			must(guestEnd.Write(segmentFrame(gatewayAddr, 80, header.TCPFlagAck)))
		}
		return len(stuck.link.egressQueue) == queueLength
	})

	neighbour := newGuest(t)
	neighbour.listen(1, echo)
	expectEcho(t, dialGuest(t, neighbour.attach(stuck.network, Policy{}, ""), 1))

	ctx, cancel := context.WithCancel(t.Context())
	dialled := make(chan error)
	go func() {
		_, err := stuck.DialGuest(ctx, 1)
		dialled <- err
	}()
	eventually(t, "DialGuest's SYN found room", func() bool { return len(stuck.link.hostQueue) > 0 })
	cancel()
	expectError(t, <-dialled, context.Canceled)
	check(t, stuck.Close())
}

// flakyLink fails now and then, as a datagram socket does.
type flakyLink struct {
	net.Conn
	reads, writes atomic.Int32
}

func (l *flakyLink) Read(p []byte) (int, error) {
	if l.reads.Add(1)%50 == 1 {
		return 0, syscall.ECONNREFUSED
	}
	return l.Conn.Read(p)
}

func (l *flakyLink) Write(p []byte) (int, error) {
	if l.writes.Add(1)%50 == 1 {
		return 0, syscall.ENOBUFS
	}
	return l.Conn.Write(p)
}

func TestTransientLinkErrorsLoseOnlyFrames(t *testing.T) {
	guest := newGuest(t)
	guest.listen(1, echo)
	g := must(startDNS(t).network(Config{}).Attach(&flakyLink{Conn: guest.plugIn()}, Policy{}, ""))
	expectBulkEcho(t, dialGuest(t, g, 1), 2<<20)
	check(t, g.Close())
}

func TestDeadLinkEndsTheTraffic(t *testing.T) {
	r := newRig(t, Policy{})
	r.listen(1, echo)
	conn := dialGuest(t, r.gateway, 1)
	check(t, r.gateway.link.conn.Close())
	expectError(t, readError(conn), syscall.ECONNRESET)
	if _, err := r.gateway.DialGuest(t.Context(), 1); err == nil {
		t.Error("DialGuest works without a link")
	}
}
