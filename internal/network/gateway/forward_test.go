package gateway

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
)

// startForbiddenSite fails the test if anything connects.
func startForbiddenSite(t *testing.T) uint16 {
	return startSite(t, func(stream) { t.Error("a connection reached a site that should be out of reach") })
}

func TestAllowListOpensOneNameAndPort(t *testing.T) {
	open, shut := startSite(t, echo), startForbiddenSite(t)
	r := newRig(t, only(fmt.Sprintf("shop.example:%d", open)))
	shop := r.resolve("shop.example")

	expectEcho(t, r.dial(shop, open))
	expectEntry(t, r.gateway, "shop.example", open, true, "allow entry shop.example:")
	r.expectRefused(shop, shut)
	expectEntry(t, r.gateway, "shop.example", shut, false, "not this port")
	r.expectRefused(localhost, open)
	expectEntry(t, r.gateway, "127.0.0.1", open, false, "not in the allow list")
}

func TestBareAddresses(t *testing.T) {
	open, shut := startSite(t, echo), startForbiddenSite(t)
	expectEcho(t, newRig(t, publicInternet()).dial(localhost, open))
	expectEcho(t, newRig(t, only(fmt.Sprintf("127.0.0.0/24:%d", open))).dial(localhost, open))
	newRig(t, Policy{}).expectRefused(localhost, shut)
	newRig(t, only()).expectRefused(localhost, shut)
	newRig(t, publicInternet("127.0.0.1")).expectRefused(localhost, shut)
}

func TestNoPolicyOpensAPrivateAddress(t *testing.T) {
	port := startForbiddenSite(t)
	policy := only(fmt.Sprintf("*.example:%d, 127.0.0.1:%[1]d", port))
	r := newRig(t, policy, func(n *Network) { n.rules.allowPrivate = nil })
	r.resolver.set("mapped.example", "::ffff:127.0.0.1")
	for _, name := range []string{"shop.example", "mapped.example"} {
		r.expectRefused(r.resolve(name), port)
		expectEntry(t, r.gateway, name, port, false, "--allow-private")
	}
	r.expectRefused(localhost, port)
}

func TestOwnPortIsShutInsideAllowPrivate(t *testing.T) {
	port := startForbiddenSite(t)
	r := newRig(t, publicInternet(), func(n *Network) { n.rules.ownPorts = []uint16{port} })
	r.expectRefused(localhost, port)
	r.expectRefused(r.resolve("shop.example"), port)
	expectEntry(t, r.gateway, "shop.example", port, false, "own port")
}

func TestTheAddressThatIsDialledIsJudged(t *testing.T) {
	port := startForbiddenSite(t)
	r := newRig(t, publicInternet("127.0.0.1"))
	r.resolver.set("rebound.example", "127.0.0.2")
	standIn := r.resolve("rebound.example")
	r.resolver.set("rebound.example", "127.0.0.1")
	r.expectRefused(standIn, port)
	expectEntry(t, r.gateway, "rebound.example", port, false, "deny entry 127.0.0.1")
}

func TestLaterAddressesAreTried(t *testing.T) {
	port := startSite(t, echo)
	r := newRig(t, publicInternet("127.0.0.2"))
	r.resolver.set("many.example", "127.0.0.2", "127.0.0.3", "127.0.0.1")
	expectEcho(t, r.dial(r.resolve("many.example"), port))
}

func TestIPv6OnlySite(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("this host has no IPv6 loopback: %v", err)
	}
	serve(t, listener, echo)
	r := newRig(t, publicInternet())
	r.resolver.set("six.example", "::1")
	expectEcho(t, r.dial(r.resolve("six.example"), portOf(listener.Addr())))
}

func TestSiteThatIsDownRefusesTheGuest(t *testing.T) {
	port := startForbiddenSite(t)
	r := newRig(t, publicInternet())
	r.resolver.set("down.example", "127.0.0.2")
	r.expectRefused(r.resolve("down.example"), port)
	expectEntry(t, r.gateway, "down.example", port, true, "failed: connect: connection refused")
}

func TestAddressesThatLeadNowhere(t *testing.T) {
	r := newRig(t, Policy{})
	r.expectRefused(gatewayAddr, 80)
	expectEntry(t, r.gateway, gatewayAddr.String(), 80, false, "only DNS")
	r.expectRefused(standInAt(7), 443)
	expectEntry(t, r.gateway, "240.0.0.7", 443, false, "look the name up again")
}

func TestConnectionLimitSparesDialGuest(t *testing.T) {
	port := startSite(t, echo)
	r := newRig(t, publicInternet(), func(n *Network) { n.limits.connections = 2 })
	r.listen(1, echo)
	first, second := r.dial(localhost, port), r.dial(localhost, port)
	r.expectRefused(localhost, port)
	expectEntry(t, r.gateway, "127.0.0.1", port, false, "too many open connections")
	expectEcho(t, second)
	expectEcho(t, dialGuest(t, r.gateway, 1))

	check(t, first.Close())
	eventually(t, "a slot came free", func() bool { return r.gateway.connectionsInUse() == 1 })
	expectEcho(t, r.dial(localhost, port))
}

func TestPendingDialsAreBoundedAndEndWithTheGateway(t *testing.T) {
	var waiting atomic.Int32
	r := newRig(t, publicInternet(), func(n *Network) {
		n.limits.dials = 2
		n.resolver.ask = func(ctx context.Context, _ string) (answer, error) {
			waiting.Add(1)
			<-ctx.Done()
			return answer{}, ctx.Err()
		}
	})
	slow := r.gateway.names.addressOf("slow.example")
	var pending sync.WaitGroup
	for range 2 {
		pending.Go(func() {
			if _, err := r.tryDial(slow, 443); err == nil {
				t.Error("the guest was accepted before the site was reached")
			}
		})
	}
	eventually(t, "two dials are pending", func() bool { return waiting.Load() == 2 })
	r.expectRefused(slow, 443)
	expectEntry(t, r.gateway, "slow.example", 443, false, "at once")
	check(t, r.gateway.Close())
	pending.Wait()
}

func TestManyConnectionsAtOnce(t *testing.T) {
	port := startSite(t, echo)
	r := newRig(t, publicInternet())
	r.resolver.setTTL(60)
	shop := r.resolve("shop.example")
	conns, errs := make([]stream, 300), make([]error, 300)
	var dials sync.WaitGroup
	for i := range conns {
		dials.Go(func() { conns[i], errs[i] = r.tryDial(shop, port) })
	}
	dials.Wait()
	for i, conn := range conns {
		check(t, errs[i])
		expectEcho(t, conn)
		check(t, conn.Close())
	}
	eventually(t, "every slot came free", func() bool { return r.gateway.connectionsInUse() == 0 })
}

func TestStandInsSurviveARestart(t *testing.T) {
	port, stateDir := startSite(t, echo), t.TempDir()
	network, guest := startDNS(t).network(Config{AllowPrivate: loopbackOnly}), newGuest(t)
	first := guest.attach(network, publicInternet(), stateDir)
	shop := guest.resolve("shop.example")
	check(t, first.Close())

	second := guest.attach(network, publicInternet(), stateDir)
	expectEcho(t, guest.dial(shop, port))
	check(t, second.Close())

	// A remembered name is still judged by today's policy.
	guest.attach(network, only("other.example"), stateDir)
	guest.expectRefused(shop, port)
}

func TestSilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	live := netip.AddrPortFrom(localhost, startSite(t, echo))
	var abandoned atomic.Bool
	conn, err := dialFirst(t.Context(), []netip.AddrPort{{}, live}, func(ctx context.Context, addr netip.AddrPort) (*net.TCPConn, error) {
		if addr != live {
			<-ctx.Done()
			abandoned.Store(true)
			return nil, ctx.Err()
		}
		return net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(addr))
	})
	check(t, err)
	defer hangUp(conn)
	expectEcho(t, conn)
	if !abandoned.Load() {
		t.Error("the silent attempt is still running")
	}
}
