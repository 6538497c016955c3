package gateway

import (
	"cmp"
	"fmt"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"cubby/internal/guest/proto/wire"
)

const nicID tcpip.NICID = 1

// newStack returns a TCP stack that answers for every address.
func newStack(nic stack.LinkEndpoint) (*stack.Stack, error) {
	s := stack.New(stack.Options{
		// Loopback destinations get a verdict like any other, not a line in netstack's own log.
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocolWithOptions(ipv4.Options{AllowExternalLoopbackTraffic: true})},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol},
	})
	own := tcpip.ProtocolAddress{Protocol: ipv4.ProtocolNumber, AddressWithPrefix: tcpip.AddrFrom4(wire.GatewayIP).WithPrefix()}
	err := cmp.Or(
		tuneTCP(s),
		s.CreateNIC(nicID, nic),
		s.AddProtocolAddress(nicID, own, stack.AddressProperties{}),
		s.SetPromiscuousMode(nicID, true),
		s.SetSpoofing(nicID, true),
	)
	if err != nil {
		s.Destroy()
		return nil, fmt.Errorf("set up the gateway's network stack: %s", err)
	}
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nicID}})
	return s, nil
}

func tuneTCP(s *stack.Stack) tcpip.Error {
	for _, option := range []tcpip.SettableTransportProtocolOption{
		new(tcpip.TCPSACKEnabled(true)),
		// RACK takes a late acknowledgement for a loss, and an emulated guest is often late.
		new(tcpip.TCPRecovery(0)),
		new(tcpip.TCPModerateReceiveBufferOption(false)),
		&tcpip.TCPReceiveBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: hostReceiveBuffer, Max: hostReceiveBuffer},
		&tcpip.TCPSendBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: hostSendBuffer, Max: hostSendBuffer},
		// No stray segment outlives its connection on this link, and a guest could heap up waiting endpoints.
		new(tcpip.TCPTimeWaitTimeoutOption(100 * time.Millisecond)),
	} {
		if err := s.SetTransportProtocolOption(tcp.ProtocolNumber, option); err != nil {
			return err
		}
	}
	return nil
}
