package gateway

import (
	"flag"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

// waitLimit bounds waits that should end at once. It only keeps a failure from hanging.
const waitLimit = 20 * time.Second

var loopbackOnly = prefixes("127.0.0.0/8", "::1/128")

func TestMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.fuzz").Value.String() != "" {
		m.Run() // The fuzzing engine leaves goroutines of its own.
		return
	}
	goleak.VerifyTestMain(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for set-up that cannot fail on a working machine.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// hangUp is for clean-up, where the other end may have closed first.
func hangUp(c io.Closer) { _ = c.Close() }

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// slotsInUse counts by acquiring all free slots for a moment, so nothing else may be about to acquire a slot.
func slotsInUse(semaphore syncx.Semaphore, size int) int {
	for used := size; ; used-- {
		release, ok := semaphore.TryAcquire()
		if !ok {
			return used
		}
		defer release()
	}
}

func (g *Gateway) connectionsInUse() int {
	return slotsInUse(g.connections, g.network.limits.connections)
}

func (g *Gateway) requestsInUse() int { return slotsInUse(g.requests, g.network.limits.requests) }

func parseLists(allow, deny []string) (Policy, error) {
	return ParsePolicy(core.Network{Allow: allow, Deny: deny})
}

func publicInternet(deny ...string) Policy { return must(parseLists(nil, deny)) }

func only(allow ...string) Policy { return must(parseLists(append([]string{}, allow...), nil)) }

// stream is a TCP connection of either stack.
type stream interface {
	net.Conn
	CloseWrite() error
}

// serve runs handle on each connection, until the test ends.
func serve(t testing.TB, listener net.Listener, handle func(stream)) {
	var handlers sync.WaitGroup
	ended := make(chan struct{})
	handlers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			handlers.Go(func() {
				<-ended
				hangUp(conn)
			})
			handlers.Go(func() { handle(conn.(stream)) })
		}
	})
	t.Cleanup(func() {
		hangUp(listener)
		close(ended)
		handlers.Wait()
	})
}

// startSite serves on 127.0.0.1 and returns the port.
func startSite(t testing.TB, handle func(stream)) uint16 {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	serve(t, listener, handle)
	return portOf(listener.Addr())
}

func portOf(addr net.Addr) uint16 { return netip.MustParseAddrPort(addr.String()).Port() }

func echo(conn stream) {
	defer hangUp(conn)
	_, _ = io.Copy(conn, conn) // The client checks what comes back.
}

func expectEcho(t testing.TB, conn net.Conn) {
	t.Helper()
	check(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	_, err := io.WriteString(conn, "hello")
	check(t, err)
	got := make([]byte, 5)
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != "hello" {
		t.Fatalf("echo: got %q, %v", got, err)
	}
}

func expectEntry(t testing.TB, g *Gateway, host string, port uint16, allowed bool, reason string) {
	t.Helper()
	if !slices.ContainsFunc(g.Log(), func(e core.Egress) bool {
		return e.Host == host && e.Port == int(port) && e.Allowed == allowed && strings.Contains(e.Reason, reason)
	}) {
		t.Fatalf("no entry for %s:%d with allowed=%v and reason %q in %+v", host, port, allowed, reason, g.Log())
	}
}
