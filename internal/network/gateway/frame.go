package gateway

import (
	"bytes"
	"net/netip"
	"slices"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"cubby/internal/guest/proto/wire"
)

var (
	gatewayAddr     = netip.AddrFrom4(wire.GatewayIP)
	guestAddr       = netip.AddrFrom4(wire.GuestIP)
	broadcastAddr   = netip.AddrFrom4([4]byte{255, 255, 255, 255})
	ethernetToGuest = slices.Concat(wire.GuestMAC[:], wire.GatewayMAC[:], []byte{0x08, 0x00})
)

// receive dispatches one frame from the guest. Only TCP goes on to netstack, which
// would otherwise answer pings on behalf of the whole internet.
func (g *Gateway) receive(frame []byte) {
	if connected := g.network.connected; connected != nil && !connected() {
		return // The guest sends the frame again, so a short outage loses nothing.
	}
	packet, ok := packetIn(frame)
	if !ok {
		g.logIPv6(frame)
		return
	}
	to := target{addr: netip.AddrFrom4(packet.DestinationAddress().As4())}
	if to.addr.IsMulticast() || to.addr.IsUnspecified() || to.addr == broadcastAddr || to.addr == guestAddr {
		return // No reply can come from these addresses.
	}
	if g.deferred.hold(frame, packet) {
		return
	}
	payload := packet.Payload()
	switch packet.TransportProtocol() {
	case header.TCPProtocolNumber:
		g.link.deliver(packet)
	case header.UDPProtocolNumber:
		if len(payload) < header.UDPMinimumSize {
			return
		}
		datagram := header.UDP(payload)
		to.port = datagram.DestinationPort()
		if to.addr != gatewayAddr || to.port != dnsPort {
			g.reject(packet, to, header.ICMPv4PortUnreachable, "UDP is not carried")
		} else if len(datagram.Payload()) <= maxQuerySize {
			g.serveDNSDatagram(datagram.SourcePort(), bytes.Clone(datagram.Payload()))
		}
	case header.ICMPv4ProtocolNumber:
		if len(payload) >= header.ICMPv4MinimumSize && header.ICMPv4(payload).Type() == header.ICMPv4Echo {
			g.reject(packet, to, header.ICMPv4AdminProhibited, "ping is not carried")
		}
	default:
		if len(payload) >= header.ICMPv4MinimumErrorPayloadSize {
			g.reject(packet, to, header.ICMPv4ProtoUnreachable, "only TCP is carried")
		}
	}
}

// logIPv6 logs an IPv6 packet for a host beyond the link. A guest has no such route, unless its root user added one.
func (g *Gateway) logIPv6(frame []byte) {
	if len(frame) < header.EthernetMinimumSize+header.IPv6MinimumSize {
		return
	}
	if header.Ethernet(frame).Type() != header.IPv6ProtocolNumber {
		return
	}
	packet := header.IPv6(frame[header.EthernetMinimumSize:])
	to := netip.AddrFrom16(packet.DestinationAddress().As16())
	if packet.IsValid(len(packet)) && to.IsGlobalUnicast() {
		g.log.addUnlessRecent(target{addr: to}, deny("IPv6 is not carried"))
	}
}

// packetIn returns the IPv4 packet in a frame, if it is whole, has no options, and is from the
// guest's own addresses. Fragments are refused: at this MTU, no honest guest needs them.
func packetIn(frame []byte) (header.IPv4, bool) {
	if len(frame) < header.EthernetMinimumSize {
		return nil, false
	}
	ethernet, packet := header.Ethernet(frame), header.IPv4(frame[header.EthernetMinimumSize:])
	if ethernet.Type() != header.IPv4ProtocolNumber || string(ethernet.SourceAddress()) != string(wire.GuestMAC[:]) ||
		!packet.IsValid(len(packet)) || packet.SourceAddress().As4() != wire.GuestIP ||
		packet.HeaderLength() != header.IPv4MinimumSize || packet.More() || packet.FragmentOffset() != 0 {
		return nil, false
	}
	return packet[:packet.TotalLength()], true
}

// reject tells the guest at once that packet went nowhere, so that a browser falls back to TCP.
func (g *Gateway) reject(packet header.IPv4, to target, code header.ICMPv4Code, reason string) {
	if named, known := g.targetAt(to.addr, to.port); known {
		to = named
	}
	g.log.addUnlessRecent(to, deny(reason))
	quoted := packet[:header.IPv4MinimumSize+header.ICMPv4MinimumErrorPayloadSize]
	message := header.ICMPv4(append(make([]byte, header.ICMPv4MinimumSize), quoted...))
	message.SetType(header.ICMPv4DstUnreachable)
	message.SetCode(code)
	message.SetChecksum(^checksum.Checksum(message, 0))
	g.link.send(ipv4Packet(gatewayAddr, guestAddr, header.ICMPv4ProtocolNumber, message))
}

func dnsReplyPacket(guestPort uint16, reply []byte) []byte {
	return udpPacket(netip.AddrPortFrom(gatewayAddr, dnsPort), netip.AddrPortFrom(guestAddr, guestPort), reply)
}

// udpPacket leaves the checksum out, as UDP over IPv4 allows.
func udpPacket(from, to netip.AddrPort, payload []byte) []byte {
	datagram := header.UDP(append(make([]byte, header.UDPMinimumSize), payload...))
	datagram.Encode(&header.UDPFields{SrcPort: from.Port(), DstPort: to.Port(), Length: uint16(len(datagram))})
	return ipv4Packet(from.Addr(), to.Addr(), header.UDPProtocolNumber, datagram)
}

func ipv4Packet(from, to netip.Addr, protocol tcpip.TransportProtocolNumber, payload []byte) header.IPv4 {
	packet := header.IPv4(append(make([]byte, header.IPv4MinimumSize), payload...))
	packet.Encode(&header.IPv4Fields{
		TotalLength: uint16(len(packet)),
		TTL:         64,
		Protocol:    uint8(protocol),
		SrcAddr:     tcpip.AddrFrom4(from.As4()),
		DstAddr:     tcpip.AddrFrom4(to.As4()),
	})
	packet.SetChecksum(^packet.CalculateChecksum())
	return packet
}
