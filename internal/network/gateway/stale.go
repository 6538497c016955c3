package gateway

import (
	"net/netip"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/header"

	"cubby/internal/guest/proto/wire"
)

// ResetUnknown resets those of a guest's connections that this gateway does not carry, and leaves the others be.
//
// A reset needs the right sequence number, which died with the former gateway. A SYN
// makes the guest give it away in an acknowledgement (RFC 5961), and netstack answers that with the reset.
func (g *Gateway) ResetUnknown(connections []wire.Connection) {
	for sent, c := range connections {
		if sent%(queueLength/4) == queueLength/4-1 {
			time.Sleep(10 * time.Millisecond) // a full queue drops
		}
		segment := header.TCP(make([]byte, header.TCPMinimumSize))
		segment.Encode(&header.TCPFields{SrcPort: c.PeerPort, DstPort: c.GuestPort, DataOffset: header.TCPMinimumSize, Flags: header.TCPFlagSyn})
		packet := ipv4Packet(netip.AddrFrom4(c.PeerIP), guestAddr, header.TCPProtocolNumber, segment)
		pseudo := header.PseudoHeaderChecksum(header.TCPProtocolNumber, packet.SourceAddress(), packet.DestinationAddress(), header.TCPMinimumSize)
		header.TCP(packet.Payload()).SetChecksum(^segment.CalculateChecksum(pseudo))
		g.link.send(packet)
	}
}
