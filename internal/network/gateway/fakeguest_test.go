package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"cubby/internal/guest/proto/wire"
)

var localhost = netip.MustParseAddr("127.0.0.1")

func frameFromGuest(packet []byte) []byte {
	return slices.Concat(wire.GatewayMAC[:], wire.GuestMAC[:], []byte{0x08, 0x00}, packet)
}

// cable returns the two ends of a datagram socket pair.
func cable(t testing.TB) (gatewayEnd, guestEnd net.Conn) {
	var ends [2]net.Conn
	for i, fd := range must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)) {
		file := os.NewFile(uintptr(fd), "link")
		ends[i] = must(net.FileConn(file))
		check(t, file.Close())
		t.Cleanup(func() { hangUp(ends[i]) })
	}
	return ends[0], ends[1]
}

// fakeGuest is a second netstack, set up as a guest is. It checks checksums.
type fakeGuest struct {
	t     testing.TB
	stack *stack.Stack
	nic   *channel.Endpoint
	cable atomic.Pointer[net.Conn]
	// paused makes it lose what it is sent.
	paused atomic.Bool
	pumps  sync.WaitGroup
}

func newGuest(t testing.TB) *fakeGuest {
	guest := &fakeGuest{t: t, nic: channel.New(4096, wire.MTU, ""), stack: stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocolWithOptions(ipv4.Options{AllowExternalLoopbackTraffic: true})},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})}
	own := tcpip.ProtocolAddress{Protocol: ipv4.ProtocolNumber, AddressWithPrefix: tcpip.AddrFrom4(wire.GuestIP).WithPrefix()}
	if guest.stack.CreateNIC(nicID, guest.nic) != nil || guest.stack.AddProtocolAddress(nicID, own, stack.AddressProperties{}) != nil {
		t.Fatal("cannot set up the guest's stack")
	}
	guest.stack.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nicID}})
	guest.pumps.Go(func() {
		frame := frameFromGuest(nil)
		for {
			packet := guest.nic.ReadContext(context.Background())
			if packet == nil {
				return
			}
			frame = frame[:header.EthernetMinimumSize]
			for _, part := range packet.AsSlices() {
				frame = append(frame, part...)
			}
			packet.DecRef()
			_, _ = (*guest.cable.Load()).Write(frame) // The gateway may have closed.
		}
	})
	t.Cleanup(func() {
		guest.stack.Destroy()
		guest.pumps.Wait()
	})
	return guest
}

// plugIn gives the guest a new cable, and returns the other end.
func (f *fakeGuest) plugIn() net.Conn {
	gatewayEnd, guestEnd := cable(f.t)
	f.cable.Store(&guestEnd)
	f.pumps.Go(func() {
		frame := make([]byte, maxFrameSize)
		for {
			size, err := guestEnd.Read(frame)
			if err != nil {
				return
			}
			if !f.paused.Load() {
				packet := packetBufferOf(frame[header.EthernetMinimumSize:size])
				f.nic.InjectInbound(ipv4.ProtocolNumber, packet)
				packet.DecRef()
			}
		}
	})
	return gatewayEnd
}

func (f *fakeGuest) attach(network *Network, policy Rules, stateDir string) *Gateway {
	g := must(network.Attach(f.plugIn(), policy, stateDir))
	f.t.Cleanup(func() { check(f.t, g.Close()) })
	return g
}

func fullAddress(addr netip.Addr, port uint16) tcpip.FullAddress {
	return tcpip.FullAddress{NIC: nicID, Addr: tcpip.AddrFrom4(addr.As4()), Port: port}
}

func (f *fakeGuest) listen(port uint16, handle func(stream)) {
	serve(f.t, must(gonet.ListenTCP(f.stack, fullAddress(guestAddr, port), ipv4.ProtocolNumber)), handle)
}

func (f *fakeGuest) tryDial(addr netip.Addr, port uint16) (stream, error) {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	conn, err := gonet.DialContextTCP(ctx, f.stack, fullAddress(addr, port), ipv4.ProtocolNumber)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(waitLimit))
}

func (f *fakeGuest) dial(addr netip.Addr, port uint16) stream {
	f.t.Helper()
	conn, err := f.tryDial(addr, port)
	check(f.t, err)
	return conn
}

func (f *fakeGuest) expectRefused(addr netip.Addr, port uint16) {
	f.t.Helper()
	_, err := f.tryDial(addr, port)
	if failed, ok := errors.AsType[*net.OpError](err); !ok || failed.Err.Error() != (&tcpip.ErrConnectionRefused{}).String() {
		f.t.Fatalf("connecting to %s:%d: got %v, want a refusal", addr, port, err)
	}
}

func (f *fakeGuest) dialUDP(addr netip.Addr, port uint16) net.Conn {
	conn := must(gonet.DialUDP(f.stack, nil, new(fullAddress(addr, port)), ipv4.ProtocolNumber))
	check(f.t, conn.SetDeadline(time.Now().Add(waitLimit)))
	return conn
}

func (f *fakeGuest) queryOver(conn net.Conn, name string, recordType uint16) *dns.Msg {
	f.t.Helper()
	reply, _, err := (&dns.Client{Timeout: waitLimit}).ExchangeWithConn(new(dns.Msg).SetQuestion(dns.Fqdn(name), recordType), &dns.Conn{Conn: conn})
	check(f.t, err)
	return reply
}

func (f *fakeGuest) query(name string, recordType uint16) *dns.Msg {
	f.t.Helper()
	conn := f.dialUDP(gatewayAddr, dnsPort)
	defer hangUp(conn)
	return f.queryOver(conn, name, recordType)
}

func (f *fakeGuest) resolve(name string) netip.Addr {
	f.t.Helper()
	reply := f.query(name, dns.TypeA)
	if len(reply.Answer) != 1 {
		f.t.Fatalf("looking up %s: %v", name, reply)
	}
	return netip.MustParseAddr(reply.Answer[0].(*dns.A).A.String())
}

// A rig is a guest, its gateway and a resolver. Sites on loopback are within reach.
type rig struct {
	*fakeGuest
	gateway  *Gateway
	resolver *fakeDNS
}

func newRig(t testing.TB, policy Policy, adjust ...func(*Network)) rig {
	r := rig{resolver: startDNS(t), fakeGuest: newGuest(t)}
	network := r.resolver.network(Config{AllowPrivate: loopbackOnly})
	for _, each := range adjust {
		each(network)
	}
	r.gateway = r.attach(network, policy, "")
	return r
}

func dialGuest(t testing.TB, g *Gateway, port uint16) stream {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	conn, err := g.DialGuest(ctx, port)
	check(t, err)
	t.Cleanup(func() { hangUp(conn) })
	check(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	return conn.(stream)
}
