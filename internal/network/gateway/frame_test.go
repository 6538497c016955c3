package gateway

import (
	"bytes"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"cubby/internal/guest/proto/wire"
)

func queryFrame(guestPort uint16) []byte {
	return frameFromGuest(udpPacket(netip.AddrPortFrom(guestAddr, guestPort), netip.AddrPortFrom(gatewayAddr, dnsPort), packedQuery("shop.example.", dns.TypeA)))
}

func segmentFrame(to netip.Addr, port uint16, flags header.TCPFlags) []byte {
	segment := make(header.TCP, header.TCPMinimumSize)
	segment.Encode(&header.TCPFields{SrcPort: 40000, DstPort: port, SeqNum: 7, AckNum: 9, DataOffset: header.TCPMinimumSize, Flags: flags, WindowSize: 1000})
	return frameFromGuest(ipv4Packet(guestAddr, to, header.TCPProtocolNumber, segment))
}

func pingFrame() []byte {
	return frameFromGuest(ipv4Packet(guestAddr, localhost, header.ICMPv4ProtocolNumber, []byte{byte(header.ICMPv4Echo), 0, 0xf7, 0xff, 0, 0, 0, 0}))
}

func ipv6Frame() []byte {
	packet := make(header.IPv6, header.IPv6MinimumSize)
	packet.Encode(&header.IPv6Fields{DstAddr: tcpip.AddrFrom16(netip.MustParseAddr("2001:db8::1").As16())})
	frame := frameFromGuest(packet)
	frame[12], frame[13] = 0x86, 0xdd
	return frame
}

// bareGateway denies everything. The test plays the guest, frame by frame.
func bareGateway(t testing.TB) (*Gateway, net.Conn) {
	gatewayEnd, guestEnd := cable(t)
	g := must(startDNS(t).network(Config{}).Attach(gatewayEnd, Policy{}, ""))
	t.Cleanup(func() { check(t, g.Close()) })
	return g, guestEnd
}

func replyTo(t *testing.T, guestEnd net.Conn, frame []byte) header.IPv4 {
	t.Helper()
	check(t, guestEnd.SetDeadline(time.Now().Add(waitLimit)))
	must(guestEnd.Write(frame))
	reply := make([]byte, maxFrameSize)
	size, err := guestEnd.Read(reply)
	check(t, err)
	ethernet, packet := header.Ethernet(reply), header.IPv4(reply[header.EthernetMinimumSize:size])
	if string(ethernet.DestinationAddress()) != string(wire.GuestMAC[:]) || string(ethernet.SourceAddress()) != string(wire.GatewayMAC[:]) ||
		ethernet.Type() != header.IPv4ProtocolNumber || !packet.IsValid(len(packet)) || !packet.IsChecksumValid() {
		t.Fatalf("bad frame %x", reply[:size])
	}
	return packet
}

func TestForeignFramesAreDropped(t *testing.T) {
	const ip = header.EthernetMinimumSize
	g, guestEnd := bareGateway(t)
	for name, change := range map[string]func([]byte){
		"another MAC address": func(frame []byte) { frame[11]++ },
		"another IP address":  func(frame []byte) { frame[ip+15]++ },
		"ARP":                 func(frame []byte) { frame[13] = 0x06 },
		"IPv6":                func(frame []byte) { frame[12], frame[13] = 0x86, 0xdd },
		"IP options":          func(frame []byte) { frame[ip]++ },
		"first fragment":      func(frame []byte) { frame[ip+6] = 0x20 },
		"later fragment":      func(frame []byte) { frame[ip+7] = 1 },
		"cut short":           func(frame []byte) { frame[ip+3]++ },
	} {
		frame := queryFrame(1000)
		change(frame)
		if _, ok := packetIn(frame); ok {
			t.Errorf("%s: accepted", name)
		}
		must(guestEnd.Write(frame))
	}
	if port := header.UDP(replyTo(t, guestEnd, queryFrame(2000)).Payload()).DestinationPort(); port != 2000 || len(g.Log()) != 1 {
		t.Errorf("got a reply on port %d, and the log %+v", port, g.Log())
	}
}

func TestSegmentsOfUnknownConnectionsAreReset(t *testing.T) {
	_, guestEnd := bareGateway(t)
	for _, to := range []netip.Addr{gatewayAddr, standInAt(1), localhost} {
		for _, flags := range []header.TCPFlags{header.TCPFlagAck, header.TCPFlagAck | header.TCPFlagFin, header.TCPFlagAck | header.TCPFlagSyn} {
			reply := replyTo(t, guestEnd, segmentFrame(to, 443, flags))
			if segment := header.TCP(reply.Payload()); segment.Flags() != header.TCPFlagRst || segment.SequenceNumber() != 9 || reply.SourceAddress().As4() != to.As4() {
				t.Errorf("%s to %s: got %x", flags, to, reply)
			}
		}
	}
}

func TestPingIsRejected(t *testing.T) {
	g, guestEnd := bareGateway(t)
	message := header.ICMPv4(replyTo(t, guestEnd, pingFrame()).Payload())
	if message.Type() != header.ICMPv4DstUnreachable || checksum.Checksum(message, 0) != 0xffff ||
		!bytes.Equal(message.Payload(), pingFrame()[header.EthernetMinimumSize:]) {
		t.Errorf("got %x", message)
	}
	expectEntry(t, g, "127.0.0.1", 0, false, "ping")
}

func TestOtherProtocolsAreLogged(t *testing.T) {
	const gre = 47
	g, guestEnd := bareGateway(t)
	must(guestEnd.Write(ipv6Frame()))
	message := header.ICMPv4(replyTo(t, guestEnd, frameFromGuest(ipv4Packet(guestAddr, localhost, gre, make([]byte, 8)))).Payload())
	if message.Code() != header.ICMPv4ProtoUnreachable {
		t.Errorf("got %x", message)
	}
	expectEntry(t, g, "127.0.0.1", 0, false, "only TCP")
	expectEntry(t, g, "2001:db8::1", 0, false, "IPv6")
}

func TestUDPFailsAtOnceAndIsLoggedOnce(t *testing.T) {
	r := newRig(t, publicInternet())
	shop := r.resolve("shop.example")
	for _, to := range []netip.AddrPort{netip.AddrPortFrom(shop, 443), netip.AddrPortFrom(shop, 443), netip.AddrPortFrom(shop, dnsPort)} {
		conn := r.dialUDP(to.Addr(), to.Port())
		must(conn.Write(packedQuery("shop.example.", dns.TypeA)))
		// Netstack's adapter does not wake a reader for an ICMP error.
		eventually(t, "the guest was told", func() bool {
			check(t, conn.SetReadDeadline(time.Now().Add(5*time.Millisecond)))
			err := readError(conn)
			return err != nil && !isTimeout(err)
		})
	}
	expectEntry(t, r.gateway, "shop.example", 443, false, "UDP")
	if log := r.gateway.Log(); len(log) != 3 {
		t.Errorf("got %+v", log)
	}
}

func TestCloseEndsAHandshakeThatTheGuestNeverFinishes(t *testing.T) {
	g, guestEnd := bareGateway(t)
	reply := replyTo(t, guestEnd, segmentFrame(gatewayAddr, dnsPort, header.TCPFlagSyn))
	if flags := header.TCP(reply.Payload()).Flags(); flags != header.TCPFlagSyn|header.TCPFlagAck {
		t.Fatalf("got %s", flags)
	}
	check(t, g.Close())
	if slotsInUse(g.dnsStreams, g.network.limits.dnsStreams) != 0 {
		t.Error("the handshake outlived Close")
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(queryFrame(1000))
	f.Add(pingFrame())
	f.Add(ipv6Frame())
	f.Add(segmentFrame(gatewayAddr, dnsPort, header.TCPFlagSyn))
	f.Add(segmentFrame(localhost, 80, header.TCPFlagSyn))
	f.Add(segmentFrame(standInAt(1), 443, header.TCPFlagAck))
	// Its policy denies everything, so no address that the fuzzer invents is dialled.
	g, _ := bareGateway(f)
	g.log.limit = 8
	f.Fuzz(func(t *testing.T, frame []byte) {
		frame = bytes.Clone(frame)
		if packet, ok := packetIn(frame); ok {
			packet.SetChecksum(0)
			packet.SetChecksum(^packet.CalculateChecksum())
		}
		g.receive(frame)
		for _, entry := range g.Log() {
			if entry.Allowed || entry.Reason == "" {
				t.Fatalf("got %+v", entry)
			}
		}
	})
}
