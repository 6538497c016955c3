package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestDialGuestCarriesBulkDataFromTheGatewayAddress(t *testing.T) {
	r := newRig(t, Policy{})
	source := make(chan net.Addr, 1)
	r.listen(1, func(conn stream) {
		source <- conn.RemoteAddr()
		echo(conn)
	})
	expectBulkEcho(t, dialGuest(t, r.gateway, 1), 16<<20)
	if got := netip.MustParseAddrPort((<-source).String()).Addr(); got != gatewayAddr {
		t.Errorf("the guest saw a connection from %s", got)
	}
	if log := r.gateway.Log(); len(log) != 0 {
		t.Errorf("the host's own traffic is logged as egress: %+v", log)
	}
}

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func readError(conn net.Conn) error {
	_, err := conn.Read(make([]byte, 1))
	return err
}

func TestDialGuestWithNoListener(t *testing.T) {
	_, err := newRig(t, Policy{}).gateway.DialGuest(t.Context(), 1)
	expectError(t, err, syscall.ECONNREFUSED)
}

func TestDeadGuestIsNoticedThroughDeadlinesAndClose(t *testing.T) {
	r := newRig(t, Policy{})
	r.listen(1, echo)
	conn, other := dialGuest(t, r.gateway, 1), dialGuest(t, r.gateway, 1)
	r.paused.Store(true)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := r.gateway.DialGuest(ctx, 1)
	expectError(t, err, context.DeadlineExceeded)

	check(t, conn.SetDeadline(time.Now().Add(20*time.Millisecond)))
	accepted, err := conn.Write(make([]byte, 8<<20))
	expectError(t, err, os.ErrDeadlineExceeded)
	if accepted > hostSendBuffer {
		t.Errorf("%d bytes were buffered", accepted)
	}
	expectError(t, readError(conn), os.ErrDeadlineExceeded)

	check(t, conn.SetDeadline(time.Time{}))
	time.AfterFunc(10*time.Millisecond, func() { hangUp(conn) })
	expectError(t, readError(conn), net.ErrClosed)

	time.AfterFunc(10*time.Millisecond, func() { hangUp(r.gateway) })
	_, err = r.gateway.DialGuest(t.Context(), 1)
	expectError(t, err, net.ErrClosed)
	// Twice, because netstack reports a reset once and a clean end after that.
	expectError(t, readError(other), syscall.ECONNRESET)
	expectError(t, readError(other), syscall.ECONNRESET)
}

func TestDialGuestOutlastsLostHandshakes(t *testing.T) {
	r := newRig(t, Policy{})
	r.listen(1, echo)
	r.paused.Store(true)
	time.AfterFunc(firstHandshakeWait/2, func() { r.paused.Store(false) })
	expectEcho(t, dialGuest(t, r.gateway, 1))
}

func TestNewGatewayMeetsStaleConnections(t *testing.T) {
	port := startSite(t, echo)
	network, guest := startDNS(t).network(Config{AllowPrivate: loopbackOnly}), newGuest(t)
	guest.listen(1, echo)
	// Both gateways have just one source port, so the second is sure to collide.
	attach := func() *Gateway {
		g := guest.attach(network, publicInternet(), "")
		if err := g.stack.SetPortRange(40000, 40000); err != nil {
			t.Fatal(err)
		}
		return g
	}
	crashed := attach()
	expectEcho(t, dialGuest(t, crashed, 1))
	stale := guest.dial(localhost, port)
	expectEcho(t, stale)
	hangUp(*guest.cable.Load())
	check(t, crashed.Close())

	restarted := attach()
	expectEcho(t, dialGuest(t, restarted, 1))
	_, err := io.WriteString(stale, "anyone there?")
	if err == nil { // Otherwise a late segment has drawn the reset already.
		err = readError(stale)
	}
	if err == nil || isTimeout(err) {
		t.Errorf("got %v, want a reset", err)
	}
}

func BenchmarkAttachAndDialGuest(b *testing.B) {
	network, guest := startDNS(b).network(Config{}), newGuest(b)
	guest.listen(1, echo)
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		link := guest.plugIn()
		b.StartTimer()
		g := must(network.Attach(link, Policy{}, ""))
		must(g.DialGuest(b.Context(), 1))
		b.StopTimer()
		check(b, g.Close())
		hangUp(*guest.cable.Load())
		b.StartTimer()
	}
}

func BenchmarkThroughput(b *testing.B) {
	const chunk = 256 << 10
	sink := func(conn stream) {
		for buffer := make([]byte, chunk); ; {
			if _, err := conn.Read(buffer); err != nil {
				return
			}
		}
	}
	source := func(conn stream) {
		for buffer := make([]byte, chunk); ; {
			if _, err := conn.Write(buffer); err != nil {
				return
			}
		}
	}
	toGuest := func(b *testing.B, handle func(stream)) stream {
		r := newRig(b, Policy{})
		r.listen(1, handle)
		return dialGuest(b, r.gateway, 1)
	}
	toSite := func(b *testing.B, handle func(stream)) stream {
		port := startSite(b, handle)
		return newRig(b, publicInternet()).dial(localhost, port)
	}
	for _, route := range []struct {
		name string
		dial func(*testing.B, func(stream)) stream
		peer func(stream)
		move func(stream, []byte) (int, error)
	}{
		{"host to guest", toGuest, sink, stream.Write},
		{"guest to host", toGuest, source, func(conn stream, p []byte) (int, error) { return io.ReadFull(conn, p) }},
		{"guest to site", toSite, sink, stream.Write},
		{"site to guest", toSite, source, func(conn stream, p []byte) (int, error) { return io.ReadFull(conn, p) }},
	} {
		b.Run(route.name, func(b *testing.B) {
			conn, buffer := route.dial(b, route.peer), make([]byte, chunk)
			check(b, conn.SetDeadline(time.Time{}))
			b.SetBytes(chunk)
			b.ReportAllocs()
			for b.Loop() {
				must(route.move(conn, buffer))
			}
		})
	}
}
