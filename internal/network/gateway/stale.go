package gateway

import (
	"net/netip"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/header"

	"cubby/internal/guest/proto/wire"
)

// ResetUnknown resets the listed connections of the guest that this gateway does not carry, and leaves the others.
//
// A reset needs the right sequence number, which was lost with the former gateway. A SYN makes
// the guest reveal the number in an acknowledgement (RFC 5961), and netstack answers that with the reset.
func (g *Gateway) ResetUnknown(connections []wire.Connection) {
	for sent, c := range connections {
		if sent%(queueLength/4) == queueLength/4-1 {
			time.Sleep(10 * time.Millisecond) // a full queue drops packets
		}
		segment := header.TCP(make([]byte, header.TCPMinimumSize))
		segment.Encode(&header.TCPFields{
			SrcPort: c.PeerPort, DstPort: c.GuestPort, DataOffset: header.TCPMinimumSize, Flags: header.TCPFlagSyn,
		})
		packet := ipv4Packet(netip.AddrFrom4(c.PeerIP), guestAddr, header.TCPProtocolNumber, segment)
		pseudo := header.PseudoHeaderChecksum(
			header.TCPProtocolNumber, packet.SourceAddress(), packet.DestinationAddress(), header.TCPMinimumSize)
		header.TCP(packet.Payload()).SetChecksum(^segment.CalculateChecksum(pseudo))
		g.link.send(packet)
	}
}
